"""Read one large CSV or Parquet file as a run of tables."""

import io
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.files.delimited import CsvTable
from greenlane.io.files.layout import Wanted, data_rows
from greenlane.io.files.paths import File
from greenlane.io.files.read import columnar, read_content
from greenlane.io.limits import MAX_CELL, check_columns
from greenlane.io.table import Table, continued

PART_BYTES = 16_000_000
PART_ROWS = 1_000_000
_PART_CELLS = 16_000_000
_LINES_IN_A_CELL = 10_000  # Past so many, an odd quote is an inch mark and not an open cell.


class ParquetPart(Table):
    """A stretch of a file. Its `data` are the positions of the rows kept, or None for all.

    A column is read when it is first asked for, so a count never touches those without a role.
    """

    def __init__(self, scan: pl.LazyFrame, columns: list[str], height: int, name: str) -> None:
        super().__init__(None, columns, height)
        self._scan, self.name = scan, name
        self._read = cache(lambda index: columnar(scan.select(pl.nth(index)).collect, name))

    def frame(self) -> pl.DataFrame:
        return self._kept(columnar(self._scan.collect, self.name))

    def _column(self, index: int) -> pl.Series:
        return self._kept(self._read(index)).to_series()

    def _kept(self, frame: pl.DataFrame) -> pl.DataFrame:
        return frame if self.data is None else frame[self.data]

    def _take(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.data is None else np.take(self.data, rows)


def parquet_outline(file: File) -> tuple[pl.Schema, int]:
    """Return the columns and the number of rows, which the file's footer states."""
    scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    schema = columnar(scan.collect_schema, file.name)
    check_columns(len(schema), file.name)
    return schema, columnar(scan.select(pl.len()).collect, file.name).item()


def parquet_parts(file: File) -> Iterator[Table]:
    schema, rows = parquet_outline(file)
    scan = pl.scan_parquet(file.path, glob=False, hive_partitioning=False)
    by_bytes = 2 * PART_BYTES * rows // Path(file.path).stat().st_size
    size = max(min(PART_ROWS, _PART_CELLS // len(schema), by_bytes), 1)
    for start in range(0, rows, size):
        height = min(size, rows - start)
        part = ParquetPart(scan.slice(start, height), schema.names(), height, file.name)
        part.where = partial(lambda start, row: f"{file.name}, row {start + row + 1}", start)
        yield part


def text_parts(
    file: File, wanted: Wanted, encoding: str | None, size: int | None = None
) -> Iterator[Table]:
    """Yield the parts. Each is read as a file of its own, under a copy of the header."""
    size, top, skipped, dialect = size or PART_BYTES, b"", 0, None
    left_out: list[pl.DataFrame] = []
    with open(file.path, "rb") as stream:
        end = Path(file.path).stat().st_size
        while content := _records(stream, top, size, end):
            tidy = partial(_tidy, left_out, stream.tell() >= end)
            shift = partial(_shifted, file.name, skipped)
            try:
                part = read_content(content, file.name, wanted, None, encoding, tidy)
            except InputError as error:
                raise InputError(shift(str(error))) from None
            assert isinstance(part, CsvTable)
            if not top:
                top = b"".join(islice(io.BytesIO(content), part.header_lines))
                # No row of a later part may then look more like the header than the header does.
                known = [name for name in part.columns if wanted.fit([name])[1]]
                wanted = Wanted([*wanted.needs, *known], wanted.hints)
            skipped += int(np.count_nonzero(np.frombuffer(content, np.uint8) == 10))
            skipped -= part.header_lines
            part.dialect = dialect = continued(dialect, part.dialect)
            part.where = _then(part.where, shift)
            yield part


def _records(stream: BinaryIO, top: bytes, size: int, end: int) -> bytes:
    """Return `top` and some `size` bytes of whole records. The last part is never a short one."""
    if not (block := stream.read(size if stream.tell() + 1.5 * size < end else -1)):
        return b""
    lines, quotes = [stream.readline(2 * MAX_CELL)], 0
    if b'"' in block:
        quotes = int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord('"')))
    quotes += lines[0].count(b'"')
    while quotes % 2 and lines[-1] and len(lines) < _LINES_IN_A_CELL:
        lines.append(stream.readline(2 * MAX_CELL))
        quotes += lines[-1].count(b'"')
    return b"".join([top, block, *lines])


def _tidy(
    left_out: list[pl.DataFrame],
    is_last: bool,
    cells: pl.DataFrame,
    header: Sequence[str],
    above: int,
    name: str,
    wanted: Wanted,
) -> tuple[np.ndarray | None, list[str]]:
    """Find a part's rows of data. Only the last has totals under it, and a note for the file."""
    rows_of = partial(data_rows, header=header, above=above, name=name, wanted=wanted)
    if is_last:
        kept, notes = rows_of(cells)
        return kept, rows_of(pl.concat([*left_out, cells]))[1] if left_out else notes
    kept, _ = rows_of(pl.concat([cells, pl.DataFrame({x: ["0"] for x in cells.columns})]))
    if kept is None:
        return None, []
    left_out.append(cells[np.delete(np.arange(cells.height), kept[:-1])])
    return kept[:-1], []


def _shifted(name: str, lines: int, message: str) -> str:
    """Turn a line of a part into the line of the file."""
    place = rf"(?<=^{re.escape(name)}, line )\d+"
    return re.sub(place, lambda found: str(int(found[0]) + lines), message)


def _then(where: Callable[[int], str], shift: Callable[[str], str]) -> Callable[[int], str]:
    return lambda row: shift(where(row))
