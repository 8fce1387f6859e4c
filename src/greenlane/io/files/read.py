"""Tell the kind of each file by its content, and stack their tables."""

import io
import re
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

import polars as pl

from greenlane.errors import InputError
from greenlane.io import progress
from greenlane.io.files.compression import GZIP, Unpacking
from greenlane.io.files.delimited import BOM, ends_lines_with_cr, read_delimited
from greenlane.io.files.layout import Wanted
from greenlane.io.files.paths import File, Patterns, find_files
from greenlane.io.files.records import JsonTable, read_json
from greenlane.io.files.text import to_utf8
from greenlane.io.files.workbook import SheetTable, read_workbook
from greenlane.io.lazy import collected
from greenlane.io.limits import check_columns
from greenlane.io.services.responses import join_shards
from greenlane.io.table import Dialect, Table, unique_names
from greenlane.io.values import title_key
from greenlane.words import listed

Read = TypeVar("Read")

_ARROW = b"ARROW1"
_JSON = re.compile(rb'(\xef\xbb\xbf)?\s*(\{\s*["}]|\[\s*[\[\]{])')
_DOCUMENTS = (b"%PDF", b"\x89PNG", b"\xff\xd8\xff")
_NO_TABLE = "is not a table. Give CSV, xlsx, Parquet or JSON."
_WORKBOOKS = (b"PK\x03\x04", b"\xd0\xcf\x11\xe0")


def read_files(
    patterns: Patterns, wanted: Wanted, sheet: str | None, encoding: str | None
) -> Table:
    """Return the rows of all the files as one table."""
    tables, files = [], find_files(patterns)
    label = f"reading {joint_name([file.name for file in files])}"
    with progress.step(label, len(files) if len(files) > 1 else None) as step:
        for file in files:
            table = _read_content(file.read(), file.name, wanted, sheet, encoding)
            table.name, table.paths = file.name, () if file.path == "-" else (Path(file.path),)
            table.notes += file.notes
            tables.append(table)
            step.advance(table.height, 1)
    tables = list(map(partitioned, join_shards(tables), files))
    return tables[0] if len(tables) == 1 else stacked_tables(tables, wanted)


def joint_name(names: Sequence[str]) -> str:
    return names[0] + f" and {len(names) - 1} more" * (len(names) > 1)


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
    """Return whether a file that starts so is text that can be cut at any line feed."""
    is_binary = top.startswith((GZIP, _ARROW, *_WORKBOOKS, *_DOCUMENTS)) or b"\0" in top
    is_other = is_binary or is_parquet(top, name) or ends_lines_with_cr(top)
    return bool(top.removeprefix(BOM).strip()) and not is_other


def is_json(top: bytes, name: str) -> bool:
    return bool(_JSON.match(top) or re.search(r"\.(jsonl?|ndjson)(\.gz)?$", name.lower()))


def _read_content(
    content: bytes, name: str, wanted: Wanted, sheet: str | None, encoding: str | None
) -> Table:
    """Return the table in one file, of whatever kind."""
    if content.startswith(GZIP):
        content = Unpacking(io.BytesIO(content), name).read_all()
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
    if not is_json(top, name):
        return read_delimited(text, name, wanted)
    table = read_json(text.content, name, wanted)
    table.notes = text.notes + table.notes
    return table


def columnar(read: Callable[[], Read], name: str) -> Read:
    """Return what `read` gets from a Parquet or Arrow file, or say that the file is damaged."""
    try:
        return read()
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException, OSError) as error:
        cause = str(error).partition("\n")[0]
        raise InputError(f"{name} is damaged ({cause}). Write or copy it again.") from None


def _read_columnar(content: bytes, name: str) -> Table:
    def read() -> pl.DataFrame:
        if content.startswith(_ARROW):
            return pl.read_ipc(content)
        scan = pl.scan_parquet(content)
        return collected(scan, lambda: scan.select(pl.len()).collect().item(), f"reading {name}")

    frame = columnar(read, name)
    check_columns(frame.width, name)
    table = Table.of(frame)
    table.where = lambda row: f"{name}, row {row + 1}"
    return table


def matched_columns(
    files: Sequence[tuple[str, Sequence[str]]], wanted: Wanted
) -> tuple[list[dict[str, str]], list[str]]:
    """Given each file's name and columns, return their shared spellings, and notes on any gaps."""
    spelled: dict[str, str] = {}
    renames = [
        {own: spelled.setdefault(title_key(own), own) for own in unique_names(columns)}
        for _, columns in files
    ]
    notes = []
    for (file, _), rename in zip(files, renames, strict=True):
        if missing := [name for name in spelled.values() if name not in rename.values()]:
            problem = f"{file} has no column {listed(missing)}, which another file has"
            if wanted.fit(missing)[:2] != (0, 0):
                raise InputError(f"{problem}. Give the files the same columns.")
            notes.append(f"{problem}; it is blank there.")
    return renames, notes


def stacked_tables(tables: list[Table], wanted: Wanted) -> Table:
    """Return the tables one under another, with columns matched by name."""
    renames, gaps = matched_columns([(table.name, table.columns) for table in tables], wanted)
    notes = [note for table in tables for note in table.notes] + gaps
    same_keys = all(own == name for rename in renames for own, name in rename.items())
    is_unique = all(len(set(rename.values())) == len(rename) for rename in renames)
    if same_keys and all(isinstance(table, JsonTable) for table in tables):
        stacked: Table = JsonTable.of_records([entry for table in tables for entry in table.data])
    elif is_unique and all(isinstance(table, SheetTable) for table in tables):
        cells: dict[str, list[object]] = {name: [] for x in renames for name in x.values()}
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

    stacked.name = joint_name([table.name for table in tables])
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
