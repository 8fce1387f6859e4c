"""Worksheets, from the command line."""

import re
import zipfile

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
