"""Go through data that may be larger than memory, a batch of rows at a time."""

import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from greenlane.errors import InputError
from greenlane.io.files import file_parts
from greenlane.io.files.delimited import DelimitedReader
from greenlane.io.files.layout import Wanted
from greenlane.io.files.paths import File, Patterns, as_patterns, find_files, unreadable
from greenlane.io.files.read import is_parquet, is_plain_text, partitioned
from greenlane.io.files.text import to_utf8
from greenlane.io.limits import MAX_CELL
from greenlane.io.roles import HINTS, Roles, named_columns
from greenlane.io.sources import Reading
from greenlane.io.table import Data, Table

LARGE_BYTES = 32_000_000
LARGE_ROWS = 2_000_000
_TOP = 200_000  # Bytes in which to find a file's kind and its header.


class FileStream:
    """Files with the same columns, which can be gone through any number of times."""

    def __init__(
        self, files: list[File], columns: Sequence[str], parts: Callable[[File], Iterator[Table]]
    ) -> None:
        self._files, self.columns, self._parts = files, columns, parts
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
                    part.name, part.paths, part.is_excerpt = self.name, self.paths, True
                    rows += part.height
                    if part.height:
                        yield partitioned(part, file)
            except OSError as error:
                raise unreadable(file.path, error) from None
        self.starts = tuple(starts)

    @cached_property
    def first(self) -> Table:
        if (batch := next(iter(self), None)) is None:
            raise InputError(f"{self.name} has no rows.")
        return batch

    def each_file(self) -> list["FileStream"]:
        return [FileStream([file], self.columns, self._parts) for file in self._files]

    def where(self, row: int) -> str:
        """Name the file and line of a row, by reading up to it."""
        for batch in self:
            if row < batch.height:
                return batch.where(int(row))
            row -= batch.height
        raise InputError(f"{self.name} changed while it was being read. Try again.")


def open_stream(data: Data, wanted: Wanted, reading: Reading) -> FileStream | None:
    """Return `data` as a stream, or None if it is small or can only be read whole."""
    files = find_files(patterns) if (patterns := as_patterns(data)) else []
    if not files or not all(file.path != "-" and os.path.isfile(file.path) for file in files):
        return None
    with suppress(InputError, OSError):  # Reading whole says what is wrong.
        is_large = sum(os.path.getsize(file.path) for file in files) > LARGE_BYTES
        if all(is_parquet(_top(file), file.name) for file in files):
            schemas, rows = zip(*map(file_parts.parquet_outline, files), strict=True)
            if (is_large or sum(rows) > LARGE_ROWS) and _alike(files, [x.items() for x in schemas]):
                return FileStream(files, schemas[0].names(), file_parts.parquet_parts)
        elif is_large and all(is_plain_text(_top(file), file.name) for file in files):
            tops = ((x.name, to_utf8(_top(x), x.name, reading.encoding).content) for x in files)
            headers = [DelimitedReader(name, wanted, top).columns for name, top in tops]
            parts = partial(file_parts.text_parts, wanted=wanted, encoding=reading.encoding)
            return FileStream(files, headers[0], parts) if _alike(files, headers) else None
    return None


def _top(file: File) -> bytes:
    with open(file.path, "rb") as stream:
        return stream.read(_TOP) + stream.readline(MAX_CELL)


def _alike(files: list[File], columns: Sequence[Iterable[object]]) -> bool:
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
