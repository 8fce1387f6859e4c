"""Where checked rows could mean two things, greenlane asks, and its remedy works."""

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import InputError


@pytest.fixture
def rows(scored):
    return scored(3000).drop("risk")


@pytest.fixture
def policy(rows):
    return greenlane.fit(rows, max_error=0.04)


@pytest.mark.parametrize("task", [greenlane.audit, greenlane.fit, greenlane.plan])
def test_ticks_and_blanks_alone(rows, task):
    ticks = rows.with_columns(correct=pl.when("correct").then(pl.lit("\u2713")))
    with pytest.raises(InputError, match="never says no"):
        task(ticks, max_error=0.04)
    assert task(ticks, max_error=0.04, all_checked=True).to_dict()


def test_ticks_and_blanks_clear_no_limit(rows, policy):
    ticks = rows.head(600).with_columns(pl.when("correct").then("correct"))
    assert greenlane.monitor(policy, ticks).overall.why == "blanks that may be errors"
    assert greenlane.monitor(policy, ticks, all_checked=True).status == "ok"


@pytest.mark.parametrize("name", ["confidence", "Conf", "model_certainty"])
def test_an_outcome_beside_a_confidence(rows, name):
    table = rows.select(pl.col("score").alias(name), outcome=pl.col("correct").cast(int))
    with pytest.raises(InputError, match="two opposite things"):
        greenlane.fit(table, score=name)
    assert greenlane.fit(table, score=name, outcome="outcome").axis.event
    assert not greenlane.fit(table, score=name, correct="outcome").axis.event


@pytest.mark.parametrize(
    "name", ["invoice", "Invoice No.", "filename", "source_file", "receipt_id"]
)
@pytest.mark.parametrize("lazy", [False, True])
def test_documents_under_another_name(rows, name, lazy):
    table = rows.with_columns((pl.int_range(3000) // 75).alias(name))
    table = table.lazy() if lazy else table
    with pytest.raises(InputError, match=f"`cluster={name}`"):
        greenlane.fit(table, max_error=0.04)
    assert name in greenlane.audit(table).notes[-1]
    assert greenlane.fit(table, max_error=0.04, cluster="none").proved
    assert not greenlane.fit(table, max_error=0.04, cluster=name).proved


def lots(seed, size, ruined=0.02, rows=3000):
    rng, lot = np.random.default_rng(seed), np.arange(rows) // size
    spoilt = rng.permutation(lot.max() + 1) < ruined * (lot.max() + 1)
    columns = {"lot": lot, "score": rng.uniform(0.97, 1, rows)}
    return pl.DataFrame(columns | {"correct": ~spoilt[lot] & (rng.random(rows) > 0.003)})


@pytest.mark.parametrize("size", [3, 30])
@pytest.mark.parametrize("shuffled", [False, True])
def test_errors_that_gather_in_an_unused_column(size, shuffled):
    with pytest.raises(InputError, match="gather in some values of column 'lot'"):
        greenlane.fit(lots(0, size).sample(fraction=1, shuffle=shuffled, seed=0), max_error=0.05)


def test_ruined_lots_raise_no_false_alarm_but_a_broken_limit_still_does(policy):
    for seed in range(10):
        with pytest.raises(InputError, match="'lot'"):
            greenlane.monitor(policy, lots(seed, 30))
        assert greenlane.monitor(policy, lots(seed, 30), cluster="lot").status != "alarm"
    assert greenlane.monitor(policy, lots(0, 30, ruined=0.3)).status == "alarm"


@pytest.mark.parametrize("seed", range(8))
def test_ordinary_columns_set_nothing_off(seed):
    rng = np.random.default_rng(seed)
    field, supplier, age = (rng.integers(n, size=4000) for n in (80, 30, 90))
    risk = 0.04 * ((field < 8) * 3 + (supplier == 0) * 3 + (age / 90) ** 2)
    table = pl.DataFrame(
        {
            "score": rng.random(4000),
            "correct": (right := rng.random(4000) > risk),
            "field": field.astype(str),
            "supplier": supplier.astype(str),
            "age": age,
            "lot": np.arange(4000) // rng.integers(2, 40),
            "invoice": np.arange(4000),
            "note": np.where(right, "", rng.integers(60, size=4000).astype(str)),
        }
    )
    assert greenlane.fit(table, max_error=0.1).proved


@pytest.mark.parametrize("lazy", [False, True])
def test_rows_of_another_model(rows, lazy):
    def of(*models):
        table = rows.with_columns(model_id=pl.Series(np.resize(models, 3000)))
        return table.lazy() if lazy else table

    with pytest.raises(InputError, match="'v1', which cannot vouch"):
        greenlane.fit(of("v1", "v3"), model_id="v3")
    for task in (greenlane.fit, greenlane.audit):
        with pytest.raises(InputError, match="several models"):
            task(of("v1", "v3"))
    assert len(greenlane.fit(of("v1", "v3"), by="model_id").segments) == 2
    assert greenlane.fit(of("v1")).model_id == "v1"


@pytest.mark.parametrize(
    ("scale", "top", "far"),
    [("logit", 12, 35), ("raw", 12, 35), ("probability", 0.996, 1), ("logprob", -0.004, 0)],
)
def test_scores_far_beyond_the_labels_are_reviewed(rows, scale, top, far):
    scores = np.linspace(top - 0.3 * abs(top) - 0.1, top, 3000)
    policy = greenlane.fit({"score": scores, "correct": np.ones(3000)}, scale=scale, max_error=0.04)
    assert [policy.decide({"score": x}).decision for x in (top, far)] == ["accept", "review"]


def test_forecasts_that_fail_together_are_not_called_filled_in():
    for seed in range(30):
        rng = np.random.default_rng(seed)
        odds = rng.normal(0, 3, 200)
        score = 1 / (1 + np.exp(-odds.repeat(30) - rng.normal(0, 0.1, 6000)))
        won = (rng.random(200) < 1 / (1 + np.exp(-odds))).repeat(30)
        table = {"contest": np.arange(6000) // 30, "score": score, "outcome": won}
        assert "filled in" not in " ".join(greenlane.audit(table, cluster="contest").notes)
