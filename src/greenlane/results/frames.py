"""Lists of results as a data frame."""

from collections.abc import Iterable, Mapping
from typing import Any

import msgspec
import polars as pl

from greenlane.errors import InputError
from greenlane.record import Record
from greenlane.results.decision import Decision


def to_frame(
    results: Iterable[Record | Decision] | Mapping[Any, Record | Decision],
) -> pl.DataFrame:
    """Return a row for each result, such as an audit's `bands` or a list of decisions.

    The keys of a dict, such as `segments`, become the column `name`.
    """
    named = results if isinstance(results, Mapping) else {}
    listed: list[Any] = (
        list(named.values() if named else results) if isinstance(results, Iterable) else [None]
    )
    if not all(isinstance(each, Record | Decision) for each in listed):
        raise InputError("to_frame() takes a list or dict of results, such as `audit(...).bands`.")
    # Unlike the constructor, the JSON reader takes lists that mix whole numbers with fractions.
    rows = msgspec.json.encode([_without_empty_dicts(each.to_dict()) for each in listed])
    frame = pl.read_json(rows, infer_schema_length=None)
    names = pl.Series("name", list(named), strict=False)
    return frame.select(names, pl.exclude("name")) if named else frame


def _without_empty_dicts(value: Any) -> Any:
    """They become null, as Parquet cannot hold a struct with no fields."""
    if isinstance(value, dict):
        return {key: _without_empty_dicts(each) for key, each in value.items()} or None
    return list(map(_without_empty_dicts, value)) if isinstance(value, list) else value
