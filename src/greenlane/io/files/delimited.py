"""Read CSV and its relatives. Every cell stays the text that it was."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.files import quoting
from greenlane.io.files.layout import HEADER_ROWS, Wanted, data_rows
from greenlane.io.limits import MAX_CELL, check_cells, check_columns, check_lines
from greenlane.io.table import Dialect, Table
from greenlane.io.values import trim
from greenlane.words import listed

Tidy = Callable[
    [pl.DataFrame, Sequence[str], int, str, Wanted], tuple[np.ndarray | None, list[str]]
]
"""Tells the rows of data from blank rows and totals, as `data_rows` does."""

BOM = b"\xef\xbb\xbf"

_SEPARATORS = "\t;,|"  # In order of preference: a name may well hold a comma, but hardly a tab.
_LONGEST_HEADER = 20_000  # As much of a line as is searched for names.
_SMALL = 1 << 20  # Bytes up to which spare columns cost no time.


class CsvTable(Table):
    """A text file."""

    header_lines = 1  # The lines of the file up to the end of the header.


def read_delimited(
    content: bytes, name: str, wanted: Wanted, encoding: str, tidy: Tidy = data_rows
) -> Table:
    """Return the table in UTF-8 `content`, which was in `encoding`."""
    bom, content = content.startswith(BOM), content.removeprefix(BOM)
    if b"\r" in content[:_LONGEST_HEADER].partition(b"\n")[0].rstrip():  # As Excel for Mac saves.
        content = content.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    check_lines(io.BytesIO(content), name)
    top = list(islice(io.BytesIO(content), HEADER_ROWS))
    lines = [line.decode(errors="replace") for line in top]
    above = wanted.header([_names(line) for line in lines])
    separator = _separator(lines[above])
    check_columns(lines[above].count(separator) + 1, name)
    body = content[sum(map(len, top[:above])) :]
    if quoted := quoting.is_quoted(body, separator):
        body = quoting.standard(body, separator, name, above)

    def records() -> Iterator[tuple[int, list[str]]]:
        """Yield each record with the number of its last line."""
        csv.field_size_limit(max(csv.field_size_limit(), len(body), MAX_CELL))
        text = (re.sub("\r(?!\n)", " ", x.decode(errors="replace")) for x in io.BytesIO(body))
        reader = csv.reader(text, delimiter=separator, quotechar='"' if quoted else None)
        return ((above + reader.line_num, record) for record in reader)

    first, titles = next(records())
    if not any(map(trim, titles)):
        raise InputError(f"{name} has no header in its first {HEADER_ROWS} lines. Add one.")
    header, width = [title.lstrip(" ") for title in titles], len(titles)
    widest = max(len(record) for _, record in islice(records(), HEADER_ROWS))
    # Later lines may end in more separators. As Boolean, their empty columns take least room.
    dtypes = [pl.String] * widest + [pl.Boolean] * (32 if len(body) < _SMALL else 2)
    try:
        cells = pl.read_csv(
            body,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            schema={str(place): dtype for place, dtype in enumerate(dtypes)},
            missing_columns="insert",
        )[1:]
        spare = (column.drop_nulls().cast(pl.String) for column in cells[:, width:])
        if any((column.str.strip_chars() != "").any() for column in spare):
            raise _fault(records(), width, name)
    except pl.exceptions.PolarsError:
        raise _fault(records(), width, name) from None
    cells = cells[:, :width]

    @cache
    def line_numbers() -> np.ndarray:
        spans = np.ones(cells.height, np.int64)
        for column in cells:
            spans += column.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
        return np.asarray(first + 1 + np.cumsum(spans) - spans)

    table = CsvTable(cells, header, cells.height)
    table.name, table.where = name, lambda row: f"{name}, line {line_numbers()[row]}"
    table.header_lines = first
    table.dialect = Dialect(
        separator=separator,
        decimal_comma=_has_commas(cells, separator),
        encoding=encoding,
        bom=bom,
        newline="\r\n" if lines[above].endswith("\r\n") else "\n",
        quoted=quoted,
        titles=dict(zip(header, titles, strict=True)),
    )
    check_cells(table, cells)
    kept, notes = tidy(cells, header, above, name, wanted)
    table.notes = tuple(notes)
    return table if kept is None else table.take(kept)


def _fault(records: Iterator[tuple[int, list[str]]], width: int, name: str) -> InputError:
    """Return the error that names the line, which the parser does not."""
    longest: tuple[int, list[str]] = (0, [])
    for line, record in records:
        if (is_filled := any(map(trim, record[width:]))) or len(record) > len(longest[1]):
            longest = line, record
        if is_filled:
            break
    line, record = longest
    if len(record) <= width:
        return InputError(f"{name} ends in the middle of a character. Save or copy it again.")
    return InputError(
        f"{name}, line {line}: {len(record)} cells ({listed(record)}), but the header has "
        f"{width}. Put quotes around a value that holds the separator, and remove spare ones."
    )


def _names(line: str) -> list[str]:
    """Return the names that a line might hold, before the separator is known."""
    line = line[:_LONGEST_HEADER]
    parts = re.split(f"[{_SEPARATORS}]", line) + re.findall(r'"([^"]*)"', line)
    return [trim(part).strip('"') for part in parts]


def _separator(header: str) -> str:
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    bare = re.sub(r"""("[^"]*"?|')""", "x", header[:_LONGEST_HEADER])
    if not set(bare) & set(_SEPARATORS):  # One column.
        return ","
    return sniffer.sniff(bare, delimiters=_SEPARATORS).delimiter


def _has_commas(cells: pl.DataFrame, separator: str) -> bool:
    """Return whether most of the decimals near the top are written with a comma."""
    top = cells.head(max(1, 20_000 // cells.width))
    text = pl.concat(top.get_columns())
    commas, points = (
        text.str.contains(rf"^\s*-?(0{mark}\d+|\d+{mark}(\d\d?|\d{{4,}}))\s*%?\s*$").sum()
        for mark in (",", r"\.")
    )
    return commas > points or (separator == ";" and not points)
