import json

import pytest

from greenlane import read
from greenlane.errors import InputError
from greenlane.io.opening import with_labels
from greenlane.io.sources import open_table


def joined(rows, labels, *, items=False):
    table = [dict(zip(("document", "field", "predicted", "item"), r, strict=False)) for r in rows]
    keys = ("document", "field", "label", "item")[: 3 + items]
    truths = [dict(zip(keys, row, strict=True)) for row in labels]
    result = with_labels(open_table(table), truths, (), None)
    return result.column("label").to_list(), result.notes


def test_unmatched_rows_are_reported_both_ways():
    labels, notes = joined(
        [("a", "TOTAL", "5"), ("a", "TAX", "1")],
        [("a.pdf", "Total", "5.00"), ("a", "date", "May"), ("a", "iban", "(Absent)")],
    )
    assert labels == ["5.00", None]
    assert notes[0] == "1 row without a label, so not checked: 'a tax'."
    assert notes[1].startswith("1 label without a row: 'a date'.")


def test_swapped_line_items_stay_wrong():
    rows = [("a", "n", "2", 1), ("a", "n", "1", 2)]
    assert joined(rows, [("a", "n", "1"), ("a", "n", "2")])[0] == ["1", "2"]
    assert joined(rows, [("a", "n", "9", 2)], items=True)[0] == [None, "9"]


def test_a_missed_line_item_does_not_shift_the_rest():
    labels, notes = joined([("a", "n", "2", 1), ("a", "n", "3", 2)], [("a", "n", x) for x in "123"])
    assert labels == ["2", "3"]
    assert notes[0].startswith("1 label without a row")


def test_a_wrong_repeat_is_not_excused():
    assert joined([("a", "n", "9"), ("a", "n", "1")], [("a", "n", "1")])[0] == ["1", "1"]


def test_labels_that_match_nothing_are_an_error():
    with pytest.raises(InputError, match="labels have 'b n'; the rows have 'a n'"):
        joined([("a", "n", "1")], [("b", "n", "1")])


@pytest.mark.parametrize(
    "gold",
    [
        {"gold": [["locality", "Oslo"], ["road", "X"]]},
        {"components": {"locality": "Oslo", "road": "X"}},
    ],
)
def test_mailwoman_gold_lists_everything(tmp_path, gold):
    roots = [{"tag": tag, "value": "Oslo", "confidence": 0.9} for tag in ("locality", "region")]
    (tmp_path / "trees.jsonl").write_text(json.dumps({"raw": "X Oslo", "roots": roots}))
    (tmp_path / "gold.jsonl").write_text(json.dumps({"raw": "X Oslo"} | gold))
    with pytest.warns(UserWarning, match="1 label without a row: 'X Oslo road'"):
        frame = read(tmp_path / "trees.jsonl", labels=tmp_path / "gold.jsonl")
    assert frame["label"].to_list() == ["Oslo", "(absent)"]
