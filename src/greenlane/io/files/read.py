"""Tell the kind of each file by its content, and stack their tables."""

import gzip
import io
import re
import zlib
from bisect import bisect_right
from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import polars as pl

from greenlane.errors import InputError
from greenlane.io.files.delimited import BOM, ends_lines_with_cr, read_delimited
from greenlane.io.files.layout import Wanted
from greenlane.io.files.paths import File, Patterns, find_files
from greenlane.io.files.records import JsonTable, read_json
from greenlane.io.files.text import to_utf8
from greenlane.io.files.workbook import SheetTable, read_workbook
from greenlane.io.limits import check_columns, check_unpacked, most_unpacked
from greenlane.io.services.responses import join_shards
from greenlane.io.table import Dialect, Table, unique_names
from greenlane.io.values import title_key
from greenlane.words import listed

Read = TypeVar("Read")

_GZIP, _ARROW = b"\x1f\x8b", b"ARROW1"
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[\]{])')
_DOCUMENTS = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff")
_NO_TABLE = "is not a table. Give CSV, xlsx, Parquet or JSON."
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_files(
    patterns: Patterns, wanted: Wanted, sheet: str | None, encoding: str | None
) -> Table:
    """Return the rows of all the files as one table."""
    tables, files = [], find_files(patterns)
    for file in files:
        table = _read_content(file.read(), file.name, wanted, sheet, encoding)
        table.name, table.paths = file.name, () if file.path == "-" else (Path(file.path),)
        table.notes += file.notes
        tables.append(table)
    tables = list(map(partitioned, join_shards(tables), files))
    return tables[0] if len(tables) == 1 else stacked_tables(tables, wanted)


def partitioned(table: Table, file: File) -> Table:
    """Return the table with the columns that its file's folders state, where it lacks them."""
    stated = {name: cell for name, cell in file.partitions.items() if name not in table.columns}
    if not stated:
        return table
    cells = (pl.lit(cell, pl.String).alias(name) for name, cell in stated.items())
    return Table.of(table.frame().with_columns(cells)).described_as(table)


def is_parquet(top: bytes, name: str) -> bool:
    return top.startswith(b"PAR1\x15") or name.lower().endswith(".parquet")


def is_plain_text(top: bytes, name: str) -> bool:
    """Return whether a file that starts so is delimited text that can be cut at any line feed."""
    is_binary = top.startswith((_GZIP, _ARROW, *_WORKBOOKS, *_DOCUMENTS)) or b"\0" in top
    is_other = is_binary or is_parquet(top, name) or _is_json(top, name)
    return bool(top.removeprefix(BOM).strip()) and not (is_other or ends_lines_with_cr(top))


def _is_json(top: bytes, name: str) -> bool:
    return bool(_JSON.match(top) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name.lower()))


def _read_content(
    content: bytes, name: str, wanted: Wanted, sheet: str | None, encoding: str | None
) -> Table:
    """Return the table in one file, of whatever kind."""
    content = _gunzip(content, name) if content.startswith(_GZIP) else content
    if content.startswith(_WORKBOOKS):
        return read_workbook(content, name, wanted, sheet)
    if content.startswith(_ARROW) or is_parquet(content, name):
        return _read_columnar(content, name)
    if content.startswith(_DOCUMENTS):
        raise InputError(f"{name} {_NO_TABLE}")
    text = to_utf8(content, name, encoding)
    top = text.content[:4096]
    if len(top) < 4096 and not top.removeprefix(BOM).strip():
        raise InputError(f"{name} is empty. It needs a header and rows.")
    if top.partition(b"\n")[0].count(b"\0") > 1:
        raise InputError(f"{name} {_NO_TABLE}")
    if not _is_json(top, name):
        return read_delimited(text, name, wanted)
    table = read_json(text.content, name, wanted)
    table.notes = text.notes + table.notes
    return table


def _gunzip(packed: bytes, name: str) -> bytes:
    unpacked = io.BytesIO()
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(packed)) as file:
            while unpacked.tell() <= most_unpacked(len(packed)) and (block := file.read(1 << 24)):
                unpacked.write(block)
    except (OSError, EOFError, zlib.error) as error:
        raise InputError(f"{name} is damaged ({error}). Compress or copy it again.") from None
    check_unpacked(unpacked.tell(), len(packed), name)
    return unpacked.getvalue()


def columnar(read: Callable[[], Read], name: str) -> Read:
    """Return what `read` gets from a Parquet or Arrow file, or say that the file is damaged."""
    try:
        return read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged ({cause}). Write or copy it again.") from None


def _read_columnar(content: bytes, name: str) -> Table:
    is_arrow = content.startswith(_ARROW)
    frame = columnar(lambda: pl.read_ipc(content) if is_arrow else pl.read_parquet(content), name)
    check_columns(frame.width, name)
    table = Table.of(frame)
    table.where = lambda row: f"{name}, row {row + 1}"
    return table


def stacked_tables(tables: list[Table], wanted: Wanted) -> Table:
    """Return the tables one under another, with columns matched by name."""
    spelled: dict[str, str] = {}
    renames = [
        {own: spelled.setdefault(title_key(own), own) for own in unique_names(table.columns)}
        for table in tables
    ]
    notes = [note for table in tables for note in table.notes]
    for table, rename in zip(tables, renames, strict=True):
        if missing := [name for name in spelled.values() if name not in rename.values()]:
            problem = f"{table.name} has no column {listed(missing)}, which another file has"
            if wanted.fit(missing)[:2] != (0, 0):
                raise InputError(f"{problem}. Give the files the same columns.")
            notes.append(f"{problem}; it is blank there.")
    same_keys = all(own == name for rename in renames for own, name in rename.items())
    is_unique = all(len(set(rename.values())) == len(rename) for rename in renames)
    if same_keys and all(isinstance(table, JsonTable) for table in tables):
        stacked: Table = JsonTable.of_records([entry for table in tables for entry in table.data])
    elif is_unique and all(isinstance(table, SheetTable) for table in tables):
        cells: dict[str, list[object]] = {name: [] for name in spelled.values()}
        for table, rename in zip(tables, renames, strict=True):
            held = dict(zip(rename.values(), table.data, strict=True))
            for name, column in cells.items():
                column += held.get(name, [None] * table.height)
        stacked = SheetTable(list(cells.values()), cells, sum(table.height for table in tables))
    else:
        try:
            as_text = any(table.dialect for table in tables)
            stored = (
                x.texts() if as_text and isinstance(x, JsonTable) else x.frame() for x in tables
            )
            frames = [frame.rename(rename) for frame, rename in zip(stored, renames, strict=True)]
            stacked = Table.of(pl.concat(frames, how="diagonal_relaxed"))
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The files' columns do not fit together: {cause}.") from None
    stacked.starts = starts = (0, *accumulate(table.height for table in tables[:-1]))

    def where(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return tables[index].where(row - starts[index])

    stacked.name = f"{tables[0].name} and {len(tables) - 1} more"
    stacked.paths = tuple(path for table in tables for path in table.paths)
    stacked.notes, stacked.where = tuple(notes), where
    stacked.dialect = _shared([table.dialect for table in tables])
    return stacked


def _shared(given: list[Dialect | None]) -> Dialect | None:
    """Return the dialect in which all the files' rows can be written."""
    if not (dialects := list(filter(None, given))):
        return None
    encoding, *others = {each.encoding for each in dialects} - {"ascii"} or {"ascii"}
    return replace(
        # If any file has decimal commas, 1.234 is ambiguous in all of them.
        max(dialects, key=lambda each: each.decimal_comma),
        encoding="utf-8" if others else encoding,
        bom=bool(others) or any(each.bom for each in dialects),
        quoted=all(each.quoted for each in dialects),
        mixed=None in given,
    )
