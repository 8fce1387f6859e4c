"""A path into a column of objects is a column's name. The rows are simulated."""

import json
from pathlib import Path

import pandas as pd
import polars as pl
import pytest

import greenlane
from greenlane.io.sources import open_table


def saved(name, text):
    Path(name).write_text(text)
    return name


def parquet(rows):
    pl.DataFrame(rows).write_parquet("in.parquet")
    return "in.parquet"


KINDS = {
    "json": lambda rows: saved("in.json", json.dumps(rows, indent=2)),
    "json lines": lambda rows: saved("in.jsonl", "\n".join(map(json.dumps, rows))),
    "dicts": list,
    "polars": pl.DataFrame,
    "pandas": pd.DataFrame,
    "arrow": lambda rows: pl.DataFrame(rows).to_arrow(),
    "parquet": parquet,
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("path", ["guess/top/0/p", "guess.top[0].p"])
def test_a_path_gives_what_a_flat_column_gives(scored, command, kind, path):
    flat = scored(1500).select("score", "correct", shop=pl.int_range(pl.len()) % 2)
    rows = [
        {"guess": {"top": [{"p": score}]}, "meta": {"shop": shop}, "correct": correct}
        for score, correct, shop in flat.rows()
    ]
    data = KINDS[kind](rows)
    assert greenlane.audit(data, score=path).accuracy == flat["correct"].mean()
    greenlane.fit(data, score=path, by="meta/shop", max_error=0.05).save("policy.json")
    policy = greenlane.load("policy.json")
    expected = greenlane.fit(flat, by="shop", max_error=0.05).apply(flat)["decision"].to_list()
    routed = open_table(policy.apply(data))
    assert set(expected) == {"accept", "review"}
    assert routed.column("decision").to_list() == expected
    assert routed.columns[:4] == ["guess", "meta", "correct", "probability"]
    assert [policy.decide(row).decision for row in rows[:20]] == expected[:20]
    for guess in (None, {"top": []}, {"top": [{"p": None}]}):
        assert policy.decide(rows[0] | {"guess": guess}).decision == "review"


def test_a_column_comes_before_a_path_and_a_gap_is_blank():
    table = open_table([{"a.b": 1, "a": {"b": 2}}, {"a": {"c": 3}}, {"a": "text"}, {}])
    assert table.column("a.b").to_list() == [1, None, None, None]
    assert table.take([1, 0]).column("a/b").to_list() == [None, 2]


@pytest.mark.parametrize("kind", [list, pl.DataFrame])
def test_a_mistyped_path_is_named(kind):
    table = open_table(kind([{"guess": {"confidence": 0.5}}, {"guess": None}]))
    with pytest.raises(greenlane.InputError, match="Did you mean 'guess/confidence'"):
        table.column("guess/confidense")
