from datetime import time

import openpyxl
import pytest
import xlsxwriter

from greenlane.io.files.write import write_table
from greenlane.io.sources import open_table

from .samples import ADDED


@pytest.fixture
def own_workbook(tmp_path):
    """A cover, then a sheet with a title, a table with a blank row in it, and a total."""
    with xlsxwriter.Workbook(path := tmp_path / "in.xlsx") as book:
        book.add_worksheet("cover").write("A1", "Read me")
        sheet, zeros = book.add_worksheet("data"), book.add_format({"num_format": "00000"})
        sheet.write("B1", "March")
        titles = [{"header": title} for title in ("at", "postcode", "twice", "mixed", "score")]
        sheet.add_table("B2:F5", {"columns": titles})
        for row, mixed in ((2, 242.59), (4, "n/a")):
            sheet.write(row, 1, time(9, 30), book.add_format({"num_format": "hh:mm"}))
            sheet.write(row, 2, 1234, zeros)
            sheet.write_formula(row, 3, f"=C{row + 1}*2", None, 2468)
            sheet.write_row(row, 4, [mixed, 0.5])
        for cell in ("H3", "K3"):
            sheet.write_blank(cell, None, zeros)
        sheet.write_row("B7", ["Total", 2468])
    return path


@pytest.mark.parametrize("computed", [False, True])
def test_columns_are_added_to_the_users_own_workbook(own_workbook, computed):
    out = own_workbook.with_name("out.xlsx")
    write_table(open_table(own_workbook, needs=["score"]), ADDED, out)
    before, after = (openpyxl.load_workbook(x, data_only=computed) for x in (own_workbook, out))
    assert after.sheetnames == ["cover", "data"]
    sheet = after["data"]
    for cell in (cell for row in before["data"]["A1:F7"] for cell in row):
        kept = sheet[cell.coordinate]
        assert (kept.value, kept.number_format) == (cell.value, cell.number_format)
    assert sheet["D3"].value == (2468 if computed else "=C3*2")
    added = [[cell.value for cell in row] for row in sheet["G2:H5"]]
    assert added == [["p", "set"], [0.25, "=a|b"], [None, None], [None, "-1"]]
    assert (sheet["H3"].data_type, sheet["K3"].number_format) == ("s", "00000")
    table = sheet.tables["Table1"]  # Sorting it must move the new cells too.
    assert (table.ref, table.autoFilter.ref) == ("B2:H5", "B2:H5")
    assert table.column_names[-2:] == ["p", "set"]
    assert open_table(out, needs=["score"]).column("p").to_list() == [0.25, None]


def test_stacked_workbooks_keep_each_cells_type(own_workbook):
    (copy := own_workbook.with_name("copy.xlsx")).write_bytes(own_workbook.read_bytes())
    out = own_workbook.with_name("out.xlsx")
    write_table(open_table([own_workbook, copy], needs=["score"]), {}, out)
    rows = [(time(9, 30), 1234, 2468, mixed, 0.5) for mixed in (242.59, "n/a")]
    assert list(openpyxl.load_workbook(out).active.values)[1:] == rows * 2
