"""All the columns of `apply`, for any policy, as an engine's own expressions."""

from collections.abc import Sequence

from greenlane.engines.frames import named_table
from greenlane.engines.steps import Expr, Steps
from greenlane.io.roles import several
from greenlane.io.table import Table
from greenlane.options import ApplyOptions
from greenlane.policy.cascade import CascadeRouter, refuse_other_score
from greenlane.policy.cascade_expressions import cascade_expressions
from greenlane.policy.class_expressions import ClassRouting
from greenlane.policy.expressions import Routing
from greenlane.policy.reasons import DECISIONS
from greenlane.policy.router import Router
from greenlane.policy.spot_expressions import draw_expression, spot_expressions


def engine_columns(
    router: Router,
    steps: Steps,
    how: ApplyOptions,
    spot: tuple[float, int] | None,
    *,
    table: Table | None = None,
    other_scales: Sequence[Expr] = (),
) -> dict[str, Expr]:
    """Return the columns to add, with spot checks at that share and floor.

    `table` has the names of the data's columns, if they are known. `other_scales` has, for each
    stage, whether the data seems to be on another scale.
    """
    stage = router.stage
    if isinstance(router, CascadeRouter):
        refuse_other_score(router.chain, how["score"])
        added, score = cascade_expressions(
            router.chain, steps, table=table, other_scales=other_scales
        )
    else:
        other_scale = other_scales[0] if other_scales else False
        routing = (
            Routing(stage, steps, table, other_scale)
            if stage.classes is None
            else ClassRouting(stage, stage.classes, steps, table, other_scale)
        )
        added, score = routing.columns(how["score"]), routing.score
    if spot is None:
        return added
    ids = several(how["id"])
    if table is None:  # Then only the columns that the policy and `id` name are sure to be there.
        named = [*ids, *stage.columns.by, *stage.rule_columns]
        table = named_table([*dict.fromkeys([*named, *stage.columns.cluster])])
    draw = draw_expression(stage, steps, table, score, ids, how["seed"])
    decided = steps.let(added["decision"] != DECISIONS[1])
    return added | spot_expressions(stage, steps, table, decided, draw, *spot)
