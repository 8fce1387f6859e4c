"""Read one large CSV or Parquet file as a run of tables, each with its share of the file."""

import os
import sys
from collections.abc import Iterator, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np
import polars as pl

from greenlane.io.files.compression import Unpacking
from greenlane.io.files.delimited import DelimitedReader
from greenlane.io.files.layout import Wanted
from greenlane.io.files.paths import File
from greenlane.io.files.read import columnar
from greenlane.io.files.text import to_utf8
from greenlane.io.lazy import DeferredTable
from greenlane.io.limits import MAX_CELL, check_columns
from greenlane.io.table import Table

PART_BYTES = 16_000_000
PART_ROWS = 1_000_000
_PART_CELLS = 16_000_000
_LINES_IN_A_CELL = 10_000  # Past so many, an odd quote is an inch mark and not an open cell.


class Block(NamedTuple):
    content: bytes
    share: float  # Of the file, as it is stored.
    is_last: bool


def parquet_outline(file: File) -> tuple[pl.Schema, int]:
    """Return the columns and the number of rows, which the file's footer states."""
    scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    schema = columnar(scan.collect_schema, file.name)
    check_columns(len(schema), file.name)
    return schema, columnar(scan.select(pl.len()).collect, file.name).item()


def parquet_parts(file: File) -> Iterator[tuple[Table, float]]:
    schema, rows = parquet_outline(file)
    scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    by_bytes = 2 * PART_BYTES * rows // os.path.getsize(file.path)
    size = max(min(PART_ROWS, _PART_CELLS // len(schema), by_bytes), 1)
    places = {name: place for place, name in enumerate(schema)}

    def load(start: int, columns: Sequence[str]) -> pl.DataFrame:
        chosen = pl.nth([places[name] for name in columns])  # A name could be read as a pattern.
        return columnar(scan.slice(start, size).select(chosen).collect, file.name)

    for start in range(0, rows, size):
        part = DeferredTable(partial(load, start), schema.names(), min(size, rows - start))
        part.where = partial(lambda start, row: f"{file.name}, row {start + row + 1}", start)
        yield part, part.height / rows


def text_parts(file: File, wanted: Wanted, encoding: str | None) -> Iterator[tuple[Table, float]]:
    reader, line = None, 1
    for block in blocks(file, PART_BYTES, has_quotes=True):
        text = to_utf8(block.content, file.name, encoding, line)
        reader = reader or DelimitedReader(file.name, wanted, text.content)
        yield reader.read(text, line, is_last=block.is_last), block.share
        line += occurrences(block.content, "\n")


def blocks(
    file: File, size: int, *, has_quotes: bool = False, most: int | None = None
) -> Iterator[Block]:
    """Yield the `most` first bytes of a text file, about `size` at a time, in whole records.

    The last block is never a short one, since a total is told by the rows above it.
    """
    with open(file.path, "rb") as raw:
        stream, left, before = Unpacking(raw, file.name), most or sys.maxsize, 0.0
        ahead, margin = b"", size // 16 + 1
        while True:
            lines = [ahead, stream.read(size - len(ahead))]
            lines.append(stream.readline(2 * MAX_CELL if has_quotes else -1))
            quotes = sum(occurrences(x, '"') for x in lines if has_quotes and b'"' in x)
            while quotes % 2 and lines[-1] and len(lines) < _LINES_IN_A_CELL:
                lines.append(stream.readline(2 * MAX_CELL))
                quotes += lines[-1].count(b'"')
            share, ahead = stream.share, stream.read(margin)
            if len(ahead) < margin or sum(map(len, lines)) >= left:
                yield Block(b"".join([*lines, ahead])[:left], 1 - before, True)
                return
            content = b"".join(lines)
            del lines
            yield Block(content, share - before, False)
            left, before = left - len(content), share


def occurrences(content: bytes, character: str) -> int:
    """Do as `bytes.count` does, several times faster."""
    return int(np.count_nonzero(np.frombuffer(content, np.uint8) == ord(character)))
