"""Write a table that arrives in batches, whole or not at all."""

import os
import tempfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import islice
from pathlib import Path
from typing import BinaryIO

import polars as pl

from greenlane.errors import InputError
from greenlane.io.dtypes import converted, holders
from greenlane.io.files.temporary import scratch
from greenlane.io.files.write import encoded, suffix_of, write_atomic, write_blocks
from greenlane.io.table import Table, continued

Batches = Iterable[tuple[Table, Mapping[str, pl.Series]]]
"""Tables with the same columns, each with the columns to add to it."""

_COLUMNAR = (".parquet", ".arrow", ".feather")
_LINES = (".jsonl", ".ndjson")


def takes_batches(path: str | os.PathLike[str], *, from_text: bool) -> bool:
    """Return whether a format can be written before all the rows are known."""
    suffix = suffix_of(path)
    if suffix in _COLUMNAR:
        return not str(path).lower().endswith(".gz")
    # Whether a text column is written as numbers in JSON depends on all its cells.
    return suffix in ("", ".csv", ".tsv", ".txt") or (suffix in _LINES and not from_text)


def write_batches(batches: Batches, path: str | os.PathLike[str], inputs: Collection[Path]) -> None:
    if suffix_of(path) in _COLUMNAR:
        write_atomic(
            path, partial(_write_columnar, batches, Path(path)), inputs=inputs, is_table=True
        )
    elif str(path) != "-":
        write_blocks(_blocks(batches, path), path, inputs)
    else:  # A fault in the last batch must not leave a pipe with most of a table.
        with tempfile.TemporaryFile() as spool:
            spool.writelines(_blocks(batches, path))
            spool.seek(0)
            write_blocks(iter(partial(spool.read, 1 << 20), b""), path, inputs)


def _blocks(batches: Batches, path: str | os.PathLike[str]) -> Iterator[bytes]:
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


def _write_columnar(batches: Batches, path: Path, file: BinaryIO) -> None:
    """Keep the batches on disk until all are seen, since a text column's type depends on all."""
    with scratch(path.expanduser()) as folder:  # Not in /tmp, which may be held in memory.
        folder.mkdir(0o700)
        parts: list[Path] = []
        types: dict[int, list[pl.DataType]] = {}
        for table, added in batches:
            frame = table.frame()
            for place, column in enumerate(frame):
                if table.dialect and column.count():
                    own = list(holders(column, table.dialect.decimal_comma))
                    types[place] = [dtype for dtype in types.get(place, own) if dtype in own]
            parts.append(folder / str(len(parts)))
            frame.hstack(pl.DataFrame(dict(added))).write_ipc(parts[-1], compression="lz4")
        casts = [converted(pl.nth(place), dtypes[0]) for place, dtypes in types.items()]
        rows = pl.scan_ipc(parts, glob=False, hive_partitioning=False).with_columns(casts)
        (rows.sink_parquet if suffix_of(path) == ".parquet" else rows.sink_ipc)(file)
