"""Read JSON and JSON Lines: rows of a table, or a service's responses."""

import json
import re
from collections.abc import Iterator
from itertools import chain
from typing import Any, NamedTuple

import msgspec
import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.dtypes import is_score_like, overlong
from greenlane.io.files.layout import Wanted
from greenlane.io.files.text import undecodable
from greenlane.io.limits import MAX_CELL, check_cells, check_columns, check_nesting, too_deep
from greenlane.io.memory import DictTable
from greenlane.io.objects import as_text, series
from greenlane.io.services import label_studio
from greenlane.io.services.responses import from_responses, service
from greenlane.io.table import Table
from greenlane.words import listed

_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_SPACE = re.compile(r"\s*")


class JsonRecord(NamedTuple):
    """A JSON value with its text, so that it can be written back unchanged."""

    value: Any
    text: str
    line: int


class _NumberText(str):
    """A number as it is spelt."""


_loads_keeping_digits = json.JSONDecoder(parse_float=_NumberText).decode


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
    def of_records(cls, records: list[JsonRecord]) -> "JsonTable":
        """Return the table whose columns are all the keys that occur."""
        keys = dict.fromkeys(chain.from_iterable(record.value for record in records))
        return cls(records, keys, len(records))

    def texts(self) -> pl.DataFrame:
        """Return every cell as text, with numbers spelled as in the file."""
        rows = [_loads_keeping_digits(record.text) for record in self.data]

        def texts(key: str) -> pl.Series:
            cells = (row.get(key) for row in rows)
            return series([_dumps(x) if type(x) in (dict, list) else as_text(x) for x in cells])

        return pl.DataFrame({key: texts(key) for key in self.columns}).cast(pl.String)

    def to_polars(self) -> pl.DataFrame:
        """Keep a column as text if it has numbers with more digits than a float holds."""
        frame, texts = self.frame(), pl.Series([x.text for x in self.data], dtype=pl.String)
        if not overlong(texts.str.extract_all(r"[0-9]+\.[0-9]{9,}").explode().drop_nulls()).any():
            return frame
        return frame.with_columns(
            text
            for text, column in zip(self.texts(), frame, strict=True)
            if column.dtype == pl.String
            or (
                column.dtype == pl.Float64 and not is_score_like(text.name) and overlong(text).any()
            )
        )

    def objects(self, index: int) -> list[Any]:
        key = self.columns[index]
        return [record.value.get(key) for record in self.data]

    def _column(self, index: int) -> pl.Series:
        return series(self.objects(index))

    def _take(self, rows: np.ndarray) -> Any:
        return [self.data[row] for row in rows.tolist()]


def read_json(content: bytes, name: str, wanted: Wanted) -> Table:
    """Return the table in UTF-8 `content`."""
    try:
        records = _records(str(content, "utf-8-sig"))
    except UnicodeDecodeError as error:
        raise undecodable(name, error) from None
    except json.JSONDecodeError as error:
        found = error.doc[error.pos : error.pos + 30].partition("\n")[0]
        raise InputError(
            f"{name}, line {error.lineno}: not valid JSON at {found!r} ({error.msg}). "
            "Correct it, or export the file again."
        ) from None
    except ValueError as error:  # An integer of thousands of digits.
        raise InputError(f"{name} is not valid JSON: {error}") from None
    except RecursionError:
        raise too_deep(name) from None
    values = [record.value for record in records]
    check_nesting(values, name)
    if values and service(values[0]):
        return from_responses(values, name)
    if values and all(map(label_studio.recognises, values)):
        # Whoever names a path into the tasks, such as `data/score`, reads them as plain JSON.
        is_plain = any(map(JsonTable.of_records(records).find, wanted.needs))
        if not is_plain and (tasks := label_studio.table_of(values, name)) is not None:
            return tasks
    for record in records:
        if not isinstance(record.value, dict):
            raise InputError(
                f"{name}, line {record.line}: {listed([record.value])} is not an object. "
                'Write each row like {"score": 0.93, "correct": true}.'
            )
    table = _unwrap(records[0], name, wanted) if len(records) == 1 else None
    if table is None:
        table = JsonTable.of_records(records)
        one_line = len(records) > 1 and records[0].line == records[-1].line
        table.where = lambda row: (
            f"{name}, row {row + 1}" if one_line else f"{name}, line {records[row].line}"
        )
    check_columns(len(table.columns), name)
    if broken := list(filter(_HALF_CHARACTER.search, table.columns)):
        raise InputError(f"{name}: the key {listed(broken)} holds half a character. Rename it.")
    if any(len(record.text) > MAX_CELL for record in records):
        check_cells(table, table.frame())
    return table


def _records(text: str) -> list[JsonRecord]:
    """Return the entries of one array, or else all the values in the text."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if not text.lstrip().startswith("["):
        decode = msgspec.json.Decoder().decode
        try:
            lines = enumerate(text.split("\n"), 1)
            return [
                JsonRecord(decode(line), line, number) for number, line in lines if line.strip()
            ]
        except msgspec.DecodeError:
            pass  # Values span lines, or hold the NaN that Python writes, or are not JSON at all.
    return list(_scan(text))


def _scan(text: str) -> Iterator[JsonRecord]:
    def skip(position: int) -> int:
        space = _SPACE.match(text, position)
        return space.end() if space else position

    decode = json.JSONDecoder().raw_decode
    in_array = text.startswith("[", at := skip(0))
    at, line, counted_to = skip(at + in_array), 1, 0
    while not text.startswith("]", at) if in_array else at < len(text):
        value, end = decode(text, at)
        line, counted_to = line + text.count("\n", counted_to, at), at
        yield JsonRecord(value, text[at:end], line)
        at = skip(end)
        at = skip(at + text.startswith(",", at))
    if in_array and skip(at + 1) < len(text):
        raise json.JSONDecodeError("Extra data", text, skip(at + 1))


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
