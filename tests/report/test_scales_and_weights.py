"""Scores are shown as the file has them, and a weighted rate is not passed off as a ratio."""

import re

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import InputError, settings, words
from greenlane.stats.scales import from_percent


@pytest.fixture(scope="module")
def percents(steps):
    return pl.DataFrame(steps).with_columns((pl.col("score") * 100 - 0.25).round(2))


def test_texts_and_pages_show_a_percent_column_in_percents(percents, parse):
    policy, audit = (task(percents, max_error=0.02) for task in (greenlane.fit, greenlane.audit))
    shown = words.on_scale(policy.threshold, "percent")
    assert 94.75 < float(shown) == policy.threshold_on_scale <= 98.75
    assert f"threshold {shown}>" in repr(policy)
    for result in (policy, audit):
        assert f"Accept at {shown} and above" in str(result)
        assert f"Threshold {shown} accept" in parse(result.to_html()).first_screen
    assert "94.75 and above" in parse(policy.to_html(audit=audit)).text
    by = percents.with_columns(shop=pl.int_range(pl.len()) % 2)
    segmented = [task(by, by="shop", max_error=0.03) for task in (greenlane.fit, greenlane.audit)]
    for result in (policy, audit, *segmented):
        for text in (result.to_text(detail=True), parse(result.to_html()).text):
            assert not re.search(rf"0\.(9875|9475|6975)|{policy.threshold}\b", text)
    assert "Scores 90 to 95:" in str(greenlane.plan(percents, band="90-95"))


def test_a_risk_threshold_below_one_percent_can_be_typed_back():
    risk = np.repeat([0.2, 0.5, 3.0, 60.0], 1000)
    rows = {"risk": risk, "fraud": np.arange(4000) % 1000 < 10 * risk}
    roles = {"score": "risk", "outcome": "fraud", "scale": "percent"}
    policy = greenlane.fit(rows, max_error=0.009, **roles)
    shown = re.search(r"Accept at (\S+) and below", str(policy))[1]
    assert shown == "0.5%"
    assert greenlane.fit(rows, threshold=shown, **roles).threshold == policy.threshold
    assert greenlane.fit(rows, threshold=policy.threshold, **roles).threshold == 0.005
    with pytest.raises(InputError, match=r"could be 0\.5% or 50%"):
        greenlane.fit(rows, threshold="0.5", **roles)
    audit = greenlane.audit(rows, thresholds=["0.5", "3"], bands=["0.3", "1", "10"], **roles)
    assert [cut.accepted for cut in audit.sweep] == [2000, 3000]
    assert "0.3% to 1%" in str(audit)


@pytest.mark.parametrize("event", [False, True])
def test_whatever_is_shown_is_read_back_as_the_same_score(event):
    rng = np.random.default_rng(0)
    typed = [
        0,
        1,
        100,
        1e-8,
        *(round(100 * rng.random() ** 4, digits % 14) for digits in range(999)),
    ]
    for percent in typed:
        stored = from_percent(float(percent))
        shown = words.on_scale(stored, "percent")
        assert float(shown.removesuffix("%")) == percent
        assert settings.cut("threshold", shown, "percent", event=event) == stored
        if stored < 1:
            band = words.score_range(stored, 1.0, "percent")
            assert settings.band(band, "percent", event=event) == (stored, 1.0)


@pytest.mark.parametrize("weight", [1, 4])
def test_a_rate_beside_counts_is_their_ratio_or_says_that_it_is_weighted(weight, steps, parse):
    rows = pl.DataFrame(steps).with_columns(w=pl.when("correct").then(weight).otherwise(1))
    rows = rows.sample(fraction=1, shuffle=True, seed=0)
    policy = greenlane.fit(rows, weight="w", threshold=0.99)
    limited = greenlane.fit(steps, max_error=0.02)
    broken = rows.with_columns(score=0.99)
    rate = words.percent(2 / (998 * weight + 2)) + " after weighting" * (weight > 1)
    assert f"2 errors ({rate}) among 1,000" in " ".join(str(policy).split())
    for result, in_text, on_page in [
        (policy, "after weighting) among", "weighted; the checks found 2 of 1,000"),
        (greenlane.audit(rows, weight="w"), "Wrong Weighted", "Their weighted rate"),
        (greenlane.audit(rows, weight="w", policy=policy), "weighting, at most", "weighted; the"),
        (greenlane.monitor(limited, rows, weight="w"), "after weighting) in", "weighted; the"),
        (greenlane.monitor(limited, broken, weight="w"), "Errors Weighted rate", "Weighted rate"),
    ]:
        assert (in_text in " ".join(str(result).split())) == (weight > 1)
        assert (on_page in parse(result.to_html()).text) == (weight > 1)
