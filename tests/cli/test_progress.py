"""Each pass over the data is counted truly, and the bar leaves the terminal as it found it."""

import gzip
import os
import re
import select
import signal
import subprocess
import sys
from pathlib import Path

import polars as pl
import pytest

import greenlane
from greenlane.cli.progress_bar import _Chooser
from greenlane.io import progress
from greenlane.io.files import delimited, file_parts, streams
from greenlane.io.sources import open_table


class Log(list):
    """Steps under way, which remembers those that have ended."""

    def __init__(self):
        self.ended, self.left = [], False

    def remove(self, step):
        super().remove(step)
        self.ended.append(step)

    def complete(self):
        """Return the label and the count of each step whose bar was filled."""
        sized = [x for x in self.ended if x.size]
        assert all(x.done <= x.size * (1 + 1e-9) for x in sized)
        return [(x.label, x.count) for x in sized if x.done == pytest.approx(x.size)]


@pytest.fixture
def log(scored, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    rows = scored(6000).select("score", "correct")
    greenlane.fit(rows, max_error=0.1).save("policy.json")
    for kind in ("csv", "parquet", "ndjson"):
        getattr(rows, f"write_{kind}")(f"in.{kind}")
    Path("in.csv.gz").write_bytes(gzip.compress(Path("in.csv").read_bytes()))
    monkeypatch.setattr(streams, "LARGE_BYTES", 0)
    monkeypatch.setattr(file_parts, "PART_ROWS", 1000)
    monkeypatch.setattr(file_parts, "PART_BYTES", 30_000)
    log = Log()
    token = progress.WATCHER.set(progress.Watcher(lambda: setattr(log, "left", True), log))
    yield log
    progress.WATCHER.reset(token)


@pytest.mark.parametrize(
    ("source", "output", "passes"),
    [
        ("in.csv", "out.csv", ["deciding"]),
        ("in.csv.gz", "out.parquet", ["finding the types", "deciding"]),
        ("in.parquet", "out.parquet", ["deciding"]),
        ("in.ndjson", "-", ["finding the keys", "deciding"]),
    ],
)
def test_each_pass_of_apply_ends_with_all_its_rows(log, command, source, output, passes):
    assert command(f"apply policy.json {source} -o {output}").status == 0
    assert log.complete() == [(label, 6000) for label in passes]
    assert (log, log.left) == ([], output == "-")


def test_the_keys_are_found_once_for_a_fit(log):
    greenlane.fit("in.ndjson", max_error=0.1)
    assert log.complete() == [("finding the keys", 6000), ("reading in.ndjson", 6000)]


@pytest.mark.parametrize("name", ["in.csv", "in.parquet"])
def test_a_file_that_is_read_whole_is_counted_and_is_the_same(log, monkeypatch, name):
    monkeypatch.setattr(delimited, "_COUNTED", 0)
    watched = open_table(name).to_polars()
    assert log.complete() == [(f"reading {name}", pytest.approx(6000, abs=1))]
    assert watched.equals(pl.read_parquet("in.parquet"))
    with Path(name).open("ab") as file:
        file.write(b"1,2,3,4,5,6\n")
    with pytest.raises(greenlane.InputError, match=r"line 6002: 6 cells|is damaged"):
        open_table(name)


def test_the_bar_keeps_to_the_outer_pass_and_numbers_repeats():
    chooser = _Chooser("Fitting")
    first, second, inner = (progress.Step(x, 10, "row") for x in ("a\x1b", "a\x1b", "b"))
    assert chooser.choose([first]) is None
    assert chooser.choose([first, inner]) is first
    assert chooser.choose([first, inner]) is inner
    first.advance(1)
    assert chooser.choose([first, inner]) is first
    names = [chooser.name(x) for x in (None, first, second, first)]
    assert names == ["Fitting", r"Fitting: a\x1b", r"Fitting, pass 2: a\x1b", r"Fitting: a\x1b"]


WORK = """
import os, sys, time
import greenlane.cli as cli
from greenlane.cli.output import working
from greenlane.io.progress import counted
def run(_):
    with working("Applying"):
        for _ in counted(range(100_000), "deciding"):
            time.sleep(0.01)
cli.run = run
cli.main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="It needs a pseudo-terminal.")
def test_a_terminal_shows_rows_and_time_left_and_is_clean_after_a_signal():
    screen, terminal = os.openpty()
    settings = os.environ | {"TERM": "xterm", "NO_COLOR": "1", "COLUMNS": "80"}
    with subprocess.Popen(
        [sys.executable, "-c", WORK], stdout=subprocess.PIPE, stderr=terminal, env=settings
    ) as child:
        shown, wanted = b"", rb"Applying: deciding .* 0%  [0-9,]+ rows  [0-9:]+ left"
        while not re.search(wanted, shown) and select.select([screen], [], [], 60)[0]:
            shown += os.read(screen, 4096)
        child.send_signal(signal.SIGTERM)
        assert child.communicate()[0] == b""
    while select.select([screen], [], [], 0.1)[0]:
        shown += os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert re.search(wanted, shown)
    assert shown.endswith(b"\r\x1b[2K\x1b[?25h")
    assert b"\n" not in shown
