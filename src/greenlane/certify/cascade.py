"""Test a cascade at each step of its path, on rows that had no part in planning it."""

from dataclasses import replace

import numpy as np

from greenlane.certify.limit import Limit
from greenlane.certify.proof import Group, Proof, prove
from greenlane.checks.checks import Checks
from greenlane.policy.schema import Rule
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.cascade import STEPS, Spans
from greenlane.stats.tally import Tally


def prove_path(
    checks: Checks, limit: Limit, rule: Rule, spans: Spans, wrong: Bools, vouching: Bools
) -> Proof:
    """Return the groups, with `proved` for each step. `checks` have a line for each row."""
    counted = prove(checks, rule, (), vouching)
    sizes, names = zip(*((x.effective_size, x.name) for x in counted.groups), strict=True)
    groups = []
    for group, own in zip(counted.groups, limit.split_among(np.array(sizes), names), strict=True):
        proved = np.zeros(STEPS, bool)
        if own is not None:
            rows = eligible_rows(checks, group)
            rows = rows[vouching[rows]]
            changes = _changes(group.labels, spans.take(rows), wrong[:, rows], own)
            heaviest = group.heaviest or (None if changes.is_plain else group.labels.heaviest)
            proved[STEPS - len(changes.edges) :] = own.test(changes, heaviest)[::-1]
        groups.append(replace(group, limits=[own] if own else [], proved=proved))
    return replace(counted, limits=[limit], groups=groups)


def eligible_rows(checks: Checks, group: Group) -> Ints:
    """Return the group's checked rows that a threshold can accept."""
    rows = np.arange(len(checks.trusted))[group.lines]
    rows = rows if group.fits is None else rows[group.fits]
    return rows[checks.trusted[rows] & (checks.everything.rows[rows] > 0)]


def _changes(labels: Tally, spans: Spans, wrong: Bools, limit: Limit) -> Tally:
    """Tally what each step changes, so that the sums from the top level down are its counts.

    A row that an earlier stage takes over is taken off again, with a count of -1.
    """
    if labels.cluster is None and labels.weight is not None:
        # A row's loss can change, so wealth is no martingale along the path. As clusters of one,
        # the rows get a test at each step, which does not need that.
        labels = replace(labels, cluster=np.arange(len(labels.level)))
    stage, row = np.nonzero((spans.start < spans.stop) & (wrong | (not limit.of_total)))
    step = np.r_[spans.start[stage, row], spans.stop[stage, row]]
    sign = np.repeat([1.0, -1.0], len(row))
    lines = replace(
        labels.take(np.tile(row, 2)),
        level=STEPS - 1 - step,
        rows=sign * (not limit.of_total),
        errors=sign * np.tile(wrong[stage, row], 2),
    ).take(step < STEPS)
    if limit.of_total:
        top = np.full(len(labels.level), STEPS - 1)
        lines = lines.plus(replace(labels, level=top, errors=0 * labels.errors))
    edges = np.arange(lines.level.max(initial=-1) + 1.0)
    return replace(lines, edges=edges, centers=edges)
