"""A policy as one SELECT."""

from collections.abc import Sequence

from greenlane import settings
from greenlane.engines.dialects import DIALECTS
from greenlane.engines.query import select, summary
from greenlane.engines.sql_steps import SqlSteps
from greenlane.engines.steps import Expr
from greenlane.errors import InputError
from greenlane.policy.columns import refuse_clashes
from greenlane.policy.expressions import added_expressions
from greenlane.policy.pool import refuse_unseen_rows
from greenlane.policy.scale_check import ScaleCheck, is_stated
from greenlane.policy.schema import Stage


def to_sql(
    stage: Stage,
    *,
    table: str | Sequence[str],
    dialect: str,
    prefix: str = "",
    scale: str | None = None,
) -> str:
    """Return a query for the columns of `table`, followed by those that `apply` adds.

    A dot in `table` separates a schema from a name. Give a list of the parts if one holds a dot.
    """
    known = "postgresql" if dialect == "postgres" else dialect
    steps = SqlSteps(DIALECTS[settings.choice("dialect", known, DIALECTS)])
    parts = table.split(".") if isinstance(table, str) else list(table)
    if not parts or not all(parts):
        raise InputError(
            f"`table={table}` is not a table's name. Give one like `table=sales.rows`."
        )
    refuse_unseen_rows(stage, "SQL")
    if stage.columns.fields:
        raise InputError(
            "A policy that was fitted on one row per document cannot run in SQL. Use `apply`, or "
            "fit on a table or view with one row per field: document, field, score and correct."
        )
    other_scale: Expr = False
    if not is_stated(stage, scale):
        check, own = ScaleCheck(stage), SqlSteps(steps.dialect)
        values = check.expressions(own, stage.columns.score or "")
        other_scale = steps.let(summary(own, parts, values, check.any_sign))
    added = added_expressions(stage, steps, other_scale=other_scale)
    refuse_clashes([prefix + name for name in added], list(steps.inputs), "The table", prefix)
    return select(steps, parts, {prefix + name: value for name, value in added.items()})
