"""Odd and extreme scores are read alike in memory, in large files, in lazy frames and in SQL."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import greenlane

_RNG = np.random.default_rng(0)
Z, X = _RNG.normal(1, 2, (2, 2000))
HIT = _RNG.random(2000) < expit(Z + X)
ODD = [-1.0, -1.00001, -0.99, -1e-9, 0.0, 1e-7, 1e-310, 1.0, 1.00001, 1.001, 100.001, 100.1, None]
SCORES = [
    ("probability", expit(Z)),
    ("percent", 100 * expit(Z)),
    ("logprob", np.log(expit(Z))),
    ("probability", np.exp(20 * Z - 400)),
    ("logprob", 20 * Z - 400),
    ("logprob", -np.exp(-400 - 20 * Z)),
    ("logit", 1e6 * Z),
]


@pytest.mark.parametrize("using", [None, "x"])
@pytest.mark.parametrize(("scale", "score"), SCORES)
def test_decisions(route, scale, score, using):
    rows = {"s": score, "x": X, "ok": HIT}
    policy = greenlane.fit(rows, score="s", scale=scale, using=using, max_error=0.2)
    assert (policy.ranking is None) == (using is None)
    new = pl.DataFrame({"s": [*score[:200].tolist(), *ODD]}).with_columns(x=1.0).with_row_index()
    new = new.cast({"index": pl.Int64})
    wanted, got = policy.apply(new, skip_invalid=True), route(policy, new).sort("index")
    assert got["reason"].to_list() == wanted["reason"].to_list()
    assert got["probability"].to_list() == pytest.approx(wanted["probability"].to_list(), abs=1e-9)


@pytest.mark.parametrize("rows", [2000, 120_000])
def test_counts(engines, engine, rows):
    rng = np.random.default_rng(1)
    z = rng.normal(0, 3, rows)
    score = np.r_[[-1, 1.00001, -1e-9] * 10, expit(np.where(z < -3, 30 * z, z))[30:]]
    frame = pl.DataFrame({"score": score, "outcome": np.where(rng.random(rows) < expit(z), 1, -1)})
    wanted, got = (greenlane.audit(data) for data in (frame, engines.lazy(engine, frame)))
    assert (got.rows, got.errors, got.notes) == (rows - 10, wanted.errors, wanted.notes)
    assert (got.auroc, got.brier) == pytest.approx((wanted.auroc, wanted.brier), abs=1e-12)
