import io
from datetime import date, datetime, time

import openpyxl
import pytest

from greenlane.errors import InputError

from .samples import workbook


def test_a_workbook(opened):
    rows = [
        [],
        [None, "March"],
        [None, "id", "score", "day", "n"],
        [None, "001", 0.123456789012, date(2024, 3, 1), 4],
        [],
        [None, "002", "n/a", date(2024, 3, 2), 5],
        [None, "Total", None, None, 9],
    ]
    content = workbook(cover=[["Read me", "first"]], data=rows)
    table = opened(content, "in.xlsx")
    assert table.frame().rows() == [
        ("001", "0.123456789012", date(2024, 3, 1), 4),
        ("002", "n/a", date(2024, 3, 2), 5),
    ]
    assert table.where(1) == "in.xlsx, row 6"
    assert "read sheet 'data', not 'cover'" in table.notes[0]
    assert opened(content, sheet="Cover").columns == ["Read me", "first"]
    with pytest.raises(InputError, match=r"no sheet 'x'\. It has 'cover', 'data'"):
        opened(content, sheet="x")


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(opened, state):
    content = workbook(old=[["score", "correct"], [0.5, 0]], new=[["score"], [0.9], [0.8]])
    book = openpyxl.load_workbook(io.BytesIO(content))
    book["old"].sheet_state, book.active = state, 1
    book.save(saved := io.BytesIO())
    table = opened(saved.getvalue())
    assert (table.height, "read sheet 'new', not 'old'" in table.notes[0]) == (2, True)
    assert opened(saved.getvalue(), sheet="old").height == 1


def test_times_and_errors_in_a_workbook(opened):
    book = openpyxl.Workbook()
    book.active.append(["at", "when", "ratio"])
    book.active.append([time(9, 30), datetime(2026, 8, 2), "#DIV/0!"])
    book.active.append([time(10, 0), datetime(2026, 8, 2, 5), 0.5])
    book.save(saved := io.BytesIO())
    table = opened(saved.getvalue())
    assert table.frame().row(0) == ("09:30:00", datetime(2026, 8, 2), None)
    assert table.to_polars()["ratio"].to_list() == ["#DIV/0!", "0.5"]
