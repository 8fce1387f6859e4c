"""Bisection on the integers."""

from collections.abc import Callable


def first_true(holds: Callable[[int], bool], low: int, high: int) -> int:
    """Return an n in (low, high] such that `holds(n)` is true and `holds(n - 1)` false.

    It is taken to be false at `low` and true at `high`, where it is not called. If it changes
    only once between them, n is the least at which it holds.
    """
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if holds(middle) else (middle, high)
    return high


def first_true_from(holds: Callable[[int], bool], start: int = 1) -> int:
    """As `first_true`, for n from `start` up with no known upper end."""
    low, high = start - 1, start
    while not holds(high):
        low, high = high, 2 * high
    return first_true(holds, low, high)
