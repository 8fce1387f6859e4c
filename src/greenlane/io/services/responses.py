"""Recognise an extraction service's responses by their content, and make a table of the fields."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import islice
from types import ModuleType
from typing import Any

import polars as pl

from greenlane.errors import InputError
from greenlane.io.services import azure, failure, google, mailwoman, textract
from greenlane.io.services.fields import Field, arranged
from greenlane.io.services.sdk import DAMAGE, Json, plain
from greenlane.io.table import Data, Table

_SCHEMA = {
    "document": pl.String,
    "field": pl.String,
    "predicted": pl.String,
    "score": pl.Float64,
    "item": pl.Int64,
    "kind": pl.String,
    "key_score": pl.Float64,
    "value_score": pl.Float64,
    "page": pl.Int64,
    "box": pl.String,
}
_IN_PARTS = (textract, google)  # These have `lacks` and `continues`.


def service(response: object) -> ModuleType | None:
    """Return the reader that recognises `response`."""
    readers = (textract, azure, mailwoman, google, failure) if isinstance(response, Mapping) else ()
    return next((reader for reader in readers if reader.recognises(response)), None)


class Shard(Table):
    """A file that holds a piece of a document. It has no rows until `join_shards` is called."""

    response: Any
    stem: str


def from_responses(responses: Sequence[Any], name: str) -> Table:
    """Return the fields in the responses of one file."""
    stem = re.sub(r"(\.(jsonl?|ndjson))?(\.gz)?$", "", name, flags=re.IGNORECASE)
    with _reading(name, google):
        is_lone = len(responses) == 1 and service(responses[0]) is google
        is_shard = is_lone and google.shard(responses[0])[1] > 1
    if not is_shard:
        return _table(*_flatten(responses, name, stem), name)
    shard = Shard.of(pl.DataFrame(schema=_SCHEMA))
    shard.response, shard.stem = responses[0], re.sub(r"(?<=.)[-_]?[0-9]+$", "", stem)
    return shard


def join_shards(tables: Sequence[Table]) -> list[Table]:
    """Return the files' tables, with each sharded document whole in the first of its files."""
    joined = list(tables)
    documents: dict[str, dict[int, Any]] = defaultdict(dict)
    for position, table in enumerate(tables):
        if isinstance(table, Shard):
            documents[table.stem][position] = table.response
    for stem, shards in documents.items():
        first = tables[position := min(shards)]
        joined[position] = whole = _table(*_flatten([*shards.values()], stem, stem), stem)
        whole.name, whole.paths = first.name, first.paths
        whole.notes += first.notes
    return joined


def responses_in_memory(data: Data) -> Table | None:
    """Return the fields in a response, a list of them or a dict of them by document name.

    Return None if `data` is something else.
    """
    entries = data if isinstance(data, list | tuple) else [data]
    if _are_responses(entries):
        return _table(*_flatten(list(map(plain, entries)), "response", "response"), "response")
    if isinstance(data, Mapping) and _are_responses([*islice(data.values(), 2)]):
        frames, notes = zip(
            *(_flatten([plain(each)], str(name), str(name)) for name, each in data.items()),
            strict=True,
        )
        return _table(pl.concat(frames), [note for own in notes for note in own], "responses")
    for entry in entries[:1]:
        start = entry[:99].decode("latin-1") if isinstance(entry, bytes) else entry
        if isinstance(start, str) and re.match(r'[\[\s]*\{\s*"', start):
            raise InputError("This is JSON text, not a path. Pass `json.loads(text)` instead.")
        if callable(getattr(type(entry), "result", None)):
            raise InputError(f"This {type(entry).__name__} is a job. Pass its `.result()` instead.")
    return None


def _are_responses(entries: Sequence[Any]) -> bool:
    """Look past the first, which may be what a failed call left."""
    return any(service(plain(entry)) for entry in entries[:10])


def _table(frame: pl.DataFrame, notes: list[str], name: str) -> Table:
    table = Table.of(frame)
    table.notes = tuple(notes)
    table.where = lambda row: f"{name}, document {frame[row, 0]!r}, field {frame[row, 1]!r}"
    return table


def _flatten(responses: Sequence[Any], name: str, stem: str) -> tuple[pl.DataFrame, list[str]]:
    """Return a row for each field, and notes. Documents without a name are named after `stem`."""
    documents, notes = [], []
    for place, reader, parts in _results(responses, name):
        with _reading(place, reader):
            for document in reader.documents(*parts):
                documents.append((document.name, list(map(_row, arranged(document.fields)))))
                notes += [f"{place}: {document.warning}."] if document.warning else []
    rows = [
        (own or (stem if len(documents) == 1 else f"{stem}#{position}"), *row)
        for position, (own, fields) in enumerate(documents, 1)
        for row in fields
    ]
    if empty := sum(not fields for _, fields in documents):
        notes.append(f"{name}: no fields in {empty} of {len(documents)} documents.")
    try:
        return pl.DataFrame(rows, schema=_SCHEMA, orient="row"), notes
    except (UnicodeError, TypeError, pl.exceptions.PolarsError) as error:
        raise InputError(f"{name} holds a damaged value ({error}). Save it again.") from None


def _results(responses: Sequence[Any], name: str) -> Iterator[tuple[str, ModuleType, list[Json]]]:
    """Yield where each result is, its reader, and the consecutive responses that make it up."""
    position = 0
    while position < len(responses):
        parts = [responses[position]]
        position += 1
        place = name if len(responses) == 1 else f"{name}, response {position}"
        if not (reader := service(parts[0])):
            raise InputError(f"{place} is not a service's response like the others. Remove it.")
        with _reading(place, reader):
            while (lack := reader in _IN_PARTS and reader.lacks(parts)) and any(
                service(following) is reader and reader.continues(parts, following)
                for following in responses[position : position + 1]
            ):
                parts.append(responses[position])
                position += 1
        if lack:
            raise InputError(f"{place} {lack}.")
        yield place, reader, parts


@contextmanager
def _reading(place: str, reader: ModuleType) -> Iterator[None]:
    try:
        yield
    except DAMAGE as error:
        cause = f"{error} is missing" if isinstance(error, KeyError) else error
        raise InputError(
            f"{place} cannot be read as a response from {reader.NAME}: {cause}. "
            "Save the whole response of a job that succeeded, or leave this one out."
        ) from None


def _row(field: Field) -> tuple[object, ...]:
    scores = [score for score in (field.key_score, field.value_score) if score is not None]
    if not all(0 <= score <= 1 for score in scores):
        raise ValueError(f"the confidence of {field.field!r} is out of range")
    # A value is right only if it was both read well and put in the right field.
    score = None if field.value_score is None else min(scores)
    text = None if field.predicted in (None, "") else str(field.predicted)
    page, box = field.place
    # With spaces, no spreadsheet or CSV dialect takes the box for a number or splits it.
    edges = box and " ".join(f"{edge:.4f}" for edge in box)
    details = field.item, field.kind, field.key_score, field.value_score, page, edges
    return field.field, text, score, *details
