"""Thresholds on ties, thin evidence and unchecked ranges."""

import itertools

import numpy as np
import polars as pl
import pytest

import greenlane


def table(score, correct):
    return {"score": score, "correct": correct}


def decisions(policy, scores):
    return policy.apply({"score": scores})["decision"].to_list()


def test_one_tied_score_that_is_always_right_is_accepted():
    assert decisions(greenlane.fit(table([0.97] * 1000, [1] * 1000), max_error=0.05), [0.97]) == [
        "accept"
    ]


def test_scores_that_differ_in_the_third_decimal_are_told_apart():
    rows = table([0.9999] * 2000 + [0.995] * 2000, [1] * 1990 + [0] * 10 + [1, 0] * 1000)
    assert decisions(greenlane.fit(rows, max_error=0.02), [0.9999, 0.995]) == ["accept", "review"]


def test_the_order_of_tied_rows_changes_nothing():
    reports = [
        greenlane.audit(table([0.9] * 4, y)).to_dict() for y in itertools.permutations([1, 1, 0, 0])
    ]
    assert all(report == reports[0] for report in reports)
    assert reports[0]["auroc"] == 0.5


def test_an_unreachable_limit_gives_a_working_policy_and_a_reachable_one():
    rows = table(np.linspace(0.5, 1, 100), np.arange(100) % 5 > 0)
    policy = greenlane.fit(rows, max_error=0.01)
    assert set(decisions(policy, rows["score"])) == {"review"}
    assert "cannot be proved" in policy.verdict.statement
    assert 0.2 < policy.verdict.provable_limit < 0.4
    assert greenlane.fit(rows, max_error=policy.verdict.provable_limit).verdict.proved


@pytest.mark.parametrize("threshold", [0.95, "95%"])
@pytest.mark.parametrize("fitted_on", [[0.5, 0.99], [60, 99], ["50%", "99%"]])
def test_a_score_at_the_threshold_is_accepted_by_every_route(fitted_on, threshold):
    policy = greenlane.fit(table(fitted_on, [0, 1]), threshold=threshold)
    same = ["95%", "95 %", *([0.95, np.float32(0.95)] if policy.scale == "probability" else [95])]
    assert {policy.decide({"score": score}).decision for score in same} == {"accept"}
    assert {decisions(policy, [score])[0] for score in same} == {"accept"}
    assert policy.decide({"score": "94.9%"}).decision == "review"
    assert greenlane.audit(table(["95%"], [1]), thresholds=[threshold]).sweep[0].accepted == 1


def test_weights_move_the_rate_but_add_no_evidence():
    report = greenlane.audit(table([0.9, 0.9], [1, 0]) | {"w": [9, 1]}, weight="w")
    assert (report.rows, report.accuracy) == (2, pytest.approx(0.9))
    assert report.accuracy_interval[0] < 0.2  # Nine right of ten would give 0.55.


def test_blank_rows_are_not_labels(scored):
    rows = scored(1000).with_columns(correct=pl.when(pl.int_range(pl.len()) < 10).then("correct"))
    assert (greenlane.audit(rows).rows, greenlane.fit(rows).labels) == (10, 10)


@pytest.mark.parametrize("limit", [0.02, 0.25])
@pytest.mark.parametrize("with_unchecked", [True, False])
def test_nothing_is_certified_where_nothing_was_checked(with_unchecked, limit):
    rng = np.random.default_rng(3)
    s = rng.uniform(0.5, 1, 4000)
    rows = pl.DataFrame(table(s, np.where(s < 0.9, rng.random(4000) < s, np.nan)))
    policy = greenlane.fit(rows if with_unchecked else rows.drop_nans(), max_error=limit)
    assert set(decisions(policy, [0.9, 0.95, 1])) == {"review"}
    assert decisions(policy, [0.89]) == ["accept" if limit == 0.25 else "review"]
    assert "greenlane sample" in policy.verdict.next_step
