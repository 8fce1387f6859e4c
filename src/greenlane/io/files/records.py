"""Read JSON and JSON Lines: rows of a table, or a service's responses."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, compress, count
from typing import Any, Self

import msgspec
import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io import progress
from greenlane.io.dtypes import is_score_like, overlong
from greenlane.io.files.layout import Wanted
from greenlane.io.files.text import undecodable
from greenlane.io.limits import (
    MAX_CELL,
    MAX_NESTING,
    check_cells,
    check_columns,
    check_nesting,
    too_deep,
)
from greenlane.io.memory import DictTable
from greenlane.io.objects import as_text, series
from greenlane.io.services import label_studio
from greenlane.io.services.responses import from_responses, service
from greenlane.io.table import Table
from greenlane.words import listed

_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_SPACE = re.compile(r"\s*")
_LONG_NUMBER = r"[0-9]+\.[0-9]{9,}|[0-9]{7,}\.[0-9]+"
_LINES_AT_A_TIME = 100_000


class CutShort(InputError):
    """The text ends inside a value, of which it has `rest`."""

    def __init__(self, message: str, rest: bytes = b"") -> None:
        super().__init__(message)
        self.rest = rest


class JsonRecord(msgspec.Struct, gc=False):
    """A JSON value with its text, so that it can be written back unchanged."""

    value: Any
    text: str
    line: int


class _NumberText(str):
    """A number as it is spelt."""


_loads_keeping_digits = json.JSONDecoder(parse_float=_NumberText).decode
_TEXTS = {str, _NumberText, type(None)}


def _dumps(value: Any) -> str:
    """Return as JSON a value from `_loads_keeping_digits`."""
    if type(value) is dict:
        return "{" + ", ".join(f"{_dumps(key)}: {_dumps(x)}" for key, x in value.items()) + "}"
    if type(value) is list:
        return "[" + ", ".join(map(_dumps, value)) + "]"
    if type(value) is _NumberText:
        return str(value)
    return json.dumps(value, ensure_ascii=False).encode(errors="backslashreplace").decode()


class JsonTable(Table):
    """JSON objects, one to a row."""

    @classmethod
    def of_records(cls, records: list[JsonRecord]) -> Self:
        """Return the table whose columns are all the keys that occur."""
        keys = dict.fromkeys(chain.from_iterable(record.value for record in records))
        return cls(records, keys, len(records))

    @classmethod
    def of_lines(
        cls, records: list[JsonRecord], name: str, keys: Sequence[str] | None = None
    ) -> Self:
        """Return the table of a file, in which each record is named by its line."""
        table = cls.of_records(records) if keys is None else cls(records, keys, len(records))
        table.name, table.where = name, lambda row: f"{name}, line {records[row].line}"
        return table

    def spelt(self) -> pl.Series:
        """Return the text of each object."""
        return pl.Series([record.text for record in self.data], dtype=pl.String)

    def texts(self, keys: Sequence[str] | None = None) -> pl.DataFrame:
        """Return every cell, or those of some keys, as text, with numbers spelt as in the file."""
        lines = [record.text for record in self.data]
        try:
            rows = list(map(msgspec.json.Decoder(float_hook=_NumberText).decode, lines))
        except msgspec.DecodeError:  # The NaN that Python writes, or half a character.
            rows = list(map(_loads_keeping_digits, lines))

        def texts(key: str) -> pl.Series:
            cells = [row.get(key) for row in rows]
            kinds = set(map(type, cells))
            with suppress(UnicodeEncodeError, TypeError):  # Half a character.
                if kinds <= _TEXTS:
                    return pl.Series(cells, dtype=pl.String)
            if kinds - {type(None)} not in ({int}, {bool}):
                cells = [_dumps(x) if type(x) in (dict, list) else as_text(x) for x in cells]
            return series(cells).cast(pl.String)

        return pl.DataFrame({key: texts(key) for key in (self.columns if keys is None else keys)})

    def overlong_columns(self) -> set[str] | None:
        """Return the keys with more digits than a float holds, or None if no number has."""
        if not overlong(self.spelt().str.extract_all(_LONG_NUMBER).explode().drop_nulls()).any():
            return None
        texts = self.texts([key for key in self.columns if not is_score_like(key)])
        return {text.name for text in texts if overlong(text).any()}

    def to_polars(self) -> pl.DataFrame:
        """Keep a column as text if it has numbers with more digits than a float holds."""
        frame = self.frame()
        if (long := self.overlong_columns()) is None:
            return frame
        kept = [
            key
            for key, dtype in frame.schema.items()
            if dtype == pl.String or (dtype == pl.Float64 and key in long)
        ]
        return frame.with_columns(self.texts(kept).get_columns())

    def objects(self, index: int) -> list[Any]:
        key = self.columns[index]
        return [record.value.get(key) for record in self.data]

    def _column(self, index: int) -> pl.Series:
        return series(self.objects(index))

    def _take(self, rows: np.ndarray) -> Any:
        return [self.data[row] for row in rows.tolist()]


def read_json(content: bytes, name: str, wanted: Wanted) -> Table:
    """Return the table in UTF-8 `content`."""
    records = parse_records(content, name)
    values = [record.value for record in records]
    _check_nesting(records, name)
    if values and service(values[0]):
        return from_responses(values, name)
    if values and all(map(label_studio.recognises, values)):
        # Whoever names a path into the tasks, such as `data/score`, reads them as plain JSON.
        is_plain = any(map(JsonTable.of_records(records).find, wanted.needs))
        if not is_plain and (tasks := label_studio.table_of(values, name)) is not None:
            return tasks
    require_objects(records, name)
    table = _unwrap(records[0], name, wanted) if len(records) == 1 else None
    if table is None:
        table = JsonTable.of_lines(records, name)
        if len(records) > 1 and records[0].line == records[-1].line:
            table.where = lambda row: f"{name}, row {row + 1}"
    _check_sizes(table, records, name)
    return table


def require_objects(records: list[JsonRecord], name: str) -> None:
    for record in [record for record in records if type(record.value) is not dict][:1]:
        raise InputError(
            f"{name}, line {record.line}: {listed([record.value])} is not an object. "
            'Write each row like {"score": 0.93, "correct": true}.'
        )


def check_limits(table: JsonTable, name: str) -> None:
    _check_nesting(table.data, name)
    _check_sizes(table, table.data, name)


def _check_nesting(records: list[JsonRecord], name: str) -> None:
    check_nesting([x.value for x in records if len(x.text) > 2 * MAX_NESTING], name)  # Brackets.


def _check_sizes(table: Table, records: list[JsonRecord], name: str) -> None:
    check_columns(len(table.columns), name)
    if broken := list(filter(_HALF_CHARACTER.search, table.columns)):
        raise InputError(f"{name}: the key {listed(broken)} holds half a character. Rename it.")
    if [record for record in records if len(record.text) > MAX_CELL]:
        check_cells(table, table.frame())


def parse_records(content: bytes, name: str, first_line: int = 1) -> list[JsonRecord]:
    """Return the values in UTF-8 `content`, or the entries if it is a file of one array."""
    try:
        text = str(content, "utf-8-sig" if first_line == 1 else "utf-8")
        return _records(text, name, first_line)
    except UnicodeDecodeError as error:
        raise undecodable(name, error, first_line) from None
    except InputError:
        raise
    except ValueError as error:  # An integer of thousands of digits.
        raise InputError(f"{name} is not valid JSON: {error}") from None
    except RecursionError:
        raise too_deep(name) from None


def _records(text: str, name: str, first_line: int) -> list[JsonRecord]:
    if "\n" not in text:
        text = text.replace("\r", "\n")
    in_array = first_line == 1 and text.startswith("[", _skip(text, 0))
    if not in_array:
        # Else values span lines, or hold the NaN that Python writes, or are not JSON at all.
        with suppress(msgspec.DecodeError):
            return _one_to_a_line(text.split("\n"), first_line)
    records: list[JsonRecord] = []
    end = 0  # Of the last whole value.
    try:
        for record, end in _scan(text, first_line, in_array):  # noqa: B007
            records.append(record)
    except json.JSONDecodeError as error:
        found = text[error.pos : error.pos + 30].partition("\n")[0]
        message = (
            f"{name}, line {first_line + error.lineno - 1}: not valid JSON at {found!r} "
            f"({error.msg}). Correct it, or export the file again."
        )
        if error.pos < len(text) or in_array:
            raise InputError(message) from None
        raise CutShort(message, text[end:].encode()) from None
    return records


def _one_to_a_line(lines: list[str], first_line: int) -> list[JsonRecord]:
    decode: Callable[[str], Any] = msgspec.json.Decoder().decode
    records: list[JsonRecord] = []
    for start in progress.slices(len(lines), _LINES_AT_A_TIME, "reading JSON"):
        filled = list(map(str.strip, some := lines[start : start + _LINES_AT_A_TIME]))
        texts, numbers = list(compress(some, filled)), compress(count(first_line + start), filled)
        records += map(JsonRecord, map(decode, texts), texts, numbers)
    return records


def _skip(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _scan(text: str, line: int, in_array: bool) -> Iterator[tuple[JsonRecord, int]]:
    """Yield each value with the position of its end. `text` starts on `line` of its file."""
    decode, counted_to = json.JSONDecoder().raw_decode, 0
    at = _skip(text, 0)
    at = _skip(text, at + (in_array or (line > 1 and text.startswith(",", at))))
    with progress.step("reading JSON", len(text)) as step:
        while not text.startswith("]", at) if in_array else at < len(text):
            value, end = decode(text, at)
            step.advance(1, at - counted_to)
            line, counted_to = line + text.count("\n", counted_to, at), at
            yield JsonRecord(value, text[at:end], line), end
            at = _skip(text, end)
            at = _skip(text, at + text.startswith(",", at))
    if in_array and (end := _skip(text, at + 1)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)


def _unwrap(record: JsonRecord, name: str, wanted: Wanted) -> Table | None:
    """Return the table inside a lone object, unless the object is itself a row."""
    whole, as_row = record.value, JsonTable.of_records([record])
    if any(as_row.find(x) and as_row.column(x).dtype.is_numeric() for x in wanted.needs):
        return None
    is_line = re.search(r"\.(jsonl|ndjson)(\.gz)?$", name.lower()) and "\n" not in record.text
    lists = {key: value for key, value in whole.items() if isinstance(value, list) and value}
    rows = [key for key, value in lists.items() if all(isinstance(x, dict) for x in value)]
    table: Table
    seems_row = is_line or any(type(value) is float for value in whole.values())
    if len(rows) == 1 and (
        not seems_row or wanted.fit(list(lists[rows[0]][0]))[:2] > wanted.fit(list(whole))[:2]
    ):
        texts = map(_dumps, _loads_keeping_digits(record.text)[rows[0]])
        entries = zip(lists[rows[0]], texts, strict=True)
        table = JsonTable.of_records([JsonRecord(row, text, 0) for row, text in entries])
        if len(whole) > 1:
            table.notes = (f"{name}: read the rows under {rows[0]!r}, and nothing else.",)
    elif is_line:
        return None
    elif whole and len(lists) == len(whole):
        table = DictTable.of_columns(whole)
    elif whole and all(isinstance(value, dict) for value in whole.values()):  # pandas' to_json.
        index = dict.fromkeys(chain.from_iterable(whole.values()))
        table = DictTable.of_columns({k: [v.get(i) for i in index] for k, v in whole.items()})
    else:
        return None
    table.where = lambda row: f"{name}, row {row + 1}"
    return table
