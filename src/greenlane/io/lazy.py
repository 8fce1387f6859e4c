"""Recognise and run the lazy frames of Polars, DuckDB and Spark."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io import progress
from greenlane.io.table import Table

WORKING = "_greenlane_"  # Starts the name of every intermediate column.


def engine_of(data: Any) -> str | None:
    """Return "polars", "duckdb" or "spark" for a lazy frame, and None for anything else."""
    duckdb, spark = sys.modules.get("duckdb"), sys.modules.get("pyspark.sql")
    if isinstance(data, pl.LazyFrame):
        return "polars"
    if duckdb and isinstance(data, duckdb.DuckDBPyRelation):
        return "duckdb"
    return "spark" if spark and isinstance(data, spark.DataFrame) else None


def column_names(frame: Any) -> list[str]:
    """Return the frame's column names, without running its query."""
    try:
        return list(frame.collect_schema() if engine_of(frame) == "polars" else frame.columns)
    except OSError as error:
        raise InputError(f"Cannot read the lazy frame: {error}") from None


def fetch(frame: Any) -> pl.DataFrame:
    """Run the frame's query, and return all its rows."""
    if (engine := engine_of(frame)) == "polars":
        rows: pl.DataFrame = frame.collect(engine="streaming")
        return rows
    return pl.DataFrame(frame.toArrow() if engine == "spark" else frame)


def collected(scan: pl.LazyFrame, rows: Callable[[], int], label: str) -> pl.DataFrame:
    """Return the rows of a scan, counting them for any watcher. `rows` gives about how many."""
    if progress.WATCHER.get() is None:
        return scan.collect()
    parts = []
    with progress.step(label, rows()) as step:
        for part in scan.collect_batches():
            parts.append(part)
            step.advance(part.height)
    return pl.concat(parts) if parts else scan.collect()


class DeferredTable(Table):
    """A table that loads a column when it is first asked for, so that the others cost nothing.

    `load` returns the named columns. `data` holds the positions of the rows taken, or None for all.
    """

    def __init__(
        self, load: Callable[[Sequence[str]], pl.DataFrame], columns: Sequence[str], height: int
    ) -> None:
        super().__init__(None, columns, height)
        self._load, self._loaded = load, dict[str, pl.Series]()

    def frame(self) -> pl.DataFrame:
        return self._rows(self.columns)

    def _column(self, index: int) -> pl.Series:
        return self._rows([self.columns[index]]).to_series()

    def _rows(self, columns: Sequence[str]) -> pl.DataFrame:
        if missing := [name for name in columns if name not in self._loaded]:
            self._loaded.update(zip(missing, self._load(missing), strict=True))
        frame = pl.DataFrame({name: self._loaded[name] for name in columns})
        return frame if self.data is None else frame[self.data]

    def _take(self, rows: np.ndarray) -> np.ndarray:
        return rows if self.data is None else np.take(self.data, rows)
