"""Files and columns that commands must find by themselves."""

import json
from pathlib import Path

import numpy as np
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


def test_labels_under_another_name_for_some_repeats_of_a_field(command):
    fields = {"field": ["city", "city", "city", "tax"], "predicted": ["Oslo", "Rome", "Rome", "1"]}
    pl.DataFrame(fields).with_columns(document=pl.lit("a"), score=0.9).write_csv("rows.csv")
    Path("truth.csv").write_text("document,field,truth\na,city,Rome\n")
    found = json.loads(command("audit rows.csv --labels truth.csv --label truth --json").out)
    assert (found["rows"], found["accuracy"]) == (1, 1.0)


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
