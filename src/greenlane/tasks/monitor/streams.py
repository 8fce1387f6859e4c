"""Test one stream of checks, and describe it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greenlane.results.monitor import Alarm, Doubt, Point, Stream
from greenlane.stats.arrays import Floats, Ints, sum_by
from greenlane.stats.change_detection import Watch, watch
from greenlane.tasks.monitor.arrivals import Arrivals, CheckSequence, last_of_each

_POINTS = 200


@dataclass(frozen=True, kw_only=True)
class SequentialTest:
    """Checks gathered into independent units: rows, or clusters at their last check."""

    checks: CheckSequence
    max_error: float
    alpha: float
    horizon: int
    pending: float = 0.0  # The mass of checks that may be errors, but are not known to be.
    heaviest: float = 0.0  # The most mass that one error could have, if the checks may not show it.

    @cached_property
    def _grouping(self) -> tuple[Ints, Ints]:
        if self.checks.cluster is None:
            return (np.arange(len(self.checks.row)),) * 2
        return last_of_each(self.checks.cluster)

    @cached_property
    def rows(self) -> Ints:
        return self.checks.row[self._grouping[0]]

    @cached_property
    def sums(self) -> Floats:
        """Each unit's checks, errors, mass and wrong mass."""
        unit, wrong, weight = self._grouping[1], self.checks.wrong, self.checks.weight
        each = (np.ones(len(unit)), wrong, weight, weight * wrong)
        return np.array(each if self.checks.cluster is None else [sum_by(unit, x) for x in each])

    @cached_property
    def result(self) -> Watch:
        return watch(
            self.sums[3], self.sums[2], self.max_error, self.alpha, self.horizon, self.heaviest
        )

    @property
    def premature(self) -> bool:
        """Whether it fired only because heavier checks had not yet turned up."""
        _, _, mass, wrong = self.sums
        fired = self.result.fired
        if fired is None or max(mass[0], self.heaviest) >= mass.max():
            return False
        hindsight = watch(wrong, mass, self.max_error, self.alpha, self.horizon, mass.max())
        return hindsight.fired is None

    def alarm(self, arrivals: Arrivals, segment: str | None) -> Alarm | None:
        fired, onset = self.result.fired, self.result.onset
        if fired is None or onset is None:
            return None
        checks, errors, mass, wrong = self.sums[:, onset : fired + 1].sum(axis=1).tolist()
        first = int((self._grouping[1] == onset).argmax())
        place = arrivals.place(int(self.rows[fired]))
        return Alarm(
            row=place.row,
            where=place.where,
            time=place.time,
            segment=segment,
            since=arrivals.place(int(self.checks.row[first])),
            checks=round(checks),
            errors=round(errors),
            error_rate=wrong / mass,
        )

    def stream(self, needed: int) -> Stream:
        """`needed` independent checks are the fewest that can be called ok."""
        checks, errors, mass, wrong = self.sums.sum(axis=1).tolist()
        fired = self.result.fired is not None
        why = None if fired else self._doubt(needed)
        return Stream(
            status="alarm" if fired else "insufficient" if why else "ok",
            why=why,
            checks=round(checks),
            errors=round(errors),
            error_rate=wrong / mass if mass else None,
            evidence=_shown(self.result.evidence[-1]) if checks else 0.0,
            series=(),
        )

    def _doubt(self, needed: int) -> Doubt | None:
        """Say why the absence of an alarm does not amount to "ok"."""
        checks, _, mass, wrong = self.sums
        if not len(mass):
            return Doubt.NO_CHECKS
        if wrong.sum() > self.max_error * mass.sum():
            return Doubt.OVER_LIMIT
        if wrong.sum() + self.pending > self.max_error * mass.sum():
            return Doubt.PENDING
        size = mass.sum() ** 2 / (mass @ mass)  # Kish's effective size.
        if size < needed - 1e-6 or mass.sum() < (needed - 1e-6) * self.heaviest:
            if checks.sum() < needed:
                return Doubt.FEW_CHECKS
            return Doubt.FEW_FOR_WEIGHTS if checks.max() == 1 else Doubt.FEW_CLUSTERS
        if wrong[-needed:].sum() > 2 * self.max_error * mass[-needed:].sum():
            return Doubt.LATELY_HIGH
        return None

    def series(self, arrivals: Arrivals) -> tuple[Point, ...]:
        units, fired = len(self.rows), self.result.fired
        if not units:
            return ()
        ends = np.ceil(np.linspace(0, units, _POINTS + 1)[1:]).astype(np.intp) - 1
        ends = np.unique(ends if fired is None else np.r_[ends, fired])
        checks, errors, mass, wrong = np.add.reduceat(self.sums, np.r_[0, ends[:-1] + 1], axis=1)
        columns = (self.rows[ends], checks.cumsum(), errors.cumsum(), wrong / mass, ends)
        return tuple(
            Point(
                row=row,
                time=arrivals.time(row),
                checks=round(so_far),
                errors=round(found),
                error_rate=rate,
                evidence=_shown(self.result.evidence[end]),
            )
            for row, so_far, found, rate, end in zip(*(c.tolist() for c in columns), strict=True)
        )


def _shown(evidence: float) -> float:
    return min(max(float(evidence), 0.0), 2.0)
