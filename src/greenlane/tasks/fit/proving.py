"""Prove an error limit for every segment at once, or for all rows pooled."""

from dataclasses import dataclass, replace

import numpy as np

from greenlane.certify.worksheets import Drawn, prove_sheets
from greenlane.checks.weighting import Study
from greenlane.checks.worksheets.reading import SheetRows
from greenlane.policy.schema import Rule
from greenlane.stats import proof
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.dependence import size_limit
from greenlane.stats.tally import Tally, dense_codes, members


@dataclass(frozen=True, slots=True, kw_only=True)
class Terms:
    """What a proof is held to, besides the rule."""

    rule: Rule
    budget: float  # The chance that the promise is false.
    max_cluster_size: int | None = None
    error_weight: float = 1.0  # Of an error against a right row, under a changed base rate.


@dataclass(frozen=True, kw_only=True)
class Pool:
    """The rows that share one threshold: a segment, or all of them."""

    lines: Ints | slice  # Of the study's tally.
    labels: Tally  # The checked rows that may be used as evidence.
    heaviest: float | None = None
    largest_cluster: int | None = None
    fits: Bools | None = None  # Per line: its cluster is no larger than that.
    budget: float = 0.0
    proved: Bools | None = None  # Per level of `labels`.
    reaches: bool = False  # The checks run on below the threshold that was given.
    drawn: Drawn | None = None  # For worksheets, whose proof is not `test`.

    @property
    def units(self) -> float:
        """The independent full-sized units that the labels are worth."""
        labels = self.labels
        above = np.cumsum(labels.mass[::-1])[::-1]
        return float((above / (self.heaviest or labels.heaviest_above)).max(initial=0))

    def test(self, max_error: float, budget: float) -> Bools:
        return proof.proved_levels(self.labels, max_error, budget, self.heaviest)


def pools(found: Study, terms: Terms, usable: Bools | None = None) -> list[Pool]:
    """Return the pools, with their proved levels if the rule has an error limit."""
    rule, tally = terms.rule, found.everything
    if isinstance(found.rows, SheetRows) and rule.max_error is not None:
        assert usable is None, "Worksheets vouch only for the rank that they were drawn by."
        return _drawn_pools(found.rows, tally, terms)
    usable = found.trusted if usable is None else usable & found.trusted
    below = np.zeros(len(usable), bool)
    if rule.threshold is not None and rule.max_error is not None:
        below = (tally.edges < found.rows.axis.flip(rule.threshold))[tally.level]
    usable, below = usable & ~below, usable & below & (tally.rows > 0)
    made = [
        replace(_pool(tally, lines, usable[lines], terms), reaches=bool(below[lines].any()))
        for lines in members(tally.segment if rule.promise == "each" else None, found.segments)
    ]
    if rule.max_error is None:
        return made
    budgets = share_budget(np.array([pool.units for pool in made]), rule.max_error, terms.budget)
    return [
        replace(pool, budget=budget, proved=pool.test(rule.max_error, budget) if budget else None)
        for pool, budget in zip(made, budgets.tolist(), strict=True)
    ]


def _drawn_pools(rows: SheetRows, tally: Tally, terms: Terms) -> list[Pool]:
    """Every segment that was drawn from takes a share of the budget, even one that is absent."""
    rule, budget = terms.rule, terms.budget / rows.sheets.design.segments
    least = -np.inf if rule.threshold is None else rows.axis.flip(rule.threshold)
    proofs = prove_sheets(rows, rule.max_error or 0, budget, least)
    return [
        Pool(
            lines=lines,
            labels=each.labels,
            largest_cluster=each.largest_cluster,
            budget=budget,
            proved=each.proved,
            reaches=True,
            drawn=each,
        )
        for lines, each in zip(members(tally.segment, len(proofs)), proofs, strict=True)
    ]


def share_budget(units: Floats, max_error: float, budget: float) -> Floats:
    """Split the budget evenly among as many of the largest pools as could then be proved."""
    falling = np.sort(units)[::-1]
    needed = np.log(budget / np.arange(1, len(units) + 1)) / np.log1p(-max_error)
    enough = np.flatnonzero(falling >= needed)
    if not len(enough):
        return np.zeros(len(units))
    taking = units >= falling[enough[-1]]
    return np.asarray(taking * budget / taking.sum())


def _pool(tally: Tally, lines: Ints | slice, usable: Bools, terms: Terms) -> Pool:
    part, largest, stretch, fits = tally.take(lines), None, 1.0, None
    if part.cluster is not None and terms.rule.max_error is not None:
        cluster = dense_codes(part.cluster, int(part.cluster.max(initial=0)) + 1)[1]
        sizes = sum_by(cluster, part.rows + part.unchecked)
        seen = sizes[sum_by(cluster, part.rows) > 0]
        largest = terms.max_cluster_size or size_limit(seen)
        fits = (sizes <= largest)[cluster]
        usable, stretch = usable & fits, largest / seen[seen <= largest].max(initial=1)
    part = part if usable.all() else part.take(usable)
    labels = part.checked()
    heaviest = labels.heaviest * stretch if stretch > 1 else None
    if terms.error_weight != 1:
        heaviest = (heaviest or labels.heaviest) * terms.error_weight
        labels = reweighted(labels, terms.error_weight)
    return Pool(lines=lines, labels=labels, heaviest=heaviest, largest_cluster=largest, fits=fits)


def reweighted(tally: Tally, error_weight: float) -> Tally:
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
