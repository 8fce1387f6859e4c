"""One monotone curve per class, each class against the rest, after a temperature."""

from dataclasses import replace
from typing import Literal

import numpy as np
from scipy.special import expit

from greenlane.stats.arrays import Floats, Ints, as_matrix, as_vector
from greenlane.stats.calibration.curves import calibrate
from greenlane.stats.classes.logits import chunks
from greenlane.stats.classes.maps import ClassMap, log_odds

_LEVELS = np.linspace(-16, 16, 129)
_KNOTS = _LEVELS[::2]
_PRIOR_LABELS = 30  # A class with so many labels is shrunk halfway towards no change.


def fit_curves(
    base: ClassMap,
    logits: Floats,
    label: Ints,
    weight: Floats,
    segment: Ints | None,
    *,
    method: Literal["platt", "isotonic"],
) -> ClassMap:
    """Return `base` with a curve per class, each nearer to no change the rarer its class."""
    classes, levels = logits.shape[1], len(_LEVELS)
    seen, hits = np.zeros((2, classes * levels))
    for rows in chunks(*logits.shape):
        p = base.probabilities(logits[rows], None if segment is None else segment[rows])
        level = np.rint((log_odds(p) - _LEVELS[0]) / (_LEVELS[1] - _LEVELS[0]))
        cell = level.clip(0, levels - 1).astype(np.intp) + levels * np.arange(classes)
        seen += np.bincount(cell.ravel(), np.repeat(weight[rows], classes), len(seen))
        hits += np.bincount(cell[np.arange(len(cell)), label[rows]], weight[rows], len(hits))
    seen, hits = seen.reshape(classes, levels), hits.reshape(classes, levels)
    # The one-score calibrators are built for a rare error. Here the class is the rare side, so it
    # plays the event, and the curve is mirrored going in and coming out.
    counts = seen[:, ::-1], np.minimum(hits, seen)[:, ::-1]
    alone = -calibrate(_LEVELS, *counts, _KNOTS, method=method, event=True)[:, ::-1]
    # Expected labels count as well as seen ones: a class that never turns up is evidence too.
    labels = (hits.sum(axis=1) + seen @ expit(_LEVELS)) / 2
    own_share = labels / (labels + _PRIOR_LABELS)
    curves = _KNOTS + own_share[:, None] * (alone - _KNOTS)
    return replace(base, method=method, knots=as_vector(_KNOTS), curves=as_matrix(curves.round(4)))
