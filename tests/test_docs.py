"""Run the manual's examples, and see that it names every command, flag and public name."""

import json
import re
import shlex
import shutil
import sys
from glob import glob
from importlib import import_module
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane.cli import COMMANDS, run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFERENCE = (ROOT / "docs" / "reference.md").read_text()
MODEL = """
def decide(text, asked):
    chance = [0.001, 0.3, 0.999][text.count("!")]
    return {"answers": {"complaint": {"probs": {"false": 1 - chance, "true": chance}}}}
"""


def write_lines(name, values):
    Path(name).write_text("\n".join(map(json.dumps, values)))


def tables():
    """Write the files that the pages speak of, all made from the demo's."""
    shutil.copytree(ROOT / "examples" / "demo", "examples/demo")
    for name in ("checked.csv", "new.csv"):
        shutil.copy(f"examples/demo/{name}", name)
    rows = pl.read_csv("checked.csv", schema_overrides={"invoice": pl.String})
    rows = rows.with_columns(correct=pl.col("predicted") == pl.col("label")).drop("label")
    greenlane.fit(rows, max_error=0.05).save("policy.json")
    for folder in ("routed", "warehouse/checked", "warehouse/new", "responses"):
        Path(folder).mkdir(parents=True)
    for name in ("may.csv", "june.csv"):
        rows.write_csv(name)
    rows.drop("correct").write_csv("pool.csv")
    rows.select(
        score_small="confidence",
        correct_small="correct",
        score_large=pl.col("confidence").reverse().sqrt(),
        correct_large=pl.col("correct").reverse() | (pl.int_range(pl.len()) % 2 == 0),
    ).write_csv("answers.csv")
    for folder in ("checked", "new"):
        rows.with_columns(country=pl.lit("NO")).write_parquet(f"warehouse/{folder}/part.parquet")
    rows.select(conf="confidence", correct="correct", country=pl.lit("NO")).write_ndjson(
        "spans.jsonl"
    )
    span = {"tag": "locality", "value": "Oslo", "confidence": 0.9}
    write_lines("responses/one.json", [{"raw": "Oslo", "roots": [span]}])
    Path("truth.csv").write_text("document,field,label\nOslo,locality,Oslo\n")


def typed_questions():
    rng = np.random.default_rng(0)
    Path("my_model.py").write_text(MODEL)
    decide, marks = import_module("my_model").decide, rng.integers(3, size=300).tolist()
    examples = [
        ["Hello" + "!" * n, {"complaint": bool(rng.random() < 0.03 + 0.47 * n)}] for n in marks
    ]
    labels = {"questions": {"complaint": {"type": "boolean"}}, "examples": examples}
    for prefix in ("", "fresh_", "new_"):
        write_lines(f"{prefix}labels.json", [labels])
        write_lines(f"{prefix}answers.jsonl", [decide(text, None) for text, _ in examples])
    write_lines("texts.jsonl", [text for text, _ in examples[:3]])
    fitted = greenlane.questions.fit(labels, decide, for_vegaml=True)
    fitted.save("questions.json")
    write_lines("calibration.json", [greenlane.questions.to_vegaml(fitted)])


def fill_in_worksheets():
    """Do what the pages ask of a person between two commands."""
    truth = pl.read_csv("may.csv", schema_overrides={"invoice": pl.String}).select(
        "invoice", "correct"
    )
    for name in glob("round*.xlsx"):
        sheet = pl.read_excel(name, infer_schema_length=0)
        sheet.drop("correct", "label", strict=False).join(truth, on="invoice").write_excel(name)
    if Path("checks.xlsx").exists():
        lane = greenlane.Lane("work.lane")
        while len(rows := lane.to_check()):
            lane.record(rows.with_columns(correct=pl.col("field") != "date"))


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run(page, tmp_path, monkeypatch, capsys):
    text = page.read_text()
    for target, anchor in re.findall(r"\]\(([^)#:]*)(?:#([^)]+))?\)", text):
        linked = page.parent / (target or page.name)
        assert linked.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", linked.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings]
    blocks = re.findall(r"^```(console|python)\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    # Those are followed in test_guides.py and policy/test_serving.py.
    if not blocks or page.name.endswith(("-guide.md", "serving.md")):
        return
    matplotlib.use("agg")
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "my_model", raising=False)
    tables()
    typed_questions()
    names = {"greenlane": greenlane}
    for kind, code in blocks:
        if kind == "python":
            exec(compile(code, page.name, "exec"), names)
            continue
        for line in code.replace("\\\n", " ").splitlines():
            if line.startswith("greenlane "):
                assert run(shlex.split(line)[1:]) == 0, (line, capsys.readouterr().err)
                fill_in_worksheets()


def test_the_readme_shows_real_output(command):
    readme = (ROOT / "README.md").read_text()
    shown = re.search(r"^```text\n(.*?)^```", readme, re.DOTALL | re.MULTILINE)[1]
    for line, output in re.findall(r"^\$ greenlane (.*)\n([^$]*)", shown, re.MULTILINE):
        printed = command(line.replace("examples/", f"{ROOT}/examples/")).out.splitlines()
        assert [each for each in output.splitlines() if each not in (*printed, "", "...")] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page.name for page in PAGES[1:] if f"docs/{page.name}" not in readme] == []


@pytest.mark.parametrize("name", COMMANDS)
def test_every_command_and_flag_is_in_the_reference(name, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    (row,) = (line for line in REFERENCE.splitlines() if line.startswith(f"| `greenlane {name} "))
    known = row + REFERENCE[REFERENCE.index("| Shared by") :] + "`--help`"
    flags = re.findall(r"^\W*(--[a-z-]+)", command(f"{name} --help").out, re.MULTILINE)
    assert [flag for flag in flags if f"`{flag}`" not in known] == []


def test_every_public_name_is_in_the_reference():
    assert [name for name in greenlane.__all__ if f"`greenlane.{name}`" not in REFERENCE] == []
    for module in ("sklearn", "questions", "llm"):
        (row,) = (
            line for line in REFERENCE.splitlines() if line.startswith(f"| `greenlane.{module}`")
        )
        assert [name for name in getattr(greenlane, module).__all__ if f"`{name}`" not in row] == []
