"""A policy as one SELECT."""

from collections.abc import Sequence
from typing import Any

from greenlane import settings
from greenlane.arguments import settled
from greenlane.engines.dialects import DIALECTS
from greenlane.engines.query import select, summary
from greenlane.engines.sql_steps import SqlSteps
from greenlane.engines.steps import Expr
from greenlane.errors import InputError
from greenlane.options import ApplyOptions
from greenlane.policy.apply import spot_rule
from greenlane.policy.cascade import router_for, routers_of
from greenlane.policy.columns import refuse_clashes
from greenlane.policy.engine_columns import engine_columns
from greenlane.policy.pool import refuse_unseen_rows
from greenlane.policy.router import Router
from greenlane.policy.schema import Classes, StoredPolicy


def to_sql(
    policy: StoredPolicy,
    *,
    table: str | Sequence[str],
    dialect: str,
    cells: str | None = None,
    **options: Any,
) -> str:
    """Return a query for the columns of `table`, followed by those that `apply` adds.

    A dot in `table` separates a schema from a name. Give a list of the parts if one holds a dot.
    `options` are those of `apply`.
    """
    how, stage = settled(options, ApplyOptions), policy.stage
    known = "postgresql" if dialect == "postgres" else dialect
    kinds = _array_column(stage.classes, how["score"], cells)
    steps = SqlSteps(DIALECTS[settings.choice("dialect", known, DIALECTS)], kinds)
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
    router, prefix = router_for(policy).given(how["scale"]), how["prefix"]
    score = None if policy.cascade else how["score"]
    other_scales = [_other_scale(each, steps, parts, score) for each in routers_of(router)]
    added = engine_columns(router, steps, how, spot_rule(stage, how), other_scales=other_scales)
    refuse_clashes([prefix + name for name in added], list(steps.inputs), "The table", prefix)
    return select(steps, parts, {prefix + name: value for name, value in added.items()})


def _array_column(classes: Classes | None, score: str | None, cells: str | None) -> dict[str, str]:
    """Return the column that holds arrays, if one does, since a query cannot ask."""
    # Fitted on one column, a policy does not record whether that held arrays. Their classes are
    # numbered, and so are those of one number with labels of 0 and 1.
    in_doubt = classes and len(classes.columns) == 1 and classes.names == ("0", "1")
    if cells is not None and not in_doubt:
        raise InputError("`cells` is only for classes 0 and 1 in one column. Leave it out.")
    if classes is None or classes.by_name:
        return {}
    column = score or classes.columns[0]
    if in_doubt and cells is None:
        raise InputError(
            f"Does column {column!r} hold an array for both classes, or one number for class 1? "
            "Add `cells=array` or `cells=number`."
        )
    if cells is not None:
        is_array = settings.choice("cells", cells, ("array", "number")) == "array"
    else:
        is_array = bool(score) if len(classes.columns) > 1 else len(classes.names) > 2
    return {column: "array"} if is_array else {}


def _other_scale(router: Router, steps: SqlSteps, table: Sequence[str], score: str | None) -> Expr:
    if (check := router.scale_check) is None:
        return False
    own = SqlSteps(steps.dialect, steps.kinds)
    return steps.let(summary(own, table, check.expressions(own, score, None), check.any_sign))
