"""Fit a calibration of class probabilities by a named method."""

from dataclasses import replace
from typing import Literal, get_args

import numpy as np

from greenlane.errors import InputError
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.classes.affine import fit_affine
from greenlane.stats.classes.curves import fit_curves
from greenlane.stats.classes.logits import chunks, margin_spread
from greenlane.stats.classes.maps import ClassMap
from greenlane.stats.classes.rows import design_effect, worth
from greenlane.stats.classes.temperature import fit_temperature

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
    left out, so the result is each class's chance given that the true class is a known one.
    `segment` holds codes from 0. Only the ratios of `weight` matter. Rows of a `cluster` count
    for less, as far as they are right or wrong together. Logits may be -inf, but not NaN or inf.
    """
    _check(logits, label, method, keep_winner)
    logits = logits.astype(np.result_type(logits.dtype, np.float32), copy=False)
    weight = worth(label, weight)
    if not weight.any():
        raise InputError(
            "No checked row has a label among the model's classes, so there is nothing to "
            "calibrate on. Check that the labels are spelt as the class columns are."
        )
    spread = margin_spread(logits)

    def temperature() -> ClassMap:
        scaled = logits if spread == 1 else logits / spread
        fitted = fit_temperature(scaled, label, weight, segment, rng=rng)
        each = tuple(spread * value for value in fitted.segment_temperature)
        return replace(fitted, temperature=spread * fitted.temperature, segment_temperature=each)

    base = temperature()
    if cluster is not None:
        weight /= design_effect(weight * _surprise(base, logits, label, segment), cluster)
        base = temperature()
    if method == "temperature" or keep_winner:
        return base
    if method == "platt" or method == "isotonic":
        return fit_curves(base, logits, label, weight, segment, method=method)
    return fit_affine(base, logits, label, weight, segment, method=method)


def _surprise(base: ClassMap, logits: Floats, label: Ints, segment: Ints | None) -> Floats:
    """Return whether each top answer was right, less the probability that it was given."""
    surprise = np.empty(len(label))
    for rows in chunks(*logits.shape):
        p = base.probabilities(logits[rows], None if segment is None else segment[rows])
        surprise[rows] = (p.argmax(axis=1) == label[rows]) - p.max(axis=1)
    return surprise


def _check(logits: Floats, label: Ints, method: str, keep_winner: bool) -> None:
    if method not in get_args(ClassMethod):
        allowed = ", ".join(get_args(ClassMethod))
        raise InputError(f"`method={method!r}` does not apply to classes. Use one of: {allowed}.")
    if keep_winner and method not in ("auto", "temperature"):
        raise InputError(
            f"`method={method!r}` can change the winning class, which `keep_winner=True` forbids. "
            "Use `method='temperature'`, or drop one of the two."
        )
    if logits.ndim != 2 or logits.shape[1] < 2 or len(logits) != len(label):
        raise InputError(
            f"The scores have shape {logits.shape}, with {len(label)} labels. Give one row per "
            "label and a column for each of at least two classes."
        )
    if len(label) and not -1 <= label.min() <= label.max() < logits.shape[1]:
        raise InputError(
            f"Labels run from {label.min()} to {label.max()}, with {logits.shape[1]} classes. "
            "Number the classes from 0, and use -1 for a class that the model does not know."
        )
