"""Each accepted row is picked for a spot check by itself, whatever it shares with others."""

import numpy as np
import polars as pl
import pytest

import greenlane


@pytest.fixture
def policy(scored):
    return greenlane.fit(scored(), threshold=0.9)


def invoices(**more):
    return pl.DataFrame({"invoice": np.arange(10_000) // 10, "score": np.ones(10_000), **more})


@pytest.mark.parametrize("column", ["field", "unconventional", None])
def test_rows_that_share_an_id_and_a_score_are_picked_independently(policy, column):
    rows = invoices(**({column: np.arange(10_000) % 10} if column else {}))
    routed = policy.apply(rows, spot_check=0.2, id="invoice")
    counts = routed["spot_check"].to_numpy().reshape(-1, 10).sum(axis=1)
    assert counts.mean() == pytest.approx(2, abs=0.16)
    assert counts.var() == pytest.approx(1.6, abs=0.3)  # Binomial; picked together, it is 16.
    again = policy.apply(
        rows.sample(fraction=1, shuffle=True, seed=0), spot_check=0.2, id="invoice"
    )
    picked = (each.filter("spot_check").sort(rows.columns) for each in (routed, again))
    assert next(picked).equals(next(picked))


def test_batches_may_cut_through_an_id(policy):
    rows, how = invoices(field=np.arange(10_000) % 10), {"spot_check": 0.2, "id": "invoice"}
    parts = pl.concat(policy.apply(part, **how) for part in rows.iter_slices(777))
    assert parts.equals(policy.apply(rows, **how))


def test_without_an_id_no_position_is_favoured(policy):
    """The batches differ in one cell only."""
    picks = [
        policy.apply({"score": [1.0] * 30, "text": ["x"] * 29 + [str(k)]}, spot_check=0.2)
        for k in range(200)
    ]
    shares = np.mean([each["spot_check"].to_numpy() for each in picks], axis=0)
    assert np.abs(shares - 0.2).max() < 4 * np.sqrt(0.2 * 0.8 / 200)


def test_ruined_invoices_raise_no_false_alarms(policy, allowed_breaks):
    rng, alarms = np.random.default_rng(0), 0
    for seed in range(20):
        rows = invoices(correct=np.repeat(rng.random(1000) > 0.01, 10))
        routed = policy.apply(rows, spot_check=0.05, id="invoice", seed=seed)
        checks = routed.with_columns(correct=pl.when("spot_check").then("correct"))
        alarms += greenlane.monitor(policy, checks, max_error=0.02).status == "alarm"
    assert alarms <= allowed_breaks(20)
