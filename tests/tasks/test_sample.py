import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import greenlane
from greenlane import InputError
from greenlane.io.table import Table
from greenlane.tasks.sample import pool as sample_pool
from greenlane.tasks.sample import setup as sample_setup
from greenlane.tasks.sample.task import sample

TICKET, CHANCE = "greenlane_ticket", "greenlane_chance"


@pytest.fixture
def truth(scored):
    rows = scored(4000).drop("risk").with_row_index("line")
    return rows.with_columns(shop=pl.format("00{}", pl.col("line") % 2), doc=pl.col("line") // 4)


def filled(sheet, truth, column="correct"):
    return sheet.with_columns(truth[column].gather(sheet["line"]))


def rounds(truth, count=3, size=200, column="correct", **first):
    """Only the first round is given the settings."""
    pool, done, first = truth.drop(column), None, {"cluster": False} | first
    for _ in range(count):
        sheet = sample(pool, size=size, checked=done, **(first if done is None else {}))
        sheet = filled(sheet, truth, column)
        done = sheet if done is None else pl.concat([done, sheet])
    return done


def accepted(policy, truth):
    return truth.filter(policy.apply(truth)["decision"] == "accept")


def test_later_rounds_keep_to_the_first_seed_and_refuse_another_plan(truth):
    pool, done = truth.drop("correct"), rounds(truth, 1, max_error=0.05, seed=7)
    second = sample(pool, size=200, checked=done)
    assert second.equals(sample(pool, size=200, checked=done, seed=8))
    with pytest.raises(InputError, match="`total` was fixed by the first round"):
        sample(pool, size=200, checked=done, total=900)


def test_a_worksheet_is_the_pools_rows_with_a_blank_column_and_bookkeeping(truth):
    truth = truth.drop("doc")
    sheet = sample(truth, size=100)
    assert sheet.columns == [*truth.columns, CHANCE, TICKET]
    assert sheet.drop("correct", CHANCE, TICKET).equals(truth.drop("correct")[sheet["line"]])
    assert (sheet["line"].n_unique(), sheet["correct"].null_count()) == (100, 100)
    assert (1 / sheet[CHANCE]).sum() == pytest.approx(4000)
    assert abs(np.corrcoef(np.arange(100), sheet["score"].rank())[0, 1]) < 0.3
    assert sheet.equals(sample(truth, size=100))
    assert not sheet["line"].equals(sample(truth, size=100, seed=1)["line"])


@pytest.mark.parametrize(
    ("convert", "kind"),
    [
        (pl.DataFrame.to_pandas, pd.DataFrame),
        (pl.DataFrame.to_arrow, pa.Table),
        (pl.DataFrame.to_dict, pl.DataFrame),
        (pl.DataFrame.lazy, pl.DataFrame),
    ],
)
def test_the_worksheet_is_of_the_kind_given(truth, convert, kind):
    sheet = sample(convert(truth), size=30)
    assert isinstance(sheet, kind)
    assert np.asarray(sheet[TICKET]).tolist() == sample(truth, size=30)[TICKET].to_list()


def test_types_do_not_depend_on_which_rows_of_a_file_are_drawn(truth, tmp_path):
    code = pl.when(pl.col("line") == 7).then(pl.lit("x")).otherwise(pl.col("line").cast(pl.String))
    truth.with_columns(code=code).write_csv(tmp_path / "pool.csv")
    assert sample(tmp_path / "pool.csv", size=3).schema["code"] == pl.String


def test_rounds_prove_most_of_what_is_possible_for_the_pool_only(truth, tmp_path):
    done = rounds(truth, max_error=0.05)
    assert done["line"].n_unique() == 600
    policy = greenlane.fit(done, max_error=0.05)
    kept = accepted(policy, truth)
    assert kept["correct"].mean() >= 0.95
    assert policy.verdict.evidence.accepted_share == kept.height / 4000 > 0.5
    assert policy.verdict.evidence.accepted == (done["score"] >= policy.threshold).sum()
    assert f"accepts {kept.height:,} of 4,000 rows. It is no promise" in policy.verdict.statement
    assert "600 checks are done, and the plan was 600" in policy.verdict.next_step
    policy.save(tmp_path / "policy.json")
    saved = greenlane.load(tmp_path / "policy.json")
    assert (saved.covers, saved.pool.rows) == ("pool", 4000)
    assert greenlane.fit(truth.drop("doc"), max_error=0.05).covers == "future"


def test_an_audit_weighs_the_checks_and_marks_only_proved_edges(truth):
    done = rounds(truth, max_error=0.05)
    cut = greenlane.fit(done, max_error=0.05).threshold
    report = greenlane.audit(done, max_error=0.05, thresholds=[cut - 1e-9, cut])
    assert report.proof.threshold == cut
    assert [each.proved for each in report.sweep] == [False, True]
    assert report.accuracy == pytest.approx(truth["correct"].mean(), abs=0.04)
    assert done["correct"].mean() > truth["correct"].mean() + 0.06


SPREADSHEET = {
    "sorted": lambda done: done.sort("score"),
    "given twice": lambda done: pl.concat([done, done]),
    "rounded": lambda done: done.with_columns(pl.col("score").round(2)),
    "names made numbers": lambda done: done.with_columns(pl.col("shop").cast(pl.Int64)),
    "columns dropped": lambda done: done.drop("shop", CHANCE),
    "lazy": lambda done: done.lazy(),
}


@pytest.mark.parametrize("change", SPREADSHEET)
def test_what_a_spreadsheet_does_changes_no_threshold(truth, change):
    done = rounds(truth, count=2, size=400, max_error=0.1, by="shop")
    before, after = (
        [(s.key, s.labels, s.threshold) for s in greenlane.fit(each, max_error=0.1).segments]
        for each in (done, SPREADSHEET[change](done))
    )
    assert after == before
    assert [(key, labels) for key, labels, cut in after if cut] == [
        (("000",), 400),
        (("001",), 400),
    ]


def test_verdicts_that_disagree_count_as_wrong(truth):
    done = rounds(truth, count=1)
    again = done.filter("correct").head(5).with_columns(correct=False)
    policy = greenlane.fit(pl.concat([done, again]))
    assert policy.segments[0].errors == (~done["correct"]).sum() + 5
    assert "The verdicts on 5 disagree" in policy.notes[0]


def test_roles_are_recalled(truth):
    rain = truth.select("line", chance=100 * (1 - pl.col("score")), rained=~pl.col("correct"))
    roles = {"score": "chance", "outcome": "rained", "scale": "percent"}
    done = rounds(rain, column="rained", max_error=0.05, total=600, **roles)
    policy = greenlane.fit(done, max_error=0.05)
    kept = accepted(policy, rain)
    assert (policy.columns.outcome, policy.scale) == ("rained", "percent")
    assert kept["rained"].mean() <= 0.05 < 0.5 < kept.height / 4000


def test_answers_are_compared_by_the_rule_of_the_draw(truth):
    typed = truth.select(
        "line", "score", guess=pl.lit("Oslo"),
        city=pl.when("correct").then(pl.lit("OSLO")).otherwise(pl.lit("Bergen")),
    )  # fmt: skip
    done = rounds(typed, 1, column="city", predicted="guess", label="city", match="text")
    assert greenlane.fit(done).segments[0].errors == (done["city"] == "Bergen").sum()


@pytest.mark.parametrize("event", [False, True])
@pytest.mark.parametrize("rule", [{"max_error": 0.2}, {"review_cost": 1, "error_cost": 2}])
def test_nothing_outside_a_band_is_accepted(truth, event, rule):
    truth = truth.with_columns(score=(1 - pl.col("score") if event else pl.col("score")).round(2))
    low, high, column = (0.05, 0.1, "outcome") if event else (0.9, 0.95, "correct")
    truth = truth.select("line", "score", (pl.col("correct") ^ event).alias(column))
    done = rounds(truth, 2, 100, column, covers="pool", band=f"{low}-{high}", **{column: column})
    policy = greenlane.fit(done, **rule)
    inside = truth.filter(pl.col("score").is_between(low, high, "left"))
    assert accepted(policy, truth).equals(inside)
    assert policy.verdict.evidence.accepted_share == pytest.approx(inside.height / 4000)
    with pytest.raises(InputError, match="outside the worksheets' band"):
        greenlane.fit(done, threshold=low)
    assert (policy.pool.band, policy.pool.rows) == ((low, high), inside.height)


def test_whole_records_are_drawn_and_proved(truth):
    done = rounds(truth, size=150, max_error=0.3, unit="cluster", cluster="doc")
    assert done["doc"].value_counts()["count"].to_list() == [4] * 450
    policy = greenlane.fit(done, max_error=0.3)
    records = accepted(policy, truth).group_by("doc").agg(pl.col("correct").all())
    assert (policy.unit, policy.labels) == ("cluster", 450)
    assert records["correct"].mean() >= 0.7
    assert records.height / 1000 == policy.verdict.evidence.accepted_share > 0.3


def test_a_record_that_lost_a_row_is_not_right(truth):
    done = rounds(truth, 1, 100, unit="cluster", cluster="doc")
    sound = done.group_by("doc").agg(pl.col("correct").all())["correct"].sum()
    assert greenlane.fit(done.filter("correct")).labels == sound


def test_classes_are_proved_on_the_models_own_answers(classified):
    truth = classified(4000).with_row_index("line")
    done = rounds(truth, column="label", logits="z_*", max_error=0.15, total=600)
    policy = greenlane.fit(done.with_columns(pl.col("^z_.*$").round(4)), max_error=0.15)
    kept = policy.apply(truth).filter(decision="accept")
    assert (kept["predicted"] == kept["label"]).mean() >= 0.85
    assert kept.height / 4000 == policy.verdict.evidence.accepted_share > 0.4
    for setting in ({"set_coverage": 0.9}, {"threshold": 0.9}, {"review_cost": 1, "error_cost": 9}):
        with pytest.raises(InputError, match=f"`{next(iter(setting))}` cannot be used"):
            greenlane.fit(done, max_error=0.15, **setting)


def test_costs_and_a_given_threshold_choose_among_proved_ones(truth):
    done = rounds(truth, max_error=0.05)
    widest = greenlane.fit(done, max_error=0.05).threshold
    priced = greenlane.fit(done, max_error=0.05, review_cost=1, error_cost=20).threshold
    given = greenlane.fit(done, max_error=0.05, threshold=0.95).threshold
    marks = greenlane.audit(done, max_error=0.05, thresholds=[priced, given]).sweep
    assert widest < priced
    assert 0.95 <= given < 0.96
    assert all(each.proved for each in marks)


def test_a_small_pool_runs_out_and_is_then_settled(truth):
    small = truth.head(50).with_columns(score=pl.when(pl.col("line") >= 10).then("score"))
    done = rounds(small, count=3, size=30, max_error=0.05)
    assert done["line"].sort().to_list() == list(range(10, 50))
    share = 1 - done.sort("score", descending=True)["correct"].cum_sum() / np.arange(1, 41)
    most = int(np.flatnonzero(share <= 0.05 + 1e-12).max()) + 1
    assert accepted(greenlane.fit(done, max_error=0.05), small).height == most


def test_a_pool_may_be_sorted_again_only_if_it_has_ids(truth):
    tied = truth.with_columns(pl.col("score").round(1)).sort("score", "line")
    shuffled = tied.sort("score", -pl.col("line").cast(pl.Int64))
    done = filled(sample(tied, size=50, id="line"), truth)
    assert sample(shuffled, size=50, checked=done).equals(sample(tied, size=50, checked=done))
    done = filled(sample(tied, size=50), truth)
    for other in (shuffled, tied.reverse()):
        with pytest.raises(InputError, match="order of its rows"):
            sample(other, size=50, checked=done)


@pytest.mark.parametrize("rows", [4000, 120_000])
def test_batches_give_the_same_rounds_as_the_whole_pool(scored, monkeypatch, rows):
    truth = scored(rows).with_row_index("line").with_columns(shop=pl.col("line") * 20 // rows // 19)
    settings = {"by": "shop", "band": "0.3003-1", "max_error": 0.1}
    whole = rounds(truth, 2, 100, **settings)
    for module in (sample_pool, sample_setup):
        monkeypatch.setattr(
            module, "batches", lambda data, _: map(Table.of, data.iter_slices(rows // 7))
        )
    assert rounds(truth, 2, 100, **settings).equals(whole)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"size": 0}, "`size=0` must be a whole number"),
        ({"total": 5}, "cannot be below `size=10`"),
        ({"by": "doc"}, "cannot reach all 1,000 segments"),
        ({"band": "0-1e-9"}, "is in the `band`"),
        ({"unit": "cluster"}, "`cluster=COLUMN`"),
        ({"unit": "cluster", "cluster": "doc", "by": "shop"}, "varies within a document"),
        ({"id": "doc"}, "must tell every row apart"),
        ({"using": "shop"}, "`using` plays no part"),
        ({"label": "city"}, "`predicted=COLUMN`"),
    ],
)
def test_a_bad_first_round_is_refused(truth, setting, message):
    with pytest.raises(InputError, match=message):
        sample(truth, **{"size": 10} | setting)


def test_a_later_round_must_continue_the_first(truth):
    done = rounds(truth, 1)
    for pool, setting, message in [
        (truth.head(3999), {}, "has 3,999 rows to draw from, and had 4,000"),
        (truth.with_columns(pl.col("score") ** 2), {}, "its cells"),
        (done, {}, "is a worksheet, not a pool"),
        (truth, {"checked": truth}, "did not draw its rows"),
        (truth, {"band": "0.5-1"}, "`band` was fixed"),
        (truth, {"total": 900}, "`total` was fixed"),
        (truth, {"by": "shop"}, "drawn with no `by`"),
    ]:
        with pytest.raises(InputError, match=message):
            sample(pool, size=10, **{"checked": done} | setting)


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"by": "doc"}, "drawn with `by=shop`"),
        ({"unit": "cluster", "cluster": "doc"}, "drawn row by row"),
        ({"using": "doc"}, "`using` cannot be used"),
        ({"weight": CHANCE}, "`weight` cannot be used"),
        ({"base_rate": 0.9}, "`base_rate` cannot be used"),
        ({"promise": "overall"}, "`promise=overall` cannot be used"),
        ({"review_budget": 0.5}, "`review_budget` cannot be used"),
        ({"outcome": "correct"}, "drawn without `outcome`"),
        ({"score": CHANCE}, "vouch only for their own scores"),
    ],
)
def test_settings_that_the_draw_cannot_bear_are_refused(truth, setting, message):
    with pytest.raises(InputError, match=message):
        greenlane.fit(rounds(truth, 1, by="shop", band="0.5-1"), max_error=0.1, **setting)


@pytest.mark.parametrize("task", [greenlane.fit, greenlane.audit])
def test_damaged_and_mixed_worksheets_are_refused(truth, task):
    done, ticket = rounds(truth, 1), pl.col(TICKET).str
    for data, message in [
        (pl.concat([done, truth], how="diagonal"), "row 201 has no 'greenlane_ticket'"),
        (pl.concat([done, rounds(truth, 1, seed=1)]), "row 1 and row 201 come from separate"),
        (done.drop(TICKET), "is gone"),
        (done.with_columns(ticket.replace("40x100", "41x100")), "is not as `greenlane sample`"),
        (done.with_columns(ticket.replace("gw2", "gw3")), "format version 3"),
    ]:
        with pytest.raises(InputError, match=message):
            task(data, max_error=0.1)
