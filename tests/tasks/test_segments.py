"""Segments, from the audit to the promise."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import greenlane


@pytest.fixture
def suppliers(scored):
    """The same scores mean much less for "poor"; "thin" and "tiny" have few rows, all right."""
    poor = scored(seed=1, mean=1).with_columns(score=expit(logit(pl.col("score")) + 2))
    parts = {"good": scored(), "poor": poor, "thin": scored(15, seed=2), "tiny": scored(4)}
    rows = pl.concat([part.with_columns(supplier=pl.lit(name)) for name, part in parts.items()])
    return rows.with_columns(pl.col("correct") | pl.col("supplier").str.starts_with("t"))


def test_segments_are_audited_worst_first_as_if_alone(suppliers):
    report = greenlane.audit(suppliers, by="supplier", thresholds=[0.9])
    alone = greenlane.audit(suppliers.filter(supplier="poor"), thresholds=[0.9])
    assert list(report.segments) == ["poor", "good", "thin", "tiny"]
    assert report.segments["poor"].sweep == alone.sweep
    assert report.segments["poor"].brier == pytest.approx(alone.brier)


def test_each_segment_is_calibrated_and_thin_ones_borrow(suppliers):
    policy = greenlane.fit(suppliers, by="supplier", max_error=0.05)
    names = ("good", "poor", "thin", "tiny", "new")
    good, poor, thin, tiny, new = (
        policy.decide({"score": 0.9, "supplier": name}) for name in names
    )
    assert (good.probability, poor.probability) == pytest.approx((0.9, 0.55), abs=0.05)
    assert 0.7 < thin.probability < 0.98
    for each in (tiny, new):
        assert (each.probability, each.score_type, each.decision) == (0.9, "raw", "review")
    assert new.reason == "unseen segment"
    assert policy.segments[0].threshold < policy.segments[1].threshold
    assert "checks" in policy.segments[2].why


def test_an_overall_promise_accepts_more():
    rng = np.random.default_rng(0)
    kind = rng.integers(30, size=4000)
    rows = {
        "score": rng.random(4000),
        "correct": rng.random(4000) > np.where(kind < 20, 0.015, 0.4),
        "kind": kind,
    }
    each, overall = (
        greenlane.fit(rows, by="kind", max_error=0.05, promise=p) for p in ("each", "overall")
    )
    assert (
        each.verdict.evidence.accepted_share < 0.3 < 0.6 < overall.verdict.evidence.accepted_share
    )
    assert overall.decide({"score": 0.9, "kind": 99}).decision == "review"


def test_two_thousand_segments_are_fitted_and_read_on_one_screen(scored):
    rows = scored(40_000).with_columns(
        a=pl.int_range(pl.len()) % 50, b=pl.int_range(pl.len()) // 1000
    )
    policy = greenlane.fit(rows, by=["a", "b"], max_error=0.05)
    assert len(policy.segments) == 2000
    assert len(str(policy).splitlines()) < 40
    assert set(policy.apply(rows)["score_type"]) == {"calibrated"}


def test_a_budget_is_kept_when_segments_are_too_thin_to_calibrate(scored):
    rows = scored(3000).with_columns(kind=pl.int_range(pl.len()) % 350)
    assert greenlane.fit(
        rows, by="kind", review_budget=0.2
    ).verdict.evidence.accepted_share == pytest.approx(0.8, abs=0.002)
