"""Read a document service's responses as a table of extracted fields."""

import re
from collections.abc import Sequence
from typing import Any

from greenlane.formats.services import flatten
from greenlane.tables.base import Table


def from_responses(responses: Sequence[Any], name: str) -> Table:
    """Return the fields in a service's responses."""
    stem = re.sub(r"(\.(jsonl?|ndjson))?(\.gz)?$", "", name, flags=re.IGNORECASE)
    frame, notes = flatten(responses, name, stem)
    table = Table.of(frame)
    table.notes = tuple(notes)
    table.where = lambda row: f"{name}, document {frame[row, 0]!r}, field {frame[row, 1]!r}"
    return table
