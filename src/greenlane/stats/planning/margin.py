"""The checks that measure a rate to within a margin."""

import math

import numpy as np
from scipy.special import ndtri

from greenlane.stats.arrays import Floats
from greenlane.stats.intervals import interval
from greenlane.stats.search import first_true_from


def z_score(level: float) -> float:
    return float(ndtri((1 + level) / 2))


def textbook_checks(rate: float, margin: float, level: float) -> float:
    """Return z^2 p (1 - p) / margin^2, which takes the count to be normal.

    >>> math.ceil(textbook_checks(0.831, 0.05, 0.95))
    216
    """
    return z_score(level) ** 2 * rate * (1 - rate) / margin**2


def _reach(count: Floats, rows: Floats | int, level: float) -> Floats:
    """Return how far the exact interval's further end lies from the share seen."""
    low, high = interval(count, rows, level)
    return np.asarray(np.maximum(count / rows - low, high - count / rows))


def _worst_count(rows: int, level: float) -> Floats:
    """The interval leans towards one half, so it reaches furthest from a little way off it."""
    counts = np.unique(np.linspace(rows / 2, min(rows, rows / 2 + 3 * rows**0.5), 200).round())
    return counts[[_reach(counts, rows, level).argmax()]]


def exact_checks(rate: float | None, margin: float, level: float) -> tuple[int, int]:
    """Return the fewest checks whose exact interval is within `margin` on both sides, and a count.

    The count is `rate` of the checks, rounded; with no `rate`, the one that reaches furthest.

    >>> exact_checks(1.0, 0.05, 0.95)
    (72, 72)
    """
    if rate is None:
        rows = first_true_from(lambda n: _reach(_worst_count(n, level), n, level)[0] <= margin)
        return rows, int(_worst_count(rows, level)[0])
    rows = first_true_from(lambda n: _reach(np.rint([rate * n]), n, level)[0] <= margin)
    # Rounding the count makes the reach a sawtooth in n, so a slightly smaller n may do.
    teeth = math.ceil(3 / max(min(rate, 1 - rate), 1e-4)) + 10
    fewer = np.arange(max(rows - teeth, 1), rows + 1, dtype=float)
    rows = int(fewer[(_reach(np.rint(rate * fewer), fewer, level) <= margin).argmax()])
    return rows, round(rate * rows)
