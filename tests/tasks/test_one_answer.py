"""Every command that can answer a question gives the same answer."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import greenlane


@pytest.mark.parametrize("bias", [0, 4])
def test_audit_proves_for_classes_what_fit_does(classified, bias):
    rows, settings = classified(3000, bias=bias), {"logits": "z_*", "max_error": 0.08}
    policy, report = greenlane.fit(rows, **settings), greenlane.audit(rows, **settings)
    assert report.proof.verdict == policy.verdict
    accepted = (policy.apply(rows)["decision"] == "accept").mean()
    assert report.classes.accepted_share == pytest.approx(accepted)


@pytest.mark.parametrize("name", ["audit", "fit"])
@pytest.mark.parametrize(("threshold", "status"), [(0.5, 3), (0.97, 0), (0.965, 0)])
def test_the_gate_judges_the_threshold_that_it_is_given(command, scored, name, threshold, status):
    scored(6000).with_columns(pl.col("score").round(2)).write_csv("rows.csv")
    line = f"{name} rows.csv --max-error 3% --threshold {threshold} --check"
    assert command(line).status == status


@pytest.mark.parametrize("by", [None, "shop"])
def test_fit_does_not_rule_out_labels_that_plan_expects_to_help(by):
    rng = np.random.default_rng(0)
    score, shop = rng.random(1500), rng.random(1500) < 0.05
    safe = shop if by else score > 0.95
    rows = {"score": score, "correct": safe | (rng.random(1500) > 0.4), "shop": shop}
    assert greenlane.plan(rows, max_error=0.02, by=by, all_checked=True).more is not None
    verdict = greenlane.fit(rows, max_error=0.02, by=by, all_checked=True).verdict
    assert (verdict.proved, "unlikely to help" in verdict.next_step) == (False, False)


def test_a_pooled_promise_accepts_the_unseen_segments_that_it_counted():
    def draw(rows, rng):
        big = rng.random(rows) < 0.5
        shop = np.where(big, rng.integers(5, size=rows), 5 + rng.integers(5000, size=rows))
        risk = np.where(big, 0.06, 0.005)
        columns = {"score": rng.random(rows), "shop": shop, "risk": risk}
        return pl.DataFrame(columns | {"correct": rng.random(rows) > risk})

    rng = np.random.default_rng(0)
    policy = greenlane.fit(draw(4000, rng), by="shop", promise="overall", max_error=0.05)
    new = draw(5000, rng)
    routed = policy.apply(new)
    assert_frame_equal(routed, policy.apply(new.lazy()).collect())
    accepted = routed.filter(decision="accept")
    assert (accepted.height > 4000, accepted["risk"].mean() < 0.05) == (True, True)
    assert policy.decide({"score": 0.9, "shop": "new"}).decision == "accept"
    common = draw(4000, rng).with_columns(pl.col("shop").clip(upper_bound=5))
    policy = greenlane.fit(common, by="shop", promise="overall", max_error=0.05)
    assert policy.decide({"score": 0.9, "shop": "new"}).reason == "unseen segment"


@pytest.mark.parametrize("label", ["gone", "blank", "only for errors"])
def test_monitor_reads_yes_and_no_after_a_fit_on_labels(scored, label):
    rows = scored(4000).with_columns(predicted=pl.lit("a"))
    truth = pl.when("correct").then("predicted").otherwise(pl.lit("b"))
    policy = greenlane.fit(rows.with_columns(label=truth).drop("correct"), max_error=0.04)
    given = {
        "blank": pl.lit(None, pl.String),
        "only for errors": pl.when(~pl.col("correct")).then(truth),
    }
    checks = rows if label == "gone" else rows.with_columns(label=given[label])
    expected = greenlane.monitor(policy, rows.with_columns(label=truth).drop("correct")).overall
    assert (greenlane.monitor(policy, checks).overall, expected.status) == (expected, "ok")


def test_monitor_reads_yes_and_no_for_a_classifier(classified):
    rows = classified(3000)
    policy = greenlane.fit(rows, logits="z_*", max_error=0.1)
    checks = policy.apply(rows).with_columns(correct=pl.col("predicted") == pl.col("label"))
    found = greenlane.monitor(policy, checks.drop("label"))
    assert found.overall == greenlane.monitor(policy, rows).overall


@pytest.mark.parametrize("files", [False, True])
@pytest.mark.parametrize(("drifted", "warned"), [(19, True), (range(8), False)])
def test_drift_is_judged_on_the_latest_rows(scored, tmp_path, files, drifted, warned):
    policy = greenlane.fit(scored(4000), max_error=0.04)
    weeks = [
        scored(1000, seed=n + 1, mean=1 if np.isin(n, drifted) else 3).with_columns(
            pl.when(pl.int_range(1000) % 9 == 0).then("correct")
        )
        for n in range(20)
    ]
    for number, week in enumerate(weeks):
        week.write_csv(tmp_path / f"week{number}.csv")
    found = greenlane.monitor(policy, tmp_path if files else pl.concat(weeks))
    assert bool(found.drift.warnings) == warned


def test_every_promise_says_that_it_takes_the_verdicts_as_true(scored):
    rows = scored(4000)
    policy = greenlane.fit(rows, max_error=0.05)
    sheets = [
        greenlane.sample(rows.with_columns(truth="correct"), size=900, covers=covers)
        for covers in ("future", "pool")
    ]
    drawn = [greenlane.fit(sheet.with_columns(correct="truth"), max_error=0.05) for sheet in sheets]
    said = [each.verdict.assumes for each in (policy, *drawn)]
    said += [greenlane.monitor(policy, rows).guarantee, str(greenlane.audit(rows, policy=policy))]
    assert all("verdicts are true" in " ".join(text.split()) for text in said)
