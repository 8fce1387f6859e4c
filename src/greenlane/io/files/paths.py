"""Find the files that paths, globs and folders stand for."""

import os
import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from glob import glob
from itertools import chain
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from greenlane.errors import InputError
from greenlane.words import listed

Patterns = Sequence[str | os.PathLike[str]]
Partitions = dict[str, str | None]

_TABLE = re.compile(r"\.([ct]sv|parquet|arrow|feather|xls[xm]?|ods|jsonl?|ndjson)")
# "~$" starts Excel's lock beside an open workbook, and "_" what Spark keeps beside its data.
_LOCK, _NOT_DATA = "~$", ("~$", ".", "_")


@dataclass(frozen=True, slots=True)
class File:
    path: str  # "-" is standard input.
    name: str  # As short as can be told from the others.
    partitions: Partitions  # The columns that its folders state, as in "country=NO".
    notes: tuple[str, ...] = ()  # On the folders beside it that were not read.

    def read(self) -> bytes:
        try:
            return sys.stdin.buffer.read() if self.path == "-" else Path(self.path).read_bytes()
        except OSError as error:
            raise unreadable(self.path, error) from None


def unreadable(path: str, error: OSError) -> InputError:
    return InputError(f"Cannot read {path}: {error.strerror or error}.")


def as_patterns(data: Any) -> Patterns:
    """Return the paths or globs that `data` consists of, or none if it is something else."""
    entries = data if isinstance(data, list | tuple) else [data]
    return entries if all(isinstance(each, str | os.PathLike) for each in entries) else ()


def find_files(patterns: Patterns) -> list[File]:
    """Return each file once, in the order given."""
    folders: list[Path] = []
    everyone = chain.from_iterable(_expand(os.fspath(each), folders).items() for each in patterns)
    found = dict({os.path.realpath(each[0]): each for each in everyone}.values())
    names = [os.path.basename(path) for path in found]
    if len(set(names)) < len(names):
        root = os.path.commonpath([os.path.abspath(path) for path in found])
        names = [Path(os.path.relpath(path, root)).as_posix() for path in found]
    entered = {folder for path in found for folder in Path(os.path.abspath(path)).parents}
    unread = [x for x in folders if Path(os.path.abspath(x)) not in entered]
    notes = (note,) if (note := _on_folders(unread)) else ()
    return [
        File(path, "standard input" if path == "-" else name, found[path], () if i else notes)
        for i, (path, name) in enumerate(zip(found, names, strict=True))
    ]


def _on_folders(folders: list[Path]) -> str:
    """Name the folders that hold tables. They may be copies or earlier output, so none is read."""
    inside = {x: next(filter(_is_table, x.rglob("*")), None) for x in folders if _is_data(x)}
    tables = {folder: table for folder, table in inside.items() if table}
    if not tables:
        return ""
    folder, table = next(iter(tables.items()))
    pattern = str(folder.parent / "**" / f"*{table.suffix}")
    return f"Did not read the tables in {listed(map(str, tables))}. {pattern!r} takes them in."


def _is_data(entry: Path) -> bool:
    return not entry.name.startswith(_NOT_DATA)


def _is_table(entry: Path) -> bool:
    return bool(_TABLE.fullmatch(_kind(entry.name))) and _is_data(entry) and not entry.is_dir()


def _expand(pattern: str, folders: list[Path]) -> dict[str, Partitions]:
    """Return the files, and add to `folders` those that were passed over."""
    path = os.path.expanduser(pattern)
    if os.path.isdir(path):
        return _folder(Path(path), pattern, folders)
    if path == "-" or os.path.exists(path):
        return {path: {}}
    matches = [Path(match) for match in sorted(glob(path, recursive=True), key=_natural)]
    folders += filter(Path.is_dir, matches)
    if files := [str(x) for x in matches if x.is_file() and not x.name.startswith(_LOCK)]:
        return {file: {} for file in files}
    from difflib import get_close_matches

    close = get_close_matches(path, glob(os.path.join(os.path.dirname(path), "*")), 1, 0.8)
    advice = f"Did you mean {close[0]}?" if close else "Check the path."
    advice = _on_folders(folders) or advice
    raise InputError(f"There is no file {pattern}. {advice}")


def _folder(folder: Path, given: str, folders: list[Path]) -> dict[str, Partitions]:
    """Return the tables in a folder and in its partitions, which must be of one kind."""
    if (folder / "_delta_log").exists() or (folder / ".hoodie").exists():
        raise InputError(
            f"{given} is a folder with a table's log, so some of its files may be out of date. "
            "Open it with Polars, DuckDB or Spark, and pass that frame."
        )
    try:
        found = _walk(folder, {}, folders)
    except OSError as error:
        raise unreadable(given, error) from None
    kinds = sorted({_kind(path) for path in found})
    if not kinds and (note := _on_folders(folders)):
        raise InputError(f"{given} is a folder with no table of its own. {note}")
    if len(kinds) != 1:
        holds = f"several kinds of table ({listed(kinds)})" if kinds else "no table"
        example = os.path.join(given, f"*{kinds[0] if kinds else '.csv'}")
        raise InputError(f"{given} is a folder with {holds}. Name the files, as in {example!r}.")
    return found


def _walk(folder: Path, partitions: Partitions, folders: list[Path]) -> dict[str, Partitions]:
    found: dict[str, Partitions] = {}
    for entry in sorted(folder.iterdir(), key=_natural):
        column, is_partition, value = entry.name.partition("=")
        if is_partition and entry.is_dir():
            cell = None if value == "__HIVE_DEFAULT_PARTITION__" else unquote(value)
            found |= _walk(entry, partitions | {unquote(column): cell}, folders)
        elif entry.is_dir():
            folders.append(entry)
        elif _is_table(entry):
            found[str(entry)] = partitions
    return found


def _natural(path: str | Path) -> tuple[list[str | int], str]:
    """Sort runs of digits as numbers, so that week10 follows week9."""
    pieces = re.split(r"([0-9]+)", str(path))
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)], str(path)


def _kind(path: str) -> str:
    return Path(path.lower().removesuffix(".gz")).suffix
