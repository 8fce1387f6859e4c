"""What more checks like those in hand could let a pool accept. `fit` and `plan` both go by this."""

from dataclasses import dataclass, replace

from greenlane.checks.weighting import Study
from greenlane.stats.arrays import Floats
from greenlane.stats.planning import projection
from greenlane.tasks.fit.proving import Pool

WORTHWHILE = 0.01  # A smaller gain in the accepted share is not worth planning for.


@dataclass(frozen=True, slots=True)
class Outlook:
    pool: Pool  # With its labels in bands.
    shares: Floats  # Of all rows, accepted from each band up; then 0.

    def ceiling(self, max_error: float) -> float:
        """Return the most that is accepted by a threshold whose checks are within the limit."""
        return float(self.shares[projection.widest_within(self.pool.labels, max_error)])


def outlook(found: Study, pool: Pool) -> Outlook:
    tally, labels = found.everything, projection.banded(pool.labels)
    rows = found.population[pool.lines] * found.trusted[pool.lines]
    rows = rows if pool.fits is None else rows * pool.fits
    accepted = projection.rows_accepted(labels, tally.edges[tally.level[pool.lines]], rows)
    return Outlook(replace(pool, labels=labels), accepted / found.total)
