"""Segments, clusters, records, weights, side columns and time."""

from datetime import date, timedelta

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
    assert tiny[:3] == new[:3] == (0.9, "raw", "review")
    assert new.reason == "unseen segment"
    assert policy.segments[0].threshold < policy.segments[1].threshold
    assert "labels" in policy.segments[2].why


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


def test_too_few_clusters_are_counted_and_larger_ones_reviewed(scored):
    rows = scored(2400, mean=7).with_columns(document_id=pl.int_range(pl.len()) // 8)
    assert "59 checked clusters" in greenlane.fit(rows[:240], max_error=0.05).verdict.statement
    policy = greenlane.fit(rows, max_error=0.05)
    assert policy.held_out.split == "clusters"
    new = {"score": [0.999] * 18, "document_id": [1] * 8 + [2] * 9 + [None]}
    assert policy.apply(new)["decision"].to_list() == ["accept"] * 8 + ["review"] * 10
    assert [policy.decide({"score": 0.999}, cluster_size=n).decision for n in (8, 9)] == [
        "accept",
        "review",
    ]
    assert (
        greenlane.fit(rows, max_error=0.05, max_cluster_size=12).apply(new)["decision"][8]
        == "accept"
    )
    with pytest.raises(greenlane.InputError, match="document_id"):
        policy.apply({"score": [0.999]})
    assert greenlane.fit(rows, max_error=0.05, cluster="none").columns.cluster == ()


@pytest.mark.parametrize("settings", [{"method": "isotonic"}, {"using": "twin"}])
def test_no_cluster_straddles_a_fold(settings):
    """Copies of a row leak its label to any fit that sees one of them."""
    rng = np.random.default_rng(1)
    rows = pl.DataFrame({"score": rng.random(60), "correct": rng.random(60) < 0.5}).with_row_index(
        "doc"
    )
    rows = rows.with_columns(twin=pl.format("d{}", "doc"))[np.arange(1200) // 20]
    leaky, honest = (greenlane.fit(rows, cluster=cluster, **settings) for cluster in (None, "doc"))
    assert leaky.held_out.brier.after < 0.245 < honest.held_out.brier.after


def records(scored, rows, seed):
    place = pl.int_range(pl.len())
    field = (place % 3).replace_strict({0: "date", 1: "name", 2: "total"})
    return scored(rows, seed=seed, mean=4.5).with_columns(
        doc=place // 3, field=field, shop=place // 3 % 2
    )


@pytest.mark.parametrize("by", [None, "shop", "field", ["shop", "field"]])
def test_whole_records_share_one_calibrated_decision(scored, by):
    policy = greenlane.fit(
        records(scored, 9000, 0), cluster="doc", unit="cluster", by=by, max_error=0.05
    )
    routed = policy.apply(records(scored, 30_000, 1))
    docs = routed.group_by("doc").agg(
        pl.col("correct").all(),
        pl.col("probability", "decision", "reason").first(),
        kinds=pl.struct("probability", "decision").n_unique(),
        weakest=pl.col("field").sort_by("score").first(),
    )
    assert docs["kinds"].max() == 1
    assert docs["probability"].mean() == pytest.approx(docs["correct"].mean(), abs=0.015)
    assert 0.95 < docs.filter(decision="accept")["correct"].mean() < 0.99
    assert docs.select(pl.col("reason").str.contains(pl.col("weakest")).mean()).item() > 0.9
    assert "records" in policy.verdict.statement


def test_a_record_is_reviewed_for_a_missing_or_unseen_part(scored):
    rows = records(scored, 9000, 0)
    policy = greenlane.fit(rows, cluster="doc", unit="cluster", by="field", max_error=0.05)
    new = {
        "doc": [1, 1, 2, 2, 3, 3],
        "score": [0.999] * 3 + [None] + [0.999] * 2,
        "field": ["date", "name"] * 2 + ["date", "new"],
    }
    assert [r.split(" (")[0] for r in policy.apply(new)["reason"][::2]] == [
        "score is at or above the threshold",
        "missing score",
        "unseen segment",
    ]
    report = greenlane.audit(rows, cluster="doc", unit="cluster")
    assert report.accuracy == pytest.approx(
        rows.group_by("doc").agg(pl.col("correct").all())["correct"].mean()
    )
    assert report.parts.accuracy == pytest.approx(rows["correct"].mean())


def test_uneven_checking_is_corrected_from_the_unchecked_rows(scored):
    rows = scored(20_000)
    checked = (rows["score"].to_numpy() < 0.9) | (np.random.default_rng(2).random(20_000) < 0.1)
    partly = rows.with_columns(correct=pl.when(pl.Series(checked)).then("correct"))
    report = greenlane.audit(partly)
    assert report.accuracy == pytest.approx(rows["correct"].mean(), abs=0.008)
    assert report.rows == checked.sum()
    assert greenlane.fit(partly, max_error=0.05).verdict.largest_weight == pytest.approx(
        10, rel=0.1
    )


def test_rows_filled_in_as_right_stop_acceptance_unless_all_were_checked(scored):
    rows = scored(3000, stretch=2).with_columns(
        correct=pl.col("correct") | (pl.col("score") >= 0.9)
    )
    policy = greenlane.fit(rows, max_error=0.02)
    assert set(policy.apply(rows)["decision"]) == {"review"}
    assert "all_checked" in policy.verdict.next_step
    assert policy.decide({"score": 0.91}).probability < 0.9
    assert not greenlane.audit(rows, max_error=0.02).proved
    assert greenlane.fit(rows, max_error=0.02, all_checked=True).verdict.proved


def test_side_columns_are_used_when_they_help_and_dropped_when_not(scored, tmp_path):
    rng, rows = np.random.default_rng(3), scored(5000)
    truth = logit(rows["score"].to_numpy())
    rows = rows.with_columns(
        score=expit(truth + rng.normal(0, 4, 5000)), hint=truth, noise=rng.integers(20, size=5000)
    )
    policy = greenlane.fit(rows, using=["hint", "noise"], max_error=0.03)
    side = policy.side_columns
    assert side.used
    assert side.auroc.after > side.auroc.before + 0.1
    assert side.accepted_share.after > side.accepted_share.before + 0.2
    assert policy.held_out.brier.before == pytest.approx(greenlane.audit(rows).brier)
    assert greenlane.audit(rows, using=["hint", "noise"], max_error=0.03).side_columns == side
    assert greenlane.fit(rows, using="noise", max_error=0.03).ranking is None


def test_time_gives_periods_and_holds_out_later_rows(scored):
    rows = scored(3000).with_columns(
        day=pl.Series([date(2026, 1, 1) + timedelta(n // 10) for n in range(3000)])
    )
    rows = rows.with_columns(correct=pl.col("correct") & (pl.col("day") < date(2026, 10, 1)))
    periods = greenlane.audit(rows, time="day").periods
    assert list(periods) == [f"2026-{month:02}" for month in range(1, 11)]
    assert periods["2026-10"].accuracy == 0
    later, shuffled = greenlane.fit(rows, time="day").held_out, greenlane.fit(rows).held_out
    assert (later.split, later.rows < 2000) == ("time", True)
    assert later.brier.after > shuffled.brier.after + 0.03


def blanked(rows, checked):
    return rows.with_columns(correct=pl.when(pl.Series(checked)).then("correct"))


def short_and_long(rng, long_risk):
    """Most documents have 2 safe rows; the rest have 20 of `long_risk`."""
    doc = np.repeat(np.arange(3000), np.where(rng.random(3000) < 0.15, 20, 2))
    risk = np.where(np.bincount(doc)[doc] > 2, long_risk, 0.003)
    rows = pl.DataFrame(
        {"score": rng.random(len(doc)), "correct": rng.random(len(doc)) > risk, "doc": doc}
    )
    return rows, np.arange(len(doc)) - np.searchsorted(doc, doc)


@pytest.mark.parametrize(("risk", "proved"), [(0.1, False), (0.005, True)])
def test_long_documents_that_were_checked_less_count_for_all_their_rows(risk, proved):
    rows, line = short_and_long(np.random.default_rng(4), risk)
    report = greenlane.audit(blanked(rows, line < 2), cluster="doc", max_error=0.05)
    assert report.accuracy == pytest.approx(rows["correct"].mean(), abs=0.012)
    assert report.proved == proved


def test_records_that_were_checked_in_part_do_not_tilt_the_rate(scored):
    rng, rows = np.random.default_rng(5), records(scored, 30_000, 0)
    report = greenlane.audit(blanked(rows, rng.random(30_000) < 0.5), cluster="doc", unit="cluster")
    assert report.accuracy == pytest.approx(
        greenlane.audit(rows, cluster="doc", unit="cluster").accuracy, abs=0.03
    )
    rows, line = short_and_long(rng, 0.03)
    policy = greenlane.fit(blanked(rows, line < 2), cluster="doc", unit="cluster", max_error=0.05)
    sizes = policy.apply(rows).filter(decision="accept")["doc"].value_counts()["count"]
    assert set(sizes) == {2}


@pytest.mark.parametrize("role", ["using", "by"])
def test_a_category_that_was_hardly_checked_is_reviewed_and_spoils_nothing(role):
    rng = np.random.default_rng(6)
    field = rng.integers(2, size=4000)
    rows = pl.DataFrame(
        {
            "score": rng.random(4000),
            "correct": rng.random(4000) > 0.003 + 0.11 * field,
            "field": field,
        }
    )
    settings = {"using": "field"} if role == "using" else {"by": "field", "promise": "overall"}
    policy = greenlane.fit(
        blanked(rows, rng.random(4000) < np.where(field, 0.002, 0.4)), max_error=0.05, **settings
    )
    accepted = policy.apply(rows).filter(decision="accept")
    assert (set(accepted["field"]), accepted.height > 1800) == ({0}, True)


def test_heavy_weights_on_unchecked_rows_limit_the_proof():
    rng = np.random.default_rng(7)
    heavy = np.arange(2000) < 200
    rows = pl.DataFrame(
        {"score": rng.random(2000), "correct": ~heavy, "w": np.where(heavy, 500, 2)}
    )
    assert not greenlane.fit(
        blanked(rows, ~heavy & (rng.random(2000) < 0.5)),
        weight="w",
        max_error=0.05,
        all_checked=True,
    ).verdict.proved


def test_a_given_threshold_is_not_vouched_for_by_labels_far_above_it(scored):
    policy = greenlane.fit(
        scored(5000).filter(pl.col("score") > 0.9), max_error=0.05, threshold=0.6
    )
    assert policy.threshold == pytest.approx(0.9, abs=0.001)


def test_a_log_of_rows_marked_right_does_not_confirm_a_policy(scored):
    policy, fresh = greenlane.fit(scored(), max_error=0.05), scored(4000, seed=1)
    log = fresh.with_columns(correct=pl.col("correct") | (pl.col("score") >= policy.threshold))
    assert greenlane.audit(log, policy=policy).policy.status == "undecided"
    assert greenlane.monitor(policy, log).status == "insufficient"
    assert greenlane.monitor(policy, fresh).status == "ok"


def test_a_stray_error_among_filled_in_rows_still_draws_a_warning(scored):
    rows = scored(4000, stretch=2).sort("score")
    rows = rows.with_columns(
        correct=(pl.col("correct") | (pl.col("score") >= 0.9)) & (pl.int_range(pl.len()) != 3900)
    )
    assert "all but stop among scores of 0.9" in greenlane.audit(rows).notes[0]


def test_an_unchecked_range_counts_as_reviewed(scored):
    rows = scored(4000)
    low = rows.filter(pl.col("score") < 0.9)
    report = greenlane.audit(blanked(rows, rows["score"] < 0.9), thresholds=[0.8], error_cost=1)
    accepted = low.filter(pl.col("score") >= 0.8)["correct"]
    assert report.sweep[0].review_share == pytest.approx(1 - len(accepted) / 4000)
    assert report.sweep[0].error_money == pytest.approx((~accepted).sum())
    assert report.bands[-1].high == 0.9


def test_a_budget_is_kept_when_segments_are_too_thin_to_calibrate(scored):
    rows = scored(3000).with_columns(kind=pl.int_range(pl.len()) % 350)
    assert greenlane.fit(
        rows, by="kind", review_budget=0.2
    ).verdict.evidence.accepted_share == pytest.approx(0.8, abs=0.002)


def test_spot_checks_are_weighted_without_being_asked(scored):
    rng = np.random.default_rng(8)
    kind = np.where(rng.random(20_000) < 0.9, 0, rng.integers(1, 20, 20_000))
    rows = scored(20_000, mean=4).with_columns(kind=kind)
    policy = greenlane.fit(rows, by="kind", threshold=0.8)
    rows = rows.with_columns(
        correct=pl.col("correct") & pl.Series(rng.random(20_000) > 0.1 * (kind == 0))
    )
    routed = policy.apply(rows, spot_check=0.03, spot_floor=40, prefix="gl_")
    seen = routed["gl_spot_check"] | (routed["gl_decision"] == "review")
    complaints = ~rows["correct"] & pl.Series(rng.random(20_000) < 0.2)
    report = greenlane.audit(blanked(routed, seen | complaints), max_error=0.08)
    assert report.accuracy == pytest.approx(rows["correct"].mean(), abs=0.025)
    assert (report.columns.weight, report.proved) == ("gl_spot_weight", False)
    assert greenlane.audit(routed).accuracy == pytest.approx(rows["correct"].mean())


def test_one_checked_row_per_document_does_not_vouch_for_long_ones(scored):
    policy = greenlane.fit(scored(mean=6).with_row_index("document_id"), max_error=0.05)
    routed = policy.apply({"score": [0.999] * 3, "document_id": [1, 2, 2]})
    assert routed["decision"].to_list() == ["accept", "review", "review"]
    assert policy.apply({"score": [0.999]})["decision"][0] == "accept"
