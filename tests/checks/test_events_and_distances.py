"""A named event against the same rows as yes or no, and a distance against its negative."""

import re

import duckdb
import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import InputError
from greenlane.cli import run
from greenlane.io.files import streams

RNG = np.random.default_rng(0)
RISK = RNG.beta(1, 6, 3000).round(4)
HAPPENED = RNG.random(3000) < RISK
MAIL = pl.DataFrame(
    {"score": RISK, "kind": np.where(HAPPENED, "spam", RNG.choice(["ham", "ok"], 3000))}
)
SPAM = {"outcome": "kind", "event": "spam"}
FAR = pl.DataFrame({"score": (40 * RISK).round(3), "correct": ~HAPPENED})


@pytest.fixture(scope="module")
def filter_():
    return greenlane.fit(MAIL, max_error=0.1, **SPAM)


def test_a_named_event_is_a_column_of_yes_or_no(filter_, tmp_path, monkeypatch):
    plain = greenlane.fit({"score": RISK, "outcome": HAPPENED}, max_error=0.1)
    monkeypatch.setattr(streams, "LARGE_BYTES", 0)
    monkeypatch.chdir(tmp_path)
    MAIL.write_csv("a.csv")
    assert (
        run(
            [
                "fit",
                "a.csv",
                "--outcome",
                "kind",
                "--event",
                "Spam",
                "--max-error",
                "10%",
                "-o",
                "p.json",
            ]
        )
        == 0
    )
    lazy = greenlane.fit(MAIL.lazy(), max_error=0.1, **SPAM)
    for policy in (filter_, greenlane.load("p.json"), lazy):
        assert policy.threshold == plain.threshold is not None
        assert greenlane.audit(MAIL, policy=policy).errors == HAPPENED.sum()
    numbered = {"score": RISK, "outcome": np.where(HAPPENED, 0, 1)}
    assert greenlane.audit(numbered, event=0).errors == HAPPENED.sum()


@pytest.mark.parametrize("skip_invalid", [False, True])
def test_an_event_that_is_unnamed_or_misspelt_proves_nothing(skip_invalid):
    for table in (MAIL, MAIL.filter(pl.col("kind") != "ok")):
        with pytest.raises(InputError, match="event=NAME"):
            greenlane.fit(table, outcome="kind", skip_invalid=skip_invalid)
    with pytest.raises(InputError, match=r"`event=spma` never occurs.*'spam'"):
        greenlane.fit(MAIL, outcome="kind", event="spma", skip_invalid=skip_invalid)


@pytest.mark.parametrize("cell", ["spma", "spam?", "?", "unsure", "yes"])
def test_a_cell_that_may_be_the_event_is_not_taken_for_another_class(cell):
    with pytest.raises(InputError, match="row 4, column 'kind'"):
        greenlane.fit(MAIL.with_columns(MAIL["kind"].clone().scatter(3, cell)), **SPAM)


def test_none_is_asked_about_as_it_may_mean_unchecked():
    with pytest.raises(InputError, match="'none' could mean"):
        greenlane.audit({"score": RISK, "kind": np.where(HAPPENED, "spam", "none")}, **SPAM)


def test_later_checks_may_lack_the_event_but_not_rename_it(filter_):
    assert greenlane.monitor(filter_, MAIL.head(200).filter(kind="ham")).overall.errors == 0
    errors = greenlane.monitor(filter_, MAIL).overall.errors
    answers = MAIL.with_columns(kind=np.where(HAPPENED, "yes", "no"))
    assert greenlane.monitor(filter_, answers).overall.errors == errors > 0
    with pytest.raises(InputError, match="'junk' is not clearly the event"):
        greenlane.monitor(filter_, MAIL.with_columns(pl.col("kind").replace("spam", "junk")))


def test_worksheets_recall_the_event():
    sheet = greenlane.sample(MAIL.rename({"kind": "hidden"}), size=300, **SPAM)
    spam = pl.col("hidden") == "spam"
    for filled in (pl.col("hidden"), spam):
        assert greenlane.audit(sheet.with_columns(kind=filled)).errors == len(sheet.filter(spam))


SIDE = FAR.with_columns(hint=HAPPENED + RNG.normal(0, 1, 3000), part=np.arange(3000) % 2)


@pytest.mark.parametrize(
    "how",
    [
        {"max_error": 0.1},
        {"max_error": 0.1, "by": "part"},
        {"max_error": 0.05, "using": "hint"},
        {"max_error": 0.2, "cluster": "pair", "unit": "cluster"},
        {"review_cost": 1, "error_cost": 8},
        {"review_budget": 0.3},
        {"max_error": 0.4, "outcome": "correct"},
    ],
)
def test_a_distance_decides_as_its_negative_does_everywhere(how, tmp_path):
    table = SIDE.with_columns(pair=np.arange(3000) // 2)
    table = (
        table.with_columns(correct=RNG.random(3000) < 0.1 + 0.8 * np.exp(-8 * RISK))
        if "outcome" in how
        else table
    )
    turned = table.with_columns(-pl.col("score"))
    greenlane.fit(table, scale="distance", **how).save(tmp_path / "p.json")
    policy, mirror = greenlane.load(tmp_path / "p.json"), greenlane.fit(turned, scale="raw", **how)
    assert policy.segments[0].threshold == pytest.approx(-mirror.segments[0].threshold)
    expected, query = mirror.apply(turned), policy.to_sql(table="rows", dialect="duckdb")
    assert set(expected["decision"]) == {"accept", "review"}
    database = duckdb.connect().register("rows", table)
    found = [policy.apply(table), policy.apply(table.lazy()).collect(), database.sql(query).pl()]
    if "unit" not in how:
        found.append(pl.DataFrame([policy.decide(r).to_dict() for r in table[:99].to_dicts()]))
    for routed in found:
        routed = routed.sort("pair", "part") if "pair" in routed.columns else routed
        assert routed["decision"].to_list() == expected["decision"].to_list()[: len(routed)]
        assert np.allclose(routed["probability"], expected["probability"][: len(routed)])


def test_a_distance_is_shown_on_its_own_scale_and_side():
    audit = greenlane.audit(FAR, scale="distance", max_error=0.1, thresholds=[5])
    assert (audit.sweep[0].threshold, audit.sweep[0].accepted) == (5, (FAR["score"] <= 5).sum())
    policy = greenlane.fit(FAR, scale="distance", max_error=0.1)
    for result in (audit, policy):
        assert f"Accept at {policy.threshold:g} and below" in str(result)
        assert not re.search(r"\s-[1-9]|and above", result.to_text(detail=True))
        assert "and above" not in result.to_html()
    assert policy.decide({"score": 0.5}).reason == "score is at or below the threshold"
    sheet = greenlane.sample(FAR.drop("correct"), size=50, scale="distance", band="2-4")
    assert sheet["score"].is_between(2, 4, "left").all()
    assert greenlane.plan(FAR, scale="distance", band="2-4").checked == len(
        FAR.filter(pl.col("score").is_between(2, 4, "left"))
    )
    moved = greenlane.monitor(policy, FAR, new=FAR.select(pl.col("score") + 5))
    assert "risen" in moved.drift.warnings[0].message


def test_a_score_that_runs_backwards_is_told_of_distances():
    for task in (greenlane.audit, greenlane.fit):
        assert "scale=distance" in str(task(FAR, scale="raw"))
