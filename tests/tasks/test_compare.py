"""Comparing models, each by its own verdicts."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import ttest_rel
from sklearn.metrics import roc_auc_score

import greenlane
from greenlane import InputError

NAMES = ["small", "large"]


def figures(rows, name, limit):
    """Return the accuracy, the AUROC and the widest share within the limit."""
    ordered = rows.sort(f"score_{name}", descending=True)
    right = ordered[f"correct_{name}"].to_numpy()
    within = np.flatnonzero(np.cumsum(~right) <= limit * np.arange(1, len(right) + 1) + 1e-9)
    auroc = roc_auc_score(right, ordered[f"score_{name}"])
    return np.array([right.mean(), auroc, (within.max(initial=-1) + 1) / len(right)])


def test_the_figures_agree_with_other_code(answered):
    rows = answered(900)
    found = greenlane.compare(rows, NAMES, max_error=0.05)
    for name, each in found.models.items():
        ours = [each.accuracy.value, each.auroc.value, each.accepted_share.value]
        assert ours == pytest.approx(figures(rows, name, 0.05))
        alone = greenlane.fit(
            rows, score=f"score_{name}", correct=f"correct_{name}", max_error=0.05
        )
        assert each.proved_share == pytest.approx(alone.verdict.evidence.accepted_share)
    paired = ttest_rel(*(rows[f"correct_{x}"].cast(float) for x in NAMES[::-1]))
    interval = found.models["large"].accuracy.interval
    assert interval == pytest.approx(tuple(paired.confidence_interval()), abs=3e-4)
    assert "large is more accurate" in found.statement
    assert "can accept more" in found.statement


@pytest.mark.parametrize("copies", [1, 4])
def test_the_intervals_cover_the_truth_and_are_narrow(answered, copies, allowed_breaks):
    everyone = answered(300_000, seed=999)
    truth = figures(everyone, "large", 0.08) - figures(everyone, "small", 0.08)
    ends = []
    for seed in range(60):
        rows = pl.concat([answered(600, seed=seed).with_row_index("doc")] * copies)
        large = greenlane.compare(rows, NAMES, max_error=0.08, cluster="doc").models["large"]
        ends.append([x.interval for x in (large.accuracy, large.auroc, large.accepted_share)])
    low, high = np.transpose(ends, (2, 0, 1))
    assert ((truth < low) | (truth > high)).sum(axis=0).max() <= allowed_breaks(60)
    assert (np.median(high - low, axis=0) < 6 * (high + low).std(axis=0) / 2).all()


def test_weights_stand_for_rows(answered):
    rows = answered(300).with_columns(w=pl.when(pl.col("kind") == "a").then(3).otherwise(1))
    weighted = greenlane.compare(rows, NAMES, weight="w", max_error=0.1).models["small"]
    repeated = rows[np.arange(300).repeat(rows["w"])]
    ours = [weighted.accuracy.value, weighted.auroc.value, weighted.accepted_share.value]
    assert ours[:2] == pytest.approx(figures(repeated, "small", 0.1)[:2])
    assert ours[2] == pytest.approx(figures(repeated, "small", 0.1)[2], abs=0.01)


def test_a_long_table_with_answers_and_segments(answered, command):
    rows = answered(500).with_row_index("id")
    pl.concat(
        rows.select("id", "kind", "label", model=pl.lit(x), score=f"score_{x}", pred=f"answer_{x}")
        for x in NAMES
    ).slice(1).write_csv("long.csv")
    found = greenlane.compare("long.csv", NAMES, by="kind")
    assert found.models == greenlane.compare(rows.slice(1), NAMES).models
    own = greenlane.compare(rows.slice(1).filter(kind="a"), NAMES)
    assert found.segments["a"].models == own.models
    done = command("compare long.csv --html page.html")
    assert "Against small, large is more accurate" in done.text
    assert "Left out 1 checked item" in done.text


@pytest.mark.parametrize(
    ("scores", "verdicts"),
    [
        (["s1", "s2"], ["c1", "c2"]),
        (["score", "score_new"], ["correct", "correct_new"]),
        (["llama8b_conf", "llama70b_conf"], ["ok (llama8b)", "ok (llama70b)"]),
    ],
)
def test_audit_does_not_judge_one_model_by_the_verdicts_of_another(answered, scores, verdicts):
    rows = answered(300).select(f"{role}_{x}" for role in ("score", "correct") for x in NAMES)
    rows.columns = [*scores, *verdicts]
    for correct in verdicts:
        with pytest.raises(InputError, match="greenlane compare"):
            greenlane.audit(rows, score=scores, correct=correct)
    assert (
        len(greenlane.audit(rows.drop(verdicts[1]), score=scores, correct=verdicts[0]).comparison)
        == 2
    )
