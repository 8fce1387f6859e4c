"""Fit a calibration of class probabilities by a named method."""

from dataclasses import replace
from typing import Literal

import numpy as np

from greenlane.errors import InputError
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.classes.affine import fit_affine
from greenlane.stats.classes.curves import fit_curves
from greenlane.stats.classes.logits import chunks, margin_spread
from greenlane.stats.classes.maps import ClassMap
from greenlane.stats.classes.rows import training_weights
from greenlane.stats.classes.temperature import fit_temperature
from greenlane.stats.dependence import design_effect

ClassMethod = Literal["auto", "temperature", "vector", "matrix", "platt", "isotonic"]


def fit_class_map(
    logits: Floats,
    label: Ints,
    *,
    method: ClassMethod = "auto",
    weight: Floats | None = None,
    segment: Ints | None = None,
    cluster: Ints | None = None,
    keep_winner: bool = False,
    rng: np.random.Generator,
) -> ClassMap:
    """Fit a map from (rows, classes) logits to calibrated probabilities.

    `label` is a column number, or -1 for a class that the model does not know. Those rows are
    left out, and some must remain, so the result is conditional on the true class being known.
    `segment` and `cluster` hold codes from 0. Only the ratios of `weight` matter, and they are
    divided by the clusters' design effect. Logits may be -inf, but not NaN or inf.
    """
    if keep_winner and method not in ("auto", "temperature"):
        raise InputError(
            f"`method={method!r}` can change the winning class, which `keep_winner=True` forbids. "
            "Use `method='temperature'`, or drop one of the two."
        )
    logits = logits.astype(np.result_type(logits.dtype, np.float32), copy=False)
    weight = training_weights(label, weight)
    spread = margin_spread(logits)

    def temperature() -> ClassMap:
        scaled = logits if spread == 1 else logits / spread
        fitted = fit_temperature(scaled, label, weight, segment, rng=rng)
        each = tuple(spread * value for value in fitted.segment_temperature)
        return replace(fitted, temperature=spread * fitted.temperature, segment_temperature=each)

    base = temperature()
    if cluster is not None:
        weight /= design_effect(weight * _residuals(base, logits, label, segment), cluster)
        base = temperature()
    if method == "temperature" or keep_winner:
        return base
    if method == "platt" or method == "isotonic":
        return fit_curves(base, logits, label, weight, segment, method=method)
    return fit_affine(base, logits, label, weight, segment, method=method)


def _residuals(base: ClassMap, logits: Floats, label: Ints, segment: Ints | None) -> Floats:
    """Return whether each top answer was right, less the probability that it was given."""
    residual = np.empty(len(label))
    for rows in chunks(*logits.shape):
        p = base.probabilities(logits[rows], None if segment is None else segment[rows])
        residual[rows] = (p.argmax(axis=1) == label[rows]) - p.max(axis=1)
    return residual
