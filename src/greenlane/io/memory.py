"""Tables that are already in memory. A column is converted only when it is asked for."""

import sys
from collections.abc import Mapping, Sequence
from itertools import chain
from typing import Any, Protocol, Self, TypeVar

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.lazy import engine_of, fetch
from greenlane.io.objects import from_tensor, series
from greenlane.io.table import Table


class _TakesRows(Protocol):
    @property
    def columns(self) -> Any: ...
    def take(self, indices: Any, /) -> Self: ...


PandasOrArrow = TypeVar("PandasOrArrow", bound=_TakesRows)
"""Data whose rows come back in its own kind. Those of any other come back as a Polars frame."""


def from_memory(data: Any) -> Table:
    """Return the table of a data frame, a dict of columns or a list of rows."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if isinstance(data, pl.DataFrame):
        return Table.of(data)
    if engine_of(data):
        return Table.of(fetch(data))
    if pandas and isinstance(data, pandas.DataFrame):
        return PandasTable(data, map(str, data.columns), len(data))
    if arrow and isinstance(data, arrow.Table | arrow.RecordBatch):
        return ArrowTable(data, data.column_names, data.num_rows)
    if isinstance(data, Mapping):
        return DictTable.of_columns(data)
    if isinstance(data, list | tuple) and all(isinstance(row, Mapping) for row in data):
        keys = dict.fromkeys(chain.from_iterable(data))
        return DictTable.of_columns({key: [row.get(key) for row in data] for key in keys})
    if hasattr(data, "__arrow_c_stream__") and not hasattr(data, "dtype"):
        return Table.of(pl.DataFrame(data))
    raise InputError(
        f"Cannot read a table from this {type(data).__name__}. Give a path, a pandas, Polars or "
        'Arrow table, or a dict of columns such as {"score": scores, "correct": correct}.'
    )


def as_pandas(frame: pl.DataFrame) -> Any:
    import pandas as pd

    return pd.DataFrame({column.name: _to_pandas(column) for column in frame})


class PandasTable(Table):
    """A pandas frame. It is read and extended without pyarrow."""

    def matrix(self, name: str) -> np.ndarray | None:
        if (found := self.find(name)) is None:
            return None
        column = self.data.iloc[:, self.columns.index(found)]
        values = _stacked(column.tolist()) if column.dtype == object else None
        return values if values is not None and values.ndim == 2 else None

    def with_columns(self, added: Mapping[str, pl.Series]) -> Any:
        return self.data.assign(**{name: _to_pandas(column) for name, column in added.items()})

    def _column(self, index: int) -> pl.Series:
        return series(self.data.iloc[:, index])

    def _take(self, rows: np.ndarray) -> Any:
        return self.data.iloc[rows]


def _to_pandas(column: pl.Series) -> Any:
    """Return an array, not a Series, so that pandas does not align it on the index."""
    import pandas as pd

    if isinstance(column.dtype, pl.Enum):
        codes = column.to_physical().cast(pl.Int32).fill_null(-1).to_numpy()
        return pd.Categorical.from_codes(codes, pd.Index(column.dtype.categories.to_list()))
    if column.dtype == pl.List:
        return np.fromiter(column.to_list(), dtype=object, count=len(column))
    if column.dtype == pl.Boolean and column.has_nulls():
        return pd.array(column.to_list(), dtype="boolean")
    return column.to_numpy(writable=True)


class ArrowTable(Table):
    """An Arrow table or record batch."""

    def with_columns(self, added: Mapping[str, pl.Series]) -> Any:
        data = self.data
        for name, column in added.items():
            array = column.to_arrow(compat_level=pl.CompatLevel.oldest())
            if name in self.columns:
                data = data.set_column(self.columns.index(name), name, array)
            else:
                data = data.append_column(name, array)
        return data

    def _column(self, index: int) -> pl.Series:
        return pl.Series(self.data.column(index))

    def _take(self, rows: np.ndarray) -> Any:
        return self.data.take(rows)


class DictTable(Table):
    """A dict of arrays or lists."""

    @classmethod
    def of_columns(cls, data: Mapping[Any, Any]) -> "DictTable":
        """Return the table of columns, which must be equally long."""
        columns = {str(key): _array(key, values) for key, values in data.items()}
        heights = {key: len(values) for key, values in columns.items()}
        if len(set(heights.values())) > 1:
            raise InputError(f"The columns differ in length: {heights}. Give one value per row.")
        return cls(list(columns.values()), columns, max(heights.values(), default=0))

    def matrix(self, name: str) -> np.ndarray | None:
        if (found := self.find(name)) is None:
            return None
        values = self.data[self.columns.index(found)]
        return values if isinstance(values, np.ndarray) and values.ndim == 2 else None

    def _column(self, index: int) -> pl.Series:
        return series(self.data[index])

    def _take(self, rows: np.ndarray) -> Any:
        return [(v if isinstance(v, np.ndarray) else series(v))[rows] for v in self.data]


def _array(key: object, values: Any) -> Any:
    values = from_tensor(values)
    scalar = not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0
    if scalar or isinstance(values, str | bytes | Mapping | set):
        raise InputError(f"Column {key!r} is a {type(values).__name__}. Give a list or an array.")
    if isinstance(values, Sequence):
        return values if (matrix := _stacked(values)) is None else matrix
    is_column = hasattr(values, "null_count") or hasattr(values, "iloc")
    return values if is_column and getattr(values, "ndim", 1) == 1 else np.asanyarray(values)


def _stacked(rows: Sequence[Any]) -> np.ndarray | None:
    """Return rows that each hold equally many numbers as one array."""
    first = from_tensor(rows[0]) if rows else None
    if not isinstance(first, list | tuple | np.ndarray):
        return None
    try:
        matrix = np.asarray(rows if first is rows[0] else [from_tensor(row) for row in rows])
    except (ValueError, TypeError, RuntimeError):  # Rows of different lengths, or lists of tensors.
        return None
    return matrix if matrix.dtype.kind in "iuf" and matrix.size else None
