"""Follow each guide from start to end, and fill in the files as it tells a person to."""

import re
import shlex
from pathlib import Path

import openpyxl
import polars as pl

ROOT = Path(__file__).parents[1]


def steps(name):
    """Yield each block of Python, and each command."""
    text = (ROOT / "docs" / name).read_text()
    for kind, code in re.findall(
        r"^```(console|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE
    ):
        yield from [code] if kind == "python" else code.replace("\\\n", " ").splitlines()


def follow(command, line):
    done = command("", *shlex.split(line)[1:])
    assert done.status == 0, (line, done.out, done.err)
    return done.text


def fill_in(name, truth, wanted=lambda row: True):
    """Write yes or no in `correct`, adding that column if need be, and any true value."""
    book = openpyxl.load_workbook(name)
    sheet = book.active
    header = [cell.value for cell in sheet[1]]
    if "correct" not in header:
        header.append("correct")
        sheet.cell(1, len(header), "correct")
    for cells in sheet.iter_rows(min_row=2):
        row = dict(zip(header, cells, strict=True))
        if wanted(row):
            answer, label = truth[int(row["invoice"].value)]
            row["correct"].value = "yes" if answer == label else "no"
            if answer != label and "true_value" in row:
                row["true_value"].value = label
    book.save(name)


def test_the_office_guide(command):
    rows = pl.read_csv(ROOT / "examples" / "demo" / "checked.csv", infer_schema=False)
    truth = {int(x): pair for x, *pair in rows["invoice", "predicted", "label"].iter_rows()}
    rows[:1000].drop("label").write_csv("week1.csv")
    rows[1000:].drop("label").write_csv("week2.csv")
    previous = said = ""
    for line in steps("office-guide.md"):
        said = follow(command, line)
        if " to-check " in line or " sample " in line:
            fill_in(line.split()[-1], truth)
        elif " apply " in line:
            fill_in(line.split()[-1], truth, lambda row: row["spot_check"].value)
        while " record " in line and "lane to-check" in said:
            follow(command, previous)
            fill_in("checks.xlsx", truth)
            said = follow(command, line)
        previous = line
    done = pl.read_csv("done.csv", infer_schema=False)
    booked = done["final"].fill_null("(absent)")
    assert (booked != rows["label"][:1000]).mean() <= 0.02
    assert (done["checked"].str.to_lowercase() == "false").any()
    assert "The promise holds" in Path("lane.html").read_text()
    assert "<h2>The rule</h2>" in Path("policy.html").read_text()
    assert said.startswith("OK.")


def test_the_engineers_guide_and_its_gate_stops_a_worse_model(command):
    names, lines = {}, list(steps("ml-guide.md"))
    for step in lines:
        follow(command, step) if step.startswith("greenlane ") else exec(step, names)
    row = {"field": "total", "predicted": "12.50", "score": 0.999}
    assert names["policy"].decide(row).decision == "accept"
    assert names["policy"].decide(row | {"predicted": ""}).decision == "review"

    (gate,) = (line for line in lines if line.startswith("greenlane audit"))
    spoilt = (pl.col("score") < 0.99) & (pl.int_range(pl.len()) % 5 == 0)
    pl.read_csv("gate.csv").with_columns(pl.col("correct") & ~spoilt).write_csv("gate.csv")
    assert command("", *shlex.split(gate)[1:]).status == 3
    assert command("audit gate.csv --max-error 4% --check").status == 0
