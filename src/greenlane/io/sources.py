"""Open anything that holds a table."""

from collections.abc import Collection
from dataclasses import dataclass

from greenlane.io.files.layout import Wanted
from greenlane.io.files.paths import as_patterns
from greenlane.io.files.read import read_files
from greenlane.io.memory import from_memory
from greenlane.io.services.responses import responses_in_memory
from greenlane.io.table import Data, Table


@dataclass(frozen=True, kw_only=True)
class Reading:
    """How to read the data: which sheet, and which encoding."""

    sheet: str | None = None
    encoding: str | None = None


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
    if isinstance(data, Table):
        return data
    if (fields := responses_in_memory(data)) is not None:
        return fields
    if paths := as_patterns(data):
        return read_files(paths, Wanted(needs, hints), reading.sheet, reading.encoding)
    return from_memory(data)
