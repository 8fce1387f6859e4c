"""Additive logistic regression in which each block of terms chooses its own shrinkage."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenlane.stats.arrays import Floats
from greenlane.stats.shrinkage import log_bayes_factor

_SWEEPS = 12
_TOLERANCE = 0.02  # In log-odds; far below what the labels can resolve.
_LONGEST_STEP = 1.5  # Newton's method overshoots where errors are rare.
_VARIANCES = np.concatenate(([0.0], np.geomspace(0.03, 3.0, 14) ** 2))
_LEAST_LOG_BAYES_FACTOR = 1.0  # Below this, an optional block is set to zero.


@dataclass(frozen=True, slots=True, kw_only=True)
class Block:
    """A table of values with a normal prior of unknown width, and how rows read from it."""

    design: Any  # Sparse (rows, entries).
    transposed: Any
    squares: Any  # Sparse; takes row weights to the diagonal of X'WX, then the band beside it.
    root: Floats | None = None  # Square root of the prior's covariance; None if independent.


def backfit(
    blocks: Sequence[Block], base_mean: Floats, wrong: Floats, weight: Floats
) -> tuple[list[Floats], Floats]:
    """Return each block's table (entries, fits) and the rows' log-odds (rows, fits).

    Each column of `weight` is a separate fit, untouched by the rows to which it gives no weight.
    The first block is the base: its rows sum to one, and it is shrunk towards `base_mean`.
    Method: penalised quasi-likelihood, one Newton step per block per sweep.
    """
    errors = weight * wrong[:, None]
    start = np.log((weight.sum(0) - errors.sum(0) + 0.5) / (errors.sum(0) + 0.5))
    tables = [np.zeros((block.design.shape[1], len(start))) for block in blocks]
    tables[0] += start
    log_odds = np.tile(start, (len(wrong), 1))
    moving = np.ones(len(start), dtype=bool)
    for _ in range(_SWEEPS):
        risk = 1 / (1 + np.exp(np.minimum(log_odds, 30)))
        residual = weight * risk
        curvature = residual * (1 - risk)
        residual -= errors
        longest = np.zeros(len(start))
        for index, (block, table) in enumerate(zip(blocks, tables, strict=True)):
            current = table - base_mean[:, None] if index == 0 else table
            step = _best_table(block, current, residual, curvature, optional=index > 0) - current
            step = np.clip(step, -_LONGEST_STEP, _LONGEST_STEP) * moving
            if step.any():
                table += step
                change = block.design @ step
                log_odds += change
                change *= curvature
                residual -= change
                longest = np.maximum(longest, np.abs(step).max(axis=0))
        moving &= longest > _TOLERANCE
        if not moving.any():
            break
    return tables, log_odds


def _best_table(
    block: Block, table: Floats, residual: Floats, curvature: Floats, *, optional: bool
) -> Floats:
    """Return the block's posterior mode under the quadratic approximation to the likelihood."""
    gradient, bands = block.transposed @ residual, block.squares @ curvature
    if block.root is None:
        return _shrink((gradient + bands * table).T, bands.T, optional=optional).T
    size = len(table)
    diagonal, beside = bands[:size], bands[size:]
    entry = np.arange(size)
    gram = np.zeros((table.shape[1], size, size))
    gram[:, entry, entry] = diagonal.T
    gram[:, entry[1:], entry[:-1]] = gram[:, entry[:-1], entry[1:]] = beside.T
    # In these axes both the prior covariance and the information are diagonal.
    information, rotation = np.linalg.eigh(block.root.T @ gram @ block.root)
    axes = block.root @ rotation
    score = np.vecmat(gradient.T + np.matvec(gram, table.T), axes)
    best: Floats = np.matvec(axes, _shrink(score, np.maximum(information, 0), optional=optional))
    return best.T


def _shrink(score: Floats, information: Floats, *, optional: bool) -> Floats:
    """Return ridge estimates (fits, coefficients) at the prior variance with most evidence."""
    variances = (_VARIANCES if optional else _VARIANCES[1:])[:, None, None]
    evidence = log_bayes_factor(score, information, variances)
    evidence -= _LEAST_LOG_BAYES_FACTOR * (variances[..., 0] > 0)
    variance = variances[evidence.argmax(axis=0), 0]
    estimate: Floats = score * variance / (1 + variance * information)
    return estimate
