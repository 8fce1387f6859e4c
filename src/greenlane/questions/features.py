"""Frozen features of the texts, from which a head learns."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from greenlane.errors import InputError
from greenlane.io.progress import counted
from greenlane.questions.question import Question
from greenlane.stats.arrays import Floats


def matrix(features: Any, name: str, rows: int) -> Floats | None:
    """Return a question's features as a row per text. A mapping gives each question its own."""
    given = features.get(name) if isinstance(features, Mapping) else features
    if given is None:
        return None
    try:
        values = np.atleast_2d(np.asarray(given, float))
    except (TypeError, ValueError):
        raise InputError("`features` must be numbers, equally many for every text.") from None
    if values.ndim != 2 or len(values) != rows or not values.size:
        raise InputError(
            f"`features` has shape {values.shape}. Give one row of numbers per text: {rows:,}."
        )
    if not np.isfinite(values).all():
        row = int(np.isfinite(values).all(axis=1).argmin()) + 1
        raise InputError(f"`features` has a missing or infinite value in row {row}. Fill it in.")
    return values


def for_head(question: Question, features: Any, name: str, rows: int) -> Floats | None:
    """Return the features that the question's head needs, or None if it has no head."""
    if question.head is None:
        return None
    values, width = matrix(features, name, rows), len(question.head.weights)
    if values is None or values.shape[1] != width:
        given = "none" if values is None else f"{values.shape[1]:,}"
        raise InputError(
            f"Question {name!r} has a head that needs {width:,} `features` per text, and got "
            f"{given}. Give those that it was fitted on."
        )
    return values


def computed(features: Any, texts: list[Any]) -> Any:
    """Return `features`, having called it on each text if it is a function."""
    if not callable(features):
        return features
    rows = [features(text) for text in counted(texts, "computing features", "text")]
    if rows and isinstance(rows[0], Mapping):
        return {name: [row.get(name) for row in rows] for name in rows[0]}
    return rows
