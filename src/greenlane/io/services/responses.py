"""Read a document service's responses as a table of extracted fields."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import polars as pl

from greenlane.errors import InputError
from greenlane.io.services.registry import SCHEMA, flatten, is_shard, service
from greenlane.io.services.sdk import plain
from greenlane.io.table import Data, Table


class Shard(Table):
    """A file that holds a piece of a document. It has no rows until `join_shards` is called."""

    response: Any
    stem: str


def from_responses(responses: Sequence[Any], name: str) -> Table:
    """Return the fields in the responses of one file."""
    stem = re.sub(r"(\.(jsonl?|ndjson))?(\.gz)?$", "", name, flags=re.IGNORECASE)
    if not is_shard(responses, name):
        return _table(*flatten(responses, name, stem), name)
    shard = Shard.of(pl.DataFrame(schema=SCHEMA))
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
        joined[position] = whole = _table(*flatten([*shards.values()], stem, stem), stem)
        whole.name, whole.paths = first.name, first.paths
        whole.notes += first.notes
    return joined


def responses_in_memory(data: Data) -> Table | None:
    """Return the fields in a response, a list of them or a dict of them by document name.

    Return None if `data` is something else.
    """
    entries = data if isinstance(data, list | tuple) else [data]
    if _are_responses(entries):
        return _table(*flatten(list(map(plain, entries)), "response", "response"), "response")
    if isinstance(data, Mapping) and _are_responses([*islice(data.values(), 2)]):
        frames, notes = zip(
            *(flatten([plain(each)], str(name), str(name)) for name, each in data.items()),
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
