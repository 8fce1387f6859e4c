"""Estimate each unit's chance of being wrong. This sets what a lane costs, never what it proves.

It is a logistic regression whose coefficients drift from batch to batch and sometimes jump. A
Gaussian posterior is carried forward, so an update costs the same however long the lane has run.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import expit

from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.logistic import fit_logistic
from greenlane.stats.tally import RIGHT, WRONG

_KNOTS = np.array([-2.0, -1.2, -0.5, 0.2, 1.0])
_MOST_CATEGORIES = 60
_MOST_CHECKS = 8000  # That one update looks at.
_MOST_PREDICTED = 100_000  # At once.

# Prior means and standard deviations, in log-odds of an error.
_LEVEL, _SLOPE, _BEND = (-2.8, 1.5), (-1.1, 0.6), 0.3
_NUMBER, _SHIFT, _TILT = 0.3, 0.6, 0.25
# Between batches, this share of the prior's variance is added, with this probability.
_CHANGES, _CHANGE_ODDS = np.array([2e-4, 0.05, 1.0]), np.array([0.97, 0.02, 0.01])


@dataclass(frozen=True, kw_only=True)
class RiskModel:
    terms: Mapping[tuple[str, str], int]  # By column and name: the first of two coefficients.
    mean: Floats
    covariance: Floats
    prior: Floats  # The variance that each coefficient began with.
    checks: int = 0

    @classmethod
    def untaught(cls) -> "RiskModel":
        prior = np.array([_LEVEL[1], _SLOPE[1], *[_BEND] * len(_KNOTS)]) ** 2
        mean = np.r_[_LEVEL[0], _SLOPE[0], 0 * _KNOTS]
        return cls(terms={}, mean=mean, covariance=np.diag(prior), prior=prior)

    def risks(self, features: pl.DataFrame) -> Floats:
        """Return each unit's risk at the posterior mode. Too low a guess is cheaper to mend."""
        parts = features.iter_slices(_MOST_PREDICTED)
        return np.concatenate([expit(self.mean @ self._design(part)) for part in parts])

    def updated(self, features: pl.DataFrame, outcomes: Ints) -> "RiskModel":
        """Return the model after the next batch, averaged over how much may have changed."""
        checked = np.flatnonzero((outcomes == RIGHT) | (outcomes == WRONG))
        if not len(checked):
            return self
        checked = checked[:: -(-len(checked) // _MOST_CHECKS)]
        model, errors = self._extended(features[checked]), (outcomes[checked] == WRONG)[None] * 1.0
        design = model._design(features[checked])
        changes = _CHANGES[: 1 + 2 * bool(self.checks), None, None] * np.diag(model.prior)
        roots = np.linalg.cholesky(model.covariance + changes)
        offset, basis = -(model.mean @ design)[None, None], -roots.swapaxes(1, 2) @ design
        fit = fit_logistic(offset, basis, np.ones_like(errors), errors, tolerance=0.05)
        evidence = fit.log_evidence()[:, 0] + np.log(_CHANGE_ODDS[: len(roots)])
        weights = np.exp(evidence - np.logaddexp.reduce(evidence))
        moves = np.matvec(roots, fit.mode[:, 0])
        spreads = roots @ np.linalg.solve(fit.precision[:, 0], roots.swapaxes(1, 2))
        apart = moves - weights @ moves
        covariance = np.tensordot(weights, spreads, 1) + (apart.T * weights) @ apart
        return replace(
            model,
            mean=model.mean + weights @ moves,
            covariance=(covariance + covariance.T) / 2,
            checks=self.checks + len(checked),
        )

    def _extended(self, features: pl.DataFrame) -> "RiskModel":
        """Add terms for new side columns, and for the commonest new categories."""
        terms, spreads = dict(self.terms), list[float]()
        for column in features.get_columns()[1:]:
            names, widths = [""], [_NUMBER, _NUMBER / 2]
            if not column.dtype.is_float():
                counts = column.rename("name").value_counts().filter(pl.col("count") > 2)
                names = counts.sort("count", "name", descending=True)["name"].to_list()
                widths = [_SHIFT, _TILT]
            for name in names:
                if (column.name, name) not in terms and len(terms) < _MOST_CATEGORIES:
                    terms[column.name, name] = len(self.mean) + len(spreads)
                    spreads += widths
        if not spreads:
            return self
        prior = np.r_[self.prior, np.square(spreads)]
        covariance = np.diag(prior)
        covariance[: len(self.mean), : len(self.mean)] = self.covariance
        mean = np.r_[self.mean, np.zeros(len(spreads))]
        return replace(self, terms=terms, mean=mean, covariance=covariance, prior=prior)

    def _design(self, features: pl.DataFrame) -> Floats:
        """Return the terms (terms, units). The score's curve bends away from the middle."""
        score, *others = features.get_columns()
        z, design = score.to_numpy(), np.zeros((len(self.mean), features.height))
        design[0], design[1] = 1, z
        side = np.sign(_KNOTS)[:, None]
        design[2 : 2 + len(_KNOTS)] = np.maximum(side * (z - _KNOTS[:, None]), 0)
        for column in others:
            own = {name: at for (title, name), at in self.terms.items() if title == column.name}
            if own and column.dtype.is_float():
                design[own[""]], design[own[""] + 1] = (
                    column.to_numpy(),
                    column.abs().to_numpy() - 0.8,
                )
            elif own:
                at = column.replace_strict(own, default=0, return_dtype=pl.Int32).to_numpy()
                known = np.flatnonzero(at)
                design[at[known], known], design[at[known] + 1, known] = 1, z[known]
        return design
