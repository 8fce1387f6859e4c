"""Read a table with one line per band of scores: its edges, its rows, and how many were right."""

import numpy as np

from greenlane.checks.rows import Rows
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.roles import Columns, Roles, fitting, several
from greenlane.io.scores import Fault, read_scores
from greenlane.io.table import Table
from greenlane.stats.scales import Axis, Scale
from greenlane.stats.tally import RIGHT, WRONG

_NEED_ROWS = ("predicted", "label", "by", "cluster", "weight", "using", "time", "match", "outcome")


def read_band_counts(table: Table, roles: Roles) -> Rows | None:
    """Return the bands as counted rows, or None if the table is not made of bands."""
    found = [fitting(table, role) for role in ("low", "high", "rows")]
    found.append(list(several(roles.get("correct"))) or fitting(table, "correct"))
    scored = any(roles.get(role) for role in ("score", "probs", "logits")) or fitting(
        table, "score"
    )
    if scored or any(len(names) != 1 for names in found):
        return None
    for role in _NEED_ROWS:
        if roles.get(role):
            raise InputError(
                f"`{role}` needs one line per row, but {table.name} holds band counts."
            )
    if roles.get("scale") == "distance":
        raise InputError("Band counts need a score of which more is surer. Give the rows instead.")
    (low_name,), (high_name,), (rows_name,), (correct_name,) = found
    most = np.nanmax(cells.numbers(table, high_name).values, initial=0)
    scale: Scale = roles.get("scale") or ("percent" if 1 < most <= 100 else "probability")
    low, high = (read_scores(table, name, scale).values for name in (low_name, high_name))
    rows, right = (cells.numbers(table, name).values for name in (rows_name, correct_name))
    order = np.argsort(low)
    overlaps = np.zeros(len(low), bool)
    overlaps[order[1:]] = (low[order[1:]] < high[order[:-1]]) | (np.diff(low[order]) == 0)
    counts = [(each >= 0) & (each < 2**53) & (each == np.rint(each)) for each in (rows, right)]
    for column, fine, expected in (
        (low_name, ~np.isnan(low), f"a score on the {scale} scale"),
        (high_name, high >= low, f"a score on the {scale} scale, at least {low_name!r}"),
        (low_name, ~overlaps, "clear of the band below it"),
        (rows_name, counts[0], "a count"),
        (correct_name, counts[1] & (right <= rows), f"a count up to {rows_name!r}"),
    ):
        if not fine.all():
            raise Fault(column, np.flatnonzero(~fine), expected).error(table, "Correct the band.")
    if not rows.any():
        raise InputError(f"The bands of {table.name} hold no rows.")
    count = np.r_[right, rows - right]
    bands = Rows(
        table=table,
        columns=Columns(score="score", correct=correct_name),
        axis=Axis(scale),
        rank=np.tile(low, 2),
        top=np.tile(high, 2),
        verdict=np.repeat(np.array([RIGHT, WRONG], np.int8), len(low)),
        count=count,
        position=np.tile(np.arange(len(low)), 2),
        notes=(
            *table.notes,
            "These are band counts: figures that need each row's score are left out.",
        ),
    )
    return bands.take(count > 0)
