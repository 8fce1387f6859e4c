"""Tell the kind of each file by its content, and stack their tables."""

import gzip
import io
import mmap
import re
import sys
import zlib
from bisect import bisect_right
from collections.abc import Callable
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import polars as pl

from greenlane.errors import InputError
from greenlane.tables.base import Dialect, Table, listed, unique_names
from greenlane.tables.files.delimited import LARGE, Tidy, read_delimited
from greenlane.tables.files.layout import Wanted, data_rows
from greenlane.tables.files.paths import File, Patterns, find_files
from greenlane.tables.files.records import JsonTable, read_json
from greenlane.tables.files.text import to_utf8
from greenlane.tables.files.workbook import read_workbook
from greenlane.tables.limits import check_columns, check_unpacked, most_unpacked
from greenlane.tables.values import fold, title_key

Read = TypeVar("Read")

_BOM, _GZIP, _ARROW = b"\xef\xbb\xbf", b"\x1f\x8b", b"ARROW1"
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[\]{])')
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_files(
    patterns: Patterns, wanted: Wanted, sheet: str | None, encoding: str | None
) -> Table:
    """Return the rows of all the files as one table."""
    tables = []
    for file in find_files(patterns):
        try:
            table = read_content(_source(file.path), file.name, wanted, sheet, encoding)
        except OSError as error:
            raise unreadable(file, error) from None
        table.name, table.paths = file.name, () if file.path == "-" else (Path(file.path),)
        tables.append(partitioned(table, file))
    return tables[0] if len(tables) == 1 else _stack(tables, wanted)


def unreadable(file: File, error: OSError) -> InputError:
    return InputError(f"Cannot read {file.path}: {error.strerror or error}.")


def partitioned(table: Table, file: File) -> Table:
    """Return the table with the columns that its file's folders state, where it lacks them."""
    stated = {name: cell for name, cell in file.partitions.items() if name not in table.columns}
    if not stated:
        return table
    cells = (pl.lit(cell, pl.String).alias(name) for name, cell in stated.items())
    wider = Table.of(table.frame().with_columns(cells))
    wider.name, wider.paths, wider.where = table.name, table.paths, table.where
    wider.notes, wider.dialect = table.notes, table.dialect
    return wider


def is_parquet(top: bytes, name: str) -> bool:
    return top.startswith(b"PAR1\x15") or name.lower().endswith(".parquet")


def is_plain_text(top: bytes, name: str) -> bool:
    """Return whether a file that starts so is delimited text that can be cut at any line feed."""
    packed = top.startswith((_GZIP, _ARROW, *_WORKBOOKS)) or is_parquet(top, name)
    first_line = top.partition(b"\n")[0]
    return not (packed or _is_json(top, name) or b"\0" in top or b"\r" in first_line.rstrip())


def _is_json(top: bytes, name: str) -> bool:
    return bool(_JSON.match(top) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name.lower()))


def _source(path: str) -> Path | bytes:
    """Return a path that Polars can map into memory, or else the content."""
    if path == "-":
        return sys.stdin.buffer.read()
    file = Path(path)
    return file if file.is_file() and file.stat().st_size > LARGE else file.read_bytes()


def _view(source: Path | bytes) -> memoryview:
    if isinstance(source, bytes):
        return memoryview(source)
    with source.open("rb") as file:
        return memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))


def read_content(
    source: Path | bytes,
    name: str,
    wanted: Wanted,
    sheet: str | None,
    encoding: str | None,
    tidy: Tidy = data_rows,
) -> Table:
    """Return the table in one file, of whatever kind."""
    content = _view(source)
    if bytes(content[:2]) == _GZIP:
        source = _gunzip(bytes(content), name)
        content = memoryview(source)
    magic = bytes(content[:8])
    if magic.startswith(_WORKBOOKS):
        return read_workbook(bytes(content), name, wanted, sheet)
    if magic.startswith(_ARROW) or is_parquet(magic, name):
        return _read_columnar(source, name, arrow=magic.startswith(_ARROW))

    converted, used = to_utf8(content, name, encoding) if content else (None, "utf_8")
    if converted is not None:
        source, content = converted, memoryview(converted)
    top = bytes(content[:4096])
    if len(content) < 4096 and not top.removeprefix(_BOM).strip():
        raise InputError(f"{name} is empty. It needs a header and rows.")
    if top.count(b"\0") > 4 or top.startswith(b"%PDF"):
        raise InputError(f"{name} is not a table. Give CSV, xlsx, Parquet or JSON.")
    if _is_json(top, name):
        table = read_json(content, name)
    else:
        # Excel takes output for UTF-8 only if it has a byte-order mark.
        bom = top.startswith(_BOM) or fold(used) not in ("utf_8", "utf-8", "utf8")
        table = read_delimited(source, name, wanted, bom=bom, tidy=tidy)
    if used != "utf_8" and not encoding:
        table.notes = (f"{name}: read as {used.replace('utf_', 'UTF-')}.", *table.notes)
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
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged ({cause}). Write or copy it again.") from None


def _read_columnar(source: Path | bytes, name: str, *, arrow: bool) -> Table:
    frame = columnar(
        lambda: pl.read_ipc(source) if arrow else pl.read_parquet(source, glob=False), name
    )
    check_columns(frame.width, name)
    table = Table.of(frame)
    table.where = lambda row: f"{name}, row {row + 1}"
    return table


def _stack(tables: list[Table], wanted: Wanted) -> Table:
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
    if same_keys and all(isinstance(table, JsonTable) for table in tables):
        stacked: Table = JsonTable.of_records([entry for table in tables for entry in table.data])
    else:
        try:
            frames = [t.frame().rename(rename) for t, rename in zip(tables, renames, strict=True)]
            stacked = Table.of(pl.concat(frames, how="diagonal_relaxed"))
        except pl.exceptions.PolarsError as error:
            cause = str(error).partition("\n")[0]
            raise InputError(f"The files' columns do not fit together: {cause}.") from None
    stacked.starts = starts = (0, *accumulate(table.height for table in tables[:-1]))

    def where(row: int) -> str:
        index = bisect_right(starts, row) - 1
        return tables[index].where(row - starts[index])

    dialects: list[Dialect] = [table.dialect for table in tables if table.dialect]
    stacked.name = f"{tables[0].name} and {len(tables) - 1} more"
    stacked.paths = tuple(path for table in tables for path in table.paths)
    stacked.notes, stacked.where = tuple(notes), where
    # With any decimal commas about, 1.234 needs proof.
    stacked.dialect = max(dialects, key=lambda dialect: dialect.decimal_comma, default=None)
    return stacked
