"""Read a response alike, whether it is the service's JSON or an object of its Python library."""

import re
from collections.abc import Mapping
from functools import cache
from typing import Any

Json = Mapping[str, Any]

DAMAGE = (LookupError, TypeError, AttributeError, ValueError, ArithmeticError, RecursionError)
"""What reading a response raises if it lacks a member, or has one of the wrong type."""


def plain(response: Any) -> Any:
    """Return an SDK's object as dicts and lists, and anything else as it is."""
    kind = type(response)
    if kind in (dict, str) or any(hasattr(kind, name) for name in ("columns", "shape")):
        return response  # Data frames have a to_dict too.
    for name in ("model_dump", "as_dict", "to_dict"):
        if convert := getattr(kind, name, None):  # Google's is a method of the class.
            return convert(response)
    return response


def get(node: Json | None, *path: str) -> Any:
    """Return a nested camelCase member or None. The makers' libraries save it in snake_case."""
    value: Any = node
    for key in path:
        if not value:
            return None
        value = value[key] if key in value else value.get(_snake(key), value.get(f"{key}_"))
    return value


def unwrapped(response: Json, *keys: str) -> Json:
    """Return the object under the first of `keys` that has one, or else the response itself."""
    return next((x for x in map(response.get, keys) if isinstance(x, Mapping)), response)


@cache
def _snake(key: str) -> str:
    return re.sub("(?=[A-Z])", "_", key).lower()


def holds_objects(node: Json, key: str) -> bool:
    """Return whether a member is a list of objects, which no column of a flat table is."""
    value = get(node, key)
    return isinstance(value, list) and all(isinstance(entry, Mapping) for entry in value[:1])
