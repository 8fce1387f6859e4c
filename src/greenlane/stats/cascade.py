"""Plan a path of ever looser thresholds for models that are asked in turn, and count along it.

Arrays of ranks have a line for each stage and a column for each row. A rank of infinity stands for
a missing score: the row is accepted as soon as the stage accepts any. Nothing here proves anything.
"""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit, ndtr, ndtri

from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.dependence import effective_weights
from greenlane.stats.logistic import fit_logistic

STEPS = 2000
_PRICES = 48
_SLOPE = 1.2  # Log-odds per standard deviation of a typical score: an AUROC of about 0.8.


@dataclass(frozen=True, slots=True)
class Spans:
    """A row reaches a stage at steps from `opens` up to `stop`, and is accepted from `start`."""

    opens: Ints  # The same for all rows: before it, neither this stage nor a later one accepts any.
    start: Ints
    stop: Ints

    @classmethod
    def along(cls, path: Floats, ranks: Floats) -> "Spans":
        """`path` has a falling threshold for each stage and step. Infinity accepts nothing."""
        ranks = np.minimum(ranks, np.finfo(float).max)
        first = np.array([np.searchsorted(-x, -rank) for x, rank in zip(path, ranks, strict=True)])
        stop = np.minimum.accumulate(np.r_[np.full_like(first[:1], STEPS), first[:-1]])
        opens = np.minimum.accumulate(np.isinf(path).sum(axis=1)[::-1])[::-1]
        return cls(opens[:, None], np.minimum(first, stop), stop)

    def take(self, rows: Ints) -> "Spans":
        return Spans(self.opens, self.start[:, rows], self.stop[:, rows])

    def accepted(self, values: Floats) -> Floats:
        """Return, for each step, the sum over accepted rows of the accepting stage's value."""
        values = np.broadcast_to(values, self.start.shape).ravel()
        gained, lost = (sum_by(x.ravel(), values, STEPS + 1) for x in (self.start, self.stop))
        return np.cumsum(gained - lost)[:STEPS]

    def cost(self, mass: Floats, costs: Floats, review_cost: float) -> Floats:
        """Return, for each step, what the rows cost in all."""
        asked = replace(self, start=np.minimum(self.opens, self.stop)).accepted(
            costs[:, None] * mass
        )
        return np.asarray(asked + review_cost * (mass.sum() - self.accepted(mass)))


def smooth_risk(rank: Floats, wrong: Bools, weight: Floats) -> Floats:
    """Return each row's chance of an error, by a logistic regression on the ranks' normal scores.

    A hundred labels cannot show the shape of the curve, so the prior is a line that falls. Its
    bends are narrow, and come into play with more labels.
    """
    risk, scored = np.ones(len(rank)), np.isfinite(rank)
    if scored.any():
        ordered = np.sort(rank[scored])
        places = sum(np.searchsorted(ordered, rank[scored], side) for side in ("left", "right"))
        x = ndtri((places + 1) / (2 * len(ordered) + 2))
        bends = [0.35 * np.maximum(side * x - knot, 0) for side in (1, -1) for knot in (0, 1)]
        basis = np.array([np.full(len(x), 3.0), 0.7 * x, *bends])
        mass = effective_weights(weight[scored])[None]
        fitted = fit_logistic(_SLOPE * x[None, None], basis[None], mass, mass * wrong[scored])
        risk[scored] = expit(-_SLOPE * x - fitted.mode[0, 0] @ basis)
    return risk


def trace_path(
    ranks: Floats, risks: Floats, mass: Floats, costs: Floats, review_cost: float, bound: float
) -> Floats:
    """Return thresholds that loosen from accepting nothing to accepting all.

    At a given price for an error, the cheapest cascade accepts a row where its risk costs less
    than going on would. The path joins those cascades as the price falls.
    """
    prices = np.geomspace(30 * review_cost / bound, review_cost / 4, _PRICES)[:, None]
    cuts = np.full((len(ranks), _PRICES, 1), np.inf)
    for _ in range(2):  # Coordinate descent: a stage's rows depend on the thresholds before it.
        onward = np.full((_PRICES, len(mass)), review_cost)
        for at, rank in reversed(list(enumerate(np.minimum(ranks, np.finfo(float).max)))):
            reaches = (ranks[:at, None] < cuts[:at]).all(axis=0)
            order = np.argsort(-rank)
            ends = np.flatnonzero(np.r_[rank[order][1:] < rank[order][:-1], True])
            loss = np.cumsum(((prices * risks[at] - onward) * mass * reaches)[:, order], axis=1)
            best = np.c_[np.zeros(_PRICES), loss[:, ends]].argmin(axis=1)
            cuts[at, :, 0] = np.minimum.accumulate(np.r_[np.inf, rank[order][ends]][best])
            onward = costs[at] + np.where(rank >= cuts[at], prices * risks[at], onward)
    return _filled_in(cuts[..., 0], ranks)


def _filled_in(cuts: Floats, ranks: Floats) -> Floats:
    """Join the thresholds by steps that each take in a like share of the rows."""
    shares = np.array(
        [(x >= cut[:, None]).mean(axis=1) for x, cut in zip(ranks, cuts, strict=True)]
    )
    shares = np.c_[np.zeros(len(cuts)), shares * np.isfinite(cuts), np.ones(len(cuts))]
    length = np.r_[0, np.cumsum(np.diff(shares).max(axis=0))]
    path = np.full((len(cuts), STEPS), np.inf)
    for line, share, rank in zip(path, shares, ranks, strict=True):
        values, counts = np.unique(rank[np.isfinite(rank)], return_counts=True)
        if len(values):
            steps = np.interp(np.linspace(0, length[-1], STEPS), length, share)
            reached = 1 - (np.cumsum(counts) - counts) / len(rank)
            line[steps > 0] = np.interp(steps[steps > 0], reached[::-1], values[::-1])
    path[:, -1] = np.finfo(float).min
    return np.asarray(np.minimum.accumulate(path, axis=1))


def expected_cost(
    cost: Floats, slack: Floats, test_error: Floats, own_error: Floats, alpha: float
) -> float:
    """Return the mean cost at the step where the tests will stop, by a normal approximation.

    `slack` is how far each step seems to be within the limit, give or take `own_error`, and
    `test_error` is the standard error of the test. Where no step passes, the first one is paid.
    """
    passes = ndtr((slack + ndtri(alpha) * test_error) / np.hypot(test_error, own_error))
    passes = np.maximum.accumulate(passes[::-1])[::-1]
    return float(cost[0] + passes[1:] @ np.diff(np.minimum.accumulate(cost)))
