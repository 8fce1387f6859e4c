"""Settle what a round draws from: as asked, or as the earlier rounds were drawn."""

from collections.abc import Iterator, Sequence
from itertools import chain
from typing import Any, cast

import msgspec
import numpy as np
import polars as pl

from greenlane import settings
from greenlane.checks.classes import gather_classes, has_classes
from greenlane.checks.columns import gather
from greenlane.checks.screening import document_columns
from greenlane.checks.worksheets.draw import Draw
from greenlane.checks.worksheets.reading import from_sheets, is_worksheet
from greenlane.checks.worksheets.roles import TRUTH, as_drawn
from greenlane.checks.worksheets.ticket import TICKET, Design
from greenlane.engines.batches import batches
from greenlane.errors import InputError
from greenlane.io.keys import read_clusters
from greenlane.io.opening import open_for
from greenlane.io.roles import Columns, Roles, resolve, several, turned_off
from greenlane.io.scores import read_scores
from greenlane.io.table import Data, Table
from greenlane.io.wide import refuse_to_draw_fields
from greenlane.settings import Share
from greenlane.stats.scales import Axis
from greenlane.tasks.sample.pool import PoolReader

_OF_THE_FILE = ("sheet", "encoding", "skip_invalid")


def read_checked(checked: Data, roles: Roles) -> Draw:
    own = {role: value for role, value in roles.items() if role not in _OF_THE_FILE}
    data, known = as_drawn(checked, cast("Roles", own))
    if not isinstance(data, Table) or not is_worksheet(data):
        raise InputError(
            f"`checked` has no column {TICKET!r}, so `greenlane sample` did not draw its rows, "
            "and they cannot be continued. Leave it out to start a draw."
        )
    rows = gather_classes(data, known) if has_classes(known) else gather(data, known)
    return cast("Draw", from_sheets(rows).draw)


def open_pool(
    pool: Data,
    roles: Roles,
    earlier: Design | None,
    *,
    unit: str | None,
    band: str | Sequence[Share] | None,
) -> PoolReader:
    for role in ("weight", "using", "labels", "time"):
        if roles.get(role) is not None:
            raise InputError(f"`{role}` plays no part in a draw. Leave it out.")
    given: dict[str, Any] = {role: value for role, value in roles.items() if value is not None}
    given |= {role: several(given[role])[0] for role in TRUTH if given.get(role)}
    if earlier is not None:
        given = {role: given[role] for role in _OF_THE_FILE if role in given} | earlier.roles
    unit = unit or (earlier.unit if earlier else "row")
    # The pool need not have the column that is to be filled in.
    reading = cast("Roles", {role: value for role, value in given.items() if role not in TRUTH})
    # A record's rows may lie anywhere, so records are drawn from the whole table at once.
    tables: Iterator[Table] = (
        iter([open_for(pool, reading, None)]) if unit == "cluster" else batches(pool, reading)
    )
    first, second = next(tables), next(tables, None)
    if not first.height:
        raise InputError(f"{first.name} has no rows.")
    if first.find(TICKET):
        raise InputError(
            f"{first.name} is a worksheet, not a pool. Give the pool that it was drawn from, and "
            "the worksheet as `checked`."
        )
    refuse_to_draw_fields(first, reading)
    columns = _columns(first, given)
    scale = read_scores(first, columns.score, given.get("scale")).scale if columns.score else None
    axis = Axis(scale or "probability", columns.outcome is not None)
    named = () if turned_off(first, roles, "id") else several(roles.get("id"))
    ids = tuple(first.column(name).name for name in named or (earlier.id if earlier else ()))
    if unit == "cluster" and (ids or not columns.cluster):
        raise InputError(
            "`unit=cluster` needs the column that names each document, as `cluster=COLUMN`, "
            "and no `id`."
        )
    edges = (
        settings.band(band, axis.scale, event=axis.event)
        if band is not None
        else earlier.band
        if earlier
        else None
    )
    return PoolReader(
        data=pool,
        reading=reading,
        first=first,
        rest=chain([second], tables) if second else tables,
        streamed=second is not None,
        columns=columns,
        axis=axis,
        id=ids,
        records=unit == "cluster",
        band=edges,
        skip_invalid=bool(given.get("skip_invalid")),
    )


def _columns(table: Table, given: dict[str, Any]) -> Columns:
    """Return the pool's columns, with one for the verdict whether or not the pool has it."""
    roles = cast("Roles", given)
    new = [given[role] for role in TRUTH if given.get(role) and not table.find(given[role])]
    top = table.take(np.arange(min(table.height, 1000))).frame()
    widened = Table.of(top.with_columns(pl.lit(None).alias(name) for name in new))
    widened.name = table.name
    columns = resolve(widened, roles, checked=False)
    if columns.correct or columns.outcome or columns.label:
        return columns
    if given.get("label") and not has_classes(roles):
        raise InputError("`label` is compared with the model's answer. Add `predicted=COLUMN`.")
    if has_classes(roles) or given.get("predicted"):
        return _columns(table, given | {"label": "label"})
    return msgspec.structs.replace(columns, correct="correct")


def documents(source: PoolReader) -> tuple[str, ...]:
    """Return the columns that name the pool's documents: `cluster`, or one named like them."""
    if source.columns.cluster or turned_off(source.first, source.reading, "cluster"):
        return source.columns.cluster
    for column in document_columns(source.first):
        if column not in (*source.id, *source.columns.by, source.columns.predicted):
            groups = read_clusters(source.first, [column])
            if 0 < groups.max() < np.count_nonzero(groups >= 0) - 1:
                return (column,)
    return ()


def drawn_roles(source: PoolReader, roles: Roles) -> dict[str, Any]:
    """Return the roles that `fit` is to recall."""
    columns = source.columns
    own = {r: getattr(columns, r) for r in ("score", "probs", "logits", "predicted", *TRUTH)}
    own |= {
        "event": list(columns.event or ()),
        "by": list(columns.by),
        "cluster": (source.records or source.thinning) and list(columns.cluster),
        "scale": columns.score and source.axis.scale,
        "match": match if isinstance(match := roles.get("match") or "", str) else dict(match),
    }
    alone = {"cluster": False} if turned_off(source.first, roles, "cluster") else {}
    return {role: value for role, value in own.items() if value} | alone
