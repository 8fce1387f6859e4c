"""Features compose, and each refusal stands once with its reason."""

from pathlib import Path

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import greenlane
from greenlane.combinations import REFUSED

PAGE = (Path(__file__).parents[1] / "docs" / "reference.md").read_text(encoding="utf-8")


def classifier(rng, rows, *, parts=1):
    """A classifier that guesses whenever the scan is `blurred`, and does not know it."""
    truth, blurred = rng.normal(0, 6, (rows, 3)), rng.random(rows) < 0.15
    label = np.where(
        blurred, rng.integers(3, size=rows), (truth + rng.gumbel(size=truth.shape)).argmax(1)
    )
    table = pl.DataFrame(softmax(1.5 * truth, axis=1), schema=["p_0", "p_1", "p_2"])
    return table.with_columns(label=label, blurred=blurred, doc=np.arange(rows) // parts)


def outcome(policy, rows, unit):
    """Return the share of units that are accepted, and the share of those that are wrong."""
    routed = policy.apply(rows).with_columns(wrong=pl.col("predicted") != pl.col("label").cast(str))
    if unit == "cluster":
        assert routed.group_by("doc").agg(pl.col("decision").n_unique())["decision"].max() == 1
        routed = routed.group_by("doc").agg(pl.col("wrong").any(), pl.col("decision").first())
    accepted = routed.filter(decision="accept")
    return len(accepted) / len(routed), accepted["wrong"].mean() or 0


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({"using": "blurred", "cluster": False, "max_error": 0.06}, 0.55),
        ({"using": "blurred", "cluster": False, "max_error": 0.06, "method": "vector"}, 0.55),
        ({"unit": "cluster", "cluster": "doc", "max_error": 0.3}, 0.4),
        ({"unit": "cluster", "cluster": "doc", "using": "blurred", "max_error": 0.12}, 0.3),
    ],
    ids=str,
)
def test_classes_keep_the_limit_with_side_columns_and_records(settings, least, allowed_breaks):
    rng, runs = np.random.default_rng(0), 20
    future = classifier(rng, 20_000, parts=2)
    fits = (
        greenlane.fit(classifier(rng, 2400, parts=2), probs="p_*", **settings) for _ in range(runs)
    )
    share, rate = np.array([outcome(x, future, settings.get("unit")) for x in fits]).T
    assert np.sum(rate > settings["max_error"]) <= allowed_breaks(runs)
    assert share.mean() > least


def test_the_probability_of_a_record_of_classes_is_that_of_all_its_parts():
    rng = np.random.default_rng(1)
    policy = greenlane.fit(
        classifier(rng, 6000, parts=3), probs="p_*", unit="cluster", cluster="doc"
    )
    routed = policy.apply(classifier(rng, 30_000, parts=3))
    right = (pl.col("predicted") == pl.col("label").cast(str)).all().over("doc")
    assert routed["probability"].mean() == pytest.approx(
        routed.select(right.mean()).item(), abs=0.03
    )


def test_a_plan_for_classes_is_that_of_their_top_answer():
    rows = classifier(np.random.default_rng(2), 500).drop("doc")
    chances = rows.select("p_0", "p_1", "p_2").to_numpy()
    top = {
        "score": chances.max(axis=1),
        "correct": chances.argmax(axis=1) == rows["label"].to_numpy(),
    }
    plans = greenlane.plan(rows, probs="p_*", max_error=0.15), greenlane.plan(top, max_error=0.15)
    assert plans[0].statement == plans[1].statement


def test_scores_are_compared_on_whole_records(scored):
    rows = scored().with_columns(
        doc=pl.int_range(2000) // 2, noise=np.random.default_rng(0).random(2000)
    )
    report = greenlane.audit(rows, score=["score", "noise"], cluster="doc", unit="cluster")
    assert [each.rows for each in report.comparison] == [1000, 1000]
    assert report.comparison[0].auroc == pytest.approx(report.auroc)
    assert report.comparison[1].auroc_difference_interval[1] < 0


def test_the_reference_has_every_refusal():
    lines = [f"| {setting} | {other} | {cause} |" for (setting, other), cause in REFUSED.items()]
    assert [line for line in lines if line not in PAGE] == []
