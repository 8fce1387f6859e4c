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
from greenlane.formats.services import service
from greenlane.tables.base import Table, listed
from greenlane.tables.files.text import undecodable
from greenlane.tables.limits import MAX_CELL, check_cells, check_columns, check_nesting, too_deep
from greenlane.tables.memory import DictTable, as_text, series
from greenlane.tables.responses import from_responses

_HALF_CHARACTER = re.compile(r"[\ud800-\udfff]")
_SPACE = re.compile(r"\s*")


class Record(NamedTuple):
    """A JSON value with its text, so that it can be written back unchanged."""

    value: Any
    text: str
    line: int


class JsonTable(Table):
    """JSON objects, one to a row."""

    @classmethod
    def of_records(cls, records: list[Record]) -> "JsonTable":
        """Return the table whose columns are all the keys that occur."""
        keys = dict.fromkeys(chain.from_iterable(record.value for record in records))
        return cls(records, keys, len(records))

    def texts(self) -> pl.DataFrame:
        """Return every cell as text, with numbers spelled as in the file."""
        rows = [json.loads(record.text, parse_float=str) for record in self.data]

        def text(row: int, key: str) -> str | None:
            value = self.data[row].value.get(key)
            return as_text(rows[row][key] if type(value) is float else value)

        cells = {key: series([text(i, key) for i in range(self.height)]) for key in self.columns}
        return pl.DataFrame(cells).cast(pl.String)

    def _column(self, index: int) -> pl.Series:
        key = self.columns[index]
        return series([record.value.get(key) for record in self.data])

    def _take(self, rows: np.ndarray) -> Any:
        return [self.data[row] for row in rows.tolist()]


def read_json(content: memoryview, name: str) -> Table:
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
    for record in records:
        if not isinstance(record.value, dict):
            raise InputError(
                f"{name}, line {record.line}: {listed([record.value])} is not an object. "
                'Write each row like {"score": 0.93, "correct": true}.'
            )
    by_line = re.search(r"\.(jsonl|ndjson)(\.gz)?$", name, re.IGNORECASE)
    table = _unwrap(values[0], name) if len(values) == 1 and not by_line else None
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


def _records(text: str) -> list[Record]:
    """Return the entries of one array, or else all the values in the text."""
    if "\n" not in text:
        text = text.replace("\r", "\n")
    if not text.lstrip().startswith("["):
        decode = msgspec.json.Decoder().decode
        try:
            lines = enumerate(text.split("\n"), 1)
            return [Record(decode(line), line, number) for number, line in lines if line.strip()]
        except msgspec.DecodeError:
            pass  # Values span lines, or hold the NaN that Python writes, or are not JSON at all.
    return list(_scan(text))


def _scan(text: str) -> Iterator[Record]:
    def skip(position: int) -> int:
        space = _SPACE.match(text, position)
        return space.end() if space else position

    decode = json.JSONDecoder().raw_decode
    in_array = text.startswith("[", at := skip(0))
    at, line, counted_to = skip(at + in_array), 1, 0
    while not text.startswith("]", at) if in_array else at < len(text):
        value, end = decode(text, at)
        line, counted_to = line + text.count("\n", counted_to, at), at
        yield Record(value, text[at:end], line)
        at = skip(end)
        at = skip(at + text.startswith(",", at))
    if in_array and skip(at + 1) < len(text):
        raise json.JSONDecodeError("Extra data", text, skip(at + 1))


def _unwrap(whole: dict[str, Any], name: str) -> Table | None:
    """Return the table inside a lone object, unless the object is itself a row."""
    lists = {key: value for key, value in whole.items() if isinstance(value, list) and value}
    rows = [key for key, value in lists.items() if all(isinstance(x, dict) for x in value)]
    table: Table
    if len(rows) == 1 and not any(type(value) is float for value in whole.values()):
        records = [Record(row, json.dumps(row, ensure_ascii=False), 0) for row in lists[rows[0]]]
        table = JsonTable.of_records(records)
        if len(whole) > 1:
            table.notes = (f"{name}: read the rows under {rows[0]!r}, and nothing else.",)
    elif whole and len(lists) == len(whole):
        table = DictTable.of_columns(whole)
    elif whole and all(isinstance(value, dict) for value in whole.values()):  # pandas' to_json.
        index = dict.fromkeys(chain.from_iterable(whole.values()))
        table = DictTable.of_columns({k: [v.get(i) for i in index] for k, v in whole.items()})
    else:
        return None
    table.where = lambda row: f"{name}, row {row + 1}"
    return table
