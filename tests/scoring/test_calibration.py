"""Calibration on ties, certainties and too few rows."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import greenlane

METHODS = ["auto", "platt", "beta", "isotonic", "temperature"]


def table(score, correct):
    return {"score": score, "correct": correct}


def probabilities(policy, scores):
    return policy.apply({"score": scores})["probability"].to_numpy()


def decisions(policy, scores):
    return policy.apply({"score": scores})["decision"].to_list()


def test_a_few_certain_but_wrong_rows_do_not_drive_the_fit():
    rng = np.random.default_rng(0)
    s = rng.random(2000)
    y = rng.random(2000) < s
    s[:20], y[:20] = 1.0, False
    assert probabilities(greenlane.fit(table(s, y)), [0.1, 0.9]) == pytest.approx(
        [0.1, 0.9], abs=0.05
    )
    assert greenlane.audit(table(s, y)).certain_but_wrong == 20


def test_scores_of_zero_and_one_give_finite_figures():
    report = greenlane.audit(table([0, 1], [1, 0]))
    assert (report.brier, report.log_loss) == (1, pytest.approx(-np.log(report.log_loss_clip)))
    assert (report.bands[0].mean_score, report.bands[-1].mean_score) == (0, 1)
    assert "clipped at 1e-15" in report.to_text(detail=True)


@pytest.mark.parametrize("rows", [1, 300])
@pytest.mark.parametrize("method", METHODS)
def test_rows_that_are_all_right_give_a_bound_and_no_certainty(rows, method):
    data = table(np.linspace(0.9, 1, rows), [1] * rows)
    report = greenlane.audit(data, thresholds=[0.5])
    assert report.auroc is None
    assert report.sweep[0].error_upper == pytest.approx(1 - 0.05 ** (1 / rows))
    assert probabilities(greenlane.fit(data, method=method, min_labels=1), [1.0])[0] < 1


@pytest.mark.parametrize("method", METHODS)
def test_scores_beyond_the_fitted_range_stay_finite_and_in_order(method):
    rng = np.random.default_rng(1)
    s = rng.uniform(0.2, 0.8, 500)
    fitted = probabilities(
        greenlane.fit(table(s, rng.random(500) < s), method=method), [0, 0.1, 0.2, 0.8, 0.9, 1]
    )
    assert np.all(np.diff(np.r_[0, fitted, 1]) > 0)


def test_a_backwards_score_is_called_so_and_never_flipped():
    rng = np.random.default_rng(2)
    s = rng.random(1000)
    rows = table(s, rng.random(1000) > s)
    assert "backwards" in greenlane.audit(rows).summary.ranking
    policy = greenlane.fit(rows, max_error=0.2)
    assert "backwards" in str(policy)
    assert np.all(np.diff(probabilities(policy, [0.05, 0.5, 0.95])) > 0)
    assert decisions(policy, [0.01, 0.99]) == ["review", "review"]


def test_isotonic_steps_keep_the_raw_order(scored):
    rows = scored(500).sort("score")
    assert np.all(np.diff(probabilities(greenlane.fit(rows, method="isotonic"), rows["score"])) > 0)


@pytest.mark.parametrize("method", ["none", "auto"])
def test_a_base_rate_corrects_a_balanced_sample(method):
    rng, outcome, found = np.random.default_rng(4), np.arange(20_000) % 2, []
    for _ in range(10):  # One fit has a standard deviation of 0.008.
        rows = {"score": expit(rng.normal(4 * outcome - 2, 2)), "outcome": outcome}
        found += list(probabilities(greenlane.fit(rows, method=method, base_rate=0.01), [0.9]))
    assert np.mean(found) == pytest.approx(0.083, abs=0.001 if method == "none" else 0.006)


def test_a_class_with_no_labels_is_named(classified):
    policy = greenlane.fit(classified(names="abc").filter(pl.col("label") != "c"), logits="z_*")
    assert policy.classes.unlabelled == ("c",)
    assert "class 'c'" in str(policy)


def test_six_labels_give_full_sets_and_the_number_needed(classified):
    policy = greenlane.fit(classified(6), logits="z_*", set_coverage=0.95)
    assert set(policy.apply(classified(50))["prediction_set"].list.len()) == {4}
    assert "needs 19 checks" in " ".join(policy.notes)


@pytest.mark.parametrize("method", METHODS)
def test_ten_separable_rows_give_no_certainty(method):
    s = np.r_[np.linspace(0.1, 0.4, 5), np.linspace(0.6, 0.9, 5)]
    fitted = probabilities(greenlane.fit(table(s, s > 0.5), method=method), [0.4, 0.6, 0.9])
    assert 0.01 < fitted[0] < fitted[1] < 0.99
    assert fitted[2] < 0.9999


@pytest.mark.parametrize("spread", [0.5, 8])
def test_an_even_answer_is_reviewed_whether_its_set_was_full_or_empty(scored, spread):
    rows = scored(mean=0, spread=spread)
    policy = greenlane.fit(
        {"p": rows["score"], "label": rows["correct"]}, probs="p", set_coverage=0.9
    )
    answer = policy.decide({"p": 0.5})
    assert (answer.decision, len(answer.prediction_set)) == ("review", 2 if spread < 1 else 1)
    assert policy.decide({"p": rows["score"].max()}).decision == "accept"
    assert "no promise about accepted rows" in policy.verdict.statement


@pytest.mark.parametrize("method", ["auto", "platt", "beta"])
def test_merging_many_levels_hardly_moves_the_fit(method, monkeypatch):
    rng = np.random.default_rng(0)
    truth = rng.normal(3, 2.5, 30_000)
    score, right = expit(1.6 * truth), rng.random(len(truth)) < expit(truth)
    score[:300] = 1.0
    merged = greenlane.fit(table(score, right), method=method)
    monkeypatch.setattr("greenlane.stats.calibration.tables._MANY_LEVELS", 10**9)
    exact = greenlane.fit(table(score, right), method=method)
    assert np.abs(probabilities(merged, score) - probabilities(exact, score)).mean() < 1e-3
    assert merged.held_out.brier.before == pytest.approx(np.mean((score - right) ** 2), rel=1e-4)
