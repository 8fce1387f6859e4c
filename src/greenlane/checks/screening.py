"""Ask, where checked rows could mean two things and one of them would give a false proof."""

import re

import numpy as np
import polars as pl

from greenlane.checks.rows import Rows
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.roles import HINTS, fitting, plain_name, several
from greenlane.io.table import Table
from greenlane.io.wide_names import FROM_APPLY
from greenlane.stats.arrays import Ints
from greenlane.stats.dependence import errors_are_clustered, mean_group_size
from greenlane.stats.tally import UNCHECKED
from greenlane.words import listed

_DOCUMENT = re.compile(
    r"((source|input|original|src)_?)?"
    r"(invoice|receipt|file|document|doc|image|img|scan|pdf|form|statement|contract|claim|order|"
    r"letter|email|thread|conversation|session|record|path|url|uri)"
    r"(_?(id|no|nr|num|number|name|path|file|ref|key|url|uri|#))?"
)
_KIND = re.compile(r"(.*_)?(field|key|tag|type|kind|category|class|label|attribute|entity)(_name)?")
MOST_SEARCHED = 50_000  # Checked rows.
_REPEATS = 1.1  # The mean size of a row's group, from which it matters whether they fail together.
# Few values are kinds of row, which recur. In runs, fewer are enough to be lots or documents.
_MANY, _MANY_IN_RUNS = 50, 20


def ticks_only(rows: Rows) -> str | None:
    """Return a question if nothing is marked wrong, and the blanks could be the errors."""
    column = rows.columns.correct or rows.columns.outcome
    if column is None or rows.queued is not None or rows.verdict.min() > UNCHECKED:
        return None
    if rows.draw is not None:  # Here, as among spot checks, a blank counts as an error.
        return None
    if rows.known_wrong.any() or rows.verdict.max() == UNCHECKED:
        return None
    mark, meaning = ("yes", "an event") if rows.axis.event else ("no", "wrong")
    return (
        f"Column {column!r} of {rows.table.name} never says {mark}, and is blank on "
        f"{rows.number(rows.verdict == UNCHECKED):,} rows. If a blank means {meaning}, write "
        f"{mark} there. If it means not checked, state `all_checked=True`."
    )


def screen(rows: Rows, *, all_checked: bool, model_id: str | None = None) -> None:
    """Refuse rows of several models or of another, and blanks that may be the errors."""
    if not all_checked and (question := ticks_only(rows)):
        raise InputError(question)
    models = rows.models
    if model_id is not None and (others := [name for name in models if name != model_id]):
        raise InputError(
            f"{rows.table.name} has rows of model {listed(others, 4)}, which cannot vouch for "
            f"`model_id={model_id}`. Keep only that model's rows."
        )
    if len(models) > 1 and rows.table.find("model_id") not in rows.columns.by + rows.columns.using:
        raise InputError(
            f"{rows.table.name} has rows of several models ({listed(models, 4)}), and one model's "
            "checks say nothing of another. Keep one model's rows, or use `by=model_id`."
        )


def document_columns(table: Table) -> list[str]:
    """Return the columns that are named like a document."""
    return [name for name in table.columns if _DOCUMENT.fullmatch(plain_name(name))]


def hidden_clusters(rows: Rows) -> tuple[str, str] | None:
    """Return an unused column whose rows may fail together, and the question to ask about it."""
    if rows.clusters is not None or rows.independent or rows.top is not None:
        return None
    rows = (rows.excerpt and rows.excerpt()) or rows
    if not (unused := unused_columns(rows.table, rows)):
        return None
    checked = rows.verdict != UNCHECKED
    start = max(len(checked) - MOST_SEARCHED, 0) if checked[-MOST_SEARCHED:].all() else 0
    rows = rows.take(start + np.flatnonzero(checked[start:])[-MOST_SEARCHED:])
    table, documents = rows.table.take(rows.positions), document_columns(rows.table)
    for column in sorted(unused, key=lambda name: name not in documents):
        if (group := _groups(table, column)) is None:
            continue
        values = int(group.max()) + 1
        in_runs = np.count_nonzero(np.diff(group)) < min(2 * values, 0.9 * len(group))
        cause = None
        if column in documents or (in_runs and column in fitting(table, "id")):
            cause = f"Column {column!r} seems to name documents that have several checked rows"
        elif values >= (_MANY_IN_RUNS if in_runs else _MANY) and errors_are_clustered(
            group, rows.rank, rows.known_wrong, rows.segment
        ):
            cause = f"The errors gather in some values of column {column!r}"
        if cause:
            return column, (
                f"{cause}. Rows that fail together are less evidence than they seem. If these can, "
                f"add `cluster={column}`. If each row was picked on its own from all that you will "
                "decide on, add `cluster=none`."
            )
    return None


def unused_columns(table: Table, rows: Rows) -> list[str]:
    """Return the columns that have no role, and are not named like a kind of row or a result."""
    named = rows.columns
    used = {name for role in named.__struct_fields__ for name in several(getattr(named, role))}
    used.update(rows.classes.layout.columns if rows.classes else ())
    ids = fitting(table, "id") + document_columns(table)
    return [
        name
        for name in table.columns
        if name not in used
        and table.columns.count(name) == 1
        and (
            name in ids
            or not (
                plain_name(name) in HINTS
                or _KIND.fullmatch(plain_name(name))
                or re.search(f"({FROM_APPLY})$|^greenlane_", name)
            )
        )
    ]


def _groups(table: Table, column: str) -> Ints | None:
    """Return a code for each value, if the column can name groups and some have several rows."""
    try:
        found = cells.scalars(table, column)
    except InputError:
        return None
    numbers = found.head(200).cast(pl.Float64, strict=False) if found.dtype == pl.String else found
    if numbers.dtype.is_float() and (numbers.head(200) % 1 > 0).any():
        return None  # Measurements.
    group = cells.groups(Table.of(found.to_frame()), found.name).astype(np.intp)
    values, blank = int(group.max(initial=0)) + 1, group < 0
    group[blank] = values + np.arange(np.count_nonzero(blank))
    grouped = values > 1 and blank.mean() < 0.5 and mean_group_size(group) >= _REPEATS
    return group if grouped else None
