"""Lists of results as a data frame."""

from collections.abc import Iterable, Mapping
from typing import Any

import polars as pl

from greenlane.errors import InputError


def to_frame(results: Iterable[Any] | Mapping[str, Any]) -> pl.DataFrame:
    """Return a row for each result, such as an audit's `bands` or a list of decisions.

    The keys of a dict, such as `segments`, become the column `name`.
    """
    named = results if isinstance(results, Mapping) else {}
    listed: list[Any] = (
        list(named.values() if named else results) if isinstance(results, Iterable) else [None]
    )
    if not all(hasattr(each, "to_dict") for each in listed):
        raise InputError("to_frame() takes a list or dict of results, such as `audit(...).bands`.")
    frame = pl.DataFrame([each.to_dict() for each in listed], infer_schema_length=None)
    return frame.select(pl.Series("name", list(named)), pl.exclude("name")) if named else frame
