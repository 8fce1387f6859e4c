"""Recognise and run the lazy frames of Polars, DuckDB and Spark."""

import sys
from typing import Any

import polars as pl


def engine_of(data: Any) -> str | None:
    """Return "polars", "duckdb" or "spark" for a lazy frame, and None for anything else."""
    duckdb, spark = sys.modules.get("duckdb"), sys.modules.get("pyspark.sql")
    if isinstance(data, pl.LazyFrame):
        return "polars"
    if duckdb and isinstance(data, duckdb.DuckDBPyRelation):
        return "duckdb"
    return "spark" if spark and isinstance(data, spark.DataFrame) else None


def fetch(frame: Any) -> pl.DataFrame:
    """Run the frame's query, and return all its rows."""
    if (engine := engine_of(frame)) == "polars":
        rows: pl.DataFrame = frame.collect(engine="streaming")
        return rows
    return pl.DataFrame(frame.toArrow() if engine == "spark" else frame)
