"""Everyday slips lose no work, and get an answer that is true."""

import errno
import json
import re
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import greenlane
from greenlane.cli import COMMANDS, run
from greenlane.report.text.page import as_flags


@pytest.fixture
def rows(scored, command):
    rows = scored(3000).drop("risk")
    rows.write_csv("checked.csv")
    rows.drop("correct").write_csv("new.csv")
    greenlane.fit(rows, max_error=0.05).save("policy.json")
    return rows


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


def test_numbered_files_are_watched_in_their_order(rows, command):
    for week in range(1, 12):
        correct = np.arange(200) % 5 > 0 if week > 9 else np.ones(200, bool)
        pl.DataFrame({"score": [0.999] * 200, "correct": correct}).write_csv(f"week{week}.csv")
    found = greenlane.monitor("policy.json", "week*.csv")
    assert found.alarms[0].row >= 1800
    assert "week9.csv, week10.csv, week11.csv." in " ".join(found.notes)


def test_monitor_finds_spot_checks_under_a_prefix(rows):
    policy = greenlane.load("policy.json")
    routed = policy.apply(rows, spot_check=0.2, prefix="gl_")
    known = pl.col("gl_spot_check") | ~pl.col("correct")
    found = greenlane.monitor(policy, routed.with_columns(correct=pl.when(known).then("correct")))
    assert found.overall.checks == routed["gl_spot_check"].sum()


def test_standard_output_that_is_full_or_closed(rows, monkeypatch, capsys):
    class Full:
        encoding = "utf-8"

        def isatty(self):
            return False

        def write(self, *_):
            raise OSError(errno.ENOSPC, "No space left on device")

        fileno = write

    for stream, words in ((Full(), "No space left"), (None, "closed")):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            assert run(["audit", "checked.csv"]) == 2
        assert words in capsys.readouterr().err


@pytest.mark.parametrize("name", [*COMMANDS, "questions fit", "questions apply", "questions audit"])
def test_every_setting_is_spelled_as_its_flag(name, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    flags = set(re.findall(r"^\W*--([a-z-]+)", command(f"{name} --help").out, re.MULTILINE))
    for flag in flags - {"help", "version"}:
        assert as_flags(f"`{flag.replace('-', '_')}`") == f"--{flag}"


def test_other_quoted_words_are_left_alone():
    text = "Expected `object`, got `array`; unknown field `seed`; `plan` cannot."
    assert as_flags(text) == text


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan --band 0.9-0.95", "Give the rows too"),
        ("apply policy.json new.csv --seed 3", "Add --spot-check"),
        ("sample new.csv --size 2 --time score", "--time plays no part"),
        ("audit checked.csv --match a=number b=date", "repeat it or use commas"),
        ("apply policy.json other.csv", "add --score conf"),
        ("monitor policy.json other.csv", "add --score conf"),
        (
            "questions fit labels.json --decide json:loads",
            "cannot be called with (text, questions)",
        ),
    ],
)
def test_a_refusal_names_the_remedy(rows, command, line, words):
    rows.rename({"score": "conf"}).write_csv("other.csv")
    done = command(line)
    assert (done.status, words in done.err) == (2, True)


def test_labels_under_another_name_for_some_repeats_of_a_field(command):
    fields = {"field": ["city", "city", "city", "tax"], "predicted": ["Oslo", "Rome", "Rome", "1"]}
    pl.DataFrame(fields).with_columns(document=pl.lit("a"), score=0.9).write_csv("rows.csv")
    Path("truth.csv").write_text("document,field,truth\na,city,Rome\n")
    found = json.loads(command("audit rows.csv --labels truth.csv --label truth --json").out)
    assert (found["rows"], found["accuracy"]) == (1, 1.0)


def test_a_worksheet_puts_every_score_out_of_sight(rows, command):
    rows.with_columns(key_score="score", value_score="score", text=1).write_csv("pool.csv")
    assert command("sample pool.csv --size 5 -o round.csv").status == 0
    assert pl.read_csv("round.csv").columns[:2] == ["text", "correct"]


@pytest.mark.parametrize("aim", [{}, {"max_error": 0.05}])
def test_plan_says_what_worksheets_prove_and_what_is_left(rows, command, aim):
    pool = rows.rename({"correct": "truly"})
    sheet = greenlane.sample(pool, size=300, total=900, **aim).with_columns(correct="truly")
    made = greenlane.plan(sheet, seconds=36, **({} if aim else {"max_error": 0.05}))
    policy = greenlane.fit(sheet, max_error=0.05)
    assert made.accepted_share == policy.verdict.evidence.accepted_share
    assert (made.checked, made.more.checks, made.more.hours) == (300, 600, 6.0)
    assert bool(made.steps) == (not aim)
    assert greenlane.plan(sheet, margin=0.05).checked == 300
    policy.save("pool.json")
    rows.head(10).write_csv("later.csv")
    refused = "is not that pool" in command("apply pool.json later.csv -o out.csv").err
    assert refused == (policy.proved and bool(aim))
    assert command("apply pool.json new.csv -o out.csv").status == 0


def test_a_header_is_not_written_as_a_formula(rows, command):
    rows.rename({"correct": "=1+1"}).write_parquet("new.parquet")
    assert command("apply policy.json new.parquet").out.startswith("score,'=1+1,")


def test_a_lazy_frame_of_a_missing_file_is_bad_input(command):
    with pytest.raises(greenlane.InputError, match="nope"):
        greenlane.audit(pl.scan_csv("nope.csv"))


def test_questions_take_the_text_from_an_object(command, monkeypatch):
    Path("counting_model.py").write_text(
        "def decide(text, asked):\n"
        "    chance = 0.2 + 0.6 * text.count('!')\n"
        "    return {'answers': {'q': {'probs': {'false': 1 - chance, 'true': chance}}}}\n"
    )
    monkeypatch.syspath_prepend(Path.cwd())
    labels = {"questions": {"q": {"type": "boolean"}}, "examples": [["a!", {"q": True}]]}
    Path("labels.json").write_text(json.dumps(labels))
    Path("texts.jsonl").write_text('"a!"\n{"text": "a!"}\n')
    assert command("questions fit labels.json --decide counting_model:decide -o q.json").status == 0
    line = "questions apply q.json texts.jsonl --decide counting_model:decide"
    bare, wrapped = command(line).out.splitlines()
    assert bare == wrapped
    assert (command(f"{line} -o o.csv").status, command(f"{line} -o o.jsonl").status) == (2, 0)


def test_plan_does_not_project_an_even_round_with_an_aimed_one(rows):
    pool = rows.rename({"correct": "truly"})
    first = greenlane.sample(pool, size=300, total=900).with_columns(correct="truly")
    second = greenlane.sample(pool, size=500, checked=first, max_error=0.05)
    made = greenlane.plan(pl.concat([first, second.with_columns(correct="truly")]), max_error=0.05)
    assert (made.more.checks, made.accepted_ceiling) == (100, None)


def test_the_column_for_typed_answers_is_text(rows, command):
    rows.select("score", predicted=pl.lit("00123")).write_csv("pool.csv")
    assert command("sample pool.csv --size 2 --predicted predicted -o round.xlsx").status == 0
    with zipfile.ZipFile("round.xlsx") as book:
        assert re.search(rb'<col min="2" [^>]*style="1"', book.read("xl/worksheets/sheet1.xml"))
        assert re.search(rb'formatCode="@"|numFmtId="49"', book.read("xl/styles.xml"))


SAVES = {
    "fit": "fit checked.csv --max-error 5% -o",
    "monitor": "monitor policy.json checked.csv -o",
    "mailwoman": "export policy.json --to mailwoman -o",
    "sql": "export policy.json --to sql --table t --dialect postgresql -o",
    "page": "audit checked.csv --html",
    "table": "apply policy.json new.csv -o",
}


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
