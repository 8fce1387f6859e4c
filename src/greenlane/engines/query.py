"""Put steps together as one SELECT that returns a table's columns and some more."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass

from greenlane.engines.dialects import Duckdb, SqlDialect, Sqlite
from greenlane.engines.dialects.base import SOURCE
from greenlane.engines.sql_steps import ROW_HASH, Sql, SqlSteps, working_names
from greenlane.engines.steps import Expr
from greenlane.errors import InputError
from greenlane.io.lazy import WORKING

ORDER = f"{WORKING}order"
_ROW, _ADDED = f"{WORKING}row", f"{WORKING}added"


@dataclass(frozen=True, slots=True)
class Projection:
    """One stage's working columns. Those that no later stage reads are dropped, or a policy with
    many classes would soon pass an engine's limit on columns."""

    new: dict[str, str]
    kept: list[str]
    dropped: list[str]

    @property
    def names(self) -> list[str]:
        return [*self.kept, *self.new]


def projections(steps: SqlSteps, results: Iterable[Expr], source: str = "") -> list[Projection]:
    """Return the stages that `results` need, beginning with copies of the inputs."""
    dialect = steps.dialect
    inputs = {alias: source + dialect.name(name) for name, alias in steps.inputs.items()}
    if steps.hashes_rows:
        inputs[ROW_HASH] = dialect.templates["row_hash"]
    if isinstance(dialect, Sqlite):  # Compare case-sensitively, whatever the collation.
        inputs = {alias: f"{column} COLLATE BINARY" for alias, column in inputs.items()}
    needed = {name for value in results for name in working_names(value)}
    if isinstance(dialect, Duckdb) and steps.has_windows:  # A window loses the order of rows.
        inputs[ORDER] = "ROW_NUMBER() OVER ()"
        needed.add(ORDER)
    stages = []  # From the last to the first, each with the names that are read after it.
    for stage in reversed(steps.stages):
        if new := {name: str(value) for name, value in stage.items() if name in needed}:
            stages.append((new, needed))
            needed = needed.union(*map(working_names, new.values()))
    found = [Projection(inputs, [], [])]
    for new, later in reversed(stages):
        before = found[-1].names
        kept = [name for name in before if name in later]
        found.append(Projection(new, kept, [name for name in before if name not in later]))
    return found


def named(columns: Mapping[str, Expr]) -> list[str]:
    return [f"{value} AS {name}" for name, value in columns.items()]


def all_but(dialect: SqlDialect, names: Sequence[str]) -> str:
    return f"* {dialect.exclude} ({', '.join(names)})" if names else "*"


def select(steps: SqlSteps, table: Sequence[str], added: Mapping[str, Expr]) -> str:
    """Return the query. The columns of `table` are not known, so each dialect has its own way to
    carry them through the stages."""
    dialect = steps.dialect
    _limit_columns(dialect, len(steps.inputs) + len(added))
    source = ".".join(map(dialect.name, table)) + f" AS {SOURCE}"
    results = {dialect.name(name): value for name, value in added.items()}
    if isinstance(dialect, Sqlite):
        return _joined(steps, source, results)
    stages = projections(steps, added.values(), f"{SOURCE}.")
    if len(stages) > dialect.most_starred:
        own, row = dialect.templates["unpack"].format(_ROW), dialect.templates["row"]
        carried = [[f"{row} AS {_ROW}"], *([_ROW, *stage.kept] for stage in stages[1:])]
    else:
        own = all_but(dialect, stages[-1].names)
        carried = [[all_but(dialect, stage.dropped)] for stage in stages]
    chain, last = _chain(dialect, stages, carried, source)
    rows = f"(\n{chain}\nSELECT * FROM {last}\n) AS {_ADDED}"
    query = _select([own, *dialect.results(results)], rows)
    query += f"\nORDER BY {ORDER}" * (ORDER in stages[0].new)
    if len(query) > dialect.most_characters:
        raise InputError(
            f"The query has {len(query):,} characters, and {dialect.title} takes "
            f"{dialect.most_characters:,}. Fit with fewer segments or a simpler `method`, or use "
            "`apply` on an export of the table."
        )
    return query


def _joined(steps: SqlSteps, source: str, results: Mapping[str, Expr]) -> str:
    """The results follow from the inputs, so they can be joined back on those. SQLite indexes that
    join after GROUP BY, but after DISTINCT it compares every pair of rows."""
    keys = [*steps.inputs.values(), *[ROW_HASH] * steps.hashes_rows]
    stages = projections(steps, [*keys, *results.values()], f"{SOURCE}.")
    chain, last = _chain(steps.dialect, stages, [stage.kept for stage in stages], source)
    # By number, since SQLite would take "probability_a" and "probability_A" for one column.
    numbered = {f"{WORKING}out_{n}": value for n, value in enumerate(results.values())}
    found = _select([*keys, *named(numbered)], last) + f"\nGROUP BY {', '.join(keys)}"
    same = " AND ".join(f"{_ADDED}.{key} IS {stages[0].new[key]}" for key in keys)
    columns = [f"{SOURCE}.*", *named(dict(zip(results, numbered, strict=True)))]
    return _select(columns, f"{source} LEFT JOIN (\n{chain}\n{found}\n) AS {_ADDED} ON {same}")


def summary(
    steps: SqlSteps,
    table: Sequence[str],
    values: Sequence[Expr],
    result: Callable[[list[list[Expr]]], Expr],
) -> Expr:
    """Return a subquery for `result` of the count, least and greatest of each of `values`."""
    dialect, columns = steps.dialect, [steps.let(value) for value in values]
    source = ".".join(map(dialect.name, table)) + f" AS {SOURCE}"
    stages = projections(steps, columns, f"{SOURCE}.")
    chain, last = _chain(dialect, stages, [stage.kept for stage in stages], source, "summary")
    found = [[Sql(f"{how}({x})", dialect) for how in ("COUNT", "MIN", "MAX")] for x in columns]
    return Sql(f"({chain}\nSELECT COALESCE({result(found)}, FALSE) FROM {last})", dialect)


def _chain(
    dialect: SqlDialect,
    stages: Sequence[Projection],
    carried: Sequence[Sequence[str]],
    source: str,
    name: str = "step",
) -> tuple[str, str]:
    """Return a WITH clause that has one query for each stage, and the name of the last."""
    _limit_columns(dialect, 1 + max(len(stage.names) for stage in stages))
    queries = []
    for number, (stage, old) in enumerate(zip(stages, carried, strict=True)):
        query, source = _select([*old, *named(stage.new)], source), f"{WORKING}{name}_{number}"
        queries.append(f"{source} AS ({query}{dialect.fence})")
    return "WITH " + ",\n".join(queries), source


def _limit_columns(dialect: SqlDialect, columns: int) -> None:
    if columns > dialect.most_columns:
        raise InputError(
            f"The query needs {columns:,} columns at once, and {dialect.title} takes "
            f"{dialect.most_columns:,}. If the classes have a column each, put them in one array "
            "and name it with `score=COLUMN`. Or use `apply` on an export of the table."
        )


def _select(columns: Sequence[str], source: str) -> str:
    return "SELECT\n  " + ",\n  ".join(columns) + f"\nFROM {source}"
