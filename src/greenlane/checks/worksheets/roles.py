"""Recognise worksheets before they are read, and recall the roles that they were drawn with."""

import gzip
import os
import zlib
from pathlib import Path
from typing import Any, cast

import polars as pl

from greenlane.checks.worksheets.ticket import CHANCE, TICKET, Design, Ticket
from greenlane.errors import InputError
from greenlane.io.files.streams import input_paths
from greenlane.io.lazy import engine_of
from greenlane.io.opening import open_for
from greenlane.io.roles import Roles, several
from greenlane.io.table import Data, Table

TRUTH = ("correct", "outcome", "label")
_SCORE = ("score", "probs", "logits")
_GLIMPSE = 1 << 18


def as_drawn(data: Data, roles: Roles) -> tuple[Data, Roles]:
    """Return the data and roles to go on with. Worksheets are opened, and supply missing roles."""
    if not _may_be_worksheet(data):
        return data, roles
    table = open_for(data, roles)
    given: dict[str, Any] = {role: value for role, value in roles.items() if role != "labels"}
    if (design := design_of(table)) is None:
        return table, cast("Roles", given)
    own, given["id"] = dict(design.roles), False  # The tickets tell the rows apart.
    for group in (_SCORE, (*TRUTH, "match")):
        if any(given.get(role) for role in group if role != "match"):
            own = {role: value for role, value in own.items() if role not in group}
    if given.get("correct") or given.get("outcome"):
        own.pop("predicted", None)
    for role in ("by", "cluster"):  # The tickets stand in for these columns if they are gone.
        if not all(map(table.find, several(own.get(role)))):
            del own[role]
    return table, cast("Roles", own | {role: v for role, v in given.items() if v is not None})


def refuse_worksheets(data: Data, because: str) -> None:
    if isinstance(data, Table) and design_of(data) is not None:
        raise InputError(
            f"{data.name} holds worksheets from `greenlane sample`, whose rows were aimed and are "
            f"no plain random sample, so {because}."
        )


def ticket_texts(table: Table) -> pl.Series:
    return table.column(TICKET).cast(pl.String).str.strip_chars().replace("", None)


def design_of(table: Table) -> Design | None:
    """Return the design of the table's first ticket, if it has any."""
    if table.find(TICKET) is None:
        return None
    texts = ticket_texts(table)
    rows = texts.is_not_null().arg_true()
    return Ticket.read(texts[rows[0]], table.where(rows[0])).design if len(rows) else None


def _may_be_worksheet(data: Data) -> bool:
    """Tell without loading data that would otherwise be streamed."""
    if engine_of(data):
        try:
            names = (
                data.collect_schema().names() if isinstance(data, pl.LazyFrame) else data.columns
            )
        except OSError as error:
            raise InputError(f"Cannot read the lazy frame: {error}") from None
        return TICKET in names or CHANCE in names
    files = data if isinstance(data, list | tuple) else [data]
    if not all(isinstance(file, str | os.PathLike) for file in files):
        return True
    return "-" in files or any(map(_names_bookkeeping, input_paths(files)))


def _names_bookkeeping(path: Path) -> bool:
    """Look where column names are kept: at the start of text, and at the end of Parquet."""
    if not path.is_file():  # A pipe can be read only once.
        return True
    try:
        with path.open("rb") as file:
            seen = file.read(_GLIMPSE)
            file.seek(max(path.stat().st_size - _GLIMPSE, 0))
            seen += file.read()
        if seen.startswith(b"\x1f\x8b"):
            with gzip.open(path) as unpacked:
                seen = unpacked.read(_GLIMPSE)
    except (OSError, EOFError, zlib.error):
        return True  # The reader says what is wrong.
    plain = seen.replace(b"\0", b"").lower()
    is_workbook = seen.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0"))
    return is_workbook or TICKET.encode() in plain or CHANCE.encode() in plain
