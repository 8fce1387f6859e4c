"""Write files whole or not at all, and tables in the format that their extension names."""

import copy
import gzip
import os
import stat
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import Path
from typing import BinaryIO

import polars as pl

from greenlane.errors import InputError
from greenlane.io import progress
from greenlane.io.files import encode
from greenlane.io.files.kinds import refuse_other_kind
from greenlane.io.files.records import JsonTable
from greenlane.io.files.temporary import scratch
from greenlane.io.files.workbook import SheetTable
from greenlane.io.table import Dialect, Table

Writer = Callable[[BinaryIO], object]

_TABLES = (
    ".csv",
    ".tsv",
    ".xlsx",
    ".xls",
    ".ods",
    ".parquet",
    ".arrow",
    ".feather",
    ".jsonl",
    ".ndjson",
)


def refuse_input(path: str | os.PathLike[str], inputs: Collection[Path]) -> None:
    target = Path(path).expanduser()
    if os.path.exists(target) and any(os.path.exists(x) and target.samefile(x) for x in inputs):
        raise InputError(f"{path} is an input, and is never replaced. Choose another name.")


def write_atomic(
    path: str | os.PathLike[str],
    content: bytes | Writer,
    *,
    inputs: Collection[Path] = (),
    is_table: bool = False,
) -> None:
    """Write `content`, or let it write itself. After any failure the old file is still whole."""
    write: Writer = content if callable(content) else lambda file: file.write(content)
    target = Path(path).expanduser()
    refuse_input(path, inputs)
    if not is_table and suffix_of(path) in _TABLES:
        raise InputError(
            f"{path} is named like a table, which this output is not. Give it the extension of "
            "its kind, such as .json or .html."
        )
    try:
        if not target.exists():
            _replace(target, write, None)
        elif target.is_file():
            refuse_other_kind(target, b"" if is_table or callable(content) else content)
            _replace(target, write, stat.S_IMODE(target.stat().st_mode))
        else:  # A pipe or a device such as /dev/null must be written to, not replaced.
            with target.open("wb") as file:
                write(file)
    except BrokenPipeError:
        raise
    except OSError as error:
        if isinstance(error, FileNotFoundError):
            raise InputError(f"Cannot write {path}: there is no folder {target.parent}.") from None
        raise InputError(
            f"Cannot write {path}: {error.strerror or error}. Nothing was changed. Check the name "
            "and the free space, and close the file if it is open in another program."
        ) from None


def _replace(target: Path, write: Writer, mode: int | None) -> None:
    target = Path(os.path.realpath(target))  # Write through a link, and leave it a link.
    with scratch(target) as temporary:
        with temporary.open("xb") as file:
            if mode is not None:
                temporary.chmod(mode)
            write(file)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(target)


def write_table(
    table: Table,
    added: Mapping[str, pl.Series],
    path: str | os.PathLike[str],
    *,
    inputs: Collection[Path] = (),
) -> None:
    """Write the table with more columns. "-" is standard output."""
    blocks: Iterable[bytes] = encoded(table, added, path)
    if (dialect := table.dialect) and not dialect.encoding.startswith(("ascii", "utf")):
        try:
            blocks = list(blocks)
        except UnicodeEncodeError:  # An added cell has a letter that the input's encoding lacks.
            table = copy.copy(table)
            table.dialect = replace(dialect, encoding="utf-8", bom=True)
            blocks = encoded(table, added, path)
    write_blocks(packed(blocks, path), path, [*inputs, *table.paths])


def packed(blocks: Iterable[bytes], path: str | os.PathLike[str]) -> Iterable[bytes]:
    """Return the blocks from `encoded` as an array, and compressed, if the name asks for that."""
    if suffix_of(path) == ".json":
        blocks = encode.as_array(blocks)
    if str(path).lower().endswith(".gz"):
        return (gzip.compress(block, compresslevel=6, mtime=0) for block in blocks if block)
    return blocks


def write_blocks(
    blocks: Iterable[bytes], path: str | os.PathLike[str], inputs: Collection[Path]
) -> None:
    if str(path) == "-":
        progress.make_way()
        sys.stdout.flush()
        sys.stdout.buffer.writelines(blocks)
        sys.stdout.buffer.flush()
    else:
        write_atomic(path, lambda file: file.writelines(blocks), inputs=inputs, is_table=True)


def suffix_of(path: str | os.PathLike[str]) -> str:
    return Path(Path(path).name.lower().removesuffix(".gz")).suffix


def encoded(
    table: Table, columns: Mapping[str, pl.Series], path: str | os.PathLike[str]
) -> Iterator[bytes]:
    """Return the blocks of the file, for `packed`. In CSV and JSON, the first holds no row."""
    added, suffix, dialect = (
        pl.DataFrame(dict(columns)),
        suffix_of(path),
        table.dialect or Dialect(),
    )
    match suffix or (".jsonl" if isinstance(table, JsonTable) else ".txt"):
        case ".csv" | ".txt" | ".tsv":
            return encode.to_csv(table, added, _restyled(dialect, table, path))
        case ".jsonl" | ".ndjson" | ".json":
            return encode.to_json_lines(table, added)
        case ".parquet" | ".arrow" | ".feather":
            return encode.to_columnar(table, added, arrow=suffix != ".parquet")
        case ".xlsx":
            from greenlane.io.files.extend import extended

            origin = table.origin if isinstance(table, SheetTable) else None
            if origin and (book := extended(origin, added)):
                return iter([book])
            return encode.to_xlsx(table, added)
    raise InputError(
        f"Cannot tell a format from the name {path}. "
        "End it with .csv, .tsv, .xlsx, .parquet, .arrow, .jsonl or .json."
    )


def _restyled(dialect: Dialect, table: Table, path: str | os.PathLike[str]) -> Dialect:
    """Return the input's dialect, with what the output's name or place calls for."""
    suffix = suffix_of(path)
    from_tsv = any(".tsv" in source.name.lower() for source in table.paths)
    if suffix == ".csv" and from_tsv:
        dialect = replace(dialect, separator=";" if dialect.decimal_comma else ",", quoted=True)
    elif suffix == ".tsv":
        dialect = replace(dialect, separator="\t")
    if str(path) == "-" and sys.stdout.isatty():
        dialect = replace(dialect, encoding="utf-8")
    # A program that reads a pipe of UTF-8 does not expect a mark.
    return replace(dialect, bom=False) if not suffix and dialect.encoding == "utf-8" else dialect
