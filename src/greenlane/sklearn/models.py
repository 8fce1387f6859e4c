"""Train copies of any classifier, and read its scores as a column per class."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from sklearn import config_context, get_config, model_selection
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.frozen import FrozenEstimator
from sklearn.pipeline import Pipeline
from sklearn.utils import get_tags
from sklearn.utils.validation import has_fit_parameter

from greenlane.arguments import as_input_error
from greenlane.errors import InputError
from greenlane.io.class_scores import Kind
from greenlane.sklearn.examples import Examples, Split, places
from greenlane.stats.arrays import Floats
from greenlane.stats.classes import log_probabilities, softmax

_NEVER = -1e9  # The logit of a class that a model was not trained on.
_GROUP_SPLITTERS = (
    model_selection.GroupKFold,
    model_selection.GroupShuffleSplit,
    model_selection.LeaveOneGroupOut,
    model_selection.LeavePGroupsOut,
    model_selection.StratifiedGroupKFold,
)


def is_frozen(estimator: Any) -> bool:
    """Return whether fitting would leave all of the estimator as it is."""
    if isinstance(estimator, Pipeline):
        return all(step in (None, "passthrough") or is_frozen(step) for _, step in estimator.steps)
    return isinstance(estimator, FrozenEstimator)


def is_routed(estimator: Any) -> bool:
    """Return whether metadata routing is on, and some part of the estimator has made a request."""
    if not get_config()["enable_metadata_routing"]:
        return False
    parts = [estimator, *estimator.get_params().values()]
    return any(hasattr(part, "_metadata_request") or _requests_by_default(part) for part in parts)


def _requests_by_default(part: Any) -> bool:
    """A class states its own requests in an attribute that scikit-learn finds by name."""
    own = (kind for kind in type(part).__mro__ if not kind.__module__.startswith("sklearn."))
    return any("__metadata_request__" in name for kind in own for name in vars(kind))


def own_params(estimator: Any, examples: Examples) -> dict[str, Any]:
    """Return the groups and weights by the keywords that reach the classifier without routing."""
    given = {"groups": examples.groups, "sample_weight": examples.weight}
    return {
        keyword: values
        for name, values in given.items()
        if values is not None and (keyword := fit_keyword(estimator, name))
    }


def kind_of(estimator: Any) -> Kind:
    if hasattr(estimator, "predict_proba"):
        return "probs"
    if hasattr(estimator, "decision_function"):
        return "logits"
    raise InputError(
        f"{type(estimator).__name__} has neither predict_proba nor decision_function, so there is "
        "no score to calibrate. Use a classifier that has one."
    )


def fit_keyword(estimator: Any, name: str) -> str | None:
    """Return the keyword that takes `groups` or `sample_weight` to where it is used, if any."""
    if isinstance(estimator, Pipeline):
        step, last = estimator.steps[-1]
        inner = fit_keyword(last, name)
        return inner and f"{step}__{inner}"
    if has_fit_parameter(estimator, name):
        return name
    if name == "groups":
        return name if isinstance(getattr(estimator, "cv", None), _GROUP_SPLITTERS) else None
    is_search = hasattr(estimator, "refit") and hasattr(estimator, "estimator")
    return fit_keyword(estimator.estimator, name) if is_search else None


@as_input_error("Give `X`, `y` and other parameters as the classifier's own `fit` takes them.")
def train(estimator: Any, examples: Examples) -> Any:
    """Return a fitted copy. A fold with one class, which most classifiers refuse, predicts it."""
    if get_tags(estimator).input_tags.pairwise:
        raise InputError(
            "A classifier on a precomputed kernel or distances cannot be trained on folds here. "
            "Fit it first, wrap it in FrozenEstimator, and give GreenlaneClassifier other rows."
        )
    if len(np.unique(examples.y)) < 2:
        return DummyClassifier().fit(examples.X, examples.y)
    with config_context(enable_metadata_routing=is_routed(estimator)):
        return clone(estimator).fit(examples.X, examples.y, **examples.params)


@as_input_error("Give `X` in the form that the classifier was trained on.")
def scores(model: Any, X: Any, classes: np.ndarray, kind: Kind) -> Floats:
    """Return probabilities or logits for all of `classes`, of which the model may lack some."""
    if (own := kind_of(model)) == "probs":
        values = np.asarray(model.predict_proba(X), float)
    else:
        values = _margins(model, X)
    if not np.isfinite(values).all():
        raise InputError(
            f"{type(model).__name__} gave a missing or infinite score at position "
            f"{np.isfinite(values).all(axis=1).argmin()}. Check that row's features."
        )
    if own != kind:
        values = log_probabilities(values) if own == "probs" else softmax(values)
    wide = np.full((len(values), len(classes)), 0.0 if kind == "probs" else _NEVER)
    wide[:, places(np.asarray(model.classes_), classes)] = values
    return wide.clip(0, 1) if kind == "probs" else wide


def _margins(model: Any, X: Any) -> Floats:
    values = np.asarray(model.decision_function(X), float)
    if values.ndim == 1:
        return np.column_stack([np.zeros(len(values)), values])
    by_pairs = any(
        name.endswith("decision_function_shape") and value == "ovo"
        for name, value in getattr(model, "estimator", model).get_params().items()
    )
    if by_pairs or values.shape[1] != len(model.classes_):
        raise InputError(
            "The classifier's decision_function does not give one score per class. "
            "Set decision_function_shape='ovr'."
        )
    return values


def out_of_fold(
    examples: Examples, splits: Sequence[Split], score: Callable[[Examples, Any], Floats]
) -> tuple[Examples, Floats]:
    """Return the held-out rows, and what `score(training rows, X)` gave each of them."""
    values = [score(examples.take(train), examples.take(test).X) for train, test in splits]
    return examples.take(np.concatenate([test for _, test in splits])), np.vstack(values)
