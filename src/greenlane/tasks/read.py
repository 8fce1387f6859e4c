"""read: a service's responses, or any other table, as a frame."""

import warnings
from collections.abc import ValuesView
from types import GeneratorType

import polars as pl

from greenlane.arguments import vet_arguments
from greenlane.io.opening import with_labels
from greenlane.io.sources import Reading, open_table
from greenlane.io.table import Data


@vet_arguments(path=lambda _, data: data)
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
    table = open_table(path, reading=Reading(sheet=sheet, encoding=encoding))
    table = with_labels(table, labels, (), encoding)
    for note in table.notes:
        warnings.warn(note, stacklevel=2)
    return table.to_polars()
