import io
import json
import os
import re
import subprocess
import sys
import threading

import pytest
from rich.cells import cell_len

import greenlane
from greenlane.cli import progress_bar
from greenlane.cli.output import PrintOptions, working

COLOR = re.compile(r"\x1b\[[0-9;]*m")


class Terminal(io.StringIO):
    def __init__(self):
        super().__init__()
        self.progressed = threading.Event()

    def isatty(self):
        return True

    def write(self, text):
        if "Auditing" in text:
            self.progressed.set()
        return super().write(text)


@pytest.fixture(autouse=True)
def plain_environment(monkeypatch):
    for name in ("NO_COLOR", "FORCE_COLOR", "TTY_COMPATIBLE", "TTY_INTERACTIVE"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("COLUMNS", "120")


def printed(monkeypatch, result, stream, **options):
    monkeypatch.setattr(sys, "stdout", stream)
    PrintOptions(**options).show(result)
    stream.seek(0)
    return stream.read()


def test_a_terminal_gets_color_on_the_same_words_as_a_pipe(monkeypatch, audit):
    colored = printed(monkeypatch, audit, Terminal())
    assert "\x1b[1;32mAccept at 0.99 and above" in colored
    assert COLOR.sub("", colored) == printed(monkeypatch, audit, io.StringIO())


@pytest.mark.parametrize(("name", "value"), [("NO_COLOR", "1"), ("TERM", "dumb")])
def test_color_can_be_turned_off(monkeypatch, audit, name, value):
    monkeypatch.setenv(name, value)
    assert "\x1b" not in printed(monkeypatch, audit, Terminal())


@pytest.mark.parametrize("detail", [False, True])
def test_text_fits_80_columns(monkeypatch, hostile_rows, audit, policy, alarm, detail):
    rows = hostile_rows | {"<i>who": [name * 12 for name in hostile_rows["<i>who"]]}
    wide = [task(rows, by="<i>who", max_error=0.3) for task in (greenlane.audit, greenlane.fit)]
    for result in (audit, policy, alarm, *wide):
        text = printed(monkeypatch, result, io.StringIO(), detail=detail)
        assert max(map(cell_len, text.splitlines())) <= 80


def test_a_narrow_terminal_gets_narrow_text_and_a_pipe_does_not(monkeypatch, audit):
    monkeypatch.setenv("COLUMNS", "50")
    narrow, piped = (printed(monkeypatch, audit, x) for x in (Terminal(), io.StringIO()))
    assert max(map(len, COLOR.sub("", narrow).splitlines())) <= 50
    assert max(map(len, piped.splitlines())) > 70


def test_users_text_cannot_steer_the_terminal(monkeypatch, hostile_rows):
    result = greenlane.audit(hostile_rows, by="<i>who", show_rows=True)
    text = COLOR.sub("", printed(monkeypatch, result, Terminal()))
    assert "[bold red]hi[/]" in text
    assert r"a\x1b[2Jb\x07\u202e" in text
    assert text.replace("\n", "").isprintable()


def test_an_ascii_stream_gets_escapes_in_place_of_an_error(monkeypatch, hostile_rows):
    stream = io.TextIOWrapper(io.BytesIO(), encoding="ascii")
    assert r"\u682a" in printed(monkeypatch, greenlane.audit(hostile_rows, by="<i>who"), stream)


@pytest.mark.parametrize("no_color", ["", "1"])
def test_long_work_shows_progress_and_clears_it(monkeypatch, no_color):
    monkeypatch.setenv("NO_COLOR", no_color)
    monkeypatch.setattr(progress_bar, "_PATIENCE", 0)
    monkeypatch.setattr(sys, "stderr", terminal := Terminal())
    with working("Auditing"):
        assert terminal.progressed.wait(60)
    assert terminal.getvalue().endswith("\x1b[2K")  # Erase the line.
    assert bool(COLOR.search(terminal.getvalue())) != bool(no_color)


@pytest.mark.parametrize(("stream", "patience"), [(Terminal, 60), (io.StringIO, 0)])
def test_quick_work_and_pipes_get_no_progress(monkeypatch, stream, patience):
    monkeypatch.setattr(progress_bar, "_PATIENCE", patience)
    monkeypatch.setattr(sys, "stderr", stream())
    with working("Auditing"):
        pass
    assert sys.stderr.getvalue() == ""


def test_a_closed_pipe_ends_quietly(demo):
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "greenlane", "audit", demo]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE, check=False)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


def test_html_is_written_and_named_but_json_stays_pure(monkeypatch, tmp_path, audit, capsys):
    monkeypatch.chdir(tmp_path)
    PrintOptions(html="a.html").show(audit)
    assert capsys.readouterr().out.endswith("Report written to a.html.\n")
    PrintOptions(html="b.html", json=True).show(audit)
    assert json.loads(capsys.readouterr().out) == audit.to_dict()
    assert (tmp_path / "a.html").read_bytes() == (tmp_path / "b.html").read_bytes()


def test_html_never_replaces_an_input(tmp_path, audit):
    source = tmp_path / "checked.csv"
    source.write_text("rows")
    with pytest.raises(greenlane.InputError, match="is an input"):
        PrintOptions(html=str(source)).show(audit, inputs=[source])
    assert source.read_text() == "rows"
