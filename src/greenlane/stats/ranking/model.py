"""The learnt confidence: an additive model whose terms are tables that SQL can evaluate too."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from greenlane.stats.arrays import Floats, Ints, Vector

Column = NDArray[Any]  # Integer codes of a category, or floats with NaN for missing.


def additive_log_odds(
    z: Floats,
    knots: Vector,
    values: Vector,
    clip: float,
    categories: Iterable[tuple[Ints, Vector, Vector]],
    numbers: Iterable[tuple[Floats, Vector, Vector, float]],
) -> Floats:
    """Return the log-odds of no error: a curve in the score's log-odds `z`, plus the terms.

    Curves are linear between knots and flat outside them. A category is (each row's slot, shifts,
    slopes). It adds shift + slope * z, with z held within `clip` of 0, or nothing if the slot
    is past the last. A number is (each row's value, knots, values, the value for NaN): a curve.
    """
    total: Floats = np.interp(z, knots, values)
    clipped = np.clip(z, -clip, clip)
    for slot, shifts, slopes in categories:
        total += np.append(shifts, 0.0)[slot]
        total += np.append(slopes, 0.0)[slot] * clipped
    for x, own_knots, own_values, missing in numbers:
        total += np.where(np.isnan(x), missing, np.interp(x, own_knots, own_values))
    return total


@dataclass(frozen=True, slots=True, kw_only=True)
class RankingModel:
    """The tables of `additive_log_odds`, by column number. A column without effect has none."""

    knots: Vector
    values: Vector
    clip: float
    categories: dict[int, tuple[Ints, Vector, Vector]]  # The code of each slot comes first.
    numbers: dict[int, tuple[Vector, Vector, float]]

    def log_odds(self, z: Floats, columns: Sequence[Column]) -> Floats:
        """Evaluate the model on columns that are coded as those that it was fitted on."""
        categories = (
            (slots(codes, columns[at]), shifts, slopes)
            for at, (codes, shifts, slopes) in self.categories.items()
        )
        numbers = ((columns[at], *curve) for at, curve in self.numbers.items())
        return additive_log_odds(z, self.knots, self.values, self.clip, categories, numbers)


def slots(codes: Ints, column: Ints) -> Ints:
    """Return each row's position in `codes`, or `len(codes)` when its code is not there."""
    beyond = int(codes.max(initial=-1)) + 1
    lookup = np.full(beyond + 1, len(codes))
    lookup[codes] = np.arange(len(codes))
    return lookup[np.clip(column.astype(np.intp, copy=False), -1, beyond)]
