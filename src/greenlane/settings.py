"""Check settings as people type them, and say what to type when they are off."""

import math
import re
from collections.abc import Collection, Sequence
from typing import TypeVar, overload

import numpy as np

from greenlane import words
from greenlane.errors import InputError
from greenlane.io.values import number
from greenlane.stats.scales import RANGES, Axis, Scale, from_percent

Share = float | str
"""A fraction, or a percent with its sign: 0.02 or "2%"."""

Choice = TypeVar("Choice")

MOST_CUTS = 1000


def _number(name: str, value: Share) -> tuple[float, bool]:
    try:
        parsed, signed = number(value)
    except ValueError:
        parsed, signed = math.nan, False
    if isinstance(value, bool) or not math.isfinite(parsed):
        raise InputError(f"`{name}={value}` is not a number.")
    return (from_percent(parsed) if signed else parsed), signed


@overload
def share(name: str, value: Share, *, ends: bool = False) -> float: ...
@overload
def share(name: str, value: None, *, ends: bool = False) -> None: ...
def share(name: str, value: Share | None, *, ends: bool = False) -> float | None:
    """Return a share strictly between 0 and 1, or with `ends` possibly at them."""
    if value is None:
        return None
    parsed, signed = _number(name, value)
    if 1e-9 <= parsed <= 1 - 1e-9 or (ends and 0 <= parsed <= 1):
        return parsed
    remedy = f"For example, type `{name}={'95%' if name == 'confidence_level' else '2%'}`."
    if 1 <= parsed < 100 and not signed:
        remedy = f"For {parsed:g}%, type `{name}={parsed:g}%` or `{name}={parsed / 100:g}`."
        if name == "max_error" and parsed > 50:
            remedy += f" For {parsed:g}% right, type `{name}={100 - parsed:g}%`."
    raise InputError(f"`{name}={value}` is not a share between 0 and 1. {remedy}")


def amount(name: str, value: Share | None) -> float | None:
    """Return a positive number, such as a cost or a time."""
    if value is None:
        return None
    parsed, signed = _number(name, value)
    if signed or not 0 < parsed < 1e18:
        raise InputError(f"`{name}={value}` must be a number above 0.")
    return parsed


def whole(name: str, value: int, least: int = 0) -> int:
    parsed, signed = _number(name, value)
    if signed or parsed < least or parsed != int(parsed):
        raise InputError(f"`{name}={value}` must be a whole number, at least {least}.")
    return value if isinstance(value, int) else int(parsed)


def choice(name: str, value: Choice, options: Collection[object]) -> Choice:
    if value not in options:
        raise InputError(
            f"`{name}={value}` is not known. Use one of: {', '.join(map(str, options))}."
        )
    return value


def cut(
    name: str, value: Share, scale: Scale, *, event: bool = False, beside: Sequence[Share] = ()
) -> float:
    """Return a threshold or a band's edge as a score on `scale`.

    On the percent scale, a bare number up to 1 is a fraction. But for an `event`, 0.5% is as
    likely as 50%, so it goes by the numbers `beside` it, and if typed alone needs its sign.
    """
    parsed, signed = _number(name, value)
    if scale == "percent" and not signed:
        others = (_number(name, other) for other in beside)
        if parsed > 1 or (event and any(x > 1 and not sign for x, sign in others)):
            parsed = from_percent(parsed)
        elif event and isinstance(value, str) and parsed > 0:
            small, large = words.setting(parsed / 100), words.setting(parsed)
            raise InputError(
                f"The scores are percents, so `{name}={value}` could be {small} or {large}. "
                f"Type it with the sign, as in `{name}={small}`."
            )
    low, high = RANGES[scale]
    if low <= parsed <= high and (not signed or high == 1):
        return parsed
    remedy = f"Give a score on the {scale} scale."
    if scale == "probability" and 1 < parsed <= 100 and not signed:
        remedy = f"They run from 0 to 1: type `{name}={words.score(parsed / 100)}`."
    raise InputError(f"`{name}={value}` is outside the scores' range. {remedy}")


def band(band: str | Sequence[Share], scale: Scale, *, event: bool = False) -> tuple[float, float]:
    """Return the two edges of a range of scores, such as "0.90-0.95"."""
    ends = re.split(r"(?<=[\d%])\s*(?:-|\u2013|to)\s*", band) if isinstance(band, str) else band
    if not isinstance(ends, Sequence) or len(ends) != 2:
        raise InputError(f"`band={band}` is not two scores. Type it like `band=0.90-0.95`.")
    low, high = (cut("band", end, scale, event=event, beside=ends) for end in ends)
    if low >= high:
        raise InputError(f"`band={band}` must run from a lower score to a higher one.")
    return low, high


def ranks(name: str, given: object, axis: Axis) -> list[float]:
    """Return one typed score, or several, as rising ranks."""
    if given is None:
        return []
    values = np.atleast_1d(np.array(given, dtype=object)).tolist()
    if not 0 < len(values) <= MOST_CUTS:
        raise InputError(f"`{name}` takes from 1 to {MOST_CUTS:,} scores, not {len(values):,}.")
    cuts = (cut(name, x, axis.scale, event=axis.event, beside=values) for x in values)
    return sorted(set(map(axis.flip, cuts)))
