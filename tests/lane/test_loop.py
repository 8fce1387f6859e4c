"""From a batch to its release, in Python."""

from datetime import date

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import greenlane
from greenlane import InputError, Lane

WRONG = pl.col("predicted") % 10 == 9


def new(**settings):
    return Lane(**{"max_error": 0.03, "id": "line", "seed": 1} | settings)


def test_the_rows_come_back_as_they_came_with_corrections(batch, finish):
    lane, rows = new(), batch()
    lane.add(rows)
    assert lane.to_check().columns == ["line", "document", "field", "predicted"]
    with pytest.raises(InputError, match=r"Nothing was released. To check: \d+ rows of batch 1"):
        lane.release()
    finish(lane)
    done = lane.release()
    assert done.select(rows.columns).equals(rows)
    mended = pl.when("checked").then(pl.col("predicted") // 10 * 10).otherwise("predicted")
    assert done["final"].to_list() == done.select(mended).to_series().to_list()
    assert done["correct"].to_list() == done.select(pl.when("checked").then(~WRONG))[:, 0].to_list()
    assert 0 < done["checked"].mean() < 0.7
    assert (done["final"] % 10 == 9).mean() <= lane.status().bound <= 0.03
    assert lane.release().height == lane.to_check().height == 0
    assert lane.release(batch=1).equals(done)


@pytest.mark.parametrize("reopened", [False, True])
@pytest.mark.parametrize("kind", [pd.DataFrame, pa.Table])
def test_tables_come_back_in_their_kind(kind, reopened, batch, judged, tmp_path):
    lane = new(path=tmp_path / "a.lane")
    for turn in range(2):
        lane.add(batch(turn).to_pandas() if kind is pd.DataFrame else batch(turn).to_arrow())
    lane = Lane(tmp_path / "a.lane") if reopened else lane
    while len(rows := lane.to_check()):
        assert isinstance(rows, kind)
        lane.record(judged(pl.DataFrame(rows)))
    assert isinstance(done := lane.release(), kind)
    assert pl.DataFrame(done).select(batch().columns).equals(pl.concat([batch(0), batch(1)]))
    assert isinstance(lane.release(), kind)


def test_a_frame_keeps_its_index_and_is_not_altered_by_later_changes(batch, judged):
    rows = batch().to_pandas().set_index(np.arange(1500)[::-1]).astype({"field": "category"})
    lane, given = new(), rows.copy()
    lane.add(given)
    given.loc[:, "predicted"] = 0
    while len(drawn := lane.to_check()):
        lane.record(judged(pl.from_pandas(drawn)))
    pd.testing.assert_frame_equal(lane.release()[rows.columns], rows)


@pytest.mark.parametrize("ids", ["line", None])
def test_nothing_redraws(ids, batch, judged, tmp_path):
    lane = Lane(tmp_path / "a.lane", max_error=0.03, id=ids)
    lane.add(batch())
    drawn = lane.to_check()
    batch().write_csv(tmp_path / "same.csv")
    for again in (batch(), tmp_path / "same.csv"):
        assert lane.add(again).repeated == 1500
    for verdict in ("no", "yes", "undo"):
        lane.record(drawn[:1].with_columns(correct=pl.lit(verdict)))
    assert Lane(tmp_path / "a.lane").to_check().equals(drawn)
    other = Lane(max_error=0.03, id=ids)
    other.add(batch())
    assert other.to_check()["line"].to_list() != drawn["line"].to_list()


def test_a_reopened_lane_goes_on_as_one_that_stayed_open(batch, judged, tmp_path):
    kept, settings = new(using="field"), {"path": tmp_path / "a.lane", "using": "field"}
    for turn in range(4):
        assert new(**settings).run(batch(turn), judged).equals(kept.run(batch(turn), judged))


def test_of_overlapping_rows_only_the_new_are_added(batch, judged):
    lane, rows = new(), batch()
    first = lane.run(rows[:1000], judged)
    both = lane.run(rows[500:].reverse(), judged).reverse()
    assert both[:500].equals(first[500:])
    assert lane.status().units == 1500
    with pytest.raises(InputError, match=r"row 1: the id '0' is already in batch 1, where 'pred"):
        lane.add(rows.with_columns(pl.col("predicted") + 10))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda rows: rows[:0], "has no rows"),
        (lambda rows: rows.drop("line"), "has no column 'line'"),
        (lambda rows: rows.with_columns(line=pl.col("line") // 2), "row 1 and row 2 have the same"),
        (lambda rows: rows.with_columns(line=None), "row 1 has no id"),
        (lambda rows: rows.with_columns(score=pl.lit("high")), "'high' is not a score"),
    ],
)
def test_a_bad_batch_adds_nothing(change, message, batch):
    lane = new()
    with pytest.raises(InputError, match=message):
        lane.add(change(batch()))
    assert lane.add(batch()).batches == (1,)


@pytest.mark.parametrize(
    ("verdicts", "message"),
    [
        ({"line": [0, 1], "correct": ["yes", "maybe"]}, "'maybe' is not yes, no or 'cannot tell'"),
        ({"line": [0, -5], "correct": [1, 1]}, "row 2 is not a row of the lane"),
        ({"line": [0, 0], "correct": [1, 0]}, "two different verdicts"),
        ({"line": [0], "correct": [1], "label": [1]}, "does not agree with the true value"),
        ({"lane_row": ["aaaa-1-1"], "correct": [1]}, "may be from another lane"),
        ({"correct": [1]}, "needs 'lane_row' or 'line'"),
        ({"line": [0]}, "has no verdicts"),
    ],
)
def test_bad_verdicts_change_nothing(verdicts, message, batch):
    lane = new()
    lane.add(batch())
    with pytest.raises(InputError, match=message):
        lane.record(verdicts)
    assert lane.record({"line": [0], "correct": [1]}).rows == 1


def test_a_models_own_label_and_flags_are_not_verdicts(batch):
    lane = new()
    lane.add(batch().rename({"predicted": "label"}).with_columns(ok=True, correct=True))
    assert lane.to_check().columns == ["line", "document", "field", "label", "ok"]
    with pytest.raises(InputError, match="has no verdicts"):
        lane.record(lane.to_check())


def test_added_columns_replace_none_of_the_users(batch, judged):
    done = new().run(batch().with_columns(checked=pl.lit("mine")), judged)
    assert set(done["checked"]) == {"mine"}
    assert done["lane_checked"].dtype == pl.Boolean


def test_a_correction_that_the_type_cannot_hold_is_kept_as_text(batch, finish):
    lane = new()
    lane.add(rows := batch())
    lane.record({"line": [0, 1, 2, 3], "correct": [0] * 4, "label": ["007", "(absent)", "", "5"]})
    while (drawn := lane.to_check()).height:
        lane.record(drawn.with_columns(correct=~WRONG))
    final = lane.release()["final"]
    assert final[:4].to_list() == ["007", None, None, "5"]
    assert final.drop_nulls()[2:].is_in(rows["predicted"].cast(str).implode()).all()


def test_given_up_rows_count_as_wrong_and_can_hold_a_batch(batch, judged, finish):
    lane = new()
    lane.add(rows := batch(rows=300))
    lane.record(
        rows.with_columns(
            correct=pl.when(pl.col("line") < 12)
            .then(pl.lit("cannot tell"))
            .otherwise(pl.lit("yes"))
        )
    )
    with pytest.raises(InputError, match="12 given-up rows would break the limit"):
        lane.release()
    lane.record(judged(rows[:3]))
    assert lane.release()["correct"].null_count() == 9
    assert (lane.status().given_up, lane.status().bound) == (9, 9 / 300)


def test_a_verdict_overruled_after_release_counts_as_let_through(batch, judged):
    lane = new()
    done = lane.run(batch(), judged)
    passed = done.filter("correct").select("line", correct=False, label=0)
    assert lane.record(passed[:60]).late == 60
    assert lane.record(passed[:60]).late == 0
    assert not lane.status().holds
    assert lane.status().bound >= 60 / 1500
    assert "no longer proved" in lane.status().to_text()
    assert (lane.release(batch=1)["final"] == 0).sum() == 60
    for turn in range(1, 5):
        lane.run(batch(turn), judged)
    assert lane.status().holds
    assert lane.verify().faults == ()


def test_marked_rows_and_rows_without_a_score_or_an_amount_are_checked(batch, judged):
    line = pl.col("line")
    rows = batch(mean=7).with_columns(
        urgent=pl.when(line % 50 == 0).then(pl.lit("x")),
        score=pl.when(line % 50 != 1).then("score"),
        total=pl.when(line % 50 != 2).then(line % 7 - 10),
    )
    lane = new(must_check="urgent", amount="total")
    lane.add(rows)
    assert "urgent" not in lane.to_check().columns
    done = lane.run(rows, judged)
    assert done.filter(line % 50 < 3)["checked"].all()
    assert done["checked"].mean() < 0.6


@pytest.mark.parametrize("ids", ["line", ["document", "field"], None])
def test_a_missing_required_field_gets_a_row_that_is_checked(ids, batch):
    lane = new(id=ids, required="total", unit="cluster")
    rows = batch(mean=7).filter(pl.col("line") != 30)
    assert lane.add(rows).missing == 1
    assert lane.add(rows).rows == 0
    while (drawn := lane.to_check()).height:
        assert set(drawn.group_by("document").len()["len"]) == {3}
        lane.record(drawn.with_columns(label=pl.col("predicted").fill_null(55)))
    last = lane.release().row(-1, named=True)
    assert [last[name] for name in ("document", "field", "final")] == [10, "total", 55]
    assert lane.status().units == 500
    assert lane.verify().faults == ()


def test_one_row_per_document_is_checked_by_field_and_comes_back_wide(batch, finish):
    rows = batch().pivot("field", index="document", values=["predicted", "score"])
    lane = new(id="document")
    assert lane.add(rows).rows == 1500
    assert lane.to_check().columns == ["field", "predicted", "document"]
    finish(lane)
    done = lane.release()
    assert done.select(rows.columns).equals(rows)
    assert (done.filter("date_checked")["date_final"] % 10 == 0).all()
    assert (
        done.filter(~pl.col("date_checked"))
        .select(pl.col("date_final") == pl.col("predicted_date"))[:, 0]
        .all()
    )
    assert lane.verify().faults == ()


def test_a_lane_needs_no_score_and_follows_one_of_any_scale(batch, judged):
    def share(change, **settings):
        lane = new(**settings)
        return np.mean([lane.run(change(batch(n)), judged)["checked"].mean() for n in range(8)])

    plain = share(lambda rows: rows)
    assert share(lambda rows: rows.drop("score")) > 1.3 * plain
    assert share(lambda rows: rows.with_columns(pl.col("score") * 100)) == pytest.approx(plain, 0.1)
    distance = share(lambda rows: rows.with_columns(score=1 - pl.col("score")), scale="distance")
    assert distance == pytest.approx(plain, 0.1)


def test_earlier_checks_or_a_policy_warm_the_model_but_prove_nothing(batch, judged):
    def first_share(*warming):
        lane = new()
        if warming:
            lane.warm(*warming)
            assert lane.status().bound is None
        lane.add(batch(1, 4000))
        return lane.to_check().height / 4000

    old = judged(batch(0, 6000))
    assert first_share() < 0.06  # A round to learn from, which a warm lane can skip.
    assert 0.06 < first_share(old) < 0.6
    assert 0.06 < first_share(old.drop("label"), greenlane.fit(old, cluster=False)) < 0.6


def test_status_names_what_got_worse_and_when(batch, judged):
    lane = new(using="field")
    for turn in range(10):
        spoilt = (pl.col("field") == "date") & (pl.col("document") % 3 == 0) & (turn >= 6)
        ruined = pl.when(spoilt).then(9).otherwise("predicted")
        lane.run(batch(turn).with_columns(predicted=ruined), judged)
        assert turn >= 6 or lane.status().worse == ()
    status = lane.status(seconds=36, hourly_rate=10)
    worst = status.worse[0]
    assert (worst.segment, worst.batch) == ("field = date", 7)
    assert (worst.before, worst.since) == pytest.approx((0.07, 0.38), abs=0.08)
    assert status.recent_share > status.earlier_share
    assert (status.hours, status.money) == pytest.approx(
        (status.checked / 100, status.checked / 10)
    )
    assert "Worse since about batch 7" in status.to_html()
    assert "seed" not in str(status.to_dict())


def test_exported_checks_give_audit_the_true_accuracy(batch, judged):
    lane, batches = new(), [batch(turn, 4000) for turn in range(8)]
    for rows in batches:
        lane.run(rows, judged)
    checks, truth = lane.checks(), pl.concat(batches).select(~WRONG).to_series().mean()
    assert checks["correct"].mean() < truth - 0.05
    report = greenlane.audit(checks, weight="weight", cluster=False)
    assert report.accuracy == pytest.approx(truth, abs=0.01)


def test_a_plan_foresees_the_cost_and_that_small_lanes_check_more(batch, judged):
    plan = greenlane.plan(
        judged(batch(99, 6000)),
        max_error=0.03,
        expected_rows=15_000,
        batch_rows=1500,
        cluster=False,
    )
    lane = new(expected_rows=15_000)
    checks = sum(lane.run(batch(turn), judged)["checked"].sum() for turn in range(10))
    assert plan.checks == pytest.approx(checks, rel=0.3)
    small, own, large = (each.share for each in plan.volumes)
    assert small > own > large
    with pytest.raises(InputError, match="either some checked rows or"):
        greenlane.plan(max_error=0.03, expected_rows=1000)


@pytest.mark.parametrize(
    ("answer", "truth"), [(date(2027, 1, 1), date(2027, 2, 2)), (True, False), (1.5, 2.0)]
)
def test_a_correction_has_the_answers_type(answer, truth):
    rows = pl.DataFrame({"line": [0, 1], "predicted": answer})
    done = new().run(rows, lambda rows: {"label": [truth, answer]})
    assert done["final"].to_list() == [truth, answer]


def test_batches_whose_columns_differ_are_released_together(batch, finish):
    lane = new(amount="total", cluster=False)
    lane.add(batch(0, 30).with_columns(note=1, total=5))
    lane.add(batch(1, 30).with_columns(note=pl.lit([1]), total=pl.lit("$1,200.50")))
    finish(lane)
    assert lane.release()[[0, -1], ["note", "total"]].rows() == [("1", "5"), ("[1]", "$1,200.50")]


def test_a_row_of_unknown_amount_cannot_be_given_up(batch, finish):
    lane = new(amount="total")
    lane.add(batch().with_columns(total=pl.when(pl.col("line") > 0).then(10)))
    lane.record({"line": [0], "correct": ["cannot tell"]})
    finish(lane)
    assert [each.state for each in lane.status().waiting] == ["given_up"]
    lane.record({"line": [0], "correct": ["yes"]})
    done = lane.release()
    assert done.height == 1500
    assert not done["checked"].all()  # No other row's check could have made up for that one.


def test_a_release_is_restated_when_an_open_batchs_verdicts_turn_out_wrong(batch, judged):
    lane = new()
    for turn in range(4):
        lane.run(batch(turn, mean=6), judged)
    lane.add(batch(4, mean=6))
    drawn = lane.to_check().select("line")
    lane.record(drawn[1:].with_columns(correct=True))
    lane.run(batch(5, mean=6), judged)
    before = lane.status().bound
    lane.record(drawn[1:].with_columns(correct=False))
    assert lane.status().bound > 2 * before
    assert lane.verify().faults == ()


def test_a_missing_verdict_holds_up_no_other_segment(batch, judged):
    lane = new(by="field")
    lane.run(batch(0, 3000), judged)
    lane.add(batch(1).with_columns(field=pl.lit("date")))
    ruined = batch(2).with_columns(field=pl.lit("total"), predicted=9)
    assert lane.run(ruined, judged)["checked"].mean() > 0.9
