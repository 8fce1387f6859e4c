"""Choose among allowed thresholds by money or by the capacity to review."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Floats


@dataclass(frozen=True, slots=True)
class Options:
    """Thresholds from the strictest to the widest, with the mass and expected errors each accepts.

    The first is infinite and accepts nothing.
    """

    thresholds: Floats
    mass: Floats
    errors: Floats

    @classmethod
    def at(cls, thresholds: Floats, edges: Floats, mass: Floats, errors: Floats) -> "Options":
        """Return the options at these rising thresholds, given what each level holds."""
        falling = np.append(thresholds, np.inf)[::-1]
        above = len(edges) - np.searchsorted(edges, falling)
        return cls(falling, *(np.r_[0, np.cumsum(each[::-1])][above] for each in (mass, errors)))

    def cheapest(self, price: float) -> int:
        """Return the option that costs least when a review costs `price` errors."""
        return int(np.argmax(price * self.mass - self.errors))


def within_budget(groups: Sequence[Options], least_mass: float) -> list[int]:
    """Return the safest option of each group such that they accept `least_mass` between them.

    If even the widest ones fall short, those are returned.
    """
    least_mass *= 1 - 1e-12
    chosen = [len(group.mass) - 1 for group in groups]
    if len(groups) == 1:
        return [min(int(np.searchsorted(groups[0].mass, least_mass)), chosen[0])]
    # Lagrangian relaxation: find the lowest price of a review at which enough is accepted.
    low, high = -25.0, 1.0
    for _ in range(45):  # Bisection on the logarithm of the price.
        middle = (low + high) / 2
        picks = [group.cheapest(np.exp(middle)) for group in groups]
        if sum(group.mass[pick] for group, pick in zip(groups, picks, strict=True)) >= least_mass:
            high, chosen = middle, picks
        else:
            low = middle
    return chosen
