"""Labelled rows as scikit-learn gives them, and ways to split them that keep groups whole."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from sklearn.utils import _safe_indexing, assert_all_finite, column_or_1d, indexable
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import _check_method_params

from greenlane import settings, words
from greenlane.arguments import as_input_error
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.sources import open_table
from greenlane.io.values import title_key
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.classes.rows import cluster_codes

UNKNOWN_CLASS = "(unknown class)"
Split = tuple[Ints, Ints]  # The rows to train on, and the rows to score.


@dataclass(frozen=True, kw_only=True)
class Examples:
    X: Any  # Untouched, so that frames, text and sparse matrices reach the classifier as they are.
    y: np.ndarray
    groups: Ints | None
    weight: Floats | None
    params: dict[str, Any] = field(default_factory=dict)  # For the classifier's `fit`.

    @classmethod
    @as_input_error("Give `X`, then a class for each of its rows as `y`; weights are numbers.")
    def read(cls, X: Any, y: Any, groups: Any, sample_weight: Any) -> "Examples":
        if y is None:
            raise InputError("Fitting requires y to be passed, but the target y is None.")
        y = column_or_1d(y, warn=True)
        assert_all_finite(y, input_name="y")
        check_classification_targets(y)
        X, y = indexable(X, y)
        return cls(
            X=X, y=y, groups=read_groups(groups, len(y)), weight=_weights(sample_weight, len(y))
        )

    @as_input_error("Give `X` as an array, a frame or a list.")
    def take(self, rows: Ints) -> "Examples":
        return Examples(
            X=_safe_indexing(self.X, rows),
            y=self.y[rows],
            groups=None if self.groups is None else self.groups[rows],
            weight=None if self.weight is None else self.weight[rows],
            params=_check_method_params(self.y, self.params, rows),
        )

    def table(self, columns: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return `columns` with the groups and weights beside them, and the roles of those."""
        roles = {"cluster": self.groups, "weight": self.weight}
        extra = {role: values for role, values in roles.items() if values is not None}
        kept = slice(None) if self.weight is None else self.weight > 0
        table = {name: values[kept] for name, values in (columns | extra).items()}
        return table, {role: role for role in extra}

    def folds(self, cv: Any, rng: np.random.Generator) -> list[Split]:
        """Return the folds that `cv` asks for: a number of them, a splitter or a list of splits."""
        if hasattr(cv, "__iter__") != isinstance(cv, str) or hasattr(cv, "get_n_splits"):
            return self._given_folds(cv)
        unit, units = self._units()
        count = min(settings.whole("cv", cv, 2), units)
        # Dealing the groups in order of their rarest class spreads each class over the folds.
        _, label, sizes = np.unique(self.y, return_inverse=True, return_counts=True)
        rarest = np.full(units, len(sizes))
        np.minimum.at(rarest, unit, np.argsort(np.argsort(sizes, kind="stable"))[label])
        fold = np.argsort(np.lexsort([rng.random(units), rarest]))[unit] % count
        return [(np.flatnonzero(fold != f), np.flatnonzero(fold == f)) for f in range(count)]

    def hold_out(self, share: float, rng: np.random.Generator) -> Split:
        """Split without looking at the labels, as a proof needs its rows drawn at random."""
        unit, units = self._units()
        held = rng.permutation(units)[unit] < np.clip(round(share * units), 1, units - 1)
        return np.flatnonzero(~held), np.flatnonzero(held)

    def _units(self) -> tuple[Ints, int]:
        unit = cluster_codes(self.groups, len(self.y))
        if (units := int(unit.max(initial=-1)) + 1) < 2:
            found = words.count(units, "sample" if self.groups is None else "group")
            raise InputError(f"Nothing can be held out of {found}. Give at least two.")
        return unit, units

    @as_input_error("Give `cv` a number of folds, a splitter, or pairs of train and test rows.")
    def _given_folds(self, cv: Any) -> list[Split]:
        pairs = cv.split(self.X, self.y, self.groups) if hasattr(cv, "split") else cv
        rows, unit = np.arange(len(self.y)), self._units()[0]
        splits = [(rows[train], rows[test]) for train, test in pairs]
        if any(np.isin(unit[test], unit[train]).any() for train, test in splits):
            raise InputError(
                "`cv` puts the same row or group on both sides of a split, which flatters the "
                "classifier. Give a number of folds, as in `cv=5`, or a splitter for groups."
            )
        # A row is one piece of evidence however often it is held out, so it keeps its first score.
        unscored, kept = np.ones(len(rows), bool), []
        for train, test in splits:
            if len(new := np.unique(test[unscored[test]])):
                kept.append((train, new))
                unscored[new] = False
        if not kept:
            raise InputError("`cv` holds out no row. Give a number of folds, as in `cv=5`.")
        return kept


def read_groups(groups: Any, rows: int) -> Ints | None:
    if groups is None:
        return None
    codes = cells.groups(open_table({"groups": groups}), "groups")
    if len(codes) != rows:
        raise InputError(f"`groups` has {len(codes):,} values for {rows:,} rows. Give one per row.")
    if np.any(codes < 0):
        raise InputError(
            f"`groups` is blank at position {codes.argmin()}. Give such a row an id of its own."
        )
    return codes


def _weights(sample_weight: Any, rows: int) -> Floats | None:
    if sample_weight is None:
        return None
    weight = np.array(sample_weight, float)
    if weight.shape != (rows,):
        raise InputError(
            f"`sample_weight` has shape {weight.shape} for {rows:,} rows. Give one per row."
        )
    if not (np.isfinite(weight).all() and np.all(weight >= 0) and weight.any()):
        raise InputError("`sample_weight` must be finite, never negative, and not all zero.")
    return weight


def class_names(classes: np.ndarray) -> list[str]:
    """Return the names that a policy knows the classes by: their places, if they would clash."""
    names = [cells.name(each) for each in classes.tolist()]
    distinct = len({title_key(name) for name in names} - {"", title_key(UNKNOWN_CLASS)})
    return names if distinct == len(names) else [str(place) for place in range(len(names))]


def places(values: np.ndarray, classes: np.ndarray) -> Ints:
    """Return where each value is among `classes`, or -1."""
    known = {each: place for place, each in enumerate(classes.tolist())}
    return np.array([known.get(each, -1) for each in values.tolist()], np.intp)


def class_columns(names: Sequence[str], scores: Floats, prefix: str) -> dict[str, Any]:
    return {prefix + name: scores[:, place] for place, name in enumerate(names)}


def label_column(names: Sequence[str], label: Ints) -> np.ndarray:
    return np.array([*names, UNKNOWN_CLASS])[label]
