"""Limits far above real use, so that a wrong or damaged file is refused quickly."""

from typing import Any

import polars as pl

from greenlane.errors import InputError
from greenlane.io.table import Table

MAX_CELL = 10_000_000
MAX_COLUMNS = 50_000
MAX_NESTING = 100
MAX_SHEET_CELLS = 50_000_000


def check_columns(count: int, name: str) -> None:
    """Refuse a table with too many columns, and so with too many classes."""
    if count > MAX_COLUMNS:
        raise InputError(
            f"{name} has more than {MAX_COLUMNS:,} columns. Keep only those that are needed, "
            "with one row to a line."
        )


def check_lines(content: bytes, name: str, first_line: int) -> None:
    """Refuse a huge line before it is parsed. `content` starts on `first_line` of the file."""
    for start in range(0, len(content) - MAX_CELL, MAX_CELL):
        if content.find(b"\n", start, start + MAX_CELL) < 0:
            line = first_line + content.count(b"\n", 0, start)
            raise InputError(
                f"{name}, line {line} is longer than {MAX_CELL:,} bytes. Leave out the long cells."
            )


def check_cells(table: Table, cells: pl.DataFrame) -> None:
    """Refuse a table with a huge cell, which is usually a quote that was left open."""
    for name, column in zip(table.columns, cells, strict=True):
        if column.dtype == pl.String and (long := column.str.len_bytes() > MAX_CELL).any():
            raise InputError(
                f"{table.where(long.arg_true()[0])}, column {name!r}: the cell is longer than "
                f"{MAX_CELL:,} bytes. Close an open quote, or leave the column out."
            )


def check_nesting(values: list[Any], name: str) -> None:
    """Refuse JSON values that are nested too deeply."""
    for _ in range(MAX_NESTING + 1):
        nodes = [node for node in values if type(node) in (dict, list)]
        if not nodes:
            return
        values = [x for node in nodes for x in (node.values() if type(node) is dict else node)]
    raise too_deep(name)


def too_deep(name: str) -> InputError:
    """Return the error for JSON that is nested too deeply."""
    return InputError(f"{name} is nested more than {MAX_NESTING} levels deep. Flatten it.")


def most_unpacked(packed: int) -> int:
    """Return the size that a compressed file may unpack to."""
    return max(200 * packed, 200_000_000)


def check_unpacked(unpacked: int, packed: int, name: str) -> None:
    """Refuse a small file that unpacks to a huge one."""
    if unpacked > most_unpacked(packed):
        raise InputError(
            f"{name} unpacks to more than {most_unpacked(packed):,} bytes from {packed:,}. "
            "If that is right, give it as an uncompressed CSV file."
        )
