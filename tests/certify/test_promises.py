"""The promise, end to end, where structure makes it hardest. Each row's true risk is known."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import greenlane

LIMIT, RUNS = 0.05, 100


def documents(rng, count, *, ruined, base, sizes=(6,), informative=False):
    """Documents of several sizes. A share `ruined` is wrong throughout, whatever the scores."""
    doc = np.repeat(np.arange(count), rng.choice(sizes, count))
    rows, tag = len(doc), rng.integers(4, size=len(doc))
    score = rng.random(rows)
    own = base + 0.3 * informative * ((tag == 0) | (score < 0.1))
    wrong = (rng.random(count) < ruined)[doc] | (rng.random(rows) < own)
    columns = {"score": score, "correct": ~wrong, "doc": doc, "tag": tag, "shop": doc % 3}
    return pl.DataFrame(columns | {"risk": ruined + (1 - ruined) * own, "w": 1.0 + 2 * (doc % 2)})


SETTINGS = {
    "cluster": {"cluster": "doc"},
    "by + cluster": {"cluster": "doc", "by": "shop"},
    "by within clusters": {"cluster": "doc", "by": "tag"},
    "using + cluster": {"cluster": "doc", "using": "tag"},
    "weight + cluster": {"cluster": "doc", "weight": "w"},
    "overall + cluster": {"cluster": "doc", "by": "tag", "promise": "overall"},
}


def run(settings, rng, runs, count, **shape):
    population = documents(rng, 3000, **shape)
    each = settings.get("by") if "promise" not in settings else None
    breaks, shares = 0, []
    for _ in range(runs):
        policy = greenlane.fit(
            documents(rng, count, **shape), method="none", max_error=LIMIT, **settings
        )
        accepted = policy.apply(population).filter(decision="accept")
        breaks += (
            accepted.group_by(each or pl.lit(0)).agg(pl.col("risk").mean())["risk"] > LIMIT
        ).any()
        shares.append(accepted.height / population.height)
    return breaks, np.mean(shares)


@pytest.mark.parametrize("sizes", [(6,), (1, 2, 4, 12)])
@pytest.mark.parametrize("name", SETTINGS)
def test_the_limit_holds_when_documents_fail_together(name, sizes, allowed_breaks):
    rng, settings = np.random.default_rng(0), SETTINGS[name]
    breaks, _ = run(settings, rng, RUNS, 400, ruined=0.045, base=0.006, sizes=sizes)
    assert breaks <= allowed_breaks(RUNS)
    informative = "tag" in settings.values()
    breaks, share = run(
        settings, rng, 10, 3000, ruined=0.003, base=0.005, sizes=sizes, informative=informative
    )
    assert (breaks <= allowed_breaks(10), share > 0.6) == (True, True)


@pytest.mark.parametrize("by", [None, "tag"])
def test_the_limit_holds_for_whole_records(by, allowed_breaks):
    def draw(count):
        doc = np.repeat(np.arange(count), rng.integers(1, 7, count))
        z, tag = rng.normal(6, 2, len(doc)), rng.integers(3, size=len(doc))
        risk = expit(tag - z)
        return pl.DataFrame(
            {
                "score": expit(z),
                "correct": rng.random(len(z)) > risk,
                "risk": risk,
                "doc": doc,
                "tag": tag,
            }
        )

    rng, breaks, shares = np.random.default_rng(1), 0, []
    population = draw(8000)
    for _ in range(RUNS):
        policy = greenlane.fit(
            draw(1200), cluster="doc", unit="cluster", by=by, max_error=LIMIT, method="none"
        )
        accepted = policy.apply(population).filter(decision="accept")
        risks = accepted.group_by("doc").agg(1 - (1 - pl.col("risk")).product()).to_series(1)
        breaks += risks.sum() > LIMIT * len(risks)
        shares.append(len(risks) / 8000)
    assert breaks <= allowed_breaks(RUNS)
    assert np.mean(shares) > 0.25


@pytest.mark.parametrize("given", [True, False])
@pytest.mark.parametrize(("top", "floor"), [(0.082, 0), (0.01, 0.9)])
def test_the_limit_holds_when_high_scores_are_seldom_checked(given, top, floor, allowed_breaks):
    rng, breaks, shares, grid = np.random.default_rng(2), 0, [], np.linspace(0, 1, 1001)
    for _ in range(RUNS):
        s = rng.random(4000)
        chance = np.where(s < 0.5, 1, 0.2)
        right = np.where(
            rng.random(4000) < chance, rng.random(4000) > np.where(s < 0.5, 0.02, top), np.nan
        )
        rows = {"score": s, "correct": right, "w": 1 / chance}
        policy = greenlane.fit(rows, weight="w" if given else None, method="none", max_error=LIMIT)
        accepted = grid[policy.apply({"score": grid})["decision"] == "accept"]
        breaks += np.where(accepted < 0.5, 0.02, top).sum() > LIMIT * len(accepted)
        shares.append(len(accepted) / len(grid))
    assert breaks <= allowed_breaks(RUNS)
    assert np.mean(shares) >= floor


def test_the_limit_holds_in_many_segments_at_once(allowed_breaks):
    rng, breaks, shares = np.random.default_rng(3), 0, []
    for _ in range(2 * RUNS):
        kind = rng.integers(10, size=4000)
        rows = {
            "score": rng.random(4000),
            "correct": rng.random(4000) > np.where(kind, 0.0505, 0.003),
            "kind": kind,
        }
        good, *bad = greenlane.fit(rows, by="kind", method="none", max_error=LIMIT).segments
        breaks += any(segment.threshold is not None for segment in bad)
        shares.append(good.evidence.accepted_share)
    assert breaks <= allowed_breaks(2 * RUNS)
    assert np.mean(shares) > 0.85
