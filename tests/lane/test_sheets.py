"""The lane's commands, with the files that an office has."""

import json
from pathlib import Path

import openpyxl
import polars as pl
import pytest


@pytest.fixture
def added(command, batch):
    batch().write_csv("monday.csv")
    command("lane new work.lane --max-error 3% --id line --seed 1")
    return command("lane add work.lane monday.csv")


def fill_in(name, judged):
    sheet = pl.read_csv(name)
    sheet.with_columns(true_value=judged(sheet)["label"]).write_csv(name)


def finish(command, judged):
    while "Wrote" in command("lane to-check work.lane -o checks.csv").out:
        fill_in("checks.csv", judged)
        assert command("lane record work.lane checks.csv").status == 0


def test_workbooks_are_split_with_documents_whole(added, command):
    while files := json.loads(command("lane to-check work.lane -o c.xlsx --split 3 --json").out)[
        "files"
    ]:
        documents = []
        for name in files:
            sheet = (book := openpyxl.load_workbook(name)).active
            header, *rows = sheet.iter_rows()
            assert [x.value for x in header] == [
                "lane_row",
                "line",
                "document",
                "field",
                "predicted",
                "correct",
                "true_value",
            ]
            assert sheet.data_validations.dataValidation[0].formula1 == '"yes,no,cannot tell"'
            for *_, answer, correct, value in rows:
                correct.value, value.value = ("no", "=1") if answer.value % 10 else ("yes", None)
                value.data_type = "s" if value.value else value.data_type
            documents.append({row[2].value for row in rows})
            book.save(name)
        assert sum(map(len, documents)) == len(set().union(*documents))
        assert max(map(len, documents)) < 1.5 * min(map(len, documents)) + 2
        assert command("lane record work.lane", *files).status == 0
    assert "Released batch 1: 1,500 rows" in command("lane release work.lane -o done.csv").out
    assert set(pl.read_csv("done.csv", infer_schema=False).filter(correct="false")["final"]) == {
        "'=1"
    }


def test_a_file_given_twice_changes_nothing_even_after_a_correction(added, command, judged):
    command("lane to-check work.lane -o a.csv")
    fill_in("a.csv", judged)
    command("lane record work.lane a.csv")
    pl.read_csv("a.csv")[:1].with_columns(true_value=1).write_csv("fix.csv")
    assert "Changed 1 earlier verdict" in command("lane record work.lane fix.csv").out
    Path("a (1).csv").write_bytes(Path("a.csv").read_bytes())
    before = Path("work.lane").read_bytes()
    for name in ("a.csv", "a (1).csv"):
        assert "were recorded before" in command("lane record work.lane", name).out
    assert Path("work.lane").read_bytes() == before


def test_a_sheet_sorted_apart_is_refused(added, command):
    command("lane to-check work.lane -o a.csv")
    pl.read_csv("a.csv").with_columns(pl.col("lane_row").reverse(), correct=1).write_csv("a.csv")
    assert "sorted without the others" in command("lane record work.lane a.csv").err


def test_no_work_is_written_over(added, command, judged):
    command("lane to-check work.lane -o a.csv")
    fill_in("a.csv", judged)
    assert "has unrecorded verdicts" in command("lane to-check work.lane -o a.csv").err
    assert "may hold other work" in command("lane to-check work.lane -o monday.csv").err
    assert "exists" in command("lane new work.lane --max-error 1%").err
    assert "holds a lane" in command("lane status work.lane --html work.lane").err
    finish(command, judged)
    Path("mine.csv").write_text("line,checked,correct\n1,yes,no\n")
    for name in ("monday.csv", "mine.csv", "work.lane", "no/such/folder.csv"):
        assert command("lane release work.lane -o", name).status == 2
    assert "Released batch 1" in command("lane release work.lane -o done.csv").out
    assert command("lane release work.lane -o done.csv --batch 1").status == 0
    assert "No batch is waiting" in command("lane release work.lane -o done.csv").out
    assert pl.read_csv("done.csv").height == 1500


def test_a_file_comes_back_byte_for_byte(command):
    lines = [
        "nr;Betrag;predicted;confidence",
        *(f"{n:04};1,10;Grün {n};0,{n:03}" for n in range(40)),
    ]
    Path("in.csv").write_bytes("\r\n".join([*lines, ""]).encode("cp1252"))
    command("lane new work.lane --max-error 3% --id nr")
    command("lane add work.lane in.csv")
    Path("v.csv").write_text("nr,correct\n" + "".join(f"{n:04},yes\n" for n in range(40)))
    command("lane record work.lane v.csv")
    command("lane release work.lane -o out.csv")
    written = Path("out.csv").read_bytes().decode("cp1252").split("\r\n")
    assert [line.rsplit(";", 3)[0] for line in written[:-1]] == lines
    assert written[1].endswith(";true;true;Grün 0")


def test_a_workbook_keeps_its_formulas(command, batch, judged):
    book = openpyxl.Workbook()
    for row in [(*batch().columns, "twice"), *((*x, "=2*D2") for x in batch().iter_rows())]:
        book.active.append(row)
    book.save("in.xlsx")
    command("lane new work.lane --max-error 3% --id line")
    command("lane add work.lane in.xlsx")
    finish(command, judged)
    command("lane release work.lane -o out.xlsx")
    header, first, *_ = openpyxl.load_workbook("out.xlsx").active.values
    assert (header[5:], first[5]) == (("twice", "checked", "correct", "final"), "=2*D2")
    assert command("lane verify work.lane").status == 0


def test_each_next_step_can_be_followed(added, command, judged):
    done = added
    while "release" not in (line := done.out.rpartition("Next: greenlane ")[2]):
        if " record " in line:
            fill_in("checks.csv", judged)
        done = command(line.replace(".xlsx", ".csv"))
    assert command(line).status == 0
    status = json.loads(command("lane status work.lane --json").out)
    assert (status["units"], status["holds"], status["waiting"]) == (1500, True, [])
    assert command("lane checks work.lane -o checks-so-far.csv").status == 0
    assert command("fit checks-so-far.csv --weight weight").status == 0


def test_json_hides_a_nested_score_and_comes_back_as_it_was(command):
    lines = [
        f'{{"id": {n}, "guess": {{"confidence": 0.97, "value": "a"}}, "n": 1.10}}' for n in range(9)
    ]
    Path("in.jsonl").write_text("\n".join(lines))
    command(
        "lane new work.lane --max-error 3% --id id --score guess/confidence --predicted guess/value"
    )
    command("lane add work.lane in.jsonl")
    command("lane to-check work.lane -o a.csv")
    sheet = pl.read_csv("a.csv")
    assert sheet.columns[1:4] == ["id", "n", "guess/value"]
    sheet.with_columns(true_value=pl.lit("b")).write_csv("a.csv")
    command("lane record work.lane a.csv")
    first = command("lane release work.lane").out.splitlines()[0]
    assert first == lines[0][:-1] + ',"checked":true,"correct":false,"final":"b"}'
    assert command("lane verify work.lane").status == 0
