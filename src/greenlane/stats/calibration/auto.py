"""The automatic calibrator: an average of smooth curves that gives way to isotonic regression.

The smooth curve is a Bayesian model average. Each model is one way in which a score goes wrong: a
logistic regression with a normal prior about a mean curve.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax

from greenlane.stats.arrays import Floats
from greenlane.stats.calibration.grid import Grid, gather, interpolate, to_log_odds
from greenlane.stats.logistic import fit_logistic

SMOOTH_BINS = 40
_WAVES = np.arange(2, 7)[:, None]

_SLOPES = np.array([2.7, 1.6, 1.0, 0.6, 0.33, 0.18])
_SLOPE_RELATIVE_SD = 0.22  # Within a model. It just reaches the neighbouring slopes.
_LOG_SLOPE_SD = 0.45  # Across models.
_TYPICAL_RMS = 2.5  # Stated log-odds much larger than this are usually overconfident.
_KNEES = np.array([20.0, 2.0])  # The log-odds beyond which a higher claim adds little.
# The log-odds about which slopes turn. A guess among several answers is right under half the time.
_GUESSING = -0.6
# Pseudo-rows from the smooth curve in the isotonic regression: over all bins, and in any one.
_PRIOR_ROWS, _PRIOR_ROWS_IN_A_TIE = 5000, 300


@dataclass(frozen=True, slots=True)
class _Prior:
    """A model's standard deviations for `shapes`, in log-odds, and its log prior weight."""

    shift: float
    tilt: float
    waves: float
    log_weight: float


_ANCHORED = (_Prior(0.1, 0.03, 0.03, 0.0), _Prior(0.3, 0.1, 0.1, 0.0), _Prior(1.2, 0.5, 0.2, -1.0))
_UNANCHORED = (_Prior(2.0, 0.1, 0.05, 0.0), _Prior(2.0, 0.7, 0.25, 0.0))
_CALIBRATED = _Prior(0.06, 0.02, 0.02, -0.2)
_RANK_ONLY = _Prior(1.6, 1.2, 1.0, -4.0)


def fit_auto(grid: Grid, *, anchored: bool, event: bool) -> Floats:
    """Return the chance of no error (lines, nodes)."""
    coarse = gather(grid.centres, grid.rows, grid.errors, SMOOTH_BINS)
    smooth = to_log_odds(fit_smooth(coarse, anchored=anchored, event=event))
    return add_steps(grid, expit(interpolate(coarse.nodes, smooth, grid.nodes)))


def add_steps(grid: Grid, chance: Floats) -> Floats:
    """Let many rows, in all or at one score, show the steps that a smooth curve lacks."""
    labels = grid.rows.sum(axis=1, keepdims=True)
    return grid.isotonic_with_prior(chance, labels / _PRIOR_ROWS + grid.rows / _PRIOR_ROWS_IN_A_TIE)


def fit_smooth(grid: Grid, *, anchored: bool, event: bool) -> Floats:
    """Return the chance of no error (lines, nodes), averaged over the models' posterior."""
    offset, basis, log_prior = _models(grid, anchored=anchored, event=event)
    offset = offset[:, None]
    fit = fit_logistic(
        offset[..., grid.filled], basis[..., grid.filled], grid.rows, grid.errors, tolerance=1
    )
    weight = softmax(fit.log_evidence() + log_prior[:, None], axis=0)
    return grid.rising((weight[..., None] * expit(offset + fit.mode @ basis)).sum(axis=0))


def shapes(grid: Grid) -> Floats:
    """Return a shift, a tilt and ever smaller waves (terms, nodes), all flat outside the data.

    They are functions of the standardised score, so they fit a score of any range.
    """
    inside = np.clip(grid.claims(), *grid.centres[[0, -1]])
    standard = grid.standardise(np.arcsinh(inside / 2), min_sd=1e-6)
    tilt = 3 * np.arcsinh(standard / 3)
    rank = expit(1.7 * tilt)  # Close to the normal distribution function.
    return np.vstack((np.ones_like(tilt), tilt, np.cos(np.pi * _WAVES * rank) * 2 / _WAVES))


def _models(grid: Grid, *, anchored: bool, event: bool) -> tuple[Floats, Floats, Floats]:
    """Return each model's mean curve, its scaled terms and the log of its prior weight."""
    z, terms = grid.claims(), shapes(grid)
    pivot = _GUESSING if anchored and not event else 0.0
    log_excess = np.log(np.hypot(grid.rms(z), 0.5) / _TYPICAL_RMS)
    slope_prior = softmax(-(((np.log(_SLOPES) + 0.1 + log_excess / 2) / _LOG_SLOPE_SD) ** 2) / 2)
    priors = _ANCHORED if anchored else _UNANCHORED

    lines = _SLOPES[:, None, None] * _squash(z - pivot, _KNEES[:, None])
    lines = lines.reshape(-1, len(z)).repeat(len(priors), axis=0)
    # Each model: mean curve, one standard deviation of its slope, prior, extra log-weight.
    means, slopes = [pivot + lines], [_SLOPE_RELATIVE_SD * lines]
    chosen, alike = list(priors) * (len(lines) // len(priors)), len(lines) // len(_SLOPES)
    extra = np.log(slope_prior / alike).repeat(alike).tolist()

    def add(mean: Floats, slope: Floats, prior: _Prior, log_weight: float) -> None:
        means.append(mean[None])
        slopes.append(slope[None])
        chosen.append(prior)
        extra.append(log_weight)

    if anchored:
        line = _squash(z, _KNEES[0])
        add(line, 0.05 * line, _CALIBRATED, -log_excess / 2)
    # Only the order of the scores means anything, and the curve may have any shape.
    level = anchored * float(np.arcsinh(z) @ grid.share) / 2
    add(level + terms[1], np.zeros_like(z), _RANK_ONLY, 0.0)

    numbers = np.array([(p.shift, p.tilt, p.waves, p.log_weight) for p in chosen])
    sd = numbers[:, [0, 1, *[2] * len(_WAVES)], None]
    basis = np.concatenate((np.concatenate(slopes)[:, None], sd * terms), axis=1)
    return np.concatenate(means), basis, numbers[:, 3] + extra


def _squash(z: Floats, knee: Floats) -> Floats:
    """Follow `z` up to about `knee`, and only its logarithm beyond."""
    squashed: Floats = knee * np.arcsinh(z / knee)
    return squashed
