"""A batch as the proof sees it: units, the rounds that drew from them, and their outcomes."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import polars as pl

from greenlane.io.keys import Key
from greenlane.record import Record
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.records import Records
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG, members

GIVEN_UP = 2  # Beside RIGHT, WRONG and UNCHECKED: it was drawn, and nobody could judge it.
STEPS = 2**16 - 1  # A chance is a whole number of these, so that it is stored exactly.


@dataclass(frozen=True, kw_only=True)
class Units:
    """What is drawn: rows, or whole documents."""

    of_row: Ints
    segment: Ints
    keys: Sequence[Key]
    amount: Floats  # 1, unless errors count by money.
    forced: Bools  # It must be checked.
    features: pl.DataFrame  # Normal scores, first that of the score; then names of categories.

    @cached_property
    def members(self) -> list[Ints]:
        everyone = np.arange(len(self.segment))
        return [everyone[own] for own in members(self.segment, len(self.keys))]

    def outcomes(self, verdicts: Ints) -> Ints:
        """Return each unit's outcome. It is unchecked until all of its rows have a verdict."""
        if len(self.of_row) == len(self.segment) and np.all(np.diff(self.of_row) > 0):
            return verdicts
        any_row, kinds = Records(self.of_row, self.forced).any, (UNCHECKED, GIVEN_UP, WRONG)
        return np.select([any_row(verdicts == kind) for kind in kinds], kinds, RIGHT).astype(
            np.int8
        )


class Walk(Record, frozen=True):
    """A one-off test: at most `most` errors go undrawn before more than `allowed` are drawn."""

    segment: int
    most: int
    allowed: int


@dataclass(frozen=True, kw_only=True)
class Round:
    """One draw from a batch. A unit that was drawn or checked before has a chance of 1."""

    number: int  # Among all the lane's rounds.
    steps: Ints  # Each unit's chance, in `STEPS`.
    shares: Floats  # Per segment: the part of each bet that this round carries.
    drawn: Bools
    walks: tuple[Walk, ...] = ()
    order: Ints | None = None  # Each unit's place in the walks.


def draw(seed: str, number: int, steps: Ints) -> Bools:
    """Return the units that round `number` draws. Without the seed, nobody can foresee them."""
    stream = hashlib.shake_128(f"{seed}:{number}".encode()).digest(4 * len(steps))
    return np.asarray(np.frombuffer(stream, "<u4") * np.float64(STEPS) < steps * np.float64(2**32))


@dataclass(kw_only=True)
class Batch:
    number: int
    units: Units
    verdicts: Ints  # The latest of each row.
    rounds: list[Round] = field(default_factory=list)

    @property
    def outcomes(self) -> Ints:
        return self.units.outcomes(self.verdicts)

    @property
    def drawn(self) -> Bools:
        return self.rounds[-1].drawn if self.rounds else np.zeros(len(self.units.segment), bool)

    @property
    def pending(self) -> Bools:
        return np.asarray(self.drawn & (self.outcomes == UNCHECKED))

    @property
    def pending_rows(self) -> Ints:
        return np.flatnonzero(self.drawn[self.units.of_row] & (self.verdicts == UNCHECKED))

    @property
    def spent(self) -> Floats:
        """The part of each bet that the rounds have carried so far, per segment."""
        return sum((each.shares for each in self.rounds), np.zeros(len(self.units.keys)))

    @property
    def last_bet(self) -> int:
        return max((each.number for each in self.rounds if each.shares.any()), default=0)
