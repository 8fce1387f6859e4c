"""A lazy frame of any engine: add columns to it, or fetch some of its rows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any, Literal, get_args

import numpy as np
import polars as pl

from greenlane.engines.dialects import DIALECTS
from greenlane.engines.polars_steps import PolarsSteps
from greenlane.engines.query import ORDER, all_but, named, projections
from greenlane.engines.sql_steps import SqlSteps
from greenlane.engines.steps import Expr, Steps
from greenlane.io.lazy import WORKING, column_names, engine_of, fetch
from greenlane.io.table import Table
from greenlane.stats.arrays import Floats

FRAME, ROW = "the frame", "A row of the frame"  # An engine's rows have no numbers to be named by.
Summary = Literal["count", "min", "max"]
_FLOATS = {"double": "number", "float": "single"}


def outline(frame: Any) -> Table:
    """Return a table with the frame's columns and no rows, in which to look up their names."""
    return named_table(column_names(frame))


def named_table(names: Sequence[str]) -> Table:
    return Table(pl.DataFrame(schema=[str(place) for place in range(len(names))]), names, 0)


def is_stream(frame: Any) -> bool:
    """Return whether this is a Spark stream, which has no rows to look at yet."""
    return engine_of(frame) == "spark" and bool(frame.isStreaming)


def steps_for(frame: Any) -> Steps:
    if (engine := engine_of(frame)) == "polars":
        return PolarsSteps(frame.collect_schema())
    types = frame.dtypes if engine == "spark" else zip(frame.columns, frame.types, strict=True)
    return SqlSteps(DIALECTS[str(engine)], {name: _kind(str(kind).lower()) for name, kind in types})


def _kind(type_name: str) -> str:
    """Return what a type of DuckDB or Spark holds, or "" to leave that to the query."""
    if type_name.endswith("]") or type_name.startswith("array<"):
        return "array"
    return "text" if type_name.startswith(("varchar", "string")) else _FLOATS.get(type_name, "")


def project(frame: Any, steps: Steps, added: Mapping[str, Expr], *, keep: bool = True) -> Any:
    """Return a frame of the same kind with the `added` columns: after its own, or else alone."""
    if not isinstance(steps, SqlSteps):
        for stage in steps.stages:
            frame = frame.with_columns(**stage)
        own = [~pl.selectors.starts_with(WORKING)] * keep
        return frame.select(*own, *(value.alias(name) for name, value in added.items()))
    dialect, stages = steps.dialect, projections(steps, added.values())
    results = {dialect.name(name): value for name, value in added.items()}
    last = (
        [all_but(dialect, stages[-1].names), *dialect.results(results)] if keep else named(results)
    )
    lists = [[all_but(dialect, stage.dropped), *named(stage.new)] for stage in stages]
    if engine_of(frame) == "spark":
        for columns in (*lists, last):
            frame = frame.selectExpr(*columns)
        return frame
    for columns in lists:
        frame = frame.project(", ".join(columns))
    frame = frame.order(ORDER) if ORDER in stages[0].new else frame
    return frame.project(", ".join(last))


def grouped(frame: Any, keys: Sequence[str], **summaries: tuple[Summary, str | None]) -> Any:
    """Return a frame with a row for each combination of `keys`, or with one row if there are none.

    Each summary is of a column. A count of None is that of the rows.
    """
    if (engine := engine_of(frame)) == "polars":
        found = {
            name: pl.len() if column is None else getattr(pl.col(column), how)()
            for name, (how, column) in summaries.items()
        }
        return frame.group_by(keys).agg(**found) if keys else frame.select(**found)
    quoted = DIALECTS[str(engine)].name
    texts = [
        f"{how}({'*' if column is None else quoted(column)}) AS {quoted(name)}"
        for name, (how, column) in summaries.items()
    ]
    if engine == "spark":
        from pyspark.sql.functions import expr  # type: ignore[import-not-found, unused-ignore]

        return frame.groupBy(*keys).agg(*map(expr, texts))
    shared = [quoted(key) for key in keys]
    return frame.aggregate(", ".join([*shared, *texts]), ", ".join(shared))


def summarise(frame: Any, steps: Steps, values: Sequence[Expr]) -> Floats:
    """Run the frame's query, and return the count, least and greatest of each of `values`."""
    columns = {f"c{place}": value for place, value in enumerate(values)}
    wanted = {name + how: (how, name) for name in columns for how in get_args(Summary)}
    found = fetch(grouped(project(frame, steps, columns, keep=False), [], **wanted))
    return np.array(found.row(0), float).reshape(len(columns), -1)


def tables_of(frame: Any, rows: int) -> Iterator[Table]:
    """Run the frame's query, and yield its rows some at a time."""
    if (engine := engine_of(frame)) == "polars":
        yield from map(table_of, frame.collect_batches(chunk_size=rows, engine="streaming"))
    elif engine == "duckdb":
        yield from (table_of(pl.DataFrame(batch)) for batch in frame.arrow(rows))
    else:  # Spark hands over Python objects, which are far larger than columns.
        schema, found = fetch(frame.limit(0)).schema, frame.toLocalIterator()
        while batch := [row.asDict(recursive=True) for row in islice(found, rows // 10)]:
            yield table_of(pl.DataFrame(batch, schema=schema))


def table_of(rows: pl.DataFrame, columns: Sequence[str] | None = None) -> Table:
    """Return fetched rows as a table."""
    table = Table(rows, columns or rows.columns, rows.height)
    table.name, table.where = FRAME, lambda _: ROW
    return table
