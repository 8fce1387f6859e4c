"""Put steps together as one SELECT that returns a table's columns and some more."""

from collections.abc import Callable, Mapping, Sequence

from greenlane.engines.dialects import Duckdb, Postgresql, Sqlite
from greenlane.engines.sql_steps import Sql, SqlSteps
from greenlane.engines.steps import Expr
from greenlane.io.lazy import WORKING

SOURCE, ORDER = f"{WORKING}source", f"{WORKING}order"
_ROW, _ADDED = f"{WORKING}row", f"{WORKING}added"


def projections(steps: SqlSteps, source: str = "") -> list[dict[str, str]]:
    """Return the working columns of each stage by name, beginning with copies of the inputs."""
    dialect = steps.dialect
    inputs = {alias: source + dialect.name(name) for name, alias in steps.inputs.items()}
    if isinstance(dialect, Sqlite):  # Compare case-sensitively, whatever the collation.
        inputs = {alias: f"{column} COLLATE BINARY" for alias, column in inputs.items()}
    if isinstance(dialect, Duckdb) and steps.has_windows:  # A window loses the order of rows.
        inputs[ORDER] = "ROW_NUMBER() OVER ()"
    return [inputs, *({name: str(x) for name, x in stage.items()} for stage in steps.stages)]


def named(columns: Mapping[str, Expr]) -> list[str]:
    return [f"{value} AS {name}" for name, value in columns.items()]


def select(steps: SqlSteps, table: Sequence[str], added: Mapping[str, Expr]) -> str:
    """Return the query. The columns of `table` are not known, so each dialect has its own way to
    leave out the working columns."""
    dialect, stages = steps.dialect, projections(steps, f"{SOURCE}.")
    source = ".".join(map(dialect.name, table)) + f" AS {SOURCE}"
    results = named({dialect.name(name): value for name, value in added.items()})
    if isinstance(dialect, Sqlite):
        # The results follow from the inputs, so they can be joined back on those. SQLite indexes
        # that join after GROUP BY, but after DISTINCT it compares every pair of rows.
        chain, last = _chain([], stages, source, dialect.fence)
        found = _select([*stages[0], *results], last) + f"\nGROUP BY {', '.join(stages[0])}"
        same = " AND ".join(f"{_ADDED}.{alias} IS {value}" for alias, value in stages[0].items())
        columns = [f"{SOURCE}.*", *(f"{_ADDED}.{dialect.name(name)}" for name in added)]
        return _select(columns, f"{source} LEFT JOIN (\n{chain}\n{found}\n) AS {_ADDED} ON {same}")
    if isinstance(dialect, Postgresql):
        carried, kept = f"{SOURCE} AS {_ROW}", f"({_ROW}).*"
    else:
        working = ", ".join(name for stage in stages for name in stage)
        carried, kept = (
            "*",
            f"* {'EXCLUDE' if isinstance(dialect, Duckdb) else 'EXCEPT'} ({working})",
        )
    chain, last = _chain([carried], stages, source, dialect.fence)
    query = _select([kept, *results], f"(\n{chain}\nSELECT * FROM {last}\n) AS {_ADDED}")
    return query + f"\nORDER BY {ORDER}" * (ORDER in stages[0])


def summary(
    steps: SqlSteps,
    table: Sequence[str],
    values: Sequence[Expr],
    result: Callable[[list[list[Expr]]], Expr],
) -> Expr:
    """Return a subquery for `result` of the count, least and greatest of each of `values`."""
    dialect, columns = steps.dialect, [steps.let(value) for value in values]
    source = ".".join(map(dialect.name, table)) + f" AS {SOURCE}"
    chain, last = _chain([], projections(steps, f"{SOURCE}."), source, dialect.fence, "summary")
    found = [[Sql(f"{how}({x})", dialect) for how in ("COUNT", "MIN", "MAX")] for x in columns]
    return Sql(f"({chain}\nSELECT COALESCE({result(found)}, FALSE) FROM {last})", dialect)


def _chain(
    carried: list[str], stages: list[dict[str, str]], source: str, fence: str, name: str = "step"
) -> tuple[str, str]:
    """Return a WITH clause that has one query for each stage, and the name of the last."""
    queries = []
    for number, stage in enumerate(stages):
        query = _select([*carried, *named(stage)], source)
        carried, source = ["*"], f"{WORKING}{name}_{number}"
        queries.append(f"{source} AS ({query}{fence})")
    return "WITH " + ",\n".join(queries), source


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
