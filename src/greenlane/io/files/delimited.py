"""Read CSV and its relatives. Every cell stays the text that it was."""

import csv
import io
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from itertools import islice

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.files import quoting
from greenlane.io.files.layout import HEADER_ROWS, RowFilter, Wanted
from greenlane.io.files.text import Decoded
from greenlane.io.lazy import collected
from greenlane.io.limits import MAX_CELL, check_cells, check_columns, check_lines
from greenlane.io.table import Dialect, Table, continued
from greenlane.io.values import trim
from greenlane.words import listed

BOM = b"\xef\xbb\xbf"

_SEPARATORS = "\t;,|"  # In order of preference: a name may well hold a comma, but hardly a tab.
_LONGEST_HEADER = 20_000  # As much of a line as is searched for names.
_SMALL = 1 << 20  # Bytes up to which spare columns cost no time.
_COUNTED = 50_000_000  # Bytes from which parsing takes long enough to show its progress.


@dataclass(frozen=True, kw_only=True)
class _Header:
    text: bytes
    start: int  # Its offset in the file.
    line: int  # The line that it starts on.
    separator: str
    titles: list[str]  # As they are spelt.


class DelimitedReader:
    """Reads one file, whole or in consecutive parts. The first part holds the header."""

    def __init__(self, name: str, wanted: Wanted, top: bytes) -> None:
        """Find the header in `top`, which is the start of the file in UTF-8."""
        self._name, self._header = name, _find_header(top, name, wanted)
        self.columns = [title.lstrip(" ") for title in self._header.titles]
        self._filter = RowFilter(self.columns, self._header.line - 1, wanted)
        self._dialect: Dialect | None = None

    def read(self, part: Decoded, first_line: int = 1, *, is_last: bool = True) -> Table:
        """Return the rows of the next part, which starts on `first_line` and ends with a record."""
        name, header, separator = self._name, self._header, self._header.separator
        check_lines(part.content, name, first_line)
        # A part is parsed under the header, which fixes the width and shows the style of quoting.
        if first_line == 1:
            body, line = part.content[header.start :], header.line
        else:
            body, line = header.text + part.content, first_line - header.text.count(b"\n")
        if quoted := quoting.is_quoted(body, separator):
            body = quoting.standard(body, separator, name, line)
        cells = _parse(body, header, quoted, name, line)

        @cache
        def line_numbers() -> np.ndarray:
            spans = np.ones(cells.height, np.int64)
            for column in cells:
                spans += column.str.count_matches("\n", literal=True).fill_null(0).to_numpy()
            return np.asarray(line + header.text.count(b"\n") + np.cumsum(spans) - spans)

        table = Table(cells, self.columns, cells.height)
        table.name, table.where = name, lambda row: f"{name}, line {line_numbers()[row]}"
        own = Dialect(
            separator=separator,
            decimal_comma=_has_commas(cells, separator),
            encoding=part.codec,
            bom=part.content.startswith(BOM),
            newline="\r\n" if header.text.endswith(b"\r\n") else "\n",
            quoted=quoted,
            titles=dict(zip(self.columns, header.titles, strict=True)),
        )
        table.dialect = self._dialect = continued(self._dialect, own)
        check_cells(table, cells)
        kept = self._filter.kept(cells, is_last=is_last)
        table.notes = part.notes + (self._filter.notes(name) if is_last else ())
        return table if kept is None else table.take(kept)


def read_delimited(text: Decoded, name: str, wanted: Wanted) -> Table:
    """Return the table in a whole file."""
    if ends_lines_with_cr(text.content):
        text = text._replace(content=text.content.replace(b"\r\n", b"\n").replace(b"\r", b"\n"))
    return DelimitedReader(name, wanted, text.content).read(text)


def ends_lines_with_cr(top: bytes) -> bool:
    """Return whether a file has the line ends that Excel for Mac writes."""
    return b"\r" in top[:_LONGEST_HEADER].partition(b"\n")[0].rstrip()


def _find_header(top: bytes, name: str, wanted: Wanted) -> _Header:
    check_lines(top, name, 1)
    (stream := io.BytesIO(top)).seek(start := len(BOM) * top.startswith(BOM))
    lines = list(islice(stream, HEADER_ROWS))
    above = wanted.header([_names(line.decode(errors="replace")) for line in lines])
    # A wrapped title puts later names on a line that begins inside quotes.
    named, inside = above, np.cumsum([line.count(b'"') for line in lines]) % 2
    while above and inside[above - 1] and not inside[named:].all():
        above -= 1
    line = b"".join(lines[above : named + 1])
    separator = _separator(line.decode(errors="replace"))
    check_columns(line.count(separator.encode()) + 1, name)
    start += sum(map(len, lines[:above]))
    text = quoting.first_record(top, start, separator)
    _, titles = next(_records(quoting.standard(text, separator, name, above + 1), separator, True))
    if not any(map(trim, titles)):
        raise InputError(f"{name} has no header in its first {HEADER_ROWS} lines. Add one.")
    return _Header(text=text, start=start, line=above + 1, separator=separator, titles=titles)


def _parse(body: bytes, header: _Header, quoted: bool, name: str, line: int) -> pl.DataFrame:
    """Return the cells under the header, with which `body` starts on `line`."""
    separator, width = header.separator, len(header.titles)
    widest = max(
        len(record) for _, record in islice(_records(body, separator, quoted), HEADER_ROWS)
    )
    # Later rows may end in more separators. As Boolean, their empty columns take least room.
    dtypes = [pl.String] * widest + [pl.Boolean] * (32 if len(body) < _SMALL else 2)
    with suppress(pl.exceptions.PolarsError):
        scan = pl.scan_csv(
            body,
            has_header=False,
            separator=separator,
            quote_char='"' if quoted else None,
            schema={str(place): dtype for place, dtype in enumerate(dtypes)},
            missing_columns="insert",
        )
        if len(body) < _COUNTED:
            cells = scan.collect()[1:]
        else:
            cells = collected(scan, lambda: body.count(b"\n"), f"reading {name}")[1:]
        spare = (column.drop_nulls().cast(pl.String) for column in cells[:, width:])
        if not any((column.str.strip_chars() != "").any() for column in spare):
            return cells[:, :width]
    raise _long_row(_records(body, separator, quoted), width, name, line)


def _records(body: bytes, separator: str, quoted: bool) -> Iterator[tuple[int, list[str]]]:
    """Yield each record, after the number of lines that come before its last."""
    csv.field_size_limit(max(csv.field_size_limit(), len(body), MAX_CELL))
    text = (re.sub("\r(?!\n)", " ", x.decode(errors="replace")) for x in io.BytesIO(body))
    reader = csv.reader(text, delimiter=separator, quotechar='"' if quoted else None)
    return ((reader.line_num - 1, record) for record in reader)


def _long_row(
    records: Iterator[tuple[int, list[str]]], width: int, name: str, first_line: int
) -> InputError:
    """Return the error for a row with too many cells. Polars does not say which line it is on."""
    longest: tuple[int, list[str]] = (0, [])
    for line, record in records:
        if (is_filled := any(map(trim, record[width:]))) or len(record) > len(longest[1]):
            longest = first_line + line, record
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
