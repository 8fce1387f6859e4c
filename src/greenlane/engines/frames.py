"""A lazy frame of any engine: add columns to it, or fetch some of its rows."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np
import polars as pl

from greenlane.engines.dialects import DIALECTS
from greenlane.engines.polars_steps import PolarsSteps
from greenlane.engines.query import ORDER, named, projections
from greenlane.engines.sql_steps import SqlSteps
from greenlane.engines.steps import Expr, Steps
from greenlane.io.lazy import WORKING, column_names, engine_of, fetch
from greenlane.io.table import Table
from greenlane.stats.arrays import Floats

FRAME, ROW = "the frame", "A row of the frame"  # An engine's rows have no numbers to be named by.


def outline(frame: Any) -> Table:
    """Return a table with the frame's columns and no rows, in which to look up their names."""
    names = column_names(frame)
    return Table(pl.DataFrame(schema=[str(place) for place in range(len(names))]), names, 0)


def steps_for(frame: Any) -> Steps:
    if (engine := engine_of(frame)) == "polars":
        return PolarsSteps(frame.collect_schema())
    types = frame.dtypes if engine == "spark" else zip(frame.columns, frame.types, strict=True)
    texts = {
        name
        for name, kind in types
        if str(kind).lower().startswith(("varchar", "string")) and not str(kind).endswith("]")
    }
    return SqlSteps(DIALECTS[str(engine)], texts)


def project(frame: Any, steps: Steps, added: Mapping[str, Expr], *, keep: bool = True) -> Any:
    """Return a frame of the same kind with the `added` columns: after its own, or else alone."""
    if not isinstance(steps, SqlSteps):
        for stage in steps.stages:
            frame = frame.with_columns(**stage)
        own = [~pl.selectors.starts_with(WORKING)] * keep
        return frame.select(*own, *(value.alias(name) for name, value in added.items()))
    stages = projections(steps)
    working = [name for stage in stages for name in stage]
    results = named({steps.dialect.name(name): value for name, value in added.items()})
    if engine_of(frame) == "spark":
        for stage in stages:
            frame = frame.selectExpr("*", *named(stage))
        return frame.selectExpr(*["*"] * keep, *results).drop(*working)
    for stage in stages:
        frame = frame.project(", ".join(["*", *named(stage)]))
    frame = frame.order(ORDER) if ORDER in working else frame
    return frame.project(", ".join([f"* EXCLUDE ({', '.join(working)})"] * keep + results))


def summarise(frame: Any, steps: Steps, values: Sequence[Expr]) -> Floats:
    """Run the frame's query, and return the count, least and greatest of each of `values`."""
    import narwhals as nw

    columns = {f"c{place}": value for place, value in enumerate(values)}
    hows = ("count", "min", "max")
    wanted = {c + how: getattr(nw.col(c), how)() for c in columns for how in hows}
    found = nw.from_native(project(frame, steps, columns, keep=False)).select(**wanted)
    return np.array(fetch(found.to_native()).row(0), float).reshape(-1, len(hows))


def tables_of(frame: Any, rows: int) -> Iterator[Table]:
    """Run the frame's query, and yield its rows some at a time."""
    if (engine := engine_of(frame)) == "polars":
        yield from map(table_of, frame.collect_batches(chunk_size=rows, engine="streaming"))
    elif engine == "duckdb":
        yield from (table_of(pl.DataFrame(batch)) for batch in frame.to_arrow_reader(rows))
    else:  # Spark hands over Python objects, which are far larger than columns.
        schema, found = fetch(frame.limit(0)).schema, frame.toLocalIterator()
        while batch := [row.asDict(recursive=True) for row in islice(found, rows // 10)]:
            yield table_of(pl.DataFrame(batch, schema=schema))


def table_of(rows: pl.DataFrame, columns: Sequence[str] | None = None) -> Table:
    """Return fetched rows as a table."""
    table = Table(rows, columns or rows.columns, rows.height)
    table.name, table.where = FRAME, lambda _: ROW
    return table
