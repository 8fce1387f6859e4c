"""Test every threshold of every segment against a limit, on the rows that may vouch for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greenlane.certify.limit import Limit
from greenlane.checks.checks import Checks
from greenlane.checks.worksheets.draw import Draw
from greenlane.io.keys import Key
from greenlane.policy.schema import Rule
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.dependence import size_limit
from greenlane.stats.directed.campaign import DrawnChecks
from greenlane.stats.directed.prove import PoolProof, prove_pool
from greenlane.stats.directed.weights import chances
from greenlane.stats.tally import UNCHECKED, WRONG, Tally, dense_codes, members


@dataclass(frozen=True, kw_only=True)
class Group:
    """The rows that share one threshold: a segment, or all of them."""

    lines: Ints | slice  # Of the checks' tally.
    labels: Tally  # The checked rows that may be used as evidence.
    heaviest: float | None = None  # The most mass that can go wrong at once, if more than was seen.
    largest_cluster: int | None = None
    fits: Bools | None = None  # Per line: its cluster is no larger than that.
    limit: Limit | None = None  # With its share of alpha; None if it was too small to be tested.
    proved: Bools | None = None  # Per level of `labels`.
    reaches: bool = False  # The checks run on below the threshold that was given.
    drawn: PoolProof | None = None  # For worksheets, whose test is sequential.

    @property
    def effective_size(self) -> float:
        """The independent full-sized units that the labels are worth."""
        above = np.cumsum(self.labels.mass[::-1])[::-1]
        return float((above / (self.heaviest or self.labels.heaviest_above)).max(initial=0))

    @property
    def proves_some(self) -> bool:
        return self.proved is not None and bool(self.proved.any())

    def eligible(self, checks: Checks, *, gated: bool = True) -> Floats:
        """Return the rows of each line that a threshold can accept: `gated`, only where checked."""
        rows: Floats = checks.population[self.lines]
        rows = rows * checks.trusted[self.lines] if gated else rows
        return rows if self.fits is None else rows * self.fits

    def accepted(self, checks: Checks, threshold: float, *, gated: bool = True) -> float:
        """Return the rows in use, checked or not, that the threshold accepts."""
        if self.drawn is not None:  # The pool was counted. A thinned row stands for a cluster.
            rows = self.drawn.accepted[self.drawn.edges >= threshold].max(initial=0)
            return float(rows) * (self.largest_cluster or 1)
        tally = checks.everything
        above = tally.level[self.lines] >= np.searchsorted(tally.edges, threshold)
        return float(self.eligible(checks, gated=gated) @ above)


@dataclass(frozen=True, kw_only=True)
class Proof:
    """Which thresholds keep the limit. Without a limit, the groups are only counted."""

    checks: Checks
    rule: Rule
    limit: Limit | None
    groups: Sequence[Group]

    @cached_property
    def tested(self) -> int:
        """The groups that had enough labels to be given a share of alpha."""
        return sum(group.limit is not None for group in self.groups)


def prove(checks: Checks, rule: Rule, limit: Limit | None, vouching: Bools | None = None) -> Proof:
    """`vouching` marks the lines that did not teach the scorer, if any did."""
    tally, rows = checks.everything, checks.rows
    least = -np.inf if rule.threshold is None or limit is None else rows.axis.flip(rule.threshold)
    if rows.draw is not None and limit is not None:
        assert vouching is None, "Worksheets vouch only for the rank that they were drawn by."
        # Every segment that was drawn from takes its share, even one that is absent here.
        share = limit.split(rows.draw.design.segments)
        places = zip(rows.segment_keys, members(tally.segment, checks.segments), strict=True)
        groups = [_drawn_group(rows.draw, key, lines, share, least) for key, lines in places]
        return Proof(checks=checks, rule=rule, limit=limit, groups=groups)
    usable = checks.trusted if vouching is None else vouching & checks.trusted
    below = (tally.edges < least)[tally.level]
    usable, below = usable & ~below, usable & below & (tally.rows > 0)
    groups = [
        replace(_group(checks, lines, usable[lines], rule), reaches=bool(below[lines].any()))
        for lines in members(tally.segment if rule.promise == "each" else None, checks.segments)
    ]
    return Proof(
        checks=checks, rule=rule, limit=limit, groups=with_tests(groups, limit) if limit else groups
    )


def with_tests(groups: Sequence[Group], limit: Limit) -> list[Group]:
    """Return the groups, each with its share of the limit and the levels that this proves."""
    shares = limit.split_among(np.array([group.effective_size for group in groups]))
    return [
        replace(group, limit=own, proved=own.test(group.labels, group.heaviest) if own else None)
        for group, own in zip(groups, shares, strict=True)
    ]


def _group(checks: Checks, lines: Ints | slice, usable: Bools, rule: Rule) -> Group:
    part, largest, stretch, fits = checks.everything.take(lines), None, 1.0, None
    if part.cluster is not None and rule.max_error is not None:
        cluster = dense_codes(part.cluster, int(part.cluster.max(initial=0)) + 1)[1]
        sizes = sum_by(cluster, part.rows + part.unchecked)
        seen = sizes[sum_by(cluster, part.rows) > 0]
        largest = rule.max_cluster_size or size_limit(seen)
        fits = (sizes <= largest)[cluster]
        usable, stretch = usable & fits, largest / seen[seen <= largest].max(initial=1)
    labels = (part if usable.all() else part.take(usable)).checked()
    heaviest = labels.heaviest * stretch if stretch > 1 else None
    if checks.error_weight != 1:
        heaviest = (heaviest or labels.heaviest) * checks.error_weight
        labels = _reweighted(labels, checks.error_weight)
    return Group(lines=lines, labels=labels, heaviest=heaviest, largest_cluster=largest, fits=fits)


def _reweighted(tally: Tally, error_weight: float) -> Tally:
    """Return the tally with errors on lines of their own, that many times heavier."""
    lines = len(tally.level)
    both, wrong = tally.take(np.tile(np.arange(lines), 2)), np.arange(2 * lines) < lines
    both = replace(
        both,
        rows=np.where(wrong, both.errors, both.rows - both.errors),
        errors=both.errors * wrong,
        weight=both.weighted(np.where(wrong, error_weight, 1.0)),
        max_weight=None,
    )
    return both.take(both.rows > 0)


def _drawn_group(draw: Draw, key: Key, lines: Ints | slice, limit: Limit, least: float) -> Group:
    """Thresholds below `least` are left out."""
    proof = prove_pool(draw.checks[key], limit.bound, limit.alpha)
    labels = _by_slice(draw.checks[key])
    return Group(
        lines=lines,
        labels=labels,
        largest_cluster=draw.stands_for[key] if draw.design.thinned else None,
        limit=limit,
        proved=np.isin(labels.edges, proof.edges[proof.proved]) & (labels.edges >= least),
        reaches=True,
        drawn=proof,
    )


def _by_slice(checks: DrawnChecks) -> Tally:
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
