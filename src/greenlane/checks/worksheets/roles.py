"""Recognise worksheets by their columns, and recall the roles that they were drawn with."""

from typing import Any, cast

import polars as pl

from greenlane.checks.worksheets.ticket import CHANCE, TICKET, Design, Ticket
from greenlane.errors import InputError
from greenlane.io.files.streams import stream_for
from greenlane.io.lazy import column_names, engine_of
from greenlane.io.opening import open_for
from greenlane.io.roles import Roles, several
from greenlane.io.table import Data, Table
from greenlane.io.values import title_key

TRUTH = ("correct", "outcome", "label")
_SCORE = ("score", "probs", "logits")


def as_drawn(data: Data, roles: Roles) -> tuple[Data, Roles]:
    """Return the data and roles to go on with. Worksheets supply the roles that are missing.

    The data comes back opened, unless it is a lazy frame or large files, and no worksheet.
    """
    stream = stream_for(data, roles)
    if stream or engine_of(data):
        names = stream.columns if stream else column_names(data)
        if {TICKET, CHANCE}.isdisjoint(map(title_key, names)):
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
