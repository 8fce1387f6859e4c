"""Structured vector and matrix scaling: a ridge-penalised affine correction after a temperature.

Reference: Structured Matrix Scaling for Multi-Class Calibration, arXiv 2511.03685.
"""

from dataclasses import replace
from typing import Literal

import numpy as np

from greenlane.stats.arrays import Floats, Ints, as_matrix, as_vector
from greenlane.stats.classes.maps import ClassMap
from greenlane.stats.classes.ridge import (
    Intercepts,
    Linear,
    Regression,
    SegmentIntercepts,
    Slopes,
    Term,
)
from greenlane.stats.shrinkage import estimate_variance

_MOST_NUMBERS = 40_000  # In a part that the user did not ask for: the policy must stay small.
_SHARED_VARIANCE = 0.3  # The common slope is refitted, since a bias drags the temperature up.
# The large parts must earn the room they take in the policy.
_LEAST_LOG_BAYES_FACTOR = {"intercept": 0.0, "slope": 0.0, "cross": 1.0, "segment": 1.0}
_ROUNDS = 2


def fit_affine(
    base: ClassMap,
    logits: Floats,
    label: Ints,
    weight: Floats,
    segment: Ints | None,
    *,
    method: Literal["vector", "matrix", "auto"],
) -> ClassMap:
    """Return `base` with a correction, or `base` itself if `auto` finds no evidence for one.

    With k classes and n rows, `vector` and `matrix` add to the mean log loss k / n times the
    squared intercepts and slopes, and k (k - 1) / n times the squared cross terms. `auto` starts
    there, estimates each part's penalty from the data, and drops the parts with no evidence.
    """
    classes = logits.shape[1]
    values, row_centre, own_centre = _logs_and_centres(
        base.probabilities(logits, segment, dtype=logits.dtype.type), weight
    )
    offset = values - row_centre[:, None]
    terms: dict[str, Term] = {
        "shared": Slopes((1,), offset),
        "intercept": Intercepts((classes,)),
        "slope": Slopes((classes,), values - own_centre),
    }
    variance = dict.fromkeys(("intercept", "slope", "segment"), 1 / (2 * classes))
    variance |= {"shared": _SHARED_VARIANCE, "cross": 1 / (2 * classes * (classes - 1))}
    mean = (weight.astype(values.dtype) @ values / weight.sum()).astype(values.dtype)
    if method == "matrix" or (method == "auto" and classes**2 <= _MOST_NUMBERS):
        terms["cross"] = Linear((classes, classes), values - mean, hollow=True)
    segments = len(base.segment_temperature)
    if segment is not None and segments > 1 and segments * classes <= _MOST_NUMBERS:
        terms["segment"] = SegmentIntercepts((segments, classes), segment)
    estimated = terms.keys() - {"shared"} if method == "auto" else terms.keys() & {"segment"}

    model = Regression(offset=offset, terms=terms, label=label, weight=weight)
    fitted = _fit_parts(model, variance, estimated)
    if not fitted:
        return base
    own_slope = fitted.get("slope", np.zeros(classes))
    intercept = fitted.get("intercept", 0) - own_slope * own_centre
    if "cross" in fitted:
        intercept -= mean @ fitted["cross"]
    return replace(
        base,
        method="matrix" if "cross" in fitted else "vector",
        slope=as_vector(1 + fitted["shared"] + own_slope),
        intercept=as_vector(intercept),
        cross=as_matrix(fitted["cross"]) if "cross" in fitted else (),
        segment_intercept=as_matrix(fitted["segment"]) if "segment" in fitted else (),
    )


def _logs_and_centres(p: Floats, weight: Floats) -> tuple[Floats, Floats, Floats]:
    """Return log(p), its row means weighted by p, and its column means weighted by p (1 - p).

    Centred features make the terms nearly independent, which the evidence for each assumes and
    which saves the optimiser most of its steps.
    """
    values = np.log(p)
    row_centre = np.einsum("ij,ij->i", p, values)
    variance, narrow = p * (1 - p), weight.astype(p.dtype)
    own_centre = np.einsum("i,ij,ij->j", narrow, variance, values) / (narrow @ variance)
    return values, row_centre, own_centre


def _fit_parts(
    model: Regression, typical: dict[str, float], estimated: set[str]
) -> dict[str, Floats]:
    """Fit the terms at their `typical` prior variances, or by empirical Bayes if `estimated`."""
    fitted: dict[str, Floats] = {}
    # Evidence is judged twice because a large intercept hides, or mimics, the smaller effects.
    for _ in range(_ROUNDS if estimated else 1):
        current = model.zeros() | fitted
        scores, information = model.loss_and_scores(current)[1], model.information(current)
        variance = {name: typical[name] for name in current}
        for name in estimated:
            at_zero = scores[name] + information[name] * current[name]
            variance[name], evidence = estimate_variance(at_zero, information[name], typical[name])
            if evidence < _LEAST_LOG_BAYES_FACTOR[name]:
                del variance[name]
        if variance.keys() == {"shared"}:
            return {}
        fitted = model.fit(variance, current)
    return fitted
