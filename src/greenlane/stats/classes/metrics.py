"""Scores of class probabilities, and the counts of a confusion matrix."""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.classes.logits import chunks
from greenlane.stats.metrics import LOG_LOSS_CLIP


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassLosses:
    """Weighted means, NaN with no rows to average.

    `log_loss` is over rows of a known class, with probabilities raised to LOG_LOSS_CLIP.
    `brier` (summed over classes, 0 to 2) and `accuracy` are over all rows: an unknown class was
    given probability 0.
    """

    log_loss: float
    brier: float
    accuracy: float


def row_scores(probabilities: Floats, label: Ints) -> Floats:
    """Return (3, rows): each row's log loss, its Brier score, and 1 if its top class is right."""
    out = np.empty((3, len(label)))
    for rows in chunks(*probabilities.shape):
        p, truth = probabilities[rows].astype(np.float64, copy=False), label[rows]
        own = np.where(truth >= 0, p[np.arange(len(p)), truth], 0)
        out[0, rows] = -np.log(np.maximum(own, LOG_LOSS_CLIP))
        out[1, rows] = np.einsum("ij,ij->i", p, p) - 2 * own + 1
        out[2, rows] = p.argmax(axis=1) == truth
    return out


def mean_scores(per_row: Floats, label: Ints, weight: Floats | None = None) -> ClassLosses:
    """Average the result of `row_scores`, or any selection of its columns."""
    every = np.ones(len(label)) if weight is None else weight
    log_loss, brier, accuracy = (
        float(values @ w / w.sum()) if w.any() else np.nan
        for values, w in zip(per_row, (every * (label >= 0), every, every), strict=True)
    )
    return ClassLosses(log_loss=log_loss, brier=brier, accuracy=accuracy)


def class_scores(probabilities: Floats, label: Ints, weight: Floats | None = None) -> ClassLosses:
    """Return the log loss, Brier score and accuracy. A label of -1 is an unknown class.

    >>> class_scores(np.array([[0.5, 0.5, 0.0]]), np.array([0])).brier
    0.5
    """
    return mean_scores(row_scores(probabilities, label), label, weight)


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassCounts:
    """Per class, a count of rows, or their total weight. All but `total` are of accepted rows.

    Precision is right / answered, or right / (answered + unknown) with the unknown classes.
    Recall is right / total, so abstaining is a miss.
    """

    right: Floats
    answered: Floats  # Given this class, and truly of some known class.
    unknown: Floats  # Given this class, and truly of a class that the model does not know.
    total: Floats  # Truly of this class, accepted or not.


def class_counts(
    predicted: Ints, label: Ints, accepted: Bools, *, classes: int, weight: Floats | None = None
) -> ClassCounts:
    """Count, by class, what precision, recall and F1 need. A label of -1 is an unknown class."""
    known = label >= 0

    def count(by: Ints, rows: Bools) -> Floats:
        return sum_by(by[rows], None if weight is None else weight[rows], classes)

    return ClassCounts(
        right=count(label, accepted & known & (predicted == label)),
        answered=count(predicted, accepted & known),
        unknown=count(predicted, accepted & ~known),
        total=count(label, known),
    )


@dataclass(frozen=True, slots=True, kw_only=True)
class Confusions:
    """The mistakes that occur among accepted rows, heaviest first. `label` may be -1."""

    label: Ints
    predicted: Ints
    rows: Ints


def confusions(
    predicted: Ints,
    label: Ints,
    accepted: Bools,
    *,
    weight: Floats | None = None,
    count: Floats | None = None,
) -> Confusions:
    """Return each (true, predicted) pair of different classes that occurs among accepted rows.

    An entry may stand for `count` rows, whose total is then its `weight`.
    """
    wrong = accepted & (predicted != label)
    width = int(predicted.max(initial=0)) + 1
    pair, index = np.unique(
        label[wrong].astype(np.int64) * width + predicted[wrong].astype(np.int64),
        return_inverse=True,
    )
    total, rows = (sum_by(index, None if each is None else each[wrong]) for each in (weight, count))
    order = np.argsort(-total, kind="stable")
    truth, answer = np.divmod(pair[order], width)
    return Confusions(label=truth, predicted=answer, rows=rows[order].astype(np.int64))
