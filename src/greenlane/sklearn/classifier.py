"""The meta-estimator."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import polars as pl
from sklearn.base import BaseEstimator, ClassifierMixin, MetaEstimatorMixin
from sklearn.linear_model import LogisticRegression
from sklearn.utils import check_random_state, get_tags
from sklearn.utils.metadata_routing import MetadataRouter, MethodMapping, process_routing
from sklearn.utils.validation import check_is_fitted

from greenlane.arguments import declared, settled, vetted
from greenlane.errors import InputError
from greenlane.io.sources import open_table
from greenlane.options import FitOptions
from greenlane.policy.columns import SCORE_TYPES
from greenlane.policy.router import Routed
from greenlane.settings import Share
from greenlane.sklearn import models
from greenlane.sklearn.examples import Examples, class_columns, class_names, read_groups
from greenlane.sklearn.per_class import PerClass, Predictions
from greenlane.sklearn.training import PREFIXES, Training, winner_score
from greenlane.stats.arrays import Bools, Floats
from greenlane.stats.classes import SetKind, softmax

_OWN_METADATA = ("groups", "sample_weight")


class GreenlaneClassifier(ClassifierMixin, MetaEstimatorMixin, BaseEstimator):  # type: ignore[misc]
    """A classifier with calibrated probabilities and, given a rule, a decision for each answer.

    A promise (`max_error`, `set_coverage`) is always about the model that is served: its rows
    are held out of training for good. Without one, the calibration is fitted on out-of-fold
    scores and the classifier on every row.

    Args:
        estimator: Any classifier or pipeline; LogisticRegression by default. A copy is trained,
            unless it is a FrozenEstimator, which must not have seen the rows given to `fit`.
        cv: The folds, as a number (5 by default), a splitter or a list of splits.
        holdout: The share of rows, or groups, kept out of training. 30% with a promise.
        per_class: Train one yes/no model per class.
        min_per_side: With `per_class`, a class is calibrated only if this many examples are of
            it and this many are not.
        random_state: For the splits.

    The other settings are those of `greenlane.fit`.

    Attributes:
        estimator_: The model that is served.
        policy_: Its `greenlane.Policy`.
        classes_: The classes, in the order of `predict_proba`.
    """

    # With metadata routing switched on, both are wanted without a call to set_fit_request.
    __metadata_request__fit: ClassVar[dict[str, bool]] = {"groups": True, "sample_weight": True}

    def __init__(
        self,
        estimator: Any = None,
        *,
        method: str = "auto",
        max_error: Share | None = None,
        confidence_level: Share = 0.95,
        review_cost: float | None = None,
        error_cost: float | None = None,
        review_budget: Share | None = None,
        threshold: Share | None = None,
        set_coverage: Share | None = None,
        set_kind: SetKind = "smallest",
        keep_winner: bool = False,
        max_cluster_size: int | None = None,
        min_labels: int = 10,
        model_id: str | None = None,
        cv: Any = None,
        holdout: Share | None = None,
        per_class: bool = False,
        min_per_side: int = 20,
        random_state: Any = 0,
    ) -> None:
        self.estimator = estimator
        self.method = method
        self.max_error = max_error
        self.confidence_level = confidence_level
        self.review_cost = review_cost
        self.error_cost = error_cost
        self.review_budget = review_budget
        self.threshold = threshold
        self.set_coverage = set_coverage
        self.set_kind = set_kind
        self.keep_winner = keep_winner
        self.max_cluster_size = max_cluster_size
        self.min_labels = min_labels
        self.model_id = model_id
        self.cv = cv
        self.holdout = holdout
        self.per_class = per_class
        self.min_per_side = min_per_side
        self.random_state = random_state

    def fit(self, X: Any, y: Any, groups: Any = None, **params: Any) -> Self:
        """Train the classifier unless it is frozen, and fit its policy.

        Args:
            X: Whatever the classifier takes.
            y: The true classes.
            groups: Rows that share their fate, such as a thread. No split parts them.
            params: Those of the classifier's `fit`, and `sample_weight`: how many rows in use each
                row stands for. That is not a named parameter, which in scikit-learn would claim
                that a weight of 9 equals nine rows. Here it is still the evidence of one.
        """
        given = self.get_params(deep=False)
        for name in given.keys() - declared(FitOptions).keys():
            if given[name] is not None:
                vetted(name, given[name])
        training = Training(
            estimator=self._base(),
            cv=self.cv,
            holdout=self.holdout,
            per_class=self.per_class,
            min_per_side=self.min_per_side,
            seed=int(check_random_state(self.random_state).randint(2**31 - 1)),
            options=settled(given | {"all_checked": True}, FitOptions),
        )
        examples = self._examples(X, y, groups, params)
        self.estimator_, self.classes_, self.policy_ = training.run(examples)
        self._fitted_method = self.method
        return self

    def get_metadata_routing(self) -> MetadataRouter:
        """Return where the metadata of `fit` goes: to the policy, and where it was requested."""
        router = MetadataRouter(owner=self).add_self_request(self)
        if models.is_routed(base := self._base()):
            router.add(
                estimator=base, method_mapping=MethodMapping().add(caller="fit", callee="fit")
            )
        return router

    def _examples(self, X: Any, y: Any, groups: Any, params: dict[str, Any]) -> Examples:
        base, given = self._base(), params | {"groups": groups}
        wanted = super().get_metadata_routing().fit.requests
        own = {name: None if wanted[name] is False else given.get(name) for name in _OWN_METADATA}
        examples = Examples.read(X, y, **own)
        if models.is_routed(base):
            given = {name: value for name, value in given.items() if value is not None}
            return replace(
                examples, params=dict(process_routing(self, "fit", **given).estimator.fit)
            )
        others = {name: value for name, value in params.items() if name not in _OWN_METADATA}
        if others and models.is_frozen(base):
            raise InputError(f"A frozen classifier is not trained. Drop `{next(iter(others))}`.")
        return replace(examples, params=models.own_params(base, examples) | others)

    def predict(self, X: Any) -> np.ndarray:
        """Return the most probable class after calibration, whether or not it is accepted."""
        predicted = self._answers(X).predicted
        return np.asarray(self.classes_[predicted])

    def predict_proba(self, X: Any) -> Floats:
        """Return a probability for each of `classes_`."""
        return self._answers(X).probabilities

    def predict_set(self, X: Any) -> Bools:
        """Return, for each row and each of `classes_`, whether it is in the prediction set."""
        check_is_fitted(self)
        answers = None if self._per_class else self._route(self._scores(X)).answers
        if answers is None or answers.member is None:
            raise InputError("There are no prediction sets. Fit with `set_coverage=0.9`.")
        return answers.member

    def decide(self, X: Any, groups: Any = None) -> Any:
        """Return a table of `predicted`, `probability` and `score_type`, a row for each of X.

        A rule adds `decision` and `reason`, and `set_coverage` adds `prediction_set`. The table is
        pandas, with the same index, if X is, and otherwise Polars. `groups` is needed if an error
        limit was proved on groups, as the proof covers none larger than those that it saw.
        """
        columns = self._decisions(self._scores(X), groups)
        if hasattr(X, "iloc"):
            import pandas as pd

            return pd.DataFrame(columns, index=X.index)
        return pl.DataFrame(columns)

    @property
    def n_features_in_(self) -> int:
        return int(self._first_model().n_features_in_)

    @property
    def feature_names_in_(self) -> np.ndarray:
        return np.asarray(self._first_model().feature_names_in_)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags = replace(get_tags(self._base()).input_tags)
        return tags

    def _base(self) -> Any:
        return LogisticRegression() if self.estimator is None else self.estimator

    @property
    def _per_class(self) -> bool:
        return isinstance(self.estimator_, PerClass)

    def _first_model(self) -> Any:
        if not self._per_class:
            return self.estimator_
        return max(self.estimator_.estimators, key=lambda model: len(model.classes_))

    def _scores(self, X: Any) -> Floats:
        check_is_fitted(self)
        if self.policy_.stage.classes is None:
            return np.asarray(self.estimator_.scores(X))
        return models.scores(self.estimator_, X, self.classes_, self.policy_.stage.classes.kind)

    def _columns(self, scores: Floats, groups: Any = None) -> dict[str, Any]:
        """Return what the policy reads. Without `groups`, each row is its own."""
        if self.policy_.stage.classes is None:
            answers = self.estimator_.answers(scores)
            columns = {"score": winner_score(answers, self._fitted_method)}
        else:
            prefix = PREFIXES[self.policy_.stage.classes.kind]
            columns = class_columns(class_names(self.classes_), scores, prefix)
        codes = read_groups(groups, len(scores))
        return {**columns, "cluster": np.arange(len(scores)) if codes is None else codes}

    def _route(self, scores: Floats) -> Routed:
        table, router = open_table(self._columns(scores)), self.policy_.router
        return router.route(table, router.trusting().read(table))

    def _answers(self, X: Any) -> Predictions:
        return self._calibrated(self._scores(X))

    def _calibrated(self, scores: Floats) -> Predictions:
        if isinstance(self.estimator_, PerClass):
            return self.estimator_.answers(scores)
        routed = self._route(scores)
        assert routed.answers is not None
        return Predictions(
            probabilities=routed.answers.probabilities,
            predicted=routed.answers.predicted,
            chance=routed.probability,
            calibrated=routed.calibrated,
        )

    def _raw(self, scores: Floats) -> Predictions:
        known = self.policy_.stage.classes
        return Predictions.raw(softmax(scores) if known and known.kind == "logits" else scores)

    @property
    def score_types_(self) -> dict[Any, str]:
        """Whether each class's answers are "calibrated" or "raw"."""
        classes = self.classes_.tolist()
        if not isinstance(self.estimator_, PerClass):
            return dict.fromkeys(classes, self.policy_.score_type)
        fitted = (policy is not None for policy in self.estimator_.policies)
        return {name: SCORE_TYPES[each] for name, each in zip(classes, fitted, strict=True)}

    def _decisions(self, scores: Floats, groups: Any) -> dict[str, Any]:
        answers, policy = self._calibrated(scores), self.policy_
        if groups is None and (largest := policy.stage.segments[0].largest_cluster):
            raise InputError(
                f"The error limit was proved for groups of up to {largest:,} rows. Pass `groups` "
                "too; if each row is a group of its own, pass range(len(X))."
            )
        predicted = self.classes_[answers.predicted]
        columns = {
            "predicted": predicted.tolist() if predicted.dtype == object else predicted,
            "probability": answers.chance,
            "score_type": np.array(SCORE_TYPES)[answers.calibrated.astype(int)],
        }
        if policy.rule is None:
            return columns
        applied = policy.apply(
            self._columns(scores, groups),
            scale="logit" if policy.stage.columns.logits else "probability",
        )
        columns |= {name: applied[name].to_list() for name in ("decision", "reason")}
        if "prediction_set" in applied.columns:
            own = dict(zip(class_names(self.classes_), self.classes_.tolist(), strict=True))
            sets = applied["prediction_set"].to_list()
            columns["prediction_set"] = [[own[name] for name in names] for names in sets]
        return columns
