"""Read a sheet of an Excel or OpenDocument workbook."""

import io
import re
import zipfile
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Self

import numpy as np
import polars as pl

from greenlane import words
from greenlane.errors import InputError
from greenlane.io.dtypes import is_score_like
from greenlane.io.files.layout import HEADER_ROWS, RowFilter, Wanted
from greenlane.io.limits import MAX_SHEET_CELLS, check_cells, check_unpacked
from greenlane.io.objects import as_text, series
from greenlane.io.table import Table
from greenlane.io.values import fold
from greenlane.words import listed

_DAMAGED_ZIP = (zipfile.BadZipFile, zlib.error, ValueError, EOFError, RuntimeError, OSError)
_DIMENSION = re.compile(rb'dimension ref="\w+:([A-Z]{1,3})([0-9]{1,7})"')
_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})([0-9]{1,7})"[^>/]*>')


@dataclass(frozen=True)
class Origin:
    """Where in a workbook a table is. Rows are numbered as in the sheet, from 1."""

    content: bytes
    sheet: str
    header: int
    rows: list[int]


class _ErrorCell(str):
    """A cell such as #DIV/0!, which is read as blank and written as it was."""


class SheetTable(Table):
    """A list of cells for each column. A column of several types is read as text."""

    origin: Origin | None = None  # Set while the rows are exactly those of one sheet.

    def objects(self, index: int) -> list[Any]:
        return list(self.data[index])

    def to_polars(self) -> pl.DataFrame:
        """Keep a cell such as #DIV/0! as text, except in a column of scores."""
        frame = self.frame()
        return frame.with_columns(
            _series(cells).alias(column.name)
            for column, cells in zip(frame, self.data, strict=True)
            if _ErrorCell in map(type, cells) and not is_score_like(column.name)
        )

    def take(self, rows: np.ndarray) -> Self:
        taken = super().take(rows)
        taken.origin = None
        return taken

    def _column(self, index: int) -> pl.Series:
        return _series([None if type(cell) is _ErrorCell else cell for cell in self.data[index]])

    def _take(self, rows: np.ndarray) -> Any:
        return [[cells[row] for row in rows.tolist()] for cells in self.data]


def _series(cells: Sequence[Any]) -> pl.Series:
    kinds = set(map(type, cells)) - {type(None)}
    if kinds == {date, datetime}:  # The reader gives a midnight as a date.
        cells = [datetime(x.year, x.month, x.day) if type(x) is date else x for x in cells]
    elif _ErrorCell in kinds:
        cells = [str(cell) if type(cell) is _ErrorCell else cell for cell in cells]
    return series(cells) if kinds else pl.Series(cells, dtype=pl.String)


def read_workbook(content: bytes, name: str, wanted: Wanted, sheet: str | None) -> Table:
    """Return the named sheet, or else the first visible one that best holds the wanted columns."""
    import python_calamine as calamine

    def grid(title: str, rows: int | None = None) -> list[list[Any]]:
        if title not in loaded:
            loaded[title] = book.get_sheet_by_name(title, load_merged_cells=False)
        found = loaded[title].to_python(False, rows, preserve_errors=True, empty_as_none=True)
        return [[plain(cell) for cell in row] for row in found]

    def plain(cell: Any) -> Any:
        if type(cell) is float and cell.is_integer() and abs(cell) < 2**53:
            return int(cell)
        return (
            _ErrorCell(cell.value)
            if type(cell) is calamine.CellError
            else None
            if cell == ""
            else cell
        )

    loaded: dict[str, calamine.CalamineSheet] = {}
    try:
        if content.startswith(b"PK"):
            _refuse_huge_sheets(content, name)
        book = calamine.CalamineWorkbook.from_filelike(io.BytesIO(content))
        visible = {
            each.name: each.visible == calamine.SheetVisibleEnum.Visible
            for each in book.sheets_metadata
            if each.typ == calamine.SheetTypeEnum.WorkSheet
        }
        titles = [x for x in visible if (fold(x) == fold(sheet) if sheet else visible[x])]
        if sheet and not titles:
            raise InputError(f"{name} has no sheet {sheet!r}. It has {listed(visible)}.")
        tops = {x: list(map(_texts, top)) for x in titles if (top := grid(x, HEADER_ROWS))}
        hidden = [] if sheet else [title for title in visible if not visible[title]]
        if not tops:
            advice = f"`sheet=NAME` reads a hidden sheet: {listed(hidden)}." if hidden else ""
            raise InputError(f"{name} is empty. {advice or 'It needs a header and rows.'}")
        title = max(tops, key=lambda title: max(map(wanted.fit, tops[title])))
        rows = grid(title)
    except InputError:
        raise
    except (calamine.CalamineError, *_DAMAGED_ZIP) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"{name} cannot be read as a workbook ({cause}). Save it as xlsx without a password, "
            "or unpack it if it is a zip archive."
        ) from None
    above = wanted.header(tops[title])
    table, numbers = _table(rows, above, name, wanted)
    table.origin = Origin(content, title, above + 1, numbers)
    if others := [other for other in (*tops, *hidden) if other != title]:
        note = f"{name}: read sheet {title!r}, not {listed(others)}. `sheet=NAME` chooses another."
        table.notes = (note, *table.notes)
    if errors := sum(list(map(type, cells)).count(_ErrorCell) for cells in table.data):
        count = words.count(errors, "cell")
        table.notes += (f"{name}: {count} with an error such as #DIV/0!, read as blank.",)
    return table


def _texts(cells: Sequence[Any]) -> list[str]:
    return [as_text(cell) or "" for cell in cells]


def _table(
    rows: list[list[Any]], above: int, name: str, wanted: Wanted
) -> tuple[SheetTable, list[int]]:
    """Return the table under the header, and the number of each of its rows in the sheet."""
    header = _texts(rows[above])
    columns = [cells[1:] for cells in zip(*rows[above:], strict=True)]
    text = pl.DataFrame({str(i): _series(x).cast(pl.String) for i, x in enumerate(columns)})
    found = (row_filter := RowFilter(header, above, wanted)).kept(text)
    kept = np.arange(text.height) if found is None else found
    named = [i for i, column in enumerate(text[kept]) if header[i] or column.count()]
    table = SheetTable([columns[i] for i in named], [header[i] for i in named], text.height)
    table.notes, table.where = row_filter.notes(name), lambda row: f"{name}, row {above + row + 2}"
    check_cells(table, text[:, named])
    return table if found is None else table.take(kept), (above + kept + 2).tolist()


def _refuse_huge_sheets(content: bytes, name: str) -> None:
    """Refuse a sheet that would fill the memory.

    The reader allots room to every cell between the first and the last, even an empty one.
    """

    def area(cells: list[tuple[bytes, bytes]]) -> int:
        letters = max((cell[0] for cell in cells), key=lambda x: (len(x), x), default=b"")
        width = sum((letter - 64) * 26**i for i, letter in enumerate(reversed(letters)))
        return int(width * max((int(cell[1]) for cell in cells), default=0))

    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        check_unpacked(sum(part.file_size for part in archive.infolist()), len(content), name)
        for part in archive.namelist():
            if part.startswith("xl/worksheets/") and part.endswith(".xml"):
                xml = archive.read(part)
                # The stated size counts cells that are only formatted, so it may overstate.
                small = 0 < area(_DIMENSION.findall(xml[:4096])) <= MAX_SHEET_CELLS
                if not small and area(_FILLED_CELL.findall(xml)) > MAX_SHEET_CELLS:
                    raise InputError(
                        f"A sheet of {name} spans more than {MAX_SHEET_CELLS:,} cells. Delete "
                        "stray cells far from the table (Ctrl+End finds them), or save it as CSV."
                    )
