"""One row per document, on simulated invoices. The oracle is the same data unpivoted."""

import duckdb
import numpy as np
import openpyxl
import polars as pl
import pytest

import greenlane
from greenlane import InputError
from greenlane.cli import run
from greenlane.io.files import streams

FIELDS = ("total", "date")


def invoices(size=1500, seed=0):
    rng, columns = np.random.default_rng(seed), {"file": [f"{n}.pdf" for n in range(size)]}
    values = {"total": (rng.integers(100, 9999, size) + 0.5), "date": np.full(size, "2024-05-13")}
    for field in FIELDS:
        score = rng.beta(8, 1, size).round(4)
        columns[field], columns[f"{field}_confidence"] = values[field], score
        columns[f"{field}_correct"] = rng.random(size) < score**0.5
    return pl.DataFrame(columns)


def unpivoted(wide):
    parts = (
        wide.with_row_index("document").select(
            "document", field=pl.lit(x), score=f"{x}_confidence", correct=f"{x}_correct"
        )
        for x in FIELDS
    )
    return pl.concat(parts).sort("document", maintain_order=True)


WIDE = invoices()
NEW = invoices(300, 1).drop("^.*_correct$")
LABELS = WIDE.select(
    "file",
    total=pl.col("total") + ~pl.col("total_correct"),
    date=pl.when("date_correct").then("date").otherwise(pl.lit("2024-01-31")),
)


@pytest.fixture(scope="module")
def policy():
    return greenlane.fit(WIDE, by="field", max_error=0.05)


@pytest.mark.parametrize("how", [{}, {"by": "field"}, {"unit": "cluster"}, {"cluster": "file"}])
def test_it_is_fitted_and_applied_as_its_fields_would_be(how):
    own = {name: value for name, value in how.items() if name != "cluster"}
    wide = greenlane.fit(WIDE, max_error=0.1, **how)
    long = greenlane.fit(unpivoted(WIDE), max_error=0.1, **own)
    assert wide.proved
    assert [s.threshold for s in wide.segments] == [s.threshold for s in long.segments]
    routed, expected = wide.apply(WIDE), long.apply(unpivoted(WIDE))
    assert routed.select(WIDE.columns).equals(WIDE)
    for field in FIELDS:
        column = "decision" if "unit" in how else f"{field}_decision"
        assert routed[column].to_list() == expected.filter(field=field)["decision"].to_list()
        assert long.apply(WIDE)[column].equals(routed[column])


def test_fields_stay_together_whatever_is_said_of_rows():
    assert greenlane.fit(WIDE, max_error=0.1, cluster="none").segments[0].largest_cluster == 2


@pytest.mark.parametrize(
    ("score", "truth"),
    [
        ("{}_conf", "{}_ok"),
        ("{}_score", "is_correct_{}"),
        ("confidence_{}", "correct_{}"),
        ("{} Confidence (%)", "{} Correct?"),
        ("{}Confidence", "{}.correct"),
    ],
)
def test_usual_spellings(score, truth):
    names = {f"{x}_confidence": score.format(x.title()) for x in FIELDS}
    names |= {f"{x}_correct": truth.format(x) for x in FIELDS}
    audit = greenlane.audit(WIDE.rename(names).to_pandas(), by="field")
    assert {x: audit.segments[x].errors for x in FIELDS} == {
        x: (~WIDE[f"{x}_correct"]).sum() for x in FIELDS
    }


def test_true_values_in_the_table_or_joined():
    bare, errors = WIDE.drop("^.*_correct$"), (~unpivoted(WIDE)["correct"]).sum()
    inline = bare.with_columns(total_label=LABELS["total"], true_date=LABELS["date"])
    long = LABELS.cast(pl.String).unpivot(index="file", variable_name="field", value_name="label")
    assert greenlane.audit(inline).errors == errors
    for labels in (LABELS.reverse(), long):
        assert greenlane.audit(bare, labels=labels).errors == errors
    with pytest.raises(InputError, match="Give both a column 'document'"):  # Never by row number.
        greenlane.audit(bare, labels=long.rename({"file": "document"}))
    with pytest.raises(InputError, match="'total_correct' or 'total_label'"):
        greenlane.audit(bare)


def test_one_score_is_read_as_before():
    one = {"score": "total_confidence", "correct": "total_correct"}
    policy = greenlane.fit(WIDE, max_error=0.05, **one)
    assert policy.labels == greenlane.audit(WIDE, policy=policy).rows == len(WIDE)
    assert "decision" in policy.apply(NEW).columns
    assert greenlane.audit(WIDE.with_columns(score=0.5, correct=True)).rows == len(WIDE)
    with pytest.raises(InputError, match="score=COLUMN"):  # Its proof knew of no documents.
        greenlane.fit(unpivoted(WIDE).select("score", "correct"), max_error=0.1).apply(NEW)
    with pytest.raises(InputError, match="score=COLUMN"):
        greenlane.audit({"a_score": [0.9], "b_score": [0.8], "correct": [1]})


def test_a_fault_is_named_where_it_is(tmp_path):
    for column in ("date_confidence", "total_correct"):
        cells = WIDE[column].cast(pl.String).scatter(5, "oops")
        WIDE.with_columns(cells).write_csv(tmp_path / "a.csv")
        with pytest.raises(InputError, match=f"line 7, column '{column}': 'oops'"):
            greenlane.fit(tmp_path / "a.csv")


def test_fields_on_different_scales_are_refused():
    mixed = WIDE.with_columns(pl.col("date_confidence") * 100)
    for scale in (None, "percent"):
        with pytest.raises(InputError, match=r"'total_confidence'.*'date_confidence'.*one scale"):
            greenlane.audit(mixed, scale=scale)


def test_a_field_that_was_never_checked_is_reviewed():
    policy = greenlane.fit(WIDE.drop("date_correct"), max_error=0.1)
    routed = policy.apply(NEW)
    assert set(routed["date_decision"]) == {"review"}
    assert "accept" in set(routed["total_decision"])


def test_a_whole_document_needs_every_field():
    with pytest.raises(InputError, match="no score for the field 'date'"):
        greenlane.fit(WIDE, max_error=0.1, unit="cluster").apply(NEW.drop("date_confidence"))


def test_rows_given_twice_count_once(tmp_path):
    WIDE.write_csv(tmp_path / "a.csv")
    WIDE.reverse().write_csv(tmp_path / "b.csv")
    numbered = WIDE.with_row_index("id")
    for twice in (str(tmp_path / "*.csv"), pl.concat([numbered, numbered])):
        policy = greenlane.fit(twice, max_error=0.1)
        assert (policy.labels, policy.segments[0].largest_cluster) == (2 * len(WIDE), 2)


def test_large_files_and_lazy_frames(policy, tmp_path, monkeypatch):
    monkeypatch.setattr(streams, "LARGE_BYTES", 0)
    monkeypatch.chdir(tmp_path)
    WIDE.write_csv("a.csv")
    for data in ("a.csv", WIDE.lazy(), duckdb.read_csv("a.csv")):
        assert greenlane.fit(data, by="field", max_error=0.05).segments == policy.segments
        assert greenlane.plan(data, max_error=0.05).checked == 2 * len(WIDE)
    policy.save("p.json")
    assert run(["apply", "p.json", "a.csv", "-o", "b.csv"]) == 0
    assert pl.read_csv("b.csv")["date_decision"].equals(policy.apply(WIDE)["date_decision"])


@pytest.mark.parametrize("prefix", ["", "new_"])
@pytest.mark.parametrize("unit", ["row", "cluster"])
def test_spot_checks_go_round(unit, prefix):
    policy = greenlane.fit(WIDE, max_error=0.1, unit=unit)
    routed = policy.apply(invoices(3000, 2), spot_check=0.2, prefix=prefix)
    marks = {x: f"{prefix}{f'{x}_' * (unit == 'row')}spot_check" for x in FIELDS}
    checks = routed.with_columns(pl.when(marks[x]).then(f"{x}_correct") for x in FIELDS)
    seen = greenlane.monitor(policy, checks, new=NEW.select("^.*_confidence$"))
    assert seen.status != "alarm"
    assert seen.overall.checks == sum(routed[mark].sum() for mark in set(marks.values()))
    assert greenlane.audit(checks, policy=policy).policy.accepted == seen.overall.checks
    broken = routed.with_columns(
        pl.when(marks[x]).then(False).alias(f"{x}_correct") for x in FIELDS
    )
    assert greenlane.monitor(policy, broken).status == "alarm"


def test_a_workbook_comes_back_whole_and_keeps_its_checks(policy, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    policy.save("p.json")
    NEW.with_columns(total_correct=pl.lit(None, pl.String)).write_excel("new.xlsx")
    command = ["apply", "p.json", "new.xlsx", "-o", "out.xlsx"]
    assert run(command) == 0
    before, book = openpyxl.load_workbook("new.xlsx"), openpyxl.load_workbook("out.xlsx")
    assert [row[:6] for row in book.active.values] == list(before.active.values)
    assert list(pl.read_excel("out.xlsx")["date_decision"]) == list(
        policy.apply(NEW)["date_decision"]
    )
    book.active["F2"] = "no"
    book.save("out.xlsx")
    assert run(command) == 2


def test_what_cannot_be_done_says_what_can(policy):
    row = NEW.row(0, named=True)
    for refused, remedy in (
        (lambda: policy.apply(NEW.lazy()), "collect"),
        (lambda: policy.decide(row), r"apply\(\[row\]\)"),
        (lambda: policy.to_sql(table="t", dialect="sqlite"), "one row per field"),
        (lambda: greenlane.sample(NEW, size=50), "score=total_confidence"),
    ):
        with pytest.raises(InputError, match=remedy):
            refused()
    assert policy.apply([row])["total_decision"][0] == policy.apply(NEW)["total_decision"][0]
    sheet = greenlane.sample(NEW, size=50, score="total_confidence")
    assert greenlane.audit(sheet.with_columns(correct=pl.col("total") > 900)).rows == 50
