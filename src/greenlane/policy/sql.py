"""A policy as one SELECT."""

from collections.abc import Sequence

from greenlane import settings
from greenlane.engines.dialects import DIALECTS
from greenlane.engines.query import select, summary
from greenlane.engines.sql_steps import SqlSteps
from greenlane.engines.steps import Expr
from greenlane.errors import InputError
from greenlane.policy.cascade import router_for, routers_of
from greenlane.policy.cascade_expressions import cascade_expressions
from greenlane.policy.columns import refuse_clashes
from greenlane.policy.expressions import added_expressions
from greenlane.policy.pool import refuse_unseen_rows
from greenlane.policy.router import Router
from greenlane.policy.schema import StoredPolicy


def to_sql(
    policy: StoredPolicy,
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
    refuse_unseen_rows(stage := policy.stage, "SQL")
    if stage.columns.fields:
        raise InputError(
            "A policy that was fitted on one row per document cannot run in SQL. Use `apply`, or "
            "fit on a table or view with one row per field: document, field, score and correct."
        )
    router = router_for(policy).given(scale)
    other_scales = [_other_scale(each, steps, parts) for each in routers_of(router)]
    if policy.cascade is None:
        added = added_expressions(stage, steps, other_scale=other_scales[0])
    else:
        added = cascade_expressions(policy.chain, steps, other_scales=other_scales)
    refuse_clashes([prefix + name for name in added], list(steps.inputs), "The table", prefix)
    return select(steps, parts, {prefix + name: value for name, value in added.items()})


def _other_scale(router: Router, steps: SqlSteps, table: Sequence[str]) -> Expr:
    if (check := router.scale_check) is None:
        return False
    own = SqlSteps(steps.dialect)
    values = check.expressions(own, router.stage.columns.score or "")
    return steps.let(summary(own, table, values, check.any_sign))
