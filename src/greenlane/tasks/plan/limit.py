"""Plan the checks that prove an error limit, before any have been made."""

import math
from dataclasses import replace

from greenlane.certify.limit import limits_of
from greenlane.policy.schema import Rule
from greenlane.record import reason
from greenlane.results.plan import Likely, PlanFindings
from greenlane.stats.planning.power import MOST_ERRORS, chance_of_proof, checks_for_chance
from greenlane.stats.proof import errors_allowed, rows_needed
from greenlane.tasks.plan.price import Price, explained

CHANCE = 0.8


def for_limit(rule: Rule, expected_error: float | None, price: Price) -> PlanFindings:
    """Plan for the strictest of the rule's limits."""
    limits = [
        replace(limit.split(len(own)), bound=min(own))
        for limit in limits_of(rule)
        if (own := list(limit.segments.values()) if limit.segments else [limit.bound])
    ]
    limit = max(limits, key=lambda each: each.fewest)
    max_error, alpha = limit.bound, limit.alpha
    checks, factor = rows_needed(max_error, alpha), round(-math.log(alpha), 1)
    textbook = math.ceil(round(factor / max_error, 6))  # The rule of three, at 95%.
    right, fewer = 1 - max_error, checks - 1
    arithmetic = [
        reason(
            "no_error",
            right=right,
            alpha=alpha,
            checks=checks,
            chance=right**checks,
            fewer=fewer,
            more=right**fewer,
        ),
        reason("rule_of_three", factor=factor, textbook=textbook),
        *price.arithmetic(checks),
    ]
    notes, likely = [reason(f"of_{limit.among}_rows")], []
    notes += [reason("strictest")] * (len(limits) > 1 or bool(rule.segment_limits))
    notes += [reason("equal_amounts")] * bool(rule.amount)
    for rate in (max_error / 4, max_error / 2) if expected_error is None else (expected_error,):
        if (rows := checks_for_chance(CHANCE, rate, max_error, alpha, limit.of_total)) is not None:
            chance = chance_of_proof(rows, rate, max_error, alpha, limit.of_total)
            likely.append(Likely(**price.of(rows), expected_error=rate, chance=chance))
        else:
            code = "rate_over_limit" if rate >= max_error else "rate_near_limit"
            notes.append(reason(code, rate=rate, chance=CHANCE, checks=MOST_ERRORS / max_error))
    for each in likely[-1:]:
        rate, allowed = each.expected_error, errors_allowed(each.checks, max_error, alpha)
        arithmetic.append(
            reason(
                "errors_allowed",
                rate=rate,
                checks=each.checks,
                mean=each.checks * rate,
                allowed=allowed,
            )
        )
    notes += [reason("example_rates")] * (expected_error is None)
    return PlanFindings(
        question="max_error",
        reasons=explained(
            [
                reason(
                    f"prove_{limit.among}" if limit.among in ("errors", "rejected") else "prove",
                    checks=checks,
                )
            ],
            arithmetic,
            notes,
        ),
        **price.of(checks),
        **price.of(textbook, "_textbook"),
        confidence_level=rule.confidence_level,
        max_error=max_error,
        likely=tuple(likely),
    )
