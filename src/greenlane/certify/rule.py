"""Turn the settings of a fit into its rule, or say which of them lack a partner."""

from collections.abc import Mapping
from typing import Any

from greenlane import settings
from greenlane.arguments import pick
from greenlane.checks.rows import Rows
from greenlane.errors import InputError
from greenlane.io.keys import segment_name
from greenlane.options import RuleOptions
from greenlane.policy.schema import OTHERS, Rule
from greenlane.stats.scales import Axis
from greenlane.words import listed


def make_rule(options: Mapping[str, Any], rows: Rows | None = None) -> Rule:
    """Without `rows`, the scores are taken to be probabilities."""
    asked, axis = pick(options, RuleOptions), rows.axis if rows else Axis()
    if "threshold" in asked:
        asked["threshold"] = settings.cut(
            "threshold", asked["threshold"], axis.scale, event=axis.event
        )
    house_rules = [name for name in ("nonblank", "required") if asked.pop(name, None)]
    if isinstance(limits := asked.get("max_error"), Mapping):
        asked |= {"max_error": max(limits.values()), "segment_limits": limits}
    if isinstance(asked.get("error_cost"), str):
        asked["cost_column"] = asked.pop("error_cost")
    for name in ("amount", "cost_column"):
        if rows and name in asked:
            asked[name] = rows.table.column(asked[name]).name
    rule = Rule(**asked)
    if rule.amount is not None and not rule.has_limit:
        raise InputError("`amount` says how errors count in a limit. Add `max_error=2%`.")
    if house_rules and not rule.decides:
        raise InputError(f"`{house_rules[0]}` is part of a rule. Add one, such as `max_error=2%`.")
    if (rule.review_cost is None) != ((rule.error_cost or rule.cost_column) is None):
        raise InputError("A rule by cost needs both `review_cost` and `error_cost`.")
    if rule.set_coverage is None and options.get("set_kind", "smallest") != "smallest":
        raise InputError("`set_kind` needs `set_coverage`.")
    if rule.of == "all" and rule.max_error is None:
        raise InputError("`of=all` says what `max_error` is a share of. Add `max_error=2%`.")
    if rows is None:
        return rule
    if rule.segment_limits:
        _check_names(rule.segment_limits, rows)
    if rule.promise == "overall" and not (rule.has_limit and rows.columns.by):
        raise InputError(
            "`promise=overall` pools the segments' promise. It needs `by` and `max_error`."
        )
    if rule.max_cluster_size is not None and (rows.clusters is None or not rule.has_limit):
        raise InputError("`max_cluster_size` needs `cluster` and `max_error`, with `unit=row`.")
    if rule.threshold is not None:
        rows.refuse_inside_band("threshold", rule.threshold)
        if rows.draw and rows.draw.design.band and rule.max_error is None:
            raise InputError(
                "`threshold` alone would accept rows outside the worksheets' band, of which they "
                "say nothing. Add `max_error`."
            )
    return rule


def _check_names(limits: Mapping[str, float], rows: Rows) -> None:
    if rows.segment is None:
        raise InputError(
            "A `max_error` for each segment needs `by`, with a column that describes whole rows "
            "or documents."
        )
    known = list(map(segment_name, rows.segment_keys))
    if rows.classes and rows.classes.layout.by_answer:
        known = list(rows.classes.layout.names)
    if unknown := [name for name in limits if name not in (*known, OTHERS)]:
        raise InputError(
            f"`max_error` has a limit for {listed(unknown)}, but the segments are "
            f"{listed(known)}. Correct the name, or leave it out."
        )
