"""A policy's arithmetic as an engine's own expressions.

PostgreSQL raises an error on underflow and DuckDB on the logarithm of 0, so every argument is kept
well inside the range of a double.
"""

from collections.abc import Sequence

from greenlane.engines.reading import Number
from greenlane.engines.steps import Expr, Steps
from greenlane.policy.schema import Ranking
from greenlane.stats.scales import MAX_LOG_ODDS, NEGLIGIBLE, Axis

_TINY = 1e-100
_ENDLESS = 1e30  # Stands in for infinity, which not every engine can write.


def claim(steps: Steps, axis: Axis, score: Expr) -> Expr:
    """Return the probability that a score states, as `Axis.claim` does."""
    if axis.is_probability:
        return score
    if not axis.makes_claim:
        return steps.as_double(steps.lit(None))
    odds = steps.let(steps.call("exp", steps.clip(score, -700.0, 700.0)))
    return odds / (odds + 1.0) if axis.scale == "logit" else odds


def interpolate(
    steps: Steps, knots: Sequence[float], tables: Sequence[Sequence[float]], x: Expr, row: Expr = 0
) -> Expr:
    """Look `x` up in one of `tables`: linear between the knots, flat outside them."""
    values = [value for table in tables for value in table]
    if len(knots) == 1:
        return steps.let(steps.pick(values, row))
    x = steps.clip(x, knots[0], knots[-1])
    piece = steps.search(knots[1:-1], x)
    cell = steps.let(piece + row * len(knots))
    start, stop = (steps.let(steps.pick(ends, piece)) for ends in (knots[:-1], knots[1:]))
    low, high = (steps.let(steps.pick(values, at, exact=False)) for at in (cell, cell + 1))
    along = _flushed(steps, _flushed(steps, x - start, NEGLIGIBLE) / (stop - start))
    return steps.let(steps.case((x >= stop, high), otherwise=low + (high - low) * along))


def learnt_log_odds(
    steps: Steps,
    ranking: Ranking,
    axis: Axis,
    score: Expr,
    places: Sequence[Expr],
    numbers: Sequence[Number],
) -> Expr:
    """Return the log-odds of no error, given each row's place in each category and its numbers."""
    stated = _log_odds(steps, axis, score)
    total = interpolate(steps, ranking.knots, [ranking.values], stated)
    clipped = steps.clip(stated, -ranking.clip, ranking.clip)
    for term, place in zip(ranking.categories, places, strict=True):
        total += steps.pick([*term.shifts, 0.0], place)
        total += steps.pick([*term.slopes, 0.0], place) * clipped
    for each, cell in zip(ranking.numbers, numbers, strict=True):
        x = steps.let(steps.case((cell.signed, cell.value / 100.0), otherwise=cell.value))
        known = steps.let(steps.case((x.is_null(), 0.0), otherwise=x))
        found = interpolate(steps, each.knots, [each.values], known)
        total += steps.case((x.is_null(), each.missing), otherwise=found)
    return steps.let(total)


def _log_odds(steps: Steps, axis: Axis, score: Expr) -> Expr:
    """Return the stated log-odds of no error, as `Axis.log_odds` does."""

    def log(value: Expr) -> Expr:
        value = steps.let(value)
        found = steps.call("ln", steps.clip(value, NEGLIGIBLE, 1.0))
        return steps.case((value < NEGLIGIBLE, -_ENDLESS), otherwise=found)

    one, limit = steps.lit(1.0), MAX_LOG_ODDS if axis.makes_claim else 30.0
    if axis.is_probability:
        score = log(score) - log(one - score)
    elif axis.scale == "logprob":
        x = _flushed(steps, steps.clip(score, -100.0, 0.0))
        series = score * -1.0 * (x * (x * (x / 24.0 + 1 / 6) + 0.5) + 1.0)  # 1 - exp(x), near 0.
        score = score - log(steps.case((x > -1e-3, series), otherwise=one - steps.call("exp", x)))
    z = _flushed(steps, score * float(axis.sign) - axis.center)
    if not axis.anchored:
        distance = z / (3 * axis.spread)
        size = steps.call("asinh", steps.call("abs", distance)) * 3.0  # Spark's is poor below 0.
        z = steps.let(steps.case((distance < 0.0, size * -1.0), otherwise=size))
    return steps.clip(z, -limit, limit)


def _flushed(steps: Steps, value: Expr, least: float = _TINY) -> Expr:
    value = steps.let(value)
    return steps.let(steps.case((steps.call("abs", value) < least, 0.0), otherwise=value))
