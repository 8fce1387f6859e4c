"""What more checks like those in hand could let a group accept. `fit` and `plan` go by this."""

from dataclasses import dataclass, replace

from greenlane.certify.proof import Group
from greenlane.checks.checks import Checks
from greenlane.stats.arrays import Floats
from greenlane.stats.planning import projection

WORTHWHILE = 0.01  # A smaller gain in the accepted share is not worth planning for.


@dataclass(frozen=True, slots=True)
class Outlook:
    group: Group  # With its labels in bands.
    shares: Floats  # Of all rows, accepted from each band up; then 0.

    def ceiling(self, max_error: float) -> float:
        """Return the most that is accepted by a threshold whose checks are within the limit."""
        return float(self.shares[projection.widest_within(self.group.labels, max_error)])


def outlook(checks: Checks, group: Group) -> Outlook:
    tally, labels = checks.everything, projection.banded(group.labels)
    rows = group.eligible(checks)
    accepted = projection.rows_accepted(labels, tally.edges[tally.level[group.lines]], rows)
    return Outlook(replace(group, labels=labels), accepted / checks.total)
