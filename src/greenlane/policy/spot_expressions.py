"""Spot checks as an engine's own expressions. `spot_draws.py` and `spot_checks.py` are the
reference, and a row that its id tells apart gets the same number here as there."""

import math
import operator
from collections.abc import Sequence
from functools import reduce

from greenlane.engines import reading
from greenlane.engines.steps import Expr, Steps
from greenlane.io.table import Table
from greenlane.policy.schema import Stage
from greenlane.policy.spot_draws import row_keys
from greenlane.stats.hashing import INCREMENT, LAST_SHIFT, ROUNDS, digest

_DRAW_BITS = 53


def draw_expression(
    stage: Stage, steps: Steps, table: Table, score: Expr, ids: Sequence[str], seed: int
) -> Expr:
    """Return each row's random integer of 53 bits."""
    start, whole = steps.word(digest(str(seed))), stage.unit == "cluster"
    names = _names(steps, table, stage.columns.cluster if whole else ids)
    word = _combine(steps, start, [_digest(steps, name) for name in names])
    if not whole:
        others = [_digest(steps, name) for name in _names(steps, table, row_keys(stage, table))]
        word = steps.let(_combine(steps, word, [_single_bits(steps, score), *others]))
        # An engine's rows have no positions. So those that the id does not tell apart are told
        # apart by all their cells, and exact copies by counting.
        cells = steps.row_hash()
        copy = steps.over("row_number", cells, word, cells)
        apart = _combine(steps, word, [steps.bitwise("xor", cells, copy)])
        alike = not names or reduce(
            operator.or_, [name == "" for name in names], steps.over("count", word, word) > 1
        )
        word = steps.case((alike, apart), otherwise=word)
    return steps.let(steps.bitwise("shift", word, 64 - _DRAW_BITS))


def spot_expressions(
    stage: Stage, steps: Steps, table: Table, decided: Expr, draw: Expr, share: float, floor: int
) -> dict[str, Expr]:
    """Return `spot_check` and `spot_weight`, as `pick_spot_checks` finds them."""
    picked, chance = draw < math.ceil(share * 2**_DRAW_BITS), steps.lit(share)
    if floor and share < 1:
        segment = [decided, *_names(steps, table, stage.segment_columns)]
        order = steps.over("dense_rank", draw, *segment)
        picked |= order <= floor
        units = steps.let(steps.as_double(steps.over("max", order, *segment)))
        shortfall = steps.lit(float(floor))
        if share:
            # The mean of (floor - B)+ has a term for each count below the floor. The unit in
            # place j + 1 works out the term for j, so that the query does not grow with the floor.
            count = steps.let(steps.as_double(order) - 1.0)
            mass = _binomial_mass(steps, count, units, share)
            term = steps.case((order <= floor, (shortfall - count) * mass), otherwise=0.0)
            if stage.unit == "cluster":
                term = term / steps.over("count", draw, *segment, draw)
            shortfall = steps.over("sum", steps.let(term), *segment)
        lifted = steps.least([chance + shortfall / units, 1.0])
        chance = steps.case((units > float(floor), lifted), otherwise=1.0)
    picked = decided & picked
    return {"spot_check": picked, "spot_weight": steps.case((picked, steps.lit(1.0) / chance))}


def _names(steps: Steps, table: Table, columns: Sequence[str]) -> list[Expr]:
    return [reading.name(steps, table.column(column).name) for column in columns]


def _digest(steps: Steps, name: Expr) -> Expr:
    return steps.let(steps.call("digest", name))


def _combine(steps: Steps, state: Expr, parts: Sequence[Expr]) -> Expr:
    """Fold the parts into `state`, as `hashing.combine` does."""

    def stirred(word: Expr, shift: int) -> Expr:
        word = steps.let(word)
        return steps.bitwise("xor", word, steps.bitwise("shift", word, shift))

    for part in parts:
        state = steps.bitwise("plus", steps.bitwise("xor", state, part), steps.word(INCREMENT))
        for shift, factor in ROUNDS:
            state = steps.bitwise("times", stirred(state, shift), steps.word(factor))
        state = stirred(state, LAST_SHIFT)
    return state


def _single_bits(steps: Steps, x: Expr) -> Expr:
    """Return the bits of the nearest 32-bit float, by arithmetic, as no cast gives them.

    At a power of two the logarithm may give either exponent, and both lead to the same bits.
    """
    size = steps.least([steps.call("abs", x), 2.0**128])
    log = steps.call("ln", steps.greatest([size, 1.5 * 2.0**-126])) / math.log(2)
    exponent = steps.let(steps.call("floor", log))
    scaled = size * steps.call("power", 2.0, steps.lit(23.0) - exponent)
    exact, nearest = steps.let(scaled), steps.let(steps.call("floor", scaled + 0.5))
    tie = (nearest - exact == 0.5) & (steps.call("floor", nearest * 0.5) * 2.0 < nearest)
    bits = (exponent + 126.0) * 2.0**23 + steps.case((tie, nearest - 1.0), otherwise=nearest)
    return steps.let(steps.call("as_integer", bits + steps.case((x < 0.0, 2.0**31), otherwise=0.0)))


def _binomial_mass(steps: Steps, count: Expr, trials: Expr, share: float) -> Expr:
    rest = trials - count
    ways = (
        _log_factorial(steps, trials) - _log_factorial(steps, rest) - _log_factorial(steps, count)
    )
    log = ways + count * math.log(share) + rest * math.log1p(-share)
    return steps.call("exp", steps.greatest([log, -600.0]))  # PostgreSQL refuses to underflow.


def _log_factorial(steps: Steps, n: Expr) -> Expr:
    """Return log n! by Stirling's series at n + 9, where it is good to 1e-11."""
    x = n + 9.0
    inverse = steps.lit(1.0) / (x * x)
    series = (((inverse * (-1 / 1680) + 1 / 1260) * inverse - 1 / 360) * inverse + 1 / 12) / x
    surplus = steps.total([steps.call("ln", n + float(step)) for step in range(1, 9)])
    stirling = (x - 0.5) * steps.call("ln", x) - x + math.log(2 * math.pi) / 2
    return steps.let(stirling + series - surplus)
