"""Turn a table and its added columns into the bytes of each output format."""

import codecs
import csv
import io
import json
import math
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

import polars as pl

from greenlane.errors import InputError
from greenlane.io import progress
from greenlane.io.dtypes import best_type, typed
from greenlane.io.files.records import JsonTable
from greenlane.io.objects import as_text
from greenlane.io.table import Dialect, Table

SHEET_COLUMNS = 16_384

_SLICE_CELLS = 1_000_000  # So few that the memory of one slice's text serves again for the next.
_SHEET_ROWS, _SHEET_TEXT = 1_048_575, 32_767
_FORMULA = r"^\s*[=+\-@]"
_INERT = r"^\s*[+-][\d\s.,()/%\p{Sc}-]*( \p{L}+)?$"  # An amount, a telephone number or a dash.
_TIMES = {
    date: "yyyy-mm-dd",
    datetime: "yyyy-mm-dd hh:mm:ss",
    time: "hh:mm:ss",
    timedelta: "[h]:mm:ss",
}


@dataclass(frozen=True, kw_only=True)
class EntryColumn:
    """A column of a sheet that a person is to fill in. Those after the last are hidden."""

    place: int
    choices: Sequence[str]  # For a dropdown, if there are any.
    is_free_text: bool  # Other values are allowed too, and a typed 00123 keeps its zeros.


def to_csv(table: Table, added: pl.DataFrame, dialect: Dialect) -> Iterator[bytes]:
    """Yield CSV. Cells that came from a text file are not touched."""
    if isinstance(table, JsonTable):
        stored = table.texts()
    else:
        stored = table.frame() if table.dialect else table.to_polars()
    from_text = table.dialect and not table.dialect.mixed
    carried = list(map(flat if from_text else _csv_cells, stored))
    header, frame = _joined(table, carried, list(map(_csv_cells, added)))
    header = [dialect.titles.get(title, title) for title in header]
    if not from_text:
        header = _not_formula(pl.Series(header, dtype=pl.String)).to_list()
    bare = not dialect.quoted and not any(
        column.cast(pl.String).str.contains(f"[{dialect.separator}\r\n]").any()
        for column in frame.select(pl.selectors.string() | pl.selectors.enum())
    )
    (top := io.StringIO()).write("\ufeff" * dialect.bom)
    csv.writer(top, delimiter=dialect.separator, lineterminator=dialect.newline).writerow(header)
    codec = "utf-8" if dialect.encoding == "ascii" else dialect.encoding
    encode = codecs.getincrementalencoder(codec)().encode
    yield encode(top.getvalue())
    for rows in _slices(*frame.shape):
        frame[rows].write_csv(
            body := io.BytesIO(),
            include_header=False,
            separator=dialect.separator,
            line_terminator=dialect.newline,
            decimal_comma=dialect.decimal_comma,
            quote_style="never" if bare else "necessary",
        )
        yield body.getvalue() if codec == "utf-8" else encode(body.getvalue().decode())


def _csv_cells(column: pl.Series) -> pl.Series:
    """An Enum with harmless names is written as it is, which spares a look at every row."""
    if isinstance(column.dtype, pl.Enum):
        names = column.dtype.categories
        if "" not in names and not names.str.contains(_FORMULA).any():
            return column
    return _not_formula(flat(column))


def _slices(height: int, width: int) -> Iterator[slice]:
    if width:
        size = max(_SLICE_CELLS // width, 10_000)
        for start in progress.slices(height, size, "writing"):
            yield slice(start, start + size)


def to_json_lines(table: Table, added: pl.DataFrame) -> Iterator[bytes]:
    """Yield JSON Lines. Objects that came from JSON keep their text."""
    is_json = isinstance(table, JsonTable) and not set(added.columns) & set(table.columns)
    if isinstance(table, JsonTable) and is_json:
        carried, bare = table.spelt().to_frame(), set()
    else:
        stored = table.frame() if table.dialect else table.to_polars()
        carried = stored.drop(added.columns, strict=False)
        bare = {column.name for column in carried if _is_typed_text(table, column)}
    yield b""  # In place of a header.
    for rows in _slices(table.height, 4 * (carried.width + added.width)):  # Keys take room too.
        members = [
            _inside(x) if is_json else _member(x, is_bare=x.name in bare) for x in carried[rows]
        ]
        members += map(_member, added[rows])
        if members[0].has_nulls():  # An empty object takes no comma.
            members[:2] = pl.select(pl.concat_str(members[:2], separator=",", ignore_nulls=True))
        members[0] = "{" + members[0]
        pl.DataFrame({str(i): member for i, member in enumerate(members)}).write_csv(
            body := io.BytesIO(), include_header=False, line_terminator="}\n", quote_style="never"
        )
        yield body.getvalue()


def _is_typed_text(table: Table, column: pl.Series) -> bool:
    """Return whether a column of a text file holds numbers or Booleans."""
    if table.dialect is None or column.dtype != pl.String:
        return False
    dtype = table.dtypes.get(column.name) or best_type(column, table.dialect.decimal_comma)
    return dtype != pl.String


def _inside(objects: pl.Series) -> pl.Series:
    """Return on one line what is between each object's braces, or null if nothing is."""
    inner = objects.str.strip_chars()
    if inner.str.contains_any(["\r", "\n"]).any():
        inner = inner.str.replace_all(r"\s*[\r\n]\s*", " ")
    return inner.str.strip_prefix("{").str.strip_suffix("}").str.strip_chars().replace("", None)


def as_array(lines: Iterable[bytes]) -> Iterator[bytes]:
    """Yield blocks of whole JSON Lines as one array."""
    yield b"[\n"
    gap = b""
    for block in filter(None, lines):
        yield gap + block[:-1].replace(b"\n", b",\n")
        gap = b",\n"
    yield gap[1:] + b"]\n"


def _member(column: pl.Series, *, is_bare: bool = False) -> pl.Series:
    """Return `"name":value` for each row. With `is_bare`, the texts are numbers or Booleans."""
    key = json.dumps(column.name, ensure_ascii=False) + ":"
    if is_bare:
        return key + column.str.replace(",", ".", literal=True).fill_null("null")
    if isinstance(column.dtype, pl.Enum):
        each = _member(column.dtype.categories.alias(column.name))
        return each.gather(column.to_physical()).fill_null(key + "null")
    column = flat(column) if column.dtype in (pl.Object, pl.Binary) else column
    encoded = column.alias("x").to_frame().to_struct().struct.json_encode()
    values = encoded.str.strip_prefix('{"x":').str.strip_suffix("}")
    if column.dtype.is_float() and (infinite := column.is_infinite().fill_null(False)).any():
        values = ('"' + column.cast(pl.String) + '"').zip_with(infinite, values)
    return key + values


def columnar_frame(table: Table, added: pl.DataFrame) -> pl.DataFrame:
    """Return the rows as Parquet or Arrow holds them."""
    frame = pl.DataFrame(
        {x.name: flat(x) if x.dtype == pl.Object else x for x in table.to_polars()}
    )
    return frame.with_columns(added.get_columns())


def to_columnar(table: Table, added: pl.DataFrame, *, arrow: bool) -> Iterator[bytes]:
    """Yield Parquet or Arrow."""
    frame = columnar_frame(table, added)
    (frame.write_ipc if arrow else frame.write_parquet)(content := io.BytesIO())
    yield content.getvalue()


def to_xlsx(
    table: Table, added: pl.DataFrame, entries: Sequence[EntryColumn] = ()
) -> Iterator[bytes]:
    """Yield a workbook. Text is always written as text, so it cannot become a formula."""
    from xlsxwriter import Workbook

    stored = table.frame() if table.dialect else table.to_polars()
    header, frame = _joined(table, [flat(x) for x in stored], [flat(x) for x in added])
    longest = (x.str.len_chars().max() or 0 for x in frame if x.dtype == pl.String)
    if (
        frame.height > _SHEET_ROWS
        or frame.width > SHEET_COLUMNS
        or any(isinstance(length, int) and length > _SHEET_TEXT for length in longest)
    ):
        raise InputError(
            f"A sheet holds {_SHEET_ROWS:,} rows, {SHEET_COLUMNS:,} columns and {_SHEET_TEXT:,} "
            "characters in a cell, and this table has more. Write CSV or Parquet."
        )
    book = Workbook(content := io.BytesIO(), {"in_memory": True})
    sheet = book.add_worksheet()
    sheet.freeze_panes(1, 0)
    for entry in (entry for entry in entries if entry.choices):
        rule = {
            "validate": "list",
            "source": [*entry.choices],
            "show_error": not entry.is_free_text,
        }
        sheet.data_validation(1, entry.place, frame.height, entry.place, rule)
    styles: dict[str, Any] = {}

    def style(pattern: str) -> Any:
        if pattern not in styles:
            styles[pattern] = book.add_format({"num_format": pattern})
        return styles[pattern]

    def put(row: int, place: int, value: Any, spelt: Any = None) -> None:
        """Write the value in its own type if a sheet can hold it, or else as text."""
        if isinstance(value, bool):
            sheet.write_boolean(row, place, value)
        elif _is_sheet_number(value):
            places = spelt.replace(",", ".").partition(".")[2] if isinstance(spelt, str) else ""
            padded = places.isdigit() and len(places) < 15  # 101.50 still shows as 101.50.
            shown = style("0." + "0" * len(places)) if padded else None
            sheet.write_number(row, place, _Exact(value), shown)
        elif _is_sheet_time(value):
            sheet.write_datetime(row, place, value, style(_TIMES[type(value)]))
        elif (text := str(value)).startswith("<r>") and text.endswith("</r>"):
            sheet.write_rich_string(row, place, "<", "r", text[2:])  # Else taken for markup.
        else:
            sheet.write_string(row, place, text)

    columns = list(zip(header, frame, strict=True))
    for place, (title, column) in enumerate(progress.counted(columns, "writing", "column")):
        put(0, place, title)
        width = min(max(len(title) + 2, 12), 40)
        as_typed = any(entry.is_free_text and place == entry.place for entry in entries)
        hidden = bool(entries) and place > entries[-1].place
        sheet.set_column(place, place, width, style("@") if as_typed else None, {"hidden": hidden})
        dialect = None if title in added.columns else table.dialect
        values = (typed(column, dialect.decimal_comma) if dialect else column).to_list()
        spelt = column.cast(pl.String).to_list() if dialect or column.dtype == pl.Decimal else None
        if column.dtype == pl.Datetime("ns"):  # Python's times stop at microseconds.
            finer = zip(column.dt.nanosecond() % 1000, column.cast(pl.String), values, strict=True)
            values = [text if rest else value for rest, text, value in finer]
        elif column.dtype == pl.String and title not in added.columns:
            own = zip(table.objects(place) or values, values, strict=True)
            values = [x if type(x) in (bool, int, *_TIMES) or repr(x) == y else y for x, y in own]
        for row, value in enumerate(values):
            if value is not None:
                put(row + 1, place, value, spelt and spelt[row])
    book.close()
    yield content.getvalue()


class _Exact(float):
    """XlsxWriter formats a number with 16 digits, and a float may need 17."""

    def __format__(self, _: str) -> str:
        return float.__repr__(self).removesuffix(".0")


def _is_sheet_number(value: Any) -> bool:
    if isinstance(value, int | Decimal):  # A spreadsheet shows 15 digits, and zeros after those.
        return -(10**15) < value < 10**15 and Decimal(f"{value:.15g}") == value
    return isinstance(value, float) and math.isfinite(value)


def _is_sheet_time(value: Any) -> bool:
    """A sheet has no time zones, nothing under a millisecond, and no day before March 1900."""
    if isinstance(value, timedelta):
        return value.days >= 0 and not value.microseconds % 1000
    if isinstance(value, date) and (value.year, value.month) < (1900, 3):
        return False
    if isinstance(value, datetime | time):
        return value.tzinfo is None and not value.microsecond % 1000
    return isinstance(value, date)


def _joined(
    table: Table, carried: list[pl.Series], added: list[pl.Series]
) -> tuple[list[str], pl.DataFrame]:
    """Return the header, in which names may repeat, and the columns under it."""
    frame = pl.DataFrame({column.name: column for column in carried}).with_columns(added)
    return table.columns + frame.columns[len(carried) :], frame


def flat(column: pl.Series) -> pl.Series:
    """Return a column whose values each fit a cell."""
    if isinstance(column.dtype, pl.List) and column.dtype.inner in (pl.String, pl.Enum):
        texts = column.cast(pl.List(pl.String))
        joined = texts.list.join("|")
        # Joining would lose a missing entry, or the end of one that holds the mark.
        lossy = (joined.str.split("|").list.len() != texts.list.len()) & (texts.list.len() > 0)
        rows = lossy.arg_true()
        return (
            joined.scatter(rows, [as_text(x) for x in texts[rows].to_list()])
            if len(rows)
            else joined
        )
    if column.dtype.is_nested() or column.dtype in (pl.Object, pl.Binary, pl.Duration):
        return pl.Series(column.name, [as_text(x) for x in column.to_list()], dtype=pl.String)
    if column.dtype == pl.Float32:
        return column.cast(pl.String).cast(pl.Float64)
    return column.cast(pl.String) if column.dtype in (pl.Enum, pl.Categorical) else column


def _not_formula(column: pl.Series) -> pl.Series:
    """Put an apostrophe before text that a spreadsheet would run."""
    if column.dtype != pl.String or not (risky := column.str.contains(_FORMULA)).any():
        return column
    risky &= ~column.str.contains(_INERT) & column.cast(pl.Float64, strict=False).is_null()
    return ("'" + column).zip_with(risky.fill_null(False), column).alias(column.name)
