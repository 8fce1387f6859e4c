"""Turn what a caller passes into lists, and responses into replies."""

import io
import json
import os
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np

from greenlane.errors import InputError
from greenlane.io.files.paths import find_files
from greenlane.io.services.sdk import DAMAGE
from greenlane.llm.replies import Reply, choices


def as_list(values: Any, argument: str) -> list[Any]:
    """Return a list, array, tensor or column as a list. Refuse one value or a whole table."""
    kind = type(values).__name__
    if hasattr(type(values), "columns"):
        raise InputError(f'{argument} is a whole {kind}. Give one column, as in table["reply"].')
    if isinstance(values, Mapping):
        raise InputError(
            f"{argument} is one dict. Put it in a list if it is one entry, or pass its .values()."
        )
    is_one = isinstance(values, str | bytes) or hasattr(values, "model_dump")
    if is_one or not isinstance(values, Iterable) or getattr(values, "ndim", 1) == 0:
        raise InputError(f"{argument} is one {kind}. Put it in a list.")
    converters = () if isinstance(values, np.ndarray) else ("to_pylist", "to_list", "tolist")
    convert = next((getattr(values, name) for name in converters if hasattr(values, name)), None)
    return list(convert() if convert else values)


def as_column(values: Any, argument: str) -> list[Any]:
    """Return a list with one value to a row."""
    found = as_list(values, argument)
    if any(isinstance(value, list | tuple | np.ndarray) for value in found):
        raise InputError(f"{argument} holds a list where one value belongs. Flatten it.")
    return found


def read_replies(responses: Any) -> Iterator[Reply]:
    """Yield the first choice of each response. A path stands for the responses in its files."""
    for place, response in _located(responses):
        try:
            found = choices(json.loads(response) if isinstance(response, str | bytes) else response)
            cause = f"it is a {type(response).__name__} of another shape"
        except DAMAGE as error:
            found, cause = None, f"{type(error).__name__}: {error}"
        if found is None:
            raise InputError(
                f"{place} is not a response from OpenAI, Gemini, Ollama or Anthropic ({cause}). "
                "Give the whole response, not its text or a stream, or None for one that failed."
            )
        yield found[0]


def _located(responses: Any) -> Iterator[tuple[str, Any]]:
    """Yield each response, after the name by which an error refers to it."""
    if isinstance(responses, io.IOBase):
        responses = [line for line in responses if line.strip()]
    entries = [responses] if _is_path(responses) else as_list(responses, "responses")
    if not entries or not all(map(_is_path, entries)):
        for position, entry in enumerate(entries):  # A blank cell is a call that failed.
            yield f"Response {position}", entry.strip() or None if isinstance(entry, str) else entry
        return
    for file in find_files(entries):
        content = file.read()
        try:
            whole = json.loads(content)
        except (ValueError, RecursionError):  # JSON Lines, as a batch's output is.
            lines = enumerate(content.splitlines(), 1)
            yield from ((f"{file.name}, line {n}", line) for n, line in lines if line.strip())
        else:
            for position, entry in enumerate(whole if isinstance(whole, list) else [whole]):
                yield f"{file.name}, response {position}", entry


def _is_path(value: object) -> bool:
    if isinstance(value, str):
        return not value.lstrip().startswith(("{", "[")) and (
            value.lower().endswith((".json", ".jsonl", ".ndjson")) or os.path.isfile(value)
        )
    return isinstance(value, os.PathLike)
