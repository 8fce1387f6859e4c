"""Side columns and time."""

from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import greenlane


def test_side_columns_are_used_when_they_help_and_dropped_when_not(scored, tmp_path):
    rng, rows = np.random.default_rng(3), scored(5000)
    truth = logit(rows["score"].to_numpy())
    rows = rows.with_columns(
        score=expit(truth + rng.normal(0, 4, 5000)), hint=truth, noise=rng.integers(20, size=5000)
    )
    policy = greenlane.fit(rows, using=["hint", "noise"], max_error=0.03)
    side = policy.side_columns
    assert side.used
    assert side.auroc.after > side.auroc.before + 0.1
    assert side.accepted_share.after > side.accepted_share.before + 0.2
    assert policy.held_out.brier.before == pytest.approx(greenlane.audit(rows).brier)
    assert greenlane.audit(rows, using=["hint", "noise"], max_error=0.03).side_columns == side
    assert greenlane.fit(rows, using="noise", max_error=0.03).ranking is None


def test_time_gives_periods_and_holds_out_later_rows(scored):
    rows = scored(3000).with_columns(
        day=pl.Series([date(2026, 1, 1) + timedelta(n // 10) for n in range(3000)])
    )
    rows = rows.with_columns(correct=pl.col("correct") & (pl.col("day") < date(2026, 10, 1)))
    periods = greenlane.audit(rows, time="day").periods
    assert list(periods) == [f"2026-{month:02}" for month in range(1, 11)]
    assert periods["2026-10"].accuracy == 0
    later, shuffled = greenlane.fit(rows, time="day").held_out, greenlane.fit(rows).held_out
    assert (later.split, later.rows < 2000) == ("time", True)
    assert later.brier.after > shuffled.brier.after + 0.03
