"""Columns as people type them."""

from pathlib import Path

import pytest

import greenlane
from greenlane import InputError


def table(score, correct):
    return {"score": score, "correct": correct}


def test_no_rows_is_a_clear_error():
    with pytest.raises(InputError, match="no rows"):
        greenlane.audit(table([], []))
    with pytest.raises(InputError, match="has been checked"):
        greenlane.fit(table([0.5], [None]))


def test_yes_and_no_are_read_as_people_type_them(tmp_path):
    path, words = tmp_path / "checked.csv", ["Y", "yes", "TRUE", "1.0", "correct", "wrong", ""]
    path.write_text("score,correct\n" + "".join(f"0.9,{word}\n" for word in words))
    report = greenlane.audit(path)
    assert (report.rows, report.errors, report.unchecked) == (6, 1, 1)
    path.write_text(path.read_text() + "0.9,maybe\n")
    with pytest.raises(
        InputError, match=r"checked\.csv, line 9, column 'correct': 'maybe'.*skip_invalid"
    ):
        greenlane.audit(path)
    assert greenlane.audit(path, skip_invalid=True).skipped == 1


def test_fractions_are_not_read_as_tiny_percents():
    policy = greenlane.fit({"score": [60, 90], "outcome": [0, 1]}, threshold="5%")
    with pytest.raises(InputError, match="scale is percent"):
        policy.apply({"score": [0.6, 0.9, 0.8]})


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        ("checked.csv --max-error 90", "--max-error 90%"),
        ("checked.csv --threshold 90", "--threshold 0.9"),
        ("cheked.csv", "checked.csv"),
    ],
)
def test_a_slip_is_answered_with_what_to_type(scored, command, arguments, advice):
    scored().write_csv("checked.csv")
    result = command(f"fit {arguments} -o policy.json")
    assert (result.status, advice in result.err) == (2, True)
    assert [path.name for path in Path().iterdir()] == ["checked.csv"]


def test_right_and_wrong_under_the_name_outcome_are_not_read_as_events():
    score = [0.9, 0.8, 0.2]
    report = greenlane.audit({"score": score, "outcome": ["Correct", "correct", "wrong"]})
    assert (report.columns.correct, report.errors, report.event_rate) == ("outcome", 1, None)
    with pytest.raises(InputError, match="says 'fail'"):
        greenlane.audit({"score": score, "outcome": ["pass", "pass", "fail"]})
