"""Platt, beta and temperature scaling and isotonic regression, lightly regularised."""

from typing import Literal

import numpy as np
from scipy.special import expit, log_expit

from greenlane.stats.arrays import Floats
from greenlane.stats.calibration.grid import Grid
from greenlane.stats.isotonic import isotonic_lines
from greenlane.stats.logistic import fit_logistic

Scaling = Literal["platt", "beta", "temperature"]

_STRONG_EVIDENCE = 3.0  # A log Bayes factor: about 20 to 1.


def scaling_terms(grid: Grid, method: Scaling) -> Floats:
    """Return the terms (terms, nodes) that the method combines, each with a mean square of 1."""
    z = grid.claims()
    if method == "temperature":
        return z[None] / max(grid.rms(z), 0.1)
    slopes = [z] if method == "platt" else [log_expit(z), -log_expit(-z)]
    return np.array([np.ones_like(z), *(grid.standardise(x, min_sd=0.1) for x in slopes)])


def fit_scaling(grid: Grid, method: Scaling, *, anchored: bool) -> Floats:
    """Return the chance of no error (lines, nodes) by a logistic regression with a wide prior.

    Scores of exactly 0 and 1 are often placeholders. Where the evidence is strong that they are
    off the curve, they get a rate of their own and do not bend it.
    """
    z = grid.claims()
    # The prior is wide enough to undo the whole of the claim, however extreme that is.
    terms = scaling_terms(grid, method) * max(2.5, 1.25 * grid.rms(z))
    basis = np.array([np.vstack((terms, width * grid.certainties())) for width in (0.0, 10.0)])
    offset = z * anchored
    fit = fit_logistic(
        offset[None, None, grid.filled], basis[..., grid.filled], grid.rows, grid.errors
    )
    on_curve, off_curve = fit.log_evidence()
    apart = (off_curve > on_curve + _STRONG_EVIDENCE)[:, None]
    curves = offset + fit.mode @ basis
    return grid.rising(expit(np.where(apart, curves[1], curves[0])))


def fit_isotonic(grid: Grid) -> Floats:
    """Return the chance of no error (lines, bins) by isotonic regression.

    Half a right row joins the lowest bin and half a wrong row the highest, so that an end
    without errors gets a rate that its number of rows can support.
    """
    rows, errors = grid.rows.copy(), grid.errors.copy()
    rows[:, 0] += 0.5
    rows[:, -1] += 0.5
    errors[:, -1] += 0.5
    # A bin that is empty in this line starts at the line's rate and yields to its neighbours.
    errors += 1e-9 * errors.sum(axis=1, keepdims=True) / rows.sum(axis=1, keepdims=True)
    rows += 1e-9
    return isotonic_lines(1 - errors / rows, rows)
