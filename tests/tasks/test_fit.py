import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression

import greenlane

METHODS = ["auto", "platt", "beta", "isotonic", "temperature"]


def miss(policy, rows):
    """Return the mean squared distance from the true probability."""
    routed = policy.apply(rows.drop("correct"))
    return ((routed["probability"] - (1 - routed["risk"])) ** 2).mean()


@pytest.mark.parametrize("method", METHODS)
def test_each_method_repairs_an_over_confident_score(scored, method):
    rows, fresh = scored(5000, stretch=2), scored(20_000, seed=1, stretch=2)
    policy = greenlane.fit(rows, method=method)
    assert miss(policy, fresh) < miss(greenlane.fit(rows, method="none"), fresh) / 5
    assert policy.held_out.log_loss.after < policy.held_out.log_loss.before
    assert policy.held_out.brier.before == pytest.approx(greenlane.audit(rows).brier)


def test_the_saved_tables_follow_the_textbook_fits(scored):
    rows = scored(20_000, mean=1, stretch=1.7)
    s, y, at = rows["score"].to_numpy(), rows["correct"].to_numpy(), np.linspace(0.02, 0.98, 97)
    expected = {
        "platt": LogisticRegression(C=np.inf)
        .fit(logit(s)[:, None], y)
        .predict_proba(logit(at)[:, None])[:, 1],
        "isotonic": IsotonicRegression().fit(s, y).predict(at),
    }
    for method, values in expected.items():
        fitted = greenlane.fit(rows, method=method).apply({"score": at})["probability"]
        assert np.abs(fitted.to_numpy() - values).mean() < (0.0005 if method == "platt" else 0.003)


def test_before_and_after_come_from_rows_that_the_fit_did_not_see(scored):
    gains = []
    for seed in range(30):
        held = greenlane.fit(scored(100, seed=seed, mean=0), method="isotonic").held_out
        gains.append(held.brier.before - held.brier.after)
    assert np.mean(gains) < 0  # On its own rows, isotonic regression always gains.


def test_few_labels_leave_the_score_raw_and_say_why(scored):
    policy = greenlane.fit(scored(9))
    decision = policy.decide({"score": 0.93})
    assert (decision.probability, decision.score_type) == (0.93, "raw")
    assert "min_labels" in policy.notes[0]
    assert greenlane.fit(scored(9), min_labels=5).score_type == "calibrated"
    assert (
        greenlane.fit(scored(9), review_cost=1, error_cost=2).decide({"score": 0.99}).decision
        == "review"
    )


@pytest.mark.parametrize("method", ["auto", "none"])
def test_costs_accept_exactly_the_rows_whose_risk_is_below_their_ratio(scored, method):
    rows = scored(5000, mean=4)
    events = {"score": 1 - rows["score"], "outcome": ~rows["correct"]}
    policy = greenlane.fit(events, method=method, review_cost=500, error_cost=40_000)
    routed = policy.apply({"score": np.r_[np.linspace(0, 0.1, 2001), 0.0125]})
    assert (routed["decision"] == "accept").equals(routed["probability"] < 0.0125)
    assert 0 < (routed["decision"] == "accept").mean() < 0.3
    assert "1.25%" in policy.verdict.statement


@pytest.mark.parametrize("budget", [0, 0.2, 1])
def test_a_review_budget_is_used_and_kept(scored, budget):
    rows = scored()
    routed = greenlane.fit(rows, review_budget=budget).apply(rows)
    assert (routed["decision"] == "review").mean() == budget
    assert routed.sort("score")["decision"].cast(pl.String).is_sorted(descending=True)


def test_a_budget_is_spent_on_the_riskier_segment(scored):
    rows = pl.concat([scored(mean=mean, seed=mean).with_columns(kind=mean) for mean in (1, 5)])
    routed = greenlane.fit(rows, by="kind", review_budget=0.3).apply(rows)
    reviewed = routed.filter(decision="review")
    assert reviewed.height == pytest.approx(0.3 * rows.height, abs=5)
    assert (
        reviewed["probability"].max()
        <= routed.filter(decision="accept")["probability"].min() + 1e-6
    )


def test_other_rules_choose_only_among_proved_thresholds():
    rng = np.random.default_rng(0)
    s = rng.random(6000)
    rows = {
        "score": s,
        "correct": rng.random(6000) >= np.select([s > 0.95, s > 0.4], [0.2, 0.005], 0.3),
    }
    assert greenlane.fit(rows, max_error=0.05).threshold < 0.4
    assert greenlane.fit(rows, max_error=0.05, threshold=0.9).threshold is None
    assert greenlane.fit(rows, max_error=0.05, threshold=0.5).threshold == 0.5
    assert 0.25 < greenlane.fit(rows, max_error=0.05, threshold=0.1).threshold < 0.4
    assert 0.4 < greenlane.fit(rows, max_error=0.05, review_budget=0.9).threshold < 0.8
    assert greenlane.fit(
        rows, max_error=0.05, review_cost=1, error_cost=10
    ).threshold == pytest.approx(0.4, abs=0.03)
    assert (
        "over the budget"
        in greenlane.fit(rows, max_error=0.05, review_budget=0.1).verdict.next_step
    )


def test_a_failure_says_whether_more_labels_would_help(scored):
    hopeful = greenlane.fit(scored(150, mean=5), max_error=0.01).verdict
    assert (hopeful.proved, hopeful.labels_needed > 300) == (False, True)
    hopeless = greenlane.fit(scored(3000, mean=1, spread=0.3), max_error=0.01).verdict
    assert hopeless.labels_needed is None
    assert "unlikely to help" in hopeless.next_step


def test_a_limit_holds_at_the_true_base_rate_of_a_balanced_sample(allowed_breaks):
    rng, breaks, shares, runs = np.random.default_rng(1), 0, [], 100
    grid = np.linspace(-6, 8, 2001)
    healthy, failing = 0.98 * np.exp(-(grid**2) / 2), 0.02 * np.exp(-((grid - 2) ** 2) / 2)
    for _ in range(runs):
        z, outcome = np.r_[rng.normal(0, 1, 400), rng.normal(2, 1, 400)], np.arange(800) >= 400
        policy = greenlane.fit(
            {"score": expit(2 * z - 2), "outcome": outcome}, base_rate=0.02, max_error=0.005
        )
        accepted = (policy.apply({"score": expit(2 * grid - 2)})["decision"] == "accept").to_numpy()
        breaks += failing @ accepted > 0.005 * ((healthy + failing) @ accepted)
        shares.append((healthy + failing) @ accepted / (healthy + failing).sum())
    assert breaks <= allowed_breaks(runs)
    assert np.mean(shares) > 0.6


def test_a_raw_score_on_any_scale_is_calibrated(scored):
    def rescaled(rows):
        return rows.with_columns(score=5000 + 300 * logit(rows["score"]))

    policy = greenlane.fit(rescaled(scored(4000)), scale="raw", max_error=0.03)
    assert miss(policy, rescaled(scored(seed=1))) < 0.001
    assert policy.held_out.brier.before is None
    assert policy.verdict.evidence.accepted_share > 0.5


def test_band_counts_fit_a_step_per_band():
    bands = {"low": [0.9, 0], "high": [1, 0.9], "rows": [1000, 500], "correct": [990, 300]}
    routed = greenlane.fit(bands, max_error=0.02).apply({"score": [0.2, 0.899, 0.9, 1]})
    assert routed["probability"].to_list() == pytest.approx([0.6, 0.6, 0.99, 0.99], abs=0.002)
    assert routed["decision"].to_list() == ["review", "review", "accept", "accept"]
