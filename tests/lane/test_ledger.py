"""The ledger: it lasts, is shared, and bears out its promise."""

import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from greenlane import InputError, Lane

WRITER = """
import sys, greenlane
lane = greenlane.Lane(sys.argv[1])
for line in range(int(sys.argv[2]), int(sys.argv[3])):
    lane.record({"line": [line], "correct": [True]}, checker=sys.argv[2])
    print(line, flush=True)
"""


@pytest.fixture
def path(tmp_path, batch, judged):
    lane = Lane(tmp_path / "a.lane", max_error=0.03, id="line", seed=0)
    for turn in (1, 2):
        lane.run(batch(turn), judged)
    lane.add(batch(0))
    return tmp_path / "a.lane"


def sql(path, script):
    with closing(sqlite3.connect(path)) as file:
        file.executescript(script)


def writer(path, first, last):
    arguments = [sys.executable, "-c", WRITER, path, str(first), str(last)]
    return subprocess.Popen(arguments, stdout=subprocess.PIPE, text=True)


def test_processes_write_at_once_and_a_kill_loses_no_recorded_verdict(path):
    with writer(path, 0, 40) as one, writer(path, 40, 80) as two, writer(path, 80, 1500) as killed:
        for _ in range(20):
            killed.stdout.readline()
        killed.kill()
        confirmed = 20 + len(killed.stdout.readlines())
        assert (one.wait(), two.wait()) == (0, 0)
    checkers = Lane(path).status().checkers
    assert (checkers["0"], checkers["40"]) == (40, 40)
    assert checkers["80"] in (confirmed, confirmed + 1)
    assert Lane(path).verify().faults == ()


def test_two_handles_see_each_others_work(path, judged):
    one, two = Lane(path), Lane(path)
    while (rows := one.to_check()).height:
        two.record(judged(rows))
    assert (one.release().height, two.release().height) == (1500, 0)


def test_a_ledger_is_only_appended_to(path):
    for statement in ("DELETE FROM verdicts", "UPDATE events SET time = ''"):
        with pytest.raises(sqlite3.IntegrityError, match="only appended"):
            sql(path, statement)


@pytest.mark.parametrize(
    ("table", "change", "fault"),
    [
        ("verdicts", "UPDATE verdicts SET verdict = 1", "does not follow from the draws"),
        ("verdicts", "UPDATE verdicts SET verdict = -1 WHERE rowid = 1", "had no verdict"),
        ("verdicts", "UPDATE verdicts SET verdict = 0", "did not cover it"),
        (
            "events",
            "UPDATE events SET details = json_set(details, '$.terms.seed', '1') WHERE number = 1",
            "does not follow from the seed",
        ),
        (
            "accounts",
            "UPDATE accounts SET account = json_set(account, '$.alpha', 0.5)",
            "more risk",
        ),
    ],
)
def test_verify_finds_what_was_altered(table, change, fault, path, command):
    assert command("lane verify", path).status == 0
    sql(path, f"DROP TRIGGER no_UPDATE_of_{table}; {change}")
    done = command("lane verify", path)
    assert done.status == 3
    assert fault in done.text


def test_terms_never_change(path):
    assert Lane(path, max_error="3%", id=["line"]).status().batches == 2
    with pytest.raises(InputError, match=r"was made with `max_error=0.03`"):
        Lane(path, max_error=0.05)
    with pytest.raises(InputError, match="was made with no `by`"):
        Lane(path, by="field")


def test_other_files_are_refused_and_left_alone(path, tmp_path):
    pl.DataFrame({"x": range(100)}).write_csv(table := tmp_path / "a.csv")
    sql(other := tmp_path / "other.db", "CREATE TABLE mine (x)")
    for file in (table, other):
        before = file.read_bytes()
        with pytest.raises(InputError, match="is not a lane"):
            Lane(file, max_error=0.02)
        assert file.read_bytes() == before
    with pytest.raises(InputError, match="There is no lane"):
        Lane(tmp_path / "typo.lane")
    assert not (tmp_path / "typo.lane").exists()
    sql(path, "PRAGMA user_version = 2")
    with pytest.raises(InputError, match="Upgrade greenlane"):
        Lane(path)


def test_a_ledger_of_format_1_opens_whole_and_goes_on(tmp_path, finish):
    """The file holds simulated rows: two released batches, and an open one."""
    saved = Path(__file__).parents[1] / "saved" / "format-1.lane"
    lane = Lane(shutil.copy(saved, tmp_path))
    status, waiting = lane.status(), lane.to_check().height
    assert (status.checked, status.found, round(600 * status.bound), waiting) == (461, 89, 46, 128)
    finish(lane)
    assert lane.release()["line"].to_list() == list(range(600, 900))
    assert lane.verify().faults == ()
