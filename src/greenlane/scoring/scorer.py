"""A scorer, and the one way to keep the rows that teach it apart from those that vouch for it."""

from dataclasses import dataclass

import numpy as np

from greenlane.checks.checks import Checks
from greenlane.checks.rows import Rows
from greenlane.policy.schema import Classes, Ranking
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.tally import UNCHECKED, dense_codes


@dataclass(frozen=True, kw_only=True)
class Scorer:
    """One way to answer and rank the rows. With only `checks`, it is the model's own."""

    checks: Checks  # Under its answers and ranks.
    taught: Bools | None = None  # Per part: its label shaped the scorer, so it can prove nothing.
    classes: Classes | None = None
    ranking: Ranking | None = None
    merit: int = 0  # The higher wins if two accept as much. Below 0, it is never used.
    on_pool: "Scorer | None" = None  # The same on just the rows that it was taught among.

    @property
    def vouching(self) -> Bools | None:
        """The rows or records on which a limit can be proved; None for all."""
        return None if self.taught is None else ~self.checks.rows.any_part(self.taught)


class Split:
    """The checked rows in a random order that keeps clusters whole and ignores the table's order.

    Each scorer is taught by a start of this one order, so their teaching rows nest.
    """

    def __init__(self, parts: Rows, seed: int) -> None:
        label = None if parts.classes is None else parts.classes.label[parts.positions]
        self.checked: Bools = parts.verdict != UNCHECKED
        units = parts.units(label)[self.checked]
        used, unit = dense_codes(units, int(units.max()) + 1)
        self.units = len(used)
        self.order: Ints = np.full(len(self.checked), self.units)  # Unchecked rows come last.
        self.order[self.checked] = np.random.default_rng(seed).permutation(self.units)[unit]

    def first(self, share: float, most: int) -> Bools:
        """Return about `share` of the checked rows, but no more than about `most`."""
        return np.asarray(self.order + 0.5 < self.units * min(share, most / self.checked.sum()))

    def in_order(self, which: Bools) -> Ints:
        """Return the positions that `which` marks, in the random order."""
        rows = np.flatnonzero(which)
        return rows[np.argsort(self.order[rows], kind="stable")]
