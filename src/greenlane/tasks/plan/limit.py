"""Plan the checks that prove an error limit, before any have been made."""

import math

from greenlane.results.plan import Likely, Plan, Price
from greenlane.stats.planning.power import MOST_ERRORS, chance_of_proof, checks_for_chance
from greenlane.stats.proof import errors_allowed, rows_needed
from greenlane.words import count, score, setting

CHANCE = 0.8


def for_limit(max_error: float, expected_error: float | None, level: float, price: Price) -> Plan:
    budget = 1 - level
    checks, odds = rows_needed(max_error, budget), -math.log(budget)
    # The rule of three, at 95%.
    factor = round(odds, 1)
    textbook = math.ceil(round(factor / max_error, 6))
    arithmetic = [
        f"At exactly {setting(max_error)}, the chance of no error in {count(checks, 'check')} is "
        f"{score(1 - max_error)}^{checks} = {(1 - max_error) ** checks:.4g}, which is "
        f"within {budget:.6g}. In {checks - 1:,} it is {(1 - max_error) ** (checks - 1):.4g}.",
        f"Textbook: {factor:g} / {max_error:g}, rounded up to {textbook:,}.",
        *price.arithmetic(checks),
    ]
    notes = [
        "These are checks of rows that would be accepted, drawn at random. If half of all rows "
        "would be, a draw from all rows takes about twice as many. Rows of one document can count "
        "as little as one check, and each segment with its own promise needs this many and more."
    ]
    likely = []
    for rate in (max_error / 4, max_error / 2) if expected_error is None else (expected_error,):
        if (rows := checks_for_chance(CHANCE, rate, max_error, budget)) is not None:
            chance = chance_of_proof(rows, rate, max_error, budget)
            likely.append(Likely(**price.of(rows), expected_error=rate, chance=chance))
        elif rate >= max_error:
            notes.append(
                f"An error rate of {setting(rate)} is not below the limit, so more checks will "
                "not prove it. Accept fewer rows, or loosen the limit."
            )
        else:
            notes.append(
                f"An error rate of {setting(rate)} is so near the limit that an {CHANCE:.0%} "
                f"chance takes over {MOST_ERRORS / max_error:,.0f} checks."
            )
    for each in likely[-1:]:
        arithmetic.append(
            f"At {setting(each.expected_error)}, {each.checks:,} checks hold "
            f"{each.checks * each.expected_error:,.1f} errors on average. One test would pass with "
            f"up to {errors_allowed(each.checks, max_error, budget):,}; `greenlane fit` tries many "
            "thresholds, and the chance shown allows for that."
        )
    if expected_error is None:
        notes.append("The true error rates are examples. Give your own with `expected_error`.")
    return Plan(
        question="max_error",
        statement=(
            f"{count(checks, 'check')} with no error at all prove a limit of {setting(max_error)}, "
            f"with {setting(level)} confidence."
        ),
        **price.of(checks),
        **price.of(textbook, "_textbook"),
        confidence_level=level,
        max_error=max_error,
        likely=tuple(likely),
        arithmetic=tuple(arithmetic),
        notes=tuple(notes),
    )
