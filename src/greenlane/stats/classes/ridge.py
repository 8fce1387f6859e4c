"""Ridge multinomial logistic regression on logits that are a sum of linear terms.

A term has coefficients of its `shape`. `logits` returns its part of some rows' logits, and
`collect` returns, for each coefficient, the sum over (row, class) of cell * feature ** power.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Floats, Ints, sum_by
from greenlane.stats.classes.logits import chunks, gaps, row_sums

_TOLERANCE = 0.05  # In standard errors of a coefficient: any closer fits only noise.
_MAX_STEPS = 200


@dataclass(frozen=True, slots=True)
class Intercepts:
    """One number per class."""

    shape: tuple[int]

    def logits(self, coefficients: Floats, rows: slice) -> Floats:
        return coefficients

    def collect(self, cells: Floats, rows: slice, power: int) -> Floats:
        sums: Floats = np.einsum("ij->j", cells)
        return sums


@dataclass(frozen=True, slots=True)
class SegmentIntercepts:
    """One number per segment and class."""

    shape: tuple[int, int]
    segment: Ints

    def logits(self, coefficients: Floats, rows: slice) -> Floats:
        return coefficients[self.segment[rows]]

    def collect(self, cells: Floats, rows: slice, power: int) -> Floats:
        segments, classes = self.shape
        index = self.segment[rows, None] * classes + np.arange(classes)
        return sum_by(index.ravel(), cells.ravel(), segments * classes).reshape(self.shape)


@dataclass(frozen=True, slots=True)
class Slopes:
    """A multiple of each class's own column of `values`: one per class, or one for all."""

    shape: tuple[int]
    values: Floats

    def logits(self, coefficients: Floats, rows: slice) -> Floats:
        return self.values[rows] * coefficients

    def collect(self, cells: Floats, rows: slice, power: int) -> Floats:
        sums: Floats = np.einsum("ij,ij->j", cells, _power(self.values[rows], power))
        return sums.sum(keepdims=True) if self.shape == (1,) else sums


@dataclass(frozen=True, slots=True)
class Linear:
    """`features` times a (features, classes) matrix, with its diagonal held at zero if `hollow`."""

    shape: tuple[int, int]
    features: Floats
    hollow: bool = False

    def logits(self, coefficients: Floats, rows: slice) -> Floats:
        return self.features[rows] @ coefficients

    def collect(self, cells: Floats, rows: slice, power: int) -> Floats:
        sums = _power(self.features[rows], power).T @ cells
        if self.hollow:
            np.fill_diagonal(sums, 0)
        return sums


Term = Intercepts | SegmentIntercepts | Slopes | Linear
Coefficients = dict[str, Floats]  # By the name of the term. A term that is not named is left out.


def _power(values: Floats, power: int) -> Floats:
    return values if power == 1 else values**power


@dataclass(frozen=True, slots=True, kw_only=True)
class Regression:
    """Labels explained by softmax(offset + the terms). Rows of weight 0 are ignored."""

    offset: Floats
    terms: dict[str, Term]
    label: Ints
    weight: Floats

    def zeros(self) -> Coefficients:
        """Return the coefficients that leave the offset unchanged."""
        return {name: np.zeros(term.shape) for name, term in self.terms.items()}

    def logits(self, coefficients: Coefficients, rows: slice) -> Floats:
        """Return a new array of the rows' logits."""
        logits = self.offset[rows].copy()
        for name, part in coefficients.items():
            logits += self.terms[name].logits(part, rows)
        return logits

    def loss_and_scores(self, coefficients: Coefficients) -> tuple[float, Coefficients]:
        """Return the summed log loss, and the gradient of the log-likelihood."""
        loss, scores = 0.0, {name: np.zeros_like(part) for name, part in coefficients.items()}
        for rows, below in self._gaps(coefficients):
            weight, own = self.weight[rows], (np.arange(len(below)), self.label[rows])
            loss -= float(weight @ below[own])
            total = row_sums(np.exp(below, out=below))
            loss += float(weight @ np.log(total))
            below *= (-weight / total).astype(below.dtype)[:, None]
            below[own] += weight
            for name, score in scores.items():
                score += self.terms[name].collect(below, rows, 1)
        return loss, scores

    def information(self, coefficients: Coefficients) -> Coefficients:
        """Return the diagonal of the Fisher information, ignoring covariance between classes."""
        sums = {name: np.zeros_like(part) for name, part in coefficients.items()}
        for rows, p in self._gaps(coefficients):
            p /= row_sums(np.exp(p, out=p))[:, None]
            p *= 1 - p
            p *= self.weight[rows, None].astype(p.dtype)
            for name, total in sums.items():
                total += self.terms[name].collect(p, rows, 2)
        return sums

    def fit(self, variances: dict[str, float], start: Coefficients) -> Coefficients:
        """Return the posterior mode of the terms named in `variances`, under normal priors."""
        from scipy.optimize import minimize

        start = {name: start[name] for name in variances}
        sizes = [part.size for part in start.values()]
        precision = np.repeat([1 / variance for variance in variances.values()], sizes)
        # Diagonal preconditioning: in units of standard errors, few steps are needed.
        unit = 1 / np.sqrt(_flat(self.information(start)) + precision)

        def unpack(flat: Floats) -> Coefficients:
            parts = zip(start, np.split(flat, np.cumsum(sizes)[:-1]), strict=True)
            return {name: part.reshape(start[name].shape) for name, part in parts}

        def objective(scaled: Floats) -> tuple[float, Floats]:
            flat = scaled * unit
            loss, scores = self.loss_and_scores(unpack(flat))
            return loss + precision @ flat**2 / 2, (precision * flat - _flat(scores)) * unit

        options = {"gtol": _TOLERANCE, "ftol": 1e-7, "maxiter": _MAX_STEPS}
        best = minimize(
            objective, _flat(start) / unit, jac=True, method="L-BFGS-B", options=options
        )
        return unpack(best.x * unit)

    def _gaps(self, coefficients: Coefficients) -> Iterator[tuple[slice, Floats]]:
        narrow = {name: part.astype(self.offset.dtype) for name, part in coefficients.items()}
        for rows in chunks(*self.offset.shape):
            yield rows, gaps(self.logits(narrow, rows))


def _flat(parts: Coefficients) -> Floats:
    return np.concatenate([part.ravel() for part in parts.values()])
