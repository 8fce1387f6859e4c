"""Open anything that holds a table."""

import os
import warnings
from collections.abc import Collection, ValuesView
from dataclasses import dataclass
from types import GeneratorType

import polars as pl

from greenlane.arguments import vet_arguments
from greenlane.tables.base import Data, Table
from greenlane.tables.files.layout import Wanted
from greenlane.tables.files.read import read_files
from greenlane.tables.labels import KEY_COLUMNS, LABEL_COLUMNS, join_labels
from greenlane.tables.memory import from_memory
from greenlane.tables.responses import responses_in_memory

__all__ = ["Data", "Reading", "Table", "open_table", "read"]


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data: which sheet, which encoding, and which true values to join."""

    sheet: str | None = None
    encoding: str | None = None
    labels: Data = None


def open_table(
    data: Data,
    *,
    needs: Collection[str] = (),
    hints: Collection[str] = (),
    reading: Reading = Reading(),
) -> Table:
    """Return `data` as a table.

    `needs` are the column names that the user gave, and `hints` are conventional names. In a file,
    the header is the row that holds them.
    """
    paths = data if isinstance(data, list | tuple) else [data]
    if isinstance(data, Table):
        table = data
    elif (fields := responses_in_memory(data)) is not None:
        table = fields
    elif paths and all(isinstance(path, str | os.PathLike) for path in paths):
        table = read_files(paths, Wanted(needs, hints), reading.sheet, reading.encoding)
    else:
        table = from_memory(data)
    if reading.labels is None:
        return table
    labels = open_table(
        reading.labels, hints=LABEL_COLUMNS, reading=Reading(encoding=reading.encoding)
    )
    named = [name for name in needs if labels.find(name) and not table.find(name)]
    column = next((x for x in named if x not in KEY_COLUMNS), "label")
    if table.fields:
        from greenlane.tables.wide import with_labels

        return with_labels(table, labels, column)
    return join_labels(table, labels, column)


@vet_arguments(path=None)
def read(
    path: Data, *, labels: Data = None, sheet: str | None = None, encoding: str | None = None
) -> pl.DataFrame:
    """Return a service's responses, or any other table, as a Polars frame.

    Responses give a row per extracted value: `document`, `field`, `predicted`, `score` and more.
    In memory they are dicts or SDK objects: one, a list, or a dict of them by document name.
    `labels` is a table of `document`, `field` and `label`, and adds the column `label`. Anything
    left out or unmatched is reported as a warning.

    >>> tree = {"raw": "Oslo", "roots": [{"tag": "locality", "value": "Oslo", "confidence": 0.9}]}
    >>> read(tree).row(0)[:4]
    ('Oslo', 'locality', 'Oslo', 0.9)
    """
    if isinstance(path, GeneratorType | map | ValuesView):  # Such as `folder.glob("*.json")`.
        path = list(path)
    table = open_table(path, reading=Reading(sheet=sheet, encoding=encoding, labels=labels))
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.to_polars()
