"""What worksheets prove, and where they reach, in the terms that the rest of a fit uses."""

from dataclasses import dataclass

import numpy as np

from greenlane.checks.worksheets.reading import SheetRows
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.directed import DrawnChecks, PoolProof, chances, prove_pool
from greenlane.stats.tally import UNCHECKED, WRONG, Tally


@dataclass(frozen=True, kw_only=True)
class Drawn:
    """One segment's proof. `proved` has an entry for each level of `labels`."""

    proof: PoolProof
    labels: Tally
    proved: Bools
    largest_cluster: int | None  # If the pool was thinned, each row stands for this many.

    def accepted(self, threshold: float) -> int:
        """Return the rows of the pool that a proved threshold accepts."""
        accepted: Ints = self.proof.accepted[self.proof.edges >= threshold]
        return int(accepted.max(initial=0)) * (self.largest_cluster or 1)


def prove_sheets(rows: SheetRows, max_error: float, budget: float, least: float) -> list[Drawn]:
    """Return each segment's proof, at `budget` for each. Thresholds below `least` are left out."""
    made = []
    for key in rows.segment_keys:
        checks = rows.sheets.checks[key]
        proof = prove_pool(checks, max_error, budget)
        labels = _labels(checks)
        proved = np.isin(labels.edges, proof.edges[proof.proved]) & (labels.edges >= least)
        largest = rows.sheets.stands_for[key] if rows.sheets.design.thinned else None
        made.append(Drawn(proof=proof, labels=labels, proved=proved, largest_cluster=largest))
    return made


def _labels(checks: DrawnChecks) -> Tally:
    """Tally the checks by slice.

    A threshold between two edges accepts unchecked rows that the upper edge does not, so it is not
    proved with it. An empty level just under each edge stands for all such thresholds.
    """
    edges = np.union1d(checks.edge, np.nextafter(checks.edge, -np.inf))
    checked = checks.verdict != UNCHECKED
    none = np.zeros(checked.sum())
    return Tally(
        edges=edges,
        centers=edges,
        level=np.searchsorted(edges, checks.edge[checked]),
        rows=none + 1,
        errors=none + (checks.verdict[checked] == WRONG),
        invented=none,
        unchecked=none,
        weight=1 / chances(checks)[checked],
    )
