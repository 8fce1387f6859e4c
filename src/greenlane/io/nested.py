"""Paths into a column of objects, such as `guess/confidence` or `choices[0].score`."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

import polars as pl

from greenlane.io.objects import series

_MISSING = object()


def splits(path: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each way to read `path` as a column and the steps into it.

    >>> list(splits("a.b[0]")), list(splits("v1.2/p.q"))[0]
    ([('a.b', ['0']), ('a', ['b', '0'])], ('v1.2', ['p.q']))
    """
    mark = "/" if "/" in path else "."
    steps = re.sub(r"\[([0-9]+)\]", rf"{mark}\1", path).removeprefix("/").split(mark)
    for depth in range(len(steps) - 1, 0, -1):
        yield mark.join(steps[:depth]), steps[depth:]


def follow(column: pl.Series, steps: Sequence[str]) -> pl.Series | None:
    """Return the values at the end of `steps`, or None if the column holds no such path."""
    for depth, step in enumerate(steps):
        if isinstance(column.dtype, pl.Struct) and step in column.struct.fields:
            column = column.struct.field(step)
        elif isinstance(column.dtype, pl.List | pl.Array) and step.isdecimal():
            column = column.cast(pl.List(column.dtype.inner)).list.get(int(step), null_on_oob=True)
        else:
            return among(column.to_list(), steps[depth:]) if len(column) else None
    return column


def among(values: Sequence[Any], steps: Sequence[str]) -> pl.Series | None:
    """Like `follow`, for Python objects and JSON text. A row without the path is blank."""
    found = [reach(value, steps) for value in values]
    missing = sum(value is _MISSING for value in found)
    if missing and missing + sum(value is None for value in values) == len(found):
        return None
    return series([None if value is _MISSING else value for value in found])


def reach(value: Any, steps: Sequence[str]) -> Any:
    for step in steps:
        value = _parsed(value)
        if isinstance(value, Mapping):
            value = value.get(step, _MISSING)
        elif isinstance(value, list) and step.isdecimal():
            value = value[int(step)] if int(step) < len(value) else None
        elif value is not None:
            return _MISSING
    return value


def paths_in(value: Any, path: str) -> Iterator[str]:
    """Yield the paths of the plain values in an object, with the first entry of each list."""
    if isinstance(value := _parsed(value), Mapping | list):
        for step, inner in value.items() if isinstance(value, Mapping) else enumerate(value[:1]):
            yield from paths_in(inner, f"{path}/{step}")
    else:
        yield path


def _parsed(value: Any) -> Any:
    if isinstance(value, str) and value.startswith(("{", "[")):
        with suppress(ValueError, RecursionError):
            return json.loads(value)
    return value
