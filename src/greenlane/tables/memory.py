"""Tables that are already in memory. A column is converted only when it is asked for."""

import json
import sys
from collections.abc import Mapping, Sequence
from datetime import date, datetime
from itertools import chain
from typing import Any

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.tables.base import Table
from greenlane.tables.engines import engine_of
from greenlane.tables.values import is_null, number


def from_memory(data: Any) -> Table:
    """Return the table of a data frame, a dict of columns or a list of rows."""
    pandas, arrow = sys.modules.get("pandas"), sys.modules.get("pyarrow")
    if isinstance(data, pl.DataFrame):
        return Table.of(data)
    if engine_of(data):
        from greenlane.tables.engines.frames import fetch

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


def series(values: Any) -> pl.Series:
    """Return an array or list as a column. Values of mixed types become text."""
    if isinstance(values, pl.Series):
        return values
    if hasattr(values, "iloc"):
        return _from_pandas(values)
    if hasattr(values, "null_count"):  # Arrow.
        return pl.Series(values)
    if isinstance(values, np.ndarray) and not np.ma.isMaskedArray(values):
        if values.dtype.kind == "M":
            return pl.Series(values.astype("datetime64[us]"))
        if values.dtype.kind in "biuf":
            return pl.Series(values.astype(values.dtype.newbyteorder("="), copy=False))
    return _from_objects(values.tolist() if isinstance(values, np.ndarray) else list(values))


def _from_objects(values: list[Any]) -> pl.Series:
    kinds = set(map(type, values)) - {type(None)}
    if not (kinds <= {int, float} or kinds in ({str}, {bool})):
        values = [_plain(value) for value in values]
        kinds = set(map(type, values)) - {type(None)}
    if kinds <= {int, float}:
        largest = max((abs(value) for value in values if type(value) is int), default=0)
        if largest < (2**53 if float in kinds else 2**63):
            return pl.Series(values, dtype=pl.Int64 if kinds == {int} else pl.Float64)
    elif kinds == {bool} or kinds == {date}:
        return pl.Series(values)
    elif kinds == {datetime} and len({v.tzinfo is None for v in values if v}) == 1:
        return pl.Series(values, dtype=pl.Datetime("us"))
    elif kinds == {list} and all(type(x) is str for value in values for x in value or ()):
        return pl.Series(values, dtype=pl.List(pl.String))
    try:
        return pl.Series(values if kinds == {str} else map(as_text, values), dtype=pl.String)
    except (UnicodeEncodeError, TypeError):  # Half an emoji, from text that was cut short.
        whole = [text and text.encode(errors="replace").decode() for text in map(as_text, values)]
        return pl.Series(whole, dtype=pl.String)


def _plain(value: Any) -> Any:
    if is_null(value):
        return None
    value = _from_tensor(value)
    if isinstance(value, np.ndarray) and not value.ndim:
        return _plain(value[()])
    if isinstance(value, Mapping) or hasattr(value, "iloc"):
        return {k if type(k) in (bool, type(None)) else str(k): v for k, v in value.items()}
    if isinstance(value, np.floating):
        return number(value)[0]
    if isinstance(value, np.datetime64):
        return value.astype("datetime64[us]").item()
    return value.tolist() if isinstance(value, np.generic | np.ndarray) else value


def _from_tensor(value: Any) -> Any:
    """Return a tensor as an array, in float32 if NumPy lacks its type. Leave other values alone."""
    if hasattr(value, "detach") and hasattr(value, "is_quantized"):  # PyTorch.
        value = (value.dequantize() if value.is_quantized else value.to_dense()).detach()
        narrow = value.is_floating_point() and value.element_size() < 4
        return (value.float() if narrow else value).numpy(force=True)
    is_plain = isinstance(value, np.generic) or hasattr(value, "null_count")
    if hasattr(value, "__dlpack__") and not is_plain:  # JAX and others.
        value = np.asanyarray(value)
    is_extension = isinstance(value, np.ndarray | np.generic) and value.dtype.isbuiltin == 2
    return value.astype(np.float32) if is_extension else value


def _in_json(value: object) -> object:
    plain = _plain(value)
    return plain if isinstance(plain, int | float | list | dict) else str(value)


def as_text(value: object) -> str | None:
    """Return a value as the text of a cell. Lists and dicts become JSON."""
    if isinstance(value, bool | list | dict):
        return json.dumps(value, ensure_ascii=False, default=_in_json)
    return None if value is None else str(value)


def _from_pandas(column: Any) -> pl.Series:
    dtype = column.dtype
    if isinstance(dtype, np.dtype):
        return series(column.to_numpy())
    if hasattr(dtype, "categories"):
        codes = pl.Series(column.cat.codes.to_numpy()).replace(-1, None)
        return series(dtype.categories.to_series()).gather(codes)
    if hasattr(dtype, "tz"):
        return series(column.dt.tz_convert(None)).dt.replace_time_zone("UTC")
    if getattr(dtype, "storage", None) == "pyarrow":
        return pl.Series(column.array.__arrow_array__())
    if dtype.kind in "biuf" and hasattr(dtype, "numpy_dtype"):
        filled = column.to_numpy(dtype=dtype.numpy_dtype, na_value=dtype.numpy_dtype.type(0))
        return pl.Series(filled).set(pl.Series(column.isna().to_numpy()), None)
    return _from_objects(column.tolist())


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
        return pd.Categorical.from_codes(codes, column.dtype.categories.to_list())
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
    values = _from_tensor(values)
    scalar = not hasattr(values, "__len__") or getattr(values, "ndim", 1) == 0
    if scalar or isinstance(values, str | bytes | Mapping | set):
        raise InputError(f"Column {key!r} is a {type(values).__name__}. Give a list or an array.")
    if isinstance(values, Sequence):
        return values if (matrix := _stacked(values)) is None else matrix
    is_column = hasattr(values, "null_count") or hasattr(values, "iloc")
    return values if is_column and getattr(values, "ndim", 1) == 1 else np.asanyarray(values)


def _stacked(rows: Sequence[Any]) -> np.ndarray | None:
    """Return rows that each hold equally many numbers as one array."""
    first = _from_tensor(rows[0]) if rows else None
    if not isinstance(first, list | tuple | np.ndarray):
        return None
    try:
        matrix = np.asarray(rows if first is rows[0] else [_from_tensor(row) for row in rows])
    except (ValueError, TypeError, RuntimeError):  # Rows of different lengths, or lists of tensors.
        return None
    return matrix if matrix.dtype.kind in "iuf" and matrix.size else None
