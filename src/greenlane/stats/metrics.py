"""How well a score ranks errors, and how true its claims are. Tied scores are never ordered."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import digamma, gammaincinv, ndtri

from greenlane.stats import binomial
from greenlane.stats.arrays import Floats, dot, midranks, running_total, sum_of_squares
from greenlane.stats.clusters import cluster_sums
from greenlane.stats.intervals import interval, margin, variance_of_sum
from greenlane.stats.isotonic import isotonic
from greenlane.stats.tally import Tally

LOG_LOSS_CLIP = 1e-15
ECE_BINS = 15


@dataclass(frozen=True, slots=True)
class Estimate:
    value: float
    low: float
    high: float


def squared_errors(risk: Floats) -> tuple[Floats, Floats]:
    """Return the Brier loss of a wrong row and of a right row."""
    return (1 - risk) ** 2, risk**2


def log_losses(risk: Floats) -> tuple[Floats, Floats]:
    """Return the log loss of a wrong row and of a right row, with certainty clipped."""
    return -np.log(np.maximum(risk, LOG_LOSS_CLIP)), -np.log(np.maximum(1 - risk, LOG_LOSS_CLIP))


def mean_loss(mass: Floats, errors: Floats, losses: tuple[Floats, Floats]) -> float:
    return float((errors * losses[0] + (mass - errors) * losses[1]).sum() / mass.sum())


def loss_estimate(tally: Tally, losses: tuple[Floats, Floats], level: float) -> Estimate:
    """Return the mean of a loss given per level, with an approximate interval.

    Rare outcomes make the loss skewed, and a sample that lacks them shows too little variance. So
    the loss is treated as a scaled Poisson count with the variance seen, and each end is an exact
    Poisson limit. The scale, or jump, is what one more rare outcome would add or take away. With
    many such outcomes, this is Student's interval.
    """
    value, total = mean_loss(tally.mass, tally.error_mass, losses), tally.mass.sum()
    spread, units = variance_of_sum(tally, *(tally.by_line(loss - value) for loss in losses))
    side = (1 + level) / 2
    variance = (margin(spread / total**2, units, level) / ndtri(side)) ** 2

    def reach(jump: float) -> float:
        jump = max(jump, 1e-4 * np.sqrt(variance), 1e-150)
        count = variance / jump**2
        return float(jump * (gammaincinv(count + 1, side) - count))

    down, up = map(reach, _jumps(tally, tally.by_line((losses[0] - losses[1]) / total)))
    return Estimate(value, max(value - down, 0.0), value + up)


def _jumps(tally: Tally, change: Floats) -> Iterator[float]:
    """Yield the root mean square fall, and rise, in a sum when one unit's outcome is otherwise.

    `change` is, on each line, the term of a wrong row less that of a right one. With clusters,
    the jump is multiplied by the size-biased mean number of costly outcomes in a cluster, to which
    one pseudo-cluster of nothing but costly outcomes is added.
    """
    change = tally.weighted(change)
    for wrong_costs in (change < 0, change > 0):
        cheap = np.where(wrong_costs, tally.rights, tally.errors)
        jump = float(np.sqrt(sum_of_squares(change, tally.weighted(cheap)) / tally.mass.sum()))
        if tally.cluster is not None:
            sizes, hits = tally.cluster_sizes, cluster_sums(tally.cluster, tally.rows - cheap)
            whole = sizes @ sizes / sizes.sum()
            jump *= float((hits @ hits + whole**2) / (hits.sum() + whole))
        yield jump


def auroc_terms(tally: Tally) -> tuple[float, Floats, Floats]:
    """Return the AUROC, and what a wrong or a right row at each level adds to its error.

    The AUROC is the chance that a right row outranks a wrong one, a tie counting half. The terms
    are the placement values of DeLong, DeLong and Clarke-Pearson (1988), centred.
    """
    wrong, right = tally.error_mass, tally.mass - tally.error_mass
    wrongs, rights = wrong.sum(), right.sum()
    if wrongs <= 0 or rights <= 0:
        return np.nan, wrong, right
    wrong_below = midranks(wrong)
    value = float(dot(right, wrong_below) / rights)
    return value, (1 - value - midranks(right)) / wrongs, (wrong_below - value) / rights


def auroc(tally: Tally, level: float) -> Estimate:
    """Return the AUROC with the interval of a binomial share of the same variance."""
    value, wrong, right = auroc_terms(tally)
    if np.isnan(value):
        return Estimate(np.nan, np.nan, np.nan)
    value = min(max(value, 0.0), 1.0)
    variance, units = variance_of_sum(tally, tally.by_line(wrong), tally.by_line(right))
    errors = float(tally.errors.sum())
    rarer = min(errors, float(tally.rows.sum()) - errors, units)
    # A handful of errors can show no spread at all, so their number caps the precision.
    trials = min(value * (1 - value) / variance, rarer**2) if variance > 1e-30 else rarer
    low, high = interval(value * trials, trials, level)
    return Estimate(value, float(low), float(high))


def risk_coverage_area(mass: Floats, errors: Floats, rows: float) -> float:
    """Return the mean error rate of the top k rows over all k, averaged over orders of ties."""
    # An error counts 1/k for each k from its place on, so harmonic numbers give its whole part.
    at, scale = np.flatnonzero(errors[::-1] > 0), rows / mass.sum()
    through, size, wrong = (
        x[at] * scale for x in (running_total(mass[::-1]), mass[::-1], errors[::-1])
    )
    before, harmonic = through - size, digamma(through + 1)
    within = 1 - before / size * (harmonic - digamma(before + 1))
    return dot(wrong, within + digamma(rows + 1) - harmonic) / rows


def brier_split(mass: Floats, errors: Floats, brier: float) -> tuple[float, float, float]:
    """Return miscalibration, discrimination and uncertainty; Brier = first - second + third.

    The recalibrated score is the isotonic fit (Dimitriadis, Gneiting and Jordan, 2021).
    """
    rate = float(errors.sum() / mass.sum())
    # Levels without an error are always pooled with the next level above.
    starts = np.append(0, np.flatnonzero(errors[:-1] > 0) + 1)
    mass, errors = (np.add.reduceat(each, starts) for each in (mass, errors))
    best = mean_loss(mass, errors, squared_errors(1 - isotonic(1 - errors / mass, mass)))
    uncertainty = rate * (1 - rate)
    return max(brier - best, 0.0), max(uncertainty - best, 0.0), uncertainty


def calibration_error(tally: Tally, claim: Floats, hits: Floats) -> tuple[float, float, float]:
    """Return the ECE over equal-width bins, the ECE of a perfect score, and a debiased form.

    `hits` is the mass at each level for which the claim came true. The floor is the binomial's
    mean absolute deviation in each bin. The debiased form is a root mean square, less the
    sampling variance of each bin (Kumar, Liang and Ma, 2019).
    """
    bins = np.minimum((claim * ECE_BINS).astype(np.intp), ECE_BINS - 1)
    starts = np.append(0, np.flatnonzero(bins[1:] != bins[:-1]) + 1)  # Claims are in order.
    totals = (
        tally.mass,
        tally.mass * claim,
        hits,
        tally.by_level(tally.weighted(tally.weighted(tally.rows))),
    )
    *sums, squares = (np.add.reduceat(each, starts) for each in totals)
    used = sums[0] > 0
    mass, said, seen = (each[used] for each in sums)
    share, said, seen, size = mass / mass.sum(), said / mass, seen / mass, mass**2 / squares[used]
    said = said.clip(0, 1)
    above = np.minimum(np.floor(size * said) + 1, size)
    floor = 2 * above * (1 - said) * binomial.pmf(above, size, said) / size  # De Moivre's formula.
    excess = (said - seen) ** 2 - seen * (1 - seen) / np.maximum(size - 1, 1e-9)
    debiased = np.sqrt(max(share @ np.where(size >= 2, excess, 0), 0))
    return float(share @ np.abs(said - seen)), float(share @ floor), float(debiased)


def errors_caught(mass: Floats, errors: Floats, shares: Floats) -> tuple[Floats, Floats, Floats]:
    """Return the errors caught by reviewing the lowest `shares`: expected, fewest and most.

    The three differ only where the review stops inside a level, whose order is unknown.
    """
    through, caught = running_total(mass), running_total(errors)
    last = np.searchsorted(through, shares * through[-1]).clip(max=len(mass) - 1)
    spared = through[last] - shares * through[-1]
    size, wrong = mass[last], errors[last]
    missed = (spared * wrong / size, np.minimum(spared, wrong), (spared - size + wrong).clip(0))
    expected, fewest, most = ((caught[last] - each) / (caught[-1] or np.nan) for each in missed)
    return expected, fewest, most


def ranges_from_bands(
    mass: Floats, errors: Floats, least_risk: Floats, most_risk: Floats
) -> dict[str, tuple[float, float]]:
    """Return the extremes that the AUROC and Brier score can take when only bands are known."""
    right = mass - errors
    pairs = right.sum() * errors.sum() or np.nan
    sure = float(right @ (np.cumsum(errors) - errors) / pairs)
    low, high = squared_errors(least_risk), squared_errors(most_risk)
    best, worst = (mean_loss(mass, errors, ends) for ends in ((high[0], low[1]), (low[0], high[1])))
    return {"auroc": (sure, sure + float(right @ errors / pairs)), "brier": (best, worst)}
