"""No command loses a file, or the checks in one."""

import json
import signal
import subprocess
import sys
from pathlib import Path

import openpyxl
import polars as pl
import pytest

import greenlane


@pytest.fixture
def rows(scored, command):
    rows = scored(3000).drop("risk")
    rows.write_csv("checked.csv")
    rows.drop("correct").write_csv("new.csv")
    greenlane.fit(rows, max_error=0.05).save("policy.json")
    return rows


SAVES = {
    "fit": "fit checked.csv --max-error 5% -o",
    "monitor": "monitor policy.json checked.csv -o",
    "mailwoman": "export policy.json --to mailwoman -o",
    "sql": "export policy.json --to sql --table t --dialect postgresql -o",
    "page": "audit checked.csv --html",
    "table": "apply policy.json new.csv -o",
}


@pytest.mark.parametrize(
    ("output", "column"), [("out.csv", "correct"), ("out.xlsx", "Stimmt?"), ("out.parquet", "ok")]
)
def test_a_rerun_keeps_filled_in_spot_checks(rows, command, output, column):
    line = f"apply policy.json new.csv --spot-check 10% -o {output}"
    assert (command(line).status, command(line).status) == (0, 0)
    filled = greenlane.read(output).with_columns(pl.when("spot_check").then(1).alias(column))
    getattr(filled, f"write_{output[4:].replace('xlsx', 'excel')}")(output)
    before, done = Path(output).read_bytes(), command(line)
    assert (done.status, f"{column!r} that would be lost" in done.err) == (2, True)
    assert Path(output).read_bytes() == before


def test_a_rerun_looks_for_checks_on_the_sheet_that_it_extends(rows, command):
    book = openpyxl.Workbook()
    for line in (["score", "correct", "predicted", "label"], [0.5, "no", "a", "b"]):
        book.active.append(line)
    new = book.create_sheet("new")
    new["A1"], new["A2"] = "score", 0.99
    book.save("in.xlsx")
    line = "apply policy.json in.xlsx --sheet new -o out.xlsx"
    assert (command(line).status, command(line).status) == (0, 0)
    book = openpyxl.load_workbook("out.xlsx")
    book["new"]["F1"], book["new"]["F2"] = "seen", "yes"
    book.save("out.xlsx")
    assert "'seen' that would be lost" in command(line).err


def test_checks_that_are_carried_over_are_not_lost(rows, command):
    line = "apply policy.json checked.csv --spot-check 10% -o out.xlsx"
    assert (command(line).status, command(line).status) == (0, 0)
    for line in ("apply policy.json new.csv -o checked.csv", "read new.csv -o checked.csv"):
        assert "would be lost" in command(line).err


@pytest.mark.parametrize(
    "line",
    [
        "fit checked.csv -o new.csv",
        "audit checked.csv --html new.csv",
        "export policy.json --to mailwoman -o new.csv",
        "fit checked.csv -o same.html --html same.html",
    ],
)
def test_a_policy_or_page_does_not_take_the_place_of_something_else(rows, command, line):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    assert command(line).status == 2
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("first", SAVES)
def test_an_output_replaces_only_its_own_kind(rows, command, first):
    assert command(SAVES[first], "out.json").status == 0
    before = Path("out.json").read_bytes()
    same = {"fit", "monitor"} if first in ("fit", "monitor") else {first}
    for other in SAVES.keys() - same:
        done = command(SAVES[other], "out.json")
        assert (done.status, "is not replaced" in done.err) == (2, True)
    assert Path("out.json").read_bytes() == before
    assert {command(SAVES[other], "out.json").status for other in same} == {0}


def test_save_replaces_a_damaged_policy_but_no_checks(rows):
    policy, saved = greenlane.load("policy.json"), Path("policy.json").read_bytes()
    for old in (b"", saved[:200], json.dumps(json.loads(saved), sort_keys=True).encode()):
        Path("old.json").write_bytes(old)
        policy.save("old.json")
        assert Path("old.json").read_bytes() == saved
    for old in (rows.write_json(), rows.write_ndjson(), '{"questions": {}, "examples": []}'):
        Path("march.json").write_text(old)
        with pytest.raises(greenlane.InputError, match="is not a policy"):
            policy.save("march.json")
        assert Path("march.json").read_text() == old


@pytest.mark.skipif(sys.platform == "win32", reason="It has no such signals.")
@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGHUP"])
def test_a_signal_leaves_no_temporary_file(rows, name):
    program = f"""
import signal, polars
from greenlane import cli
from greenlane.io.files import streams
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
streams.LARGE_BYTES = 0
polars.LazyFrame.sink_parquet = lambda *_: signal.raise_signal(signal.{name})
cli.main()
"""
    before = set(Path().iterdir())
    line = [sys.executable, "-c", program, "apply", "policy.json", "new.csv", "-o", "out.parquet"]
    done = subprocess.run(line, capture_output=True, check=False)
    assert (done.returncode, done.stderr) == (128 + getattr(signal, name), b"")
    assert set(Path().iterdir()) == before
