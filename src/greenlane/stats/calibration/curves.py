"""Monotone maps from the log-odds that a score claims to the log-odds that the counts support.

Everything here is about the chance of no error, and a higher score is safer. Log-odds lie
between -40 and 40, the ends standing for scores of exactly 0 and 1.
"""

from typing import Literal

import numpy as np
from scipy.special import expit

from greenlane.stats.arrays import Floats
from greenlane.stats.calibration.auto import SMOOTH_BINS, add_steps, fit_auto, shapes
from greenlane.stats.calibration.classical import fit_isotonic, fit_scaling, scaling_terms
from greenlane.stats.calibration.grid import Grid, gather, interpolate, to_log_odds
from greenlane.stats.calibration.segments import departures

CurveMethod = Literal["auto", "platt", "beta", "isotonic", "temperature"]

_BINS = 1024
_BORROWED_ROWS = 200  # Pseudo-rows from the smooth curve, in a segment's isotonic fit.


def calibrate(
    log_odds: Floats,
    rows: Floats,
    errors: Floats,
    at: Floats,
    *,
    method: CurveMethod,
    anchored: bool = True,
    event: bool = False,
) -> Floats:
    """Return calibrated log-odds (lines, points): finite, non-decreasing and never certain.

    `log_odds` (levels,) and `at` (points,) are non-decreasing. `rows` and `errors` are
    (lines, levels), and may be fractional or zero. Each line is a separate fit; lines share
    their bins, but never their errors. `anchored` says that the score claims to be a
    probability, and `event` that it was the chance of an event, since mirrored.
    """
    labels = rows.sum(axis=1, keepdims=True)
    untouched = to_log_odds(expit(at * anchored), 0)
    if not labels.any():
        return np.tile(untouched, (len(rows), 1))
    grid = gather(log_odds, rows, errors, _BINS)
    if method == "isotonic":
        nodes, chance = grid.centres, fit_isotonic(grid)
    elif method == "auto":
        nodes, chance = grid.nodes, fit_auto(grid, anchored=anchored, event=event)
    else:
        nodes, chance = grid.nodes, fit_scaling(grid, method, anchored=anchored)
    return np.where(labels > 0, _evaluate(nodes, chance, at, labels, anchored=anchored), untouched)


def calibrate_segments(
    log_odds: Floats,
    rows: Floats,
    errors: Floats,
    at: Floats,
    *,
    method: CurveMethod,
    anchored: bool = True,
    event: bool = False,
) -> Floats:
    """Return calibrated log-odds (lines, segments, points), borrowing between segments.

    As `calibrate`, with counts of shape (lines, segments, levels). A segment without rows gets
    the pooled curve.
    """
    curves = np.empty((*rows.shape[:2], len(at)))
    totals = log_odds, rows.sum(axis=1), errors.sum(axis=1)
    grids = {
        line: gather(log_odds, rows[line], errors[line], _BINS)
        for line in np.flatnonzero(np.count_nonzero(rows.any(axis=2), axis=1) > 1).tolist()
    }
    if len(grids) < len(rows):  # A lone segment has nothing to borrow from.
        curves[:] = calibrate(*totals, at, method=method, anchored=anchored, event=event)[:, None]
    if grids:
        nodes = np.unique(np.concatenate([grid.nodes for grid in grids.values()]))
        smooth: CurveMethod = "auto" if method == "isotonic" else method
        pooled = calibrate(*totals, nodes, method=smooth, anchored=anchored, event=event)
        for line, grid in grids.items():
            chance = _fit_departures(pooled[line, np.searchsorted(nodes, grid.nodes)], grid, method)
            labels = float(grid.rows.sum())
            curves[line] = _evaluate(grid.nodes, chance, at, labels, anchored=anchored)
    return curves


def _fit_departures(pooled: Floats, grid: Grid, method: CurveMethod) -> Floats:
    """Return each segment's chance of no error at the nodes, given the pooled log-odds there."""
    coarse = gather(grid.centres, grid.rows, grid.errors, SMOOTH_BINS)
    if method == "auto" or method == "isotonic":
        terms = shapes(grid)
    else:
        terms = scaling_terms(grid, method)
    pooled_there, *terms_there = (
        np.interp(coarse.centres, grid.nodes, curve) for curve in (pooled, *terms)
    )
    change = departures(pooled_there, np.array(terms_there), coarse.rows, coarse.errors)
    chance = expit(pooled + change @ terms)
    if method == "auto":
        return add_steps(grid, chance)
    if method == "isotonic":
        labels = grid.rows.sum(axis=1, keepdims=True)
        return grid.isotonic_with_prior(chance, labels / _BORROWED_ROWS)
    return grid.rising(chance)


def _evaluate(
    nodes: Floats, chance: Floats, at: Floats, labels: Floats | float, *, anchored: bool
) -> Floats:
    """Return log-odds at `at`, no surer than the score claims or than the labels can show.

    The most that n labels can show is about half an error in n.
    """
    shown, claimed = np.log(2 * labels + 1), at * anchored
    curves = interpolate(nodes, to_log_odds(chance, labels), at)
    return np.clip(curves, np.minimum(claimed, -shown), np.maximum(claimed, shown), out=curves)
