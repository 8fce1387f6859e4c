"""Simulated batches for a lane."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit


@pytest.fixture
def batch():
    """Return a maker of invoices' fields. An answer is wrong where it ends in 9."""

    def make(turn=0, rows=1500, *, mean=4.0):
        rng, line = np.random.default_rng(turn), turn * 10**6 + np.arange(rows)
        odds = rng.normal(mean, 2, rows)
        return pl.DataFrame(
            {
                "line": line,
                "document": line // 3,
                "field": np.resize(["total", "date", "vendor"], rows),
                "predicted": 10 * rng.integers(1, 999, rows) + 9 * (rng.random(rows) > expit(odds)),
                "score": expit(odds).round(5),
            }
        )

    return make


@pytest.fixture
def judged():
    """Return a checker, which adds the true value to rows."""
    return lambda rows: rows.with_columns(label=pl.col("predicted").cast(int) // 10 * 10)


@pytest.fixture
def finish(judged):
    def check_all(lane):
        while (rows := lane.to_check()).height:
            lane.record(judged(rows))

    return check_all
