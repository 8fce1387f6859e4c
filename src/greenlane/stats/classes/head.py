"""A small linear head on frozen features, which corrects a model's own logits."""

from dataclasses import dataclass

import numpy as np
from scipy.special import log_softmax

from greenlane.stats.arrays import Floats, Ints, Matrix, Vector, as_matrix, as_vector
from greenlane.stats.classes.fitting import fit_class_map
from greenlane.stats.classes.maps import ClassMap
from greenlane.stats.classes.ridge import Intercepts, Linear, Regression, Slopes, Term
from greenlane.stats.folds import FOLDS, random_folds

# Prior variances of a weight, for features scaled so that rows have mean squared length 1.
_VARIANCES = 4.0 ** np.arange(-2, 7)
_OTHER_VARIANCES = {"intercept": 1.0, "slope": 0.3}
_STANDARD_ERRORS = 1.645  # A one-sided test at 5%.


@dataclass(frozen=True, slots=True, kw_only=True)
class Head:
    """logits = features @ weights + intercept + slope * log(base's probabilities)."""

    weights: Matrix
    intercept: Vector
    base: ClassMap
    slope: float

    def logits(self, features: Floats, logits: Floats) -> Floats:
        """Return the head's logits, given the model's own."""
        own: Floats = features @ np.array(self.weights) + self.intercept
        return own + self.slope * np.log(self.base.probabilities(logits))


@dataclass(frozen=True, slots=True, kw_only=True)
class HeadFit:
    """A head fitted on all rows, with its out-of-fold logits and log loss."""

    head: Head
    out_of_fold: Floats
    log_loss: float
    model_log_loss: float  # Once calibrated, so that a head cannot win by calibration alone.
    beats_model: bool  # By a paired test on the rows' losses.


def fit_head(
    features: Floats, label: Ints, *, classes: int, logits: Floats, rng: np.random.Generator
) -> HeadFit | None:
    """Fit ridge multinomial logistic regression, with the penalty chosen by cross-validation.

    Features must be finite and every label a known class. Returns None if there are fewer rows
    than folds.
    """
    fold = random_folds(np.arange(len(label)), rng)
    if len(label) < FOLDS:
        return None
    centre = features.mean(axis=0)
    length = float(np.sqrt(np.square(features - centre).sum(axis=1).mean())) or 1.0
    scaled = (features - centre) / length

    def regression(weight: Floats) -> tuple[Regression, ClassMap]:
        base = fit_class_map(logits, label, method="temperature", weight=weight, rng=rng)
        offset = np.log(base.probabilities(logits))
        terms: dict[str, Term] = {
            "weights": Linear((scaled.shape[1], classes), scaled),
            "intercept": Intercepts((classes,)),
            "slope": Slopes((1,), offset),
        }
        return Regression(offset=offset, terms=terms, label=label, weight=weight), base

    training = [1.0 * (fold != f) for f in range(FOLDS)]
    prior, out_of_fold = _choose_prior([regression(weight)[0] for weight in training], fold, label)
    whole, base = regression(np.ones(len(label)))
    fitted = whole.fit(prior, whole.zeros())
    weights = fitted["weights"] / length

    calibrated = np.empty_like(out_of_fold)
    for f, weight in enumerate(training):
        class_map = fit_class_map(logits, label, weight=weight, rng=rng)
        calibrated[fold == f] = np.log(class_map.probabilities(logits[fold == f]))
    ours, theirs = _losses(out_of_fold, label), _losses(calibrated, label)
    gain = theirs - ours
    return HeadFit(
        head=Head(
            weights=as_matrix(weights),
            intercept=as_vector(fitted["intercept"] - centre @ weights),
            base=base,
            slope=1 + float(fitted["slope"][0]),
        ),
        out_of_fold=out_of_fold,
        log_loss=float(ours.mean()),
        model_log_loss=float(theirs.mean()),
        beats_model=bool(gain.mean() > _STANDARD_ERRORS * gain.std(ddof=1) / np.sqrt(len(gain))),
    )


def _choose_prior(
    problems: list[Regression], fold: Ints, label: Ints
) -> tuple[dict[str, float], Floats]:
    """Widen the prior until held-out loss stops falling; return it and its held-out logits."""
    coefficients = [problem.zeros() for problem in problems]
    best = np.inf, {"weights": 0.0}, problems[0].offset
    for variance in _VARIANCES.tolist():
        prior, held = {"weights": variance, **_OTHER_VARIANCES}, np.empty_like(problems[0].offset)
        for f, problem in enumerate(problems):
            coefficients[f] = problem.fit(prior, coefficients[f])
            held[fold == f] = problem.logits(coefficients[f], slice(None))[fold == f]
        loss = float(_losses(held, label).sum())
        if loss < best[0]:
            best = loss, prior, held
        elif variance > 4 * best[1]["weights"]:  # The loss is nearly flat at first: allow one rise.
            break
    return best[1:]


def _losses(logits: Floats, label: Ints) -> Floats:
    losses: Floats = -log_softmax(logits, axis=1)[np.arange(len(label)), label]
    return losses
