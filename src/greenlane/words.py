"""Numbers as they are written in sentences and tables."""

import math
from collections.abc import Iterable
from decimal import Decimal
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from greenlane.stats.scales import Axis


def percent(share: float | None) -> str:
    """Write a share with enough digits to tell it from 0 and from 100%.

    >>> percent(0.855), percent(0.02), percent(0.99962), percent(0.00004)
    ('85.5%', '2.0%', '99.96%', '0.004%')
    """
    if share is None:
        return "-"
    gap = 100 * min(abs(share), abs(1 - share))
    if gap < 1e-9:
        return f"{share:.0%}"
    decimals = 1 if gap >= 0.95 else max(2, -math.floor(math.log10(gap * 1.05)))
    return f"{share:.{decimals}%}"


def setting(share: float) -> str:
    """Write a share that the user chose, as they would.

    >>> setting(0.02), setting(0.0125)
    ('2%', '1.25%')
    """
    return f"{score(float(f'{100 * share:.6g}'))}%"


def score(value: float | None, digits: int = 15) -> str:
    """Write a score or a threshold in full, less the noise of floating point."""
    if value is None:
        return "-"
    short = float(f"{value:.{digits}g}")
    if short and not 1e-6 <= abs(short) < 1e12:
        return repr(short)
    return f"{Decimal(repr(short + 0.0)).normalize():f}"


def on_scale(value: float | None, scale: str, digits: int = 15) -> str:
    """Write a stored score as the user's file has it. Percents are stored as fractions.

    A percent up to 1 gets its sign, without which it would be typed back as a fraction.

    >>> on_scale(0.9867, "percent"), on_scale(0.005, "percent"), on_scale(0.005, "probability")
    ('98.67', '0.5%', '0.005')
    """
    if value is None or scale != "percent":
        return score(value, digits)
    text = score(round(100 * value, 13), digits)
    return text + "%" * (0 < float(text) <= 1)


def score_range(low: float, high: float, scale: str) -> str:
    """Write a range of stored scores as `band` takes it.

    >>> score_range(0.9, 0.95, "percent"), score_range(0.005, 0.02, "percent")
    ('90 to 95', '0.5% to 2%')
    """
    ends = [on_scale(end, scale) for end in dict.fromkeys((low, high))]
    sign = "%" * any("%" in end for end in ends)
    return " to ".join(end.removesuffix("%") + sign for end in ends)


def is_weighted(share: float | None, part: float, whole: float) -> bool:
    """Return whether `share` is anything but the ratio of these counts."""
    return share is not None and whole > 0 and not math.isclose(share, part / whole, abs_tol=1e-9)


def rate(share: float | None, part: float, whole: float) -> str:
    """Write a rate that stands beside the counts `part` and `whole`.

    >>> rate(0.02, 2, 100), rate(0.005, 2, 100)
    ('2.0%', '0.50% after weighting')
    """
    return percent(share) + " after weighting" * is_weighted(share, part, whole)


def count(number: float, noun: str) -> str:
    """Return "1 row" or "2,000 rows"."""
    return f"{number:,.0f} {noun}{'' if round(number) == 1 else 's'}"


def money(amount: float | None) -> str:
    return "-" if amount is None else f"{amount:,.{0 if abs(amount) >= 100 else 2}f}"


def listed(values: Iterable[object], most: int = 12) -> str:
    """Return the first few values, quoted and cut short, for a message."""
    shown = [repr(value) for value in values]
    cut = [text if len(text) <= 60 else f"{text[:56]}...{text[-1]}" for text in shown[:most]]
    return ", ".join(cut) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")


def rank_range(axis: "Axis", start: float, stop: float) -> str:
    """Write a range of ranks as the scores that it holds."""
    first, last = (on_scale(axis.flip(end), axis.scale) for end in (start, stop))
    if math.isinf(start):
        return (
            "all scores"
            if math.isinf(stop)
            else f"scores {'above' if axis.sign < 0 else 'below'} {last}"
        )
    if math.isinf(stop):
        return f"scores of {first} and {axis.side}"
    return f"scores from {first} to {last}"


def if_backwards(axis: "Axis") -> str:
    """Return the remedy for a score that has the errors at its safe end."""
    if axis.falls:
        return "If higher is surer, leave out `scale=distance` or use `scale=raw`."
    if axis.event:
        return "If it is the chance that all goes well, use `correct`, or name the other `event`."
    return (
        "If lower is surer, as with a distance, a loss or a chance of error, use `scale=distance`."
    )
