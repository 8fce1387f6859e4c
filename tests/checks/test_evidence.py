"""Nothing that may be an error is left out of a proof, and no row counts twice."""

import shutil

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane.io.files import file_parts, streams

SEEDS = range(6)


@pytest.fixture
def checked(scored):
    return lambda rows=600, **how: scored(rows, **how).drop("risk").with_row_index("id")


def errors_in_evidence(data, **settings):
    return sum(s.errors for s in greenlane.fit(data, method="none", **settings).segments)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize(
    ("column", "spoilt"),
    [
        ("correct", "no - wrong amount"),
        ("correct", "0.5"),
        ("doc", ""),
        ("w", "?"),
        ("when", "soon"),
    ],
)
def test_an_error_stays_in_the_evidence_whatever_else_is_wrong_with_its_row(
    checked, column, spoilt, seed
):
    rows = checked(seed=seed).with_columns(doc=pl.col("id") // 2, w=2, when=pl.date(2026, 1, 1))
    hit = ~rows["correct"] & pl.Series(np.random.default_rng(seed).random(600) < 0.7)
    typed = rows.cast(dict.fromkeys(["correct", "doc", "w", "when"], pl.String))
    typed = typed.with_columns(pl.when(hit).then(pl.lit(spoilt)).otherwise(column).alias(column))
    roles = {"cluster": "doc", "weight": "w", "time": "when", "skip_invalid": True}
    assert errors_in_evidence(typed, **roles) == (~rows["correct"]).sum()
    report = greenlane.audit(typed, thresholds=[0], **roles)
    assert (report.skipped, report.rows) == (hit.sum(), 600 - hit.sum())
    assert report.sweep[0].error_upper > 1 - rows["correct"].mean()


@pytest.mark.parametrize("seed", SEEDS)
def test_a_record_with_a_known_error_is_wrong_however_little_else_was_checked(checked, seed):
    rng = np.random.default_rng(seed)
    rows = checked(2000, seed=seed).with_columns(document=pl.col("id") // 4)
    rows = rows.with_columns(
        pl.when(pl.Series(rng.random(2000) < rng.uniform(0.5, 1))).then("correct")
    )
    records = rows.group_by("document").agg(
        right=pl.col("correct").fill_null(False).all(), begun=pl.col("correct").count() > 0
    )
    assert errors_in_evidence(rows, unit="cluster") == (records["begun"] & ~records["right"]).sum()


def missed_orders():
    truth = pl.DataFrame({"document": [f"d{n}" for n in range(900)]}).join(
        pl.DataFrame({"field": ["total", "order"], "label": "7"}), how="cross"
    )
    missed = (pl.col("field") == "order") & (pl.int_range(pl.len()) % 6 == 1)
    return truth, truth.filter(~missed).select("document", "field", predicted="label", score=0.99)


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("how", ["labels", "read first", "joined by hand"])
def test_a_field_that_the_model_missed_makes_its_record_wrong(how):
    truth, found = missed_orders()
    data, roles = found, {"labels": truth}
    if how == "read first":
        data, roles = greenlane.read(found, labels=truth), {}
    elif how == "joined by hand":
        data, roles = truth.join(found, on=["document", "field"], how="left"), {}
    assert errors_in_evidence(data, unit="cluster", **roles) == 300
    policy = greenlane.fit(
        truth.with_columns(predicted="label", score=0.99), unit="cluster", max_error=0.02
    )
    assert greenlane.monitor(policy, data, **roles).overall.errors == 300


@pytest.fixture
def routed(checked):
    """A policy, and its output with every due check made."""
    rows, policy = checked(12_000, seed=1), greenlane.fit(checked(4000), max_error=0.04)
    table = policy.apply(rows.drop("correct"), spot_check=0.15)
    due = table["spot_check"] | (table["decision"] == "review")
    return policy, table.with_columns(correct=pl.when(due).then(rows["correct"]))


def test_blank_spot_checks_count_against_a_proof_but_not_in_the_figures(routed):
    policy, table = routed
    hidden = table.with_columns(pl.when(pl.col("correct") | ~pl.col("spot_check")).then("correct"))
    assert errors_in_evidence(hidden) == errors_in_evidence(table)
    half = table.with_columns(
        pl.when((pl.col("id") % 2 == 0) | ~pl.col("spot_check")).then("correct")
    )
    assert greenlane.audit(half).accuracy == pytest.approx(
        greenlane.audit(table).accuracy, abs=0.01
    )
    statuses = [greenlane.monitor(policy, x, max_error=0.06).status for x in (table, half)]
    assert statuses == ["ok", "insufficient"]
    proofs = [greenlane.audit(x, policy=policy, max_error=0.06).policy for x in (table, half)]
    assert [each.status for each in proofs] == ["proved", "undecided"]


def test_a_queue_that_was_worked_from_one_end_is_not_taken_as_even(routed):
    _, table = routed
    reached = (pl.col("score") > 0.7) | (pl.col("id") % 5 == 0)
    unfinished = table.with_columns(pl.when(reached).then("correct"))
    assert greenlane.audit(unfinished).accuracy == pytest.approx(
        greenlane.audit(table).accuracy, abs=0.012
    )
    hole = pl.col("score").is_between(0.6, 0.7)
    policy = greenlane.fit(table.with_columns(pl.when(~hole).then("correct")), max_error=0.2)
    assert [policy.decide({"score": x}).decision for x in (0.65, 0.8)] == ["review", "accept"]


def evidence(data, policy=None, **roles):
    report, fitted = greenlane.audit(data, **roles), greenlane.fit(data, max_error=0.1, **roles)
    watched = greenlane.monitor(policy or fitted, data, **roles).overall
    return report.rows, report.errors, report.unchecked, fitted.threshold, watched.checks


COPIES = {
    "a copy": lambda rows: [rows, rows],
    "a sorted copy": lambda rows: [rows, rows.sort("score")],
    "a growing export": lambda rows: [rows[:200], rows[:400], rows],
    "overlapping exports": lambda rows: [rows[:400], rows[250:]],
    "five checkers": lambda rows: [
        rows.with_columns(pl.when(pl.int_range(pl.len()) % 5 == n).then("correct"), checker=n)
        for n in range(5)
    ],
}


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize("kind", COPIES)
@pytest.mark.parametrize("known_by", ["id", "score", "text"])
def test_repeating_a_file_changes_nothing(checked, tmp_path, kind, known_by, seed):
    rows = checked(seed=seed)
    if known_by != "score":
        rows = rows.with_columns(pl.col("score").round(1 + (kind == "five checkers")))
    if known_by != "id":
        rows = rows.with_columns(
            text=pl.format("line {}", "id") if known_by == "text" else None
        ).drop("id")
    for number, copy in enumerate(COPIES[kind](rows)):
        copy.write_csv(tmp_path / f"{number}.csv")
    assert evidence(tmp_path / "*.csv") == evidence(rows)


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("roles", [{}, {"id": "line"}, {"unit": "cluster"}], ids=str)
def test_repeating_an_id_changes_nothing(checked, roles, seed):
    rows = checked(seed=seed, mean=5).with_columns(document=pl.col("id") // 2)
    rows = rows.rename({"id": "line"}) if "id" in roles else rows
    again = pl.concat([rows, rows.sample(900, with_replacement=True, seed=seed)])
    first, second = (
        greenlane.fit(x, max_error=0.15, all_checked=True, **roles) for x in (rows, again)
    )
    assert (first.segments, first.verdict.proved) == (second.segments, True)
    ids = {role: value for role, value in roles.items() if role == "id"}
    assert (
        greenlane.monitor(first, again, **ids).overall
        == greenlane.monitor(first, rows, **ids).overall
    )


def test_a_disagreement_is_an_error(checked):
    rows = checked()
    other = rows.filter("correct").head(7).with_columns(correct=False)
    report = greenlane.audit(pl.concat([rows, other]))
    assert (report.rows, report.errors) == (600, (~rows["correct"]).sum() + 7)
    assert "The verdicts on 7 disagree" in report.notes[0]


@pytest.mark.parametrize("decimals", [1, 2, 4])
@pytest.mark.parametrize("counter", [None, "id", "line"])
def test_different_rows_with_like_scores_are_not_merged(checked, tmp_path, decimals, counter):
    for week in range(12):
        rows = checked(150, seed=week).with_columns(pl.col("score").round(decimals))
        (rows.rename({"id": counter}) if counter else rows.drop("id")).write_csv(
            tmp_path / f"{week}.csv"
        )
    assert greenlane.audit(tmp_path).rows == 1800


def test_ids_can_be_denied_or_found_wanting(checked, tmp_path):
    rows = checked()
    rows.write_csv(tmp_path / "a.csv")
    shutil.copy(tmp_path / "a.csv", tmp_path / "b.csv")
    assert greenlane.audit(tmp_path, id="none").rows == 1200
    with pytest.raises(greenlane.InputError, match="same id, 0, and different scores"):
        greenlane.audit(rows.with_columns(pl.col("id") // 2), id="id")


@pytest.mark.parametrize("source", ["files", "files without ids", "one file", "lazy"])
def test_repeats_are_found_in_data_that_is_only_counted(checked, tmp_path, monkeypatch, source):
    monkeypatch.setattr(streams, "LARGE_BYTES", 1000)
    monkeypatch.setattr(file_parts, "PART_BYTES", 5000)
    rows = checked().drop("id") if source == "files without ids" else checked()
    twice = pl.concat([rows, rows[100:]])
    for number, part in enumerate([twice] if source == "one file" else [rows, rows[100:]]):
        part.write_csv(tmp_path / f"{number}.csv")
    assert greenlane.audit(twice.lazy() if source == "lazy" else tmp_path).rows == 600


def test_rows_with_no_score_count_in_every_share(checked):
    rows = checked(4000).with_columns(
        pl.when(pl.col("id") % 4 > 0).then("score"), shop=pl.col("id") % 2
    )
    policy = greenlane.fit(rows, by="shop", max_error=0.05)
    accepted = policy.apply(rows)["decision"] == "accept"
    shares = [each.evidence.accepted_share for each in (policy.verdict, *policy.segments)]
    assert shares == pytest.approx([accepted.mean(), accepted[::2].mean(), accepted[1::2].mean()])
    report = greenlane.audit(rows, by="shop", thresholds=[0])
    assert [x.sweep[0].review_share for x in (report, report.segments["0"])] == [0.25, 0.5]
    assert greenlane.audit(rows, policy=policy).policy.accepted_share == pytest.approx(shares[0])
    within = greenlane.fit(rows, review_budget=0.4).apply(rows)["decision"]
    assert (within == "review").mean() == pytest.approx(0.4, abs=0.002)
    records = greenlane.fit(
        rows.with_columns(document=pl.col("id") // 2, correct=True), unit="cluster", threshold=0
    )
    assert records.verdict.evidence.accepted_share == 0.5


def test_errors_among_tied_rows_fall_on_either_side_of_a_split():
    from greenlane.checks.columns import gather

    places = []
    for errors in range(5, 200):
        rows = gather({"score": np.full(500, 0.9), "correct": np.arange(500) >= errors}, {})
        places.append(rows.units()[rows.wrong].mean())
    assert np.mean(places) == pytest.approx(250, abs=8)
