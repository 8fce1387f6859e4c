"""Choose the cheapest proved step of a cascade's path, and see where the checked rows then go."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenlane.certify.cascade import eligible_rows
from greenlane.certify.proof import Proof
from greenlane.policy.schema import Evidence
from greenlane.record import defined
from greenlane.scoring.cascade import CascadePlan
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.cascade import Spans


@dataclass(frozen=True, kw_only=True)
class Routes:
    cuts: Floats  # A rank for each stage and group. Infinity accepts nothing.
    totals: Floats  # The rows in use in each group; then in all, with those of no group.
    labels: Ints  # The checked rows in each group.
    group: Ints  # The rest are per row. This is -1 unless it is checked and could be accepted.
    mass: Floats  # The rows in use that it stands for.
    vouches: Bools
    reaches: Bools  # These three have a line for each stage.
    accepted: Bools
    wrong: Bools

    def asked(self, stage: int) -> float:
        return min(float(self.mass @ self.reaches[stage] / self.totals[-1]), 1.0)

    def evidence(self, *, stage: int | None = None, group: int | None = None) -> Evidence:
        """The share is of all rows. The counts are of those that did not teach."""
        stages = slice(None) if stage is None else slice(stage, stage + 1)
        rows = self.group >= 0 if group is None else self.group == group
        accepted, mass = self.accepted[stages, rows], self.mass[rows]
        counted = accepted & self.vouches[rows]
        errors, weight = counted & self.wrong[stages, rows], (counted * mass).sum()
        return Evidence(
            labels=int(self.labels.sum() if group is None else self.labels[group]),
            accepted=int(counted.sum()),
            errors=int(errors.sum()),
            error_rate=defined((errors * mass).sum() / weight) if weight else None,
            accepted_share=min(
                float((accepted * mass).sum() / (self.totals[-1 if group is None else group] or 1)),
                1.0,
            ),
        )


def cheapest_routes(
    proof: Proof,
    plan: CascadePlan,
    spans: Spans,
    wrong: Bools,
    costs: Sequence[float],
    review_cost: float,
) -> Routes:
    """All proved steps hold at once, so the cheapest may be picked. The first asks no model."""
    checks, tally = proof.checks, proof.checks.everything
    keys = checks.rows.segment_keys if len(proof.groups) == checks.segments else [None]
    group, mass = np.full(len(tally.level), -1), np.zeros(len(tally.level))
    steps, weight = np.zeros(len(proof.groups), int), tally.weighted(tally.rows)
    for at, each in enumerate(proof.groups):
        rows = eligible_rows(checks, each)
        group[rows] = at
        mass[rows] = weight[rows] * each.eligible(checks).sum() / (weight[rows].sum() or 1)
        if each.proves_some and checks.filled_from is None:
            cost = spans.take(rows).cost(mass[rows], np.array(costs), review_cost)
            cheaper = each.proved & (cost < cost[0] * (1 - 1e-9))
            steps[at] = np.where(cheaper, cost, np.inf).argmin()
    step = np.where(group < 0, 0, steps[group])
    accepted = (spans.start <= step) & (step < spans.stop)
    # Where a stage accepts no checked row, it is not worth a threshold.
    useful = np.array([np.bincount(group[x], minlength=len(steps)) > 0 for x in accepted])
    worth = np.logical_or.accumulate(useful[::-1])[::-1]
    totals = [checks.rows_in_use(x.lines, key) for x, key in zip(proof.groups, keys, strict=True)]
    return Routes(
        cuts=np.where(useful, plan.path[:, steps], np.inf),
        totals=np.array([*totals, checks.total]),
        labels=np.array([round(tally.rows[each.lines].sum()) for each in proof.groups]),
        group=group,
        mass=mass,
        vouches=~plan.taught,
        reaches=worth[:, group] & (group >= 0) & (step < spans.stop),
        accepted=accepted,
        wrong=wrong,
    )
