"""Many small Bayesian logistic regressions on binned counts, solved together."""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Floats

_MAX_STEPS = 60
_MAX_HALVINGS = 100  # Where the likelihood is nearly linear, a wide prior allows a huge step.


@dataclass(frozen=True, slots=True, kw_only=True)
class Posterior:
    """Laplace's approximation for each model and each line of counts."""

    mode: Floats  # (models, lines, terms)
    precision: Floats  # (models, lines, terms, terms)
    log_density: Floats  # (models, lines): log-likelihood plus log-prior at the mode

    def log_evidence(self) -> Floats:
        """Return the log marginal likelihood of each model and line, up to a constant."""
        log_determinant: Floats = np.linalg.slogdet(self.precision)[1]
        return self.log_density - log_determinant / 2


def fit_logistic(
    offset: Floats, basis: Floats, rows: Floats, errors: Floats, *, tolerance: float = 1e-6
) -> Posterior:
    """Fit log-odds of no error = offset + coefficients @ basis, with standard normal priors.

    `offset` is (models, 1 or lines, bins), `basis` is (models, terms, bins), and the counts are
    (lines, bins). A prior's width is set by scaling its term. Newton's method runs until no fit
    gains more than `tolerance` in log-density.
    """
    models, terms, bins = basis.shape
    design = basis.swapaxes(1, 2)
    if len(rows) > 1:  # Many lines share the products of their terms.
        products = (basis[:, :, None] * basis[:, None]).reshape(models, -1, bins).swapaxes(1, 2)

    def hessian(weight: Floats) -> Floats:
        sums = weight @ products if len(rows) > 1 else (basis * weight) @ design
        diagonal = sums.reshape(-1, terms**2)[:, :: terms + 1]
        # Inflated, since huge counts round the prior away, leaving collinear terms singular.
        diagonal += 1e-14 * diagonal + 1
        return sums.reshape(models, -1, terms, terms)

    def evaluate(mode: Floats) -> tuple[Floats, Floats]:
        log_odds = offset + mode @ basis
        held = np.maximum(log_odds, -700)  # Against overflow. Below it, the loss is linear.
        odds_against = np.exp(-held)
        loss_if_right = np.log1p(odds_against) + (held - log_odds)
        loss = np.vecdot(rows, loss_if_right) + np.vecdot(errors, log_odds)
        return -loss - (mode**2).sum(axis=-1) / 2, odds_against / (1 + odds_against)

    # Start from weighted least squares on the empirical log-odds, as the offset may be far off.
    overall = (errors.sum(axis=1, keepdims=True) + 1) / (rows.sum(axis=1, keepdims=True) + 2)
    risk = np.clip((errors + overall) / (rows + 1), 1e-9, 1 - 1e-9)
    weight = rows * risk * (1 - risk)
    working = weight * (np.log((1 - risk) / risk) - offset) + rows * risk - errors
    mode = _solve(hessian(weight), working @ design)
    density, risk = evaluate(mode)
    for _ in range(_MAX_STEPS):
        gradient = (rows * risk - errors) @ design - mode
        precision = hessian(rows * risk * (1 - risk))
        step = _solve(precision, gradient)
        for _ in range(_MAX_HALVINGS):
            reached, risk = evaluate(mode + step)
            overshot = reached < density - 1e-9 * (1 + np.abs(density))
            if not overshot.any():
                break
            step[overshot] /= 2
        gain, mode, density = reached - density, mode + step, reached
        if gain.max(initial=0) < tolerance:
            break
    return Posterior(mode=mode, precision=precision, log_density=density)


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    return np.linalg.solve(matrices, vectors[..., None])[..., 0]
