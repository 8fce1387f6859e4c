"""Write a table that arrives in batches, whole or not at all."""

import os
import re
import sys
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import BinaryIO

import polars as pl
from polars.io.plugins import register_io_source

from greenlane.errors import InputError
from greenlane.io.files.encode import columnar_frame
from greenlane.io.files.handover import hand_over
from greenlane.io.files.write import encoded, packed, suffix_of, write_atomic, write_blocks
from greenlane.io.table import Table, continued

Batch = tuple[Table, Mapping[str, pl.Series]]
"""A table, with the columns to add to it. The batches of one file have the same columns."""

COLUMNAR = (".parquet", ".arrow", ".feather")
JSON = (".jsonl", ".ndjson", ".json")


def takes_batches(path: str | os.PathLike[str]) -> bool:
    """Return whether a format can be written before all the rows are known."""
    if (suffix := suffix_of(path)) in COLUMNAR:
        return not str(path).lower().endswith(".gz")
    return suffix in ("", ".csv", ".tsv", ".txt", *JSON)


def write_batches(
    batches: Iterable[Batch], path: str | os.PathLike[str], inputs: Collection[Path]
) -> None:
    def write(file: BinaryIO, batches: Iterable[Batch]) -> None:
        if suffix_of(path) in COLUMNAR:
            frames = (columnar_frame(table, pl.DataFrame(dict(added))) for table, added in batches)
            hand_over(frames, partial(_sink, file, suffix_of(path) == ".parquet"))
        else:
            hand_over(batches, lambda each: file.writelines(packed(_blocks(each, path), path)))

    if str(path) != "-" and not (os.path.exists(x := Path(path).expanduser()) and x.is_fifo()):
        write_atomic(
            path, lambda file: write(file, _flushing(batches, file)), inputs=inputs, is_table=True
        )
        return
    with tempfile.TemporaryFile() as spool:  # A late fault must not leave it most of a table.
        write(spool, batches)
        spool.seek(0)
        write_blocks(iter(partial(spool.read, 1 << 20), b""), path, inputs)


def _flushing(batches: Iterable[Batch], file: BinaryIO) -> Iterator[Batch]:
    """Send what is written to the disk as the work goes on, and not all at its end."""
    for batch in batches:
        yield batch
        if sys.platform == "linux":
            with suppress(OSError):  # It is only advice.
                os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def _blocks(batches: Iterable[Batch], path: str | os.PathLike[str]) -> Iterator[bytes]:
    dialect = None
    for number, (table, added) in enumerate(batches):
        table.dialect = dialect = continued(dialect, table.dialect)
        try:
            yield from islice(encoded(table, added, path), bool(number), None)  # One header.
        except UnicodeEncodeError as error:
            raise InputError(
                f"{error.object[error.start]!r} cannot be written in the encoding of the first "
                "rows. Write Parquet, or save the input as UTF-8."
            ) from None


def _sink(file: BinaryIO, is_parquet: bool, frames: Iterator[pl.DataFrame]) -> None:
    schema = (first := next(frames)).schema
    frames = chain(iter([first]), frames)
    del first
    # The source may ignore its arguments, as this query selects, filters and limits nothing.
    rows = register_io_source(lambda *_: frames, schema=schema)
    try:
        (rows.sink_parquet if is_parquet else rows.sink_ipc)(file)
    except pl.exceptions.ComputeError as error:  # Polars reports a full disk as faulty Parquet.
        if not (found := re.search(r"\(os error ([0-9]+)\)", str(error))):
            raise
        raise OSError(int(found[1]), os.strerror(int(found[1]))) from None
