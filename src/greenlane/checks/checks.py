"""Checks: rows with their verdicts, and how they came to be checked, reduced to a tally."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greenlane.checks.records import as_records
from greenlane.checks.rows import Rows
from greenlane.errors import InputError
from greenlane.io.keys import Key
from greenlane.policy.schema import Hold
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.coverage import Coverage
from greenlane.stats.tally import UNCHECKED, Tally, members
from greenlane.stats.weights import max_weights


@dataclass(frozen=True, kw_only=True)
class Checks:
    """Rows and their tally. Weights include the correction for uneven checking."""

    rows: Rows
    everything: Tally  # Unchecked rows too.
    population: Floats  # The rows in use that each line of `everything` stands for.
    trusted: Bools  # The line lies in a range with enough labels.
    coverages: Sequence[Coverage]  # One per segment, on the model's own score.
    corrected: bool = False  # Weights were estimated from the unchecked rows.
    filled_from: float | None = None  # The rank from which rows seem filled in, not checked.
    held: Bools | None = None  # Per row: it is of a category that `holds` sends to review.
    holds: tuple[Hold, ...] = ()
    error_weight: float = 1.0  # Of an error against a right row, under a changed base rate.
    own_score: bool = True  # The ranks are still those that `coverages` refer to.
    pooled: bool = False  # One rule serves every segment, so they share one coverage.
    notes: tuple[str, ...] = ()

    @cached_property
    def tally(self) -> Tally:
        return self.everything.checked()

    @property
    def segments(self) -> int:
        return len(self.rows.segment_keys)

    @property
    def complete(self) -> bool:
        """Whether the table holds every row that the checked ones stand for."""
        return self.rows.weight is None or self.corrected or self.rows.complete

    @cached_property
    def unscored(self) -> Counter[Key]:
        """The rows with no score in each segment, on the scale of `population`."""
        if (rows := self.rows.unscored) is None:
            return Counter()
        mass = np.ones(len(rows.rank)) if rows.count is None else rows.count
        if not self.complete and rows.weight is not None:
            mass = mass * rows.weight * (rows.verdict != UNCHECKED)
        segment = np.zeros(len(mass), int) if rows.segment is None else rows.segment
        totals: Counter[Key] = Counter()
        for key, total in zip(rows.segment_keys, sum_by(segment, mass).tolist(), strict=False):
            totals[key] += total
        return totals

    @cached_property
    def total(self) -> float:
        """All the rows in use, of which shares are given."""
        return float(self.population.sum()) + self.unscored.total()

    def rows_in_use(self, lines: Ints | slice, key: Key | None) -> float:
        """Return the rows, with a score or not, of one segment or else of all."""
        if (draw := self.rows.draw) is not None:  # Also those outside the band of a draw.
            return draw.design.scored if key is None else draw.scored[key]
        return (
            self.total if key is None else float(self.population[lines].sum()) + self.unscored[key]
        )

    def row_weights(self) -> Floats | None:
        """Return each row's weight, given or estimated."""
        if not self.corrected or self.rows.weight is not None:
            return self.rows.weight
        return look_up(self.coverages, self.rows.rank, self.rows.segment)[0]

    def trusted_rows(self) -> Bools:
        trusted = look_up(self.coverages, self.rows.rank, self.rows.segment)[1]
        return trusted if self.held is None else trusted & ~self.held

    def with_base_rate(self, base_rate: float | None) -> "Checks":
        """Return the checks as they would be if that share were right (or had the event)."""
        if base_rate is None:
            return self
        seen, tally = float(self.tally.error_mass.sum() / self.tally.mass.sum()), self.everything
        if not 0 < seen < 1:
            raise InputError(
                "`base_rate` needs checked rows of both kinds, and these are all alike."
            )
        rate = base_rate if self.rows.axis.event else 1 - base_rate
        odds_ratio = rate / (1 - rate) * (1 - seen) / seen
        population = tally.weighted(tally.rows + tally.errors * (odds_ratio - 1))
        return replace(self, error_weight=odds_ratio, population=population)

    def rescored(self, parts: Rows, cuts: Sequence[float] = ()) -> "Checks":
        """Return the checks under the ranks and verdicts of `parts`, which replace `rows.parts`."""
        units = parts if self.rows.records is None else as_records(parts)
        own = replace(self.rows, axis=parts.axis, rank=units.rank, verdict=units.verdict)
        checks = self.ranked_by(replace(own, record_parts=units.record_parts), cuts)
        return replace(checks, own_score=False)

    def ranked_by(self, rows: Rows, cuts: Sequence[float] = ()) -> "Checks":
        """Return the checks of the same rows under another rank, with a line for each row."""
        levels = rows.levels if rows.rank is self.rows.rank else None
        rows = replace(rows, weight=self.row_weights(), levels=levels)
        return self.with_rows(rows, self.trusted_rows(), cuts)

    def with_rows(self, rows: Rows, trusted: Bools, cuts: Sequence[float] = ()) -> "Checks":
        """Return the checks with a line for each of `rows`, whose weights are settled."""
        tally = rows.tally(cuts, apart=True)
        population = population_of(tally, not self.complete)
        return with_weight_bounds(
            replace(self, rows=rows, everything=tally, population=population, trusted=trusted)
        )


def with_weight_bounds(checks: Checks) -> Checks:
    tally = checks.everything
    bounds = max_weights(tally, checks.trusted, complete=checks.complete)
    return (
        checks if bounds is None else replace(checks, everything=replace(tally, max_weight=bounds))
    )


def population_of(tally: Tally, weights_given: bool) -> Floats:
    return tally.weighted(tally.rows) if weights_given else tally.rows + tally.unchecked


def look_up(
    coverages: Sequence[Coverage], rank: Floats, segment: Ints | None
) -> tuple[Floats, Bools]:
    """Return the weight of a checked row at each rank, and whether its range is trusted.

    The stray labels in a range that is not trusted stand for themselves alone.
    """
    weight, trusted = np.empty(len(rank)), np.empty(len(rank), bool)
    for own, lines in zip(coverages, members(segment, len(coverages)), strict=True):
        piece = np.searchsorted(own.starts, rank[lines], "right") - 1
        weight[lines] = (1 / np.where(own.trusted, own.shares, 1))[piece]
        trusted[lines] = own.trusted[piece]
    return weight, trusted
