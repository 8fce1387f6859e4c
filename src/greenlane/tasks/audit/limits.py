"""Hold a saved policy's decisions to each limit of a rule, on rows that it has not seen."""

from collections.abc import Iterator
from dataclasses import replace

import msgspec
import numpy as np

from greenlane.certify.limit import Limit, limits_of
from greenlane.checks.checks import Checks
from greenlane.io.keys import segment_name
from greenlane.policy.schema import Rule, Stage
from greenlane.results.audit import LimitCheck, PolicyCheck
from greenlane.stats.arrays import Bools, sum_by
from greenlane.stats.intervals import ratio_bound
from greenlane.stats.tally import RIGHT, UNCHECKED
from greenlane.tasks.policy_check import Judged


def with_limits(
    tried: PolicyCheck, stage: Stage, rule: Rule, checks: Checks, judged: Judged, *, doubted: bool
) -> PolicyCheck:
    """Add the limits other than a plain error rate. `checks` count doubtful rows as errors."""
    limits = [replace(each, alpha=1 - rule.confidence_level) for each in limits_of(rule)]
    limits = limits[rule.rate_limit is not None :]
    if not (found := [x for limit in limits for x in _checks(limit, stage, checks, judged)]):
        return tried
    statuses = {tried.status, *(each.status for each in found)}
    statuses |= {"undecided"} if doubted or not checks.trusted_rows().all() else set()
    status = next(s for s in ("broken", "undecided", "proved") if s in statuses)
    return msgspec.structs.replace(tried, status=status, limits=tuple(found))


def _checks(limit: Limit, stage: Stage, checks: Checks, judged: Judged) -> Iterator[LimitCheck]:
    rows, weight = checks.rows, checks.row_weights()
    accepted, rejected = judged.accepted[rows.positions], judged.rejected[rows.positions]
    weight = (rows.verdict != UNCHECKED) * (1.0 if weight is None else weight)
    amount = np.ones(len(weight)) if rows.amount is None else np.nan_to_num(rows.amount, posinf=0)
    cap = max(amount.max(), stage.largest_amount or 0 if stage.amount else 0)
    unit = np.arange(len(weight)) if rows.cluster is None else rows.cluster
    each = rows.segment is not None and not stage.pooled
    names = list(map(segment_name, rows.segment_keys)) if each else [""]
    # A doubtful row counts against the limit for a proof, and for it before it is called broken.
    unsure = (rows.verdict != RIGHT) & ~rows.known_wrong
    wary = limit.losses(accepted, rejected, rows.known_wrong | (unsure & accepted))
    kind = limit.losses(accepted, rejected, rows.known_wrong | (unsure & ~accepted))
    acted_on = rejected if limit.among == "rejected" else accepted
    for code, name in enumerate(names):
        at = np.flatnonzero(rows.segment == code) if each else np.arange(len(weight))
        if not (own := limit.within(name) if each else limit) or not acted_on[at].any():
            continue
        units, mass = np.unique(unit[at], return_inverse=True)[1], (weight * amount)[at]
        heaviest = float(sum_by(units, weight[at] * (own.of_total | acted_on[at])).max()) * cap
        wrong, right, least, most = (
            sum_by(units, mass * which[at]) for which in (*_sides(*wary), *_sides(*kind))
        )
        high = ratio_bound(wrong, right, heaviest, 1 - own.alpha)
        low = 1 - ratio_bound(most, least, heaviest, 1 - own.split(len(names)).alpha)
        total = float(least.sum() + most.sum())
        yield LimitCheck(
            among=own.among,
            segment=name or None,
            bound=own.bound,
            rate=float(least.sum()) / total if total else None,
            upper=high,
            status="proved"
            if high <= own.bound and weight[at][acted_on[at]].any()
            else "broken"
            if low > own.bound
            else "undecided",
        )


def _sides(counted: Bools, lost: Bools) -> tuple[Bools, Bools]:
    return lost, counted & ~lost
