"""The limits that a policy can promise. Each knows its own test."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np

from greenlane.policy.schema import Rule
from greenlane.stats import proof
from greenlane.stats.arrays import Bools, Floats
from greenlane.stats.proof import rows_needed
from greenlane.stats.tally import Tally


@dataclass(frozen=True, slots=True)
class Limit:
    """Accepted errors are at most `bound` of the rows `among`, except with probability `alpha`."""

    bound: float
    alpha: float
    among: Literal["accepted", "all"] = "accepted"

    @classmethod
    def of(cls, rule: Rule) -> "Limit | None":
        alpha = 1 - rule.confidence_level
        return None if rule.max_error is None else cls(rule.max_error, alpha, rule.of)

    @property
    def fewest(self) -> int:
        """The independent checks, all without error, that it takes to prove the limit."""
        return rows_needed(self.bound, self.alpha)

    def test(self, labels: Tally, heaviest: float | None = None) -> Bools:
        """Return whether accepting each level, and all above it, is proved to keep the limit."""
        if self.among == "all":
            return proof.proved_of_total(labels, self.bound, self.alpha, heaviest)
        return proof.proved_levels(labels, self.bound, self.alpha, heaviest)

    def split(self, ways: int) -> "Limit":
        """Return the limit to which each of several tests is held, so that all hold together.

        This is the only way that alpha is shared (Bonferroni): among scorers, then segments.
        """
        return replace(self, alpha=self.alpha / ways)

    def split_among(self, sizes: Floats) -> list["Limit | None"]:
        """Split among as many of the largest effective sample sizes as could then be proved."""
        falling = np.sort(sizes)[::-1]
        needed = np.log(self.alpha / np.arange(1, len(sizes) + 1)) / np.log1p(-self.bound)
        enough = np.flatnonzero(falling >= needed)
        taking = sizes >= (falling[enough[-1]] if len(enough) else np.inf)
        each = self.split(max(int(taking.sum()), 1))
        return [each if takes else None for takes in taking.tolist()]
