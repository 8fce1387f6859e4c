"""Spot checks are a fair, repeatable draw from the accepted rows."""

import json

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import InputError
from greenlane.policy.spot_checks import pick_spot_checks


@pytest.fixture
def rows(scored):
    shop = np.where(np.arange(20_000) < 60, "small", "large")
    return scored(20_000).with_columns(id=pl.int_range(pl.len()), shop=pl.Series(shop))


def marked(routed):
    return set(routed.filter("spot_check")["id"])


def test_a_share_of_the_accepted_rows_is_marked_with_its_weight(rows):
    policy = greenlane.fit(rows, threshold=0.9)
    routed = policy.apply(rows, spot_check="5%")
    accepted, picked = (routed["decision"] == "accept").sum(), routed.filter("spot_check")
    assert abs(picked.height - 0.05 * accepted) < 4 * np.sqrt(0.05 * accepted)
    assert set(picked["decision"]) == {"accept"}
    assert set(picked["spot_weight"]) == {20.0}
    assert routed["spot_weight"].count() == picked.height
    assert routed.equals(policy.apply(rows, spot_check=0.05))
    assert len(marked(routed) & marked(policy.apply(rows, spot_check=0.05, seed=1))) < 70


def test_with_an_id_the_choice_is_the_same_in_any_order_type_or_batch(rows):
    policy, how = greenlane.fit(rows, threshold=0.9), {"spot_check": 0.05, "id": "id", "seed": 3}
    wanted, accepted = marked(policy.apply(rows, **how)), (rows["score"] >= 0.9).sum()
    assert abs(len(wanted) - 0.05 * accepted) < 4 * np.sqrt(0.05 * accepted)
    assert marked(policy.apply(rows.with_columns(note=pl.lit("new")), **how)) == wanted
    assert marked(policy.apply(rows.reverse(), **how)) == wanted
    assert set().union(*(marked(policy.apply(x, **how)) for x in rows.iter_slices(999))) == wanted
    as_text = rows.with_columns(pl.col("id").cast(pl.String))
    assert set(map(int, marked(policy.apply(as_text, **how)))) == wanted


def test_each_segment_gets_its_floor(rows):
    policy = greenlane.fit(rows, by="shop", threshold=0.9)
    routed = policy.apply(rows, spot_check=0.001, spot_floor=5, id="id")
    small = routed.filter(shop="small", decision="accept")
    assert small["spot_check"].sum() == 5
    assert small["spot_weight"].sum() == pytest.approx(small.height, rel=1e-6)
    assert policy.apply(rows, spot_check=0.001).filter(shop="small")["spot_check"].sum() == 1
    everyone = policy.apply(rows.head(60), spot_check=0.001, spot_floor=100).filter("spot_check")
    assert everyone["spot_weight"].to_list() == [1.0] * small.height


def test_the_weight_is_one_over_the_chance_where_floor_and_share_both_matter():
    segments, size = 20_000, 30
    draws = np.random.default_rng(5).random(segments * size)
    picked, chance = pick_spot_checks(draws, np.repeat(np.arange(segments), size), 0.1, 3)
    counts = picked.reshape(segments, size).sum(axis=1)
    assert counts.min() == 3
    assert counts.mean() == pytest.approx(size * chance[0], abs=4 * counts.std() / segments**0.5)


def test_whole_records_are_marked_together(rows):
    rows = rows.with_columns(document_id=pl.col("id") // 2)
    policy = greenlane.fit(rows, unit="cluster", threshold=0.8)
    routed = policy.apply(rows, spot_check=0.0001, spot_floor=7)
    assert routed.filter("spot_check")["document_id"].unique_counts().to_list() == [2] * 7


def test_the_command_counts_them(rows, command):
    rows.write_csv("new.csv")
    greenlane.fit(rows, threshold=0.9).save("policy.json")
    done = command("apply policy.json new.csv --spot-check 2% --id id -o out.csv --json")
    wanted = marked(greenlane.load("policy.json").apply(rows, spot_check=0.02, id="id"))
    assert marked(pl.read_csv("out.csv", infer_schema_length=None)) == wanted
    assert json.loads(done.out)["spot_checks"] == len(wanted)


def test_settings_that_cannot_work_are_refused(rows):
    policy = greenlane.fit(rows, threshold=0.9)
    for settings, words in [
        ({"spot_check": 2}, "spot_check=2%"),
        ({"spot_check": 0}, "checks nothing"),
        ({"spot_check": 0.1, "spot_floor": -1}, "whole number"),
        ({"spot_check": 0.1, "id": "idd"}, "Did you mean 'id'"),
        ({"id": "id"}, "Add `spot_check"),
    ]:
        for data in (rows, rows.lazy()):
            with pytest.raises(InputError, match=words):
                policy.apply(data, **settings)
    with pytest.raises(InputError, match="no rule"):
        greenlane.fit(rows).apply(rows, spot_check=0.1)
    assert not policy.apply(rows.filter(pl.col("score") < 0.5), spot_check=1, id="id")[
        "spot_check"
    ].any()
