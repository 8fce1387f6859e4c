"""One yes/no model per class, each with its own calibration if it has the examples for one."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from greenlane.sklearn import models
from greenlane.sklearn.examples import Examples, Split
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.classes import softmax
from greenlane.tasks.fit.task import fit
from greenlane.tasks.policy import Policy

_LEAST = 1e-12  # Keeps a row in which every model says no from being all zeros.


@dataclass(frozen=True, kw_only=True)
class Predictions:
    probabilities: Floats  # Each row sums to 1.
    predicted: Ints
    chance: Floats  # That the answer is right.
    calibrated: Bools

    @classmethod
    def raw(cls, scores: Floats) -> "Predictions":
        return compete(scores, scores, np.zeros(scores.shape[1], bool))


@dataclass(frozen=True, kw_only=True)
class PerClass:
    """`estimators` and `policies` have an entry per class. A policy of None leaves a score raw."""

    estimators: tuple[Any, ...]
    policies: tuple[Policy | None, ...]

    @classmethod
    def train(cls, estimator: Any, examples: Examples, classes: np.ndarray) -> "PerClass":
        sides = (replace(examples, y=examples.y == each) for each in classes)
        trained = tuple(models.train(estimator, each) for each in sides)
        return cls(estimators=trained, policies=(None,) * len(trained))

    def scores(self, X: Any) -> Floats:
        """Return each model's raw chance of yes."""
        columns = []
        for model in self.estimators:
            kind = models.kind_of(model)
            both = models.scores(model, X, np.array([False, True]), kind)
            columns.append((both if kind == "probs" else softmax(both))[:, 1])
        return np.column_stack(columns)

    def answers(self, raw: Floats) -> Predictions:
        mapped = raw.copy()
        for place, policy in enumerate(self.policies):
            if policy is not None:
                mapped[:, place] = policy.apply({"score": raw[:, place]})["probability"].to_numpy()
        return compete(raw, mapped, np.array([each is not None for each in self.policies]))


def compete(raw: Floats, mapped: Floats, calibrated: Bools) -> Predictions:
    """Choose the winner without ever comparing a raw score with a calibrated one.

    Raw scores settle whether a raw class wins. If none does, calibrated scores choose among the
    calibrated classes, and the raw classes keep their ratio to the best of those.
    """
    raw = np.maximum(raw, _LEAST)
    level = raw.copy()
    rows = np.flatnonzero(calibrated[raw.argmax(axis=1)])
    if len(rows):
        ratio = mapped[rows][:, calibrated].max(axis=1) / raw[rows].max(axis=1)
        level[rows] = np.where(calibrated, mapped[rows], raw[rows] * ratio[:, None] * (1 - _LEAST))
    predicted = level.argmax(axis=1)
    return Predictions(
        probabilities=level / level.sum(axis=1, keepdims=True),
        predicted=predicted,
        chance=level.max(axis=1),
        calibrated=calibrated[predicted],
    )


def fit_per_class(
    estimator: Any,
    examples: Examples,
    classes: np.ndarray,
    splits: list[Split],
    *,
    method: Any,
    min_per_side: int,
    seed: int,
) -> tuple[PerClass, Examples, Floats]:
    """Return the calibrated models, with the held-out rows and their raw scores."""
    held, raw = models.out_of_fold(
        examples, splits, lambda rows, X: PerClass.train(estimator, rows, classes).scores(X)
    )

    def calibrate(place: int) -> Policy | None:
        table, roles = held.table({"score": raw[:, place], "outcome": held.y == classes[place]})
        if method == "none" or np.bincount(table["outcome"], minlength=2).min() < min_per_side:
            return None
        return fit(
            table,
            method=method,
            scale="probability",
            all_checked=True,
            min_labels=1,
            seed=seed,
            **roles,
        )

    policies = tuple(map(calibrate, range(len(classes))))
    return replace(PerClass.train(estimator, examples, classes), policies=policies), held, raw
