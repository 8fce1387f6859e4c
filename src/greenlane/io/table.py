"""The table that everything else reads, whatever it was made from."""

import copy
import difflib
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.dtypes import typed
from greenlane.io.nested import among, follow, paths_in, splits
from greenlane.io.values import title_key
from greenlane.words import listed

Data = Any
"""A path, a list of paths, a glob, "-" for standard input, a pandas, Polars or Arrow table, a dict
of arrays or lists, a list of row dicts, or a `Table`."""
Files = str | os.PathLike[str] | Sequence[Any] | Mapping[str, Any]
"""Data that comes back as a Polars frame."""


class _HasColumns(Protocol):
    @property
    def columns(self) -> Any: ...


Frame = TypeVar("Frame", bound=_HasColumns)
"""Data that comes back in its own kind."""


@dataclass(frozen=True, kw_only=True)
class Dialect:
    """How a text file was written, so that output can be written the same way."""

    separator: str = ","
    decimal_comma: bool = False
    encoding: str = "ascii"  # A name that Python's codecs know. Beyond ASCII, that is UTF-8.
    bom: bool = False
    newline: str = "\n"
    quoted: bool = True  # Whether quotes enclose cells, or are text like any other.
    titles: Mapping[str, str] = field(default_factory=dict)  # Each column's name, as it was spelt.
    mixed: bool = False  # Whether some rows are from other kinds of file.


def continued(earlier: Dialect | None, own: Dialect | None) -> Dialect | None:
    """Return the dialect of a batch that goes on from earlier ones."""
    if earlier is None or own is None:
        return earlier or own
    encoding = own.encoding if earlier.encoding == "ascii" else earlier.encoding
    return replace(earlier, encoding=encoding, quoted=own.quoted)


class Table:
    """Named columns, and where each row came from. Subclasses hold data other than Polars."""

    name: str = "the table"
    paths: tuple[Path, ...] = ()
    starts: tuple[int, ...] = (0,)  # The first row of each of the files that were stacked.
    notes: tuple[str, ...] = ()
    fields: tuple[str, ...] = ()  # Set if each row is one field of a row of the user's.
    dialect: Dialect | None = None  # Set for text files, whose cells are all text.
    is_excerpt = False  # The data has other rows too, so a count of faults here is a lower bound.
    dtypes: Mapping[str, pl.DataType] = {}  # For text columns: types that hold those rows too.

    def __init__(self, data: Any, columns: Iterable[str], height: int) -> None:
        self.data = data
        self.columns = list(columns)
        self.height = height
        self.where: Callable[[int], str] = lambda row: f"row {row + 1}"
        self._inner: dict[str, pl.Series | None] = {}

    @classmethod
    def of(cls, frame: pl.DataFrame) -> Self:
        """Return the table of a Polars frame."""
        return cls(frame, frame.columns, frame.height)

    def described_as(self, other: "Table") -> Self:
        """Take over all that `other` knows of where its rows came from, and return this table."""
        self.name, self.paths, self.starts = other.name, other.paths, other.starts
        self.notes, self.dialect, self.where = other.notes, other.dialect, other.where
        return self

    def find(self, name: str) -> str | None:
        """Return the column so named, exactly or else ignoring case and stray spaces.

        A path into a column of objects, such as `guess/confidence`, is a name too.
        """
        found = [name] * self.columns.count(name) or [
            column for column in self.columns if title_key(column) == title_key(name)
        ]
        if len(found) > 1:
            raise InputError(f"{self.name} has {len(found)} columns named {name!r}. Rename one.")
        return found[0] if found else None if self._at(name) is None else name

    def column(self, name: str) -> pl.Series:
        """Return one column as it is stored."""
        if (found := self.find(name)) in self.columns:
            return self._column(self.columns.index(found)).alias(found)
        if (inner := self._at(name)) is not None:
            return inner.alias(name)
        close = difflib.get_close_matches(name, [*self.columns, *self._paths_near(name)])
        advice = f"Did you mean {listed(close)}?" if close else f"It has {listed(self.columns)}."
        raise InputError(f"{self.name} has no column {name!r}. {advice}")

    def cell(self, row: int, column: str) -> str:
        """Say where a cell is in the user's data."""
        return f"{self.where(row)}, column {column!r}"

    def matrix(self, name: str) -> np.ndarray | None:
        """Return the 2-D array that a dict holds under `name`, if it does."""
        return None

    def frame(self) -> pl.DataFrame:
        """Return every column as it is stored. A repeated name gets a number."""
        names = unique_names(self.columns)
        return pl.DataFrame({name: self._column(i) for i, name in enumerate(names)})

    def to_polars(self) -> pl.DataFrame:
        """Return every column, with the numbers of a text file as numbers."""
        frame, dialect = self.frame(), self.dialect
        if dialect is None:
            return frame
        return pl.DataFrame(
            {x.name: typed(x, dialect.decimal_comma, self.dtypes.get(x.name)) for x in frame}
        )

    def objects(self, index: int) -> list[Any] | None:
        """Return a column's cells, if they are held as Python objects, each of its own type."""
        return None

    def with_columns(self, added: Mapping[str, pl.Series]) -> Any:
        """Return the data in the kind that it was given, with more columns."""
        return self.to_polars().with_columns(_plain(x).alias(name) for name, x in added.items())

    def take(self, rows: np.ndarray) -> Self:
        """Return those rows, in that order. Each still knows where it came from."""
        rows = np.asarray(rows, dtype=np.int64)
        taken = copy.copy(self)
        taken.data, taken.height, taken._inner = self._take(rows), len(rows), {}
        # Out of order, the rows no longer fall into one stretch for each file.
        in_order = len(self.starts) > 1 and bool((np.diff(rows) >= 0).all())
        taken.starts = tuple(np.searchsorted(rows, self.starts).tolist()) if in_order else (0,)
        taken.where = lambda row: self.where(int(rows[row]))
        return taken

    def _roots(self, path: str) -> list[tuple[int, list[str]]]:
        """Return the position of each column that `path` may start in, and the steps from there."""
        return [
            (index, steps)
            for root, steps in splits(path)
            for index, column in enumerate(self.columns)
            if title_key(column) == title_key(root)
        ]

    def _at(self, path: str) -> pl.Series | None:
        if path not in self._inner:
            found = (self._follow(index, steps) for index, steps in self._roots(path))
            self._inner[path] = next((column for column in found if column is not None), None)
        return self._inner[path]

    def _follow(self, index: int, steps: list[str]) -> pl.Series | None:
        cells = self.objects(index)
        return follow(self._column(index), steps) if cells is None else among(cells, steps)

    def _paths_near(self, path: str) -> list[str]:
        return [
            inner
            for index, _ in self._roots(path)
            for value in self._column(index).drop_nulls().head(1).to_list()
            for inner in paths_in(value, self.columns[index])
        ]

    def _column(self, index: int) -> pl.Series:
        column: pl.Series = self.data.to_series(index)
        return column

    def _take(self, rows: np.ndarray) -> Any:
        return self.data[rows]


def _plain(column: pl.Series) -> pl.Series | pl.Expr:
    """Return an Enum as text, on which every string method works. A cast is ten times slower."""
    if not isinstance(column.dtype, pl.Enum):
        return column
    names, codes = column.dtype.categories, column.to_physical()
    if len(codes) < 50_000:
        return names.gather(codes)
    if codes.min() == codes.max() and not codes.has_nulls():
        return pl.lit(column[0])
    return pl.lit(names).gather(pl.lit(codes))  # As expressions, the columns are made at once.


def unique_names(names: Iterable[str]) -> list[str]:
    """Return the names, with a number after each that repeats an earlier one."""
    unique: dict[str, None] = {}
    for position, name in enumerate(names, 1):
        while name in unique:
            name = f"{name}_{position}"
        unique[name] = None
    return list(unique)
