"""Turn the settings of a fit into its rule, or say which of them lack a partner."""

from collections.abc import Mapping
from typing import Any

from greenlane import settings
from greenlane.arguments import pick
from greenlane.checks.rows import Rows
from greenlane.errors import InputError
from greenlane.options import RuleOptions
from greenlane.policy.schema import Rule
from greenlane.stats.scales import Axis


def make_rule(options: Mapping[str, Any], rows: Rows | None = None) -> Rule:
    """Without `rows`, the scores are taken to be probabilities."""
    asked, axis = pick(options, RuleOptions), rows.axis if rows else Axis()
    if "threshold" in asked:
        asked["threshold"] = settings.cut(
            "threshold", asked["threshold"], axis.scale, event=axis.event
        )
    rule = Rule(**asked)
    if (rule.review_cost is None) != (rule.error_cost is None):
        raise InputError("A rule by cost needs both `review_cost` and `error_cost`.")
    if rule.set_coverage is None and options.get("set_kind", "smallest") != "smallest":
        raise InputError("`set_kind` needs `set_coverage`.")
    if rule.of == "all" and rule.max_error is None:
        raise InputError("`of=all` says what `max_error` is a share of. Add `max_error=2%`.")
    if rows is None:
        return rule
    if rule.promise == "overall" and (rule.max_error is None or not rows.columns.by):
        raise InputError(
            "`promise=overall` pools the segments' promise. It needs `by` and `max_error`."
        )
    if rule.max_cluster_size is not None and (rows.cluster is None or rule.max_error is None):
        raise InputError("`max_cluster_size` needs `cluster` and `max_error`, with `unit=row`.")
    if rule.threshold is not None:
        rows.refuse_inside_band("threshold", rule.threshold)
        if rows.draw and rows.draw.design.band and rule.max_error is None:
            raise InputError(
                "`threshold` alone would accept rows outside the worksheets' band, of which they "
                "say nothing. Add `max_error`."
            )
    return rule
