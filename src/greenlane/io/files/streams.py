"""Go through data that may be larger than memory, a batch of rows at a time."""

import os
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from greenlane.errors import InputError
from greenlane.io.files import file_parts
from greenlane.io.files.layout import Wanted
from greenlane.io.files.paths import File, Patterns, find_files
from greenlane.io.files.read import is_parquet, is_plain_text, partitioned, unreadable
from greenlane.io.roles import HINTS, Roles, named_columns
from greenlane.io.sources import Reading
from greenlane.io.table import Data, Table

LARGE_BYTES = 32_000_000
LARGE_ROWS = 2_000_000
_TOP = 200_000  # Bytes in which to find a file's kind and its header.


class FileStream:
    """Files with the same columns, which can be gone through any number of times."""

    def __init__(self, files: list[File], parts: Callable[[File], Iterator[Table]]) -> None:
        self._files, self._parts = files, parts
        self.paths = tuple(Path(file.path) for file in files)
        self.name = files[0].name + f" and {len(files) - 1} more" * (len(files) > 1)
        self.notes: tuple[str, ...] = ()  # Complete after one pass, as is `starts`.
        self.starts: tuple[int, ...] = (0,)

    def __iter__(self) -> Iterator[Table]:
        starts, rows = [], 0
        for file in self._files:
            starts.append(rows)
            try:
                for number, part in enumerate(self._parts(file)):
                    part.notes += () if number else file.notes
                    self.notes = tuple(dict.fromkeys((*self.notes, *part.notes)))
                    part.name, part.paths = self.name, self.paths
                    rows += part.height
                    if part.height:
                        yield partitioned(part, file)
            except OSError as error:
                raise unreadable(file, error) from None
        self.starts = tuple(starts)

    @cached_property
    def first(self) -> Table:
        if (batch := next(iter(self), None)) is None:
            raise InputError(f"{self.name} has no rows.")
        return batch

    def each_file(self) -> list["FileStream"]:
        return [FileStream([file], self._parts) for file in self._files]

    def where(self, row: int) -> str:
        """Name the file and line of a row, by reading up to it."""
        for batch in self:
            if row < batch.height:
                return batch.where(int(row))
            row -= batch.height
        raise InputError(f"{self.name} changed while it was being read. Try again.")


def open_stream(data: Data, wanted: Wanted, reading: Reading) -> FileStream | None:
    """Return `data` as a stream, or None if it is small or can only be read whole."""
    patterns = data if isinstance(data, list | tuple) else [data]
    are_paths = patterns and all(isinstance(each, str | os.PathLike) for each in patterns)
    if not are_paths:
        return None
    files = find_files(patterns)
    if not all(file.path != "-" and os.path.isfile(file.path) for file in files):
        return None
    with suppress(InputError, OSError):  # Reading whole says what is wrong.
        is_large = sum(os.path.getsize(file.path) for file in files) > LARGE_BYTES
        if _all(files, is_parquet):
            schemas, rows = zip(*map(file_parts.parquet_outline, files), strict=True)
            if (is_large or sum(rows) > LARGE_ROWS) and _alike(files, [x.items() for x in schemas]):
                return FileStream(files, file_parts.parquet_parts)
        elif is_large and _all(files, is_plain_text):
            parts = partial(file_parts.text_parts, wanted=wanted, encoding=reading.encoding)
            if len(files) == 1 or _alike(files, [next(parts(x, size=_TOP)).columns for x in files]):
                return FileStream(files, parts)
    return None


def _all(files: list[File], is_kind: Callable[[bytes, str], bool]) -> bool:
    for file in files:
        with open(file.path, "rb") as stream:
            if not is_kind(stream.read(_TOP), file.name):
                return False
    return True


def _alike(files: list[File], columns: list[Data]) -> bool:
    shapes = [(*own, *file.partitions) for own, file in zip(columns, files, strict=True)]
    return all(shape == shapes[0] for shape in shapes)


def stream_for(data: Data, roles: Roles) -> FileStream | None:
    """Return `data` as a stream, finding its header by the columns that `roles` name."""
    if roles.get("labels") is not None:
        return None
    reading = Reading(encoding=roles.get("encoding"))
    return open_stream(data, Wanted(named_columns(roles), HINTS), reading)


def input_paths(files: Patterns) -> tuple[Path, ...]:
    """Return the files that these paths, globs and folders stand for, without reading them."""
    return tuple(Path(file.path) for file in find_files(files) if file.path != "-")
