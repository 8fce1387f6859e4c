"""The plan of a draw, and the verdicts on the rows drawn so far."""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, midranks
from greenlane.stats.tally import RIGHT, UNCHECKED


@dataclass(frozen=True, slots=True, kw_only=True)
class Campaign:
    """What the first round fixes, before any label is seen."""

    fingerprint: int
    seed: int
    total: int  # The checks planned over all rounds. The tests are sharpest there.
    aimed: bool  # False if the plan is a simple random sample.
    sizes: tuple[int, ...]
    opening: int = 0  # The first round's size if no total was given, as it may then be the last.
    future: bool = False  # The pool is a random sample of the rows that the promise is about.

    @property
    def salt(self) -> int:
        return self.fingerprint << 32 | self.seed

    @property
    def above(self) -> Ints:
        """The rows that each threshold accepts."""
        return np.cumsum(self.sizes)

    @property
    def middles(self) -> Floats:
        """The share of the pool that lies above the middle of each slice."""
        return midranks(np.array(self.sizes))


@dataclass(frozen=True, slots=True, kw_only=True)
class DrawnChecks:
    """Drawn rows. Each is the `place`-th of its slice in the pool's random order, from 0."""

    campaign: Campaign
    slice: Ints
    place: Ints
    edge: Floats  # The lower edge of the row's slice.
    verdict: Ints

    @classmethod
    def none(cls, campaign: Campaign) -> "DrawnChecks":
        none = np.zeros(0, np.intp)
        return cls(campaign=campaign, slice=none, place=none, edge=np.zeros(0), verdict=none)

    def outcomes(self, places: int) -> tuple[Bools, Bools]:
        """Return whether each slice's first `places` rows are known to be right, and to be wrong.

        A row that was checked twice is right only if both checks say so.
        """
        right, wrong = np.zeros((2, len(self.campaign.sizes), places), bool)
        judged = (self.verdict != UNCHECKED) & (self.place < places)
        for known, rows in ((right, self.verdict == RIGHT), (wrong, self.verdict != RIGHT)):
            known[self.slice[rows & judged], self.place[rows & judged]] = True
        return right & ~wrong, wrong

    def counts(self) -> tuple[Ints, Ints]:
        """Return how many distinct rows of each slice are right, and how many wrong."""
        right, wrong = self.outcomes(int(self.place.max(initial=0)) + 1)
        return right.sum(axis=1), wrong.sum(axis=1)
