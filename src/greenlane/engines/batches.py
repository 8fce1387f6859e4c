"""Go through any data a batch at a time."""

from collections.abc import Iterator

from greenlane.io.files import file_parts
from greenlane.io.files.streams import stream_for
from greenlane.io.lazy import engine_of
from greenlane.io.opening import open_for
from greenlane.io.roles import Roles
from greenlane.io.table import Data, Table


def batches(data: Data, roles: Roles) -> Iterator[Table]:
    """Yield the rows of `data` in order, as tables with the same columns.

    Small data is one table. Of a file's notes, each is on one of its batches.
    """
    if engine_of(data) and roles.get("labels") is None:
        from greenlane.engines.frames import tables_of

        yield from tables_of(data, file_parts.PART_ROWS)
    else:
        yield from stream_for(data, roles) or [open_for(data, roles, None)]
