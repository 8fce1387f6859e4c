import pytest

from greenlane.errors import InputError
from greenlane.io.cells import names
from greenlane.io.match import compare
from greenlane.io.sources import open_table


def compared(pairs, match=None):
    answers, truths = zip(*pairs, strict=True)
    return compare(open_table({"p": answers, "t": truths}), "p", "t", match=match)


def test_blank_absent_and_invented():
    result = compared(
        [("a", "a"), ("a", " "), ("a", "(ABSENT)"), (None, "<absent>"), ("", "a"), ("a ", "a")]
    )
    assert result.correct.tolist() == [1, -1, 0, 1, 0, 1]
    assert result.invented.tolist() == [False, False, True, False, False, False]
    assert result.form_only.tolist() == [5]


@pytest.mark.parametrize(
    ("match", "answer", "truth", "right"),
    [
        (None, "e\u0301", "é", 1),
        (None, 7, 7.0, 1),
        (None, "007", "7", 0),
        (None, "Acme", "ACME", 0),
        ("exact", "a ", "a", 0),
        ("text", "O\u2019Neil  Ltd", "o'neil ltd", 1),
        ("text", "Müller", "Muller", 0),
        ("text", "m²", "m2", 0),
        ("number", "$1,200.50", "1200.5", 1),
        ("number", "1.200,50 €", "EUR 1200.50", 1),
        ("number", "(5.00)", "-5", 1),
        ("number", "$5", "€5", 0),
        ("number", "5%", "5", 0),
        ("number", "1$2", "12", 0),
        ("number", "1,20", "120", 0),
        ("number", "12345678901234567890", "12345678901234567891", 0),
        ("number", "abc", "xyz", 0),
        ("date", "13/02/2024", "Feb 13, 2024", 1),
        ("date", "01/02/2024", "2024-05-05", 0),
        ("date-dmy", "01/02/2024", "2024-02-01", 1),
        ("date-mdy", "01/02/2024", "2024-02-01", 0),
        ("date-mdy", "13/02/2024", "2024-02-13", 0),
    ],
)
def test_form_is_forgiven_and_value_is_not(match, answer, truth, right):
    assert compared([(answer, truth)], match).correct.tolist() == [right]


def test_the_column_proves_the_order_of_day_and_month():
    pair = ("01/02/2024", "2024-02-01")
    assert compared([pair, ("30/01/2024", "")], "date").correct[0] == 1
    assert compared([pair, ("01/30/2024", "")], "date").correct[0] == 0
    with pytest.raises(InputError, match=r"row 1: .* `match=date-dmy`"):
        compared([pair], "date")
    with pytest.raises(InputError, match="decimal"):
        compared([("1,234", "1234")], "number")


def test_a_label_that_may_mean_missing_is_refused_unless_it_is_a_class():
    with pytest.raises(InputError, match="row 2, column 't': 'NA' could mean"):
        compared([("DE", "DE"), ("FR", "NA")])
    assert compared([("NA", "DE"), ("FR", "NA")]).correct.tolist() == [0, 0]


def test_a_rule_per_segment():
    table = open_table({"f": ["total", "id"], "p": ["07", "07"], "t": ["7", "7"]})
    segments = names(table, "f")
    result = compare(table, "p", "t", match={"total": "number"}, segments=segments)
    assert result.correct.tolist() == [1, 0]
    with pytest.raises(InputError, match="No segment is named 'totl'"):
        compare(table, "p", "t", match={"totl": "number"}, segments=segments)
    with pytest.raises(InputError, match="not a way to match"):
        compare(table, "p", "t", match="fuzzy")
