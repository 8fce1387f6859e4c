"""Weigh the rows of a table that `apply` marked for spot checks."""

from dataclasses import replace

import msgspec
import numpy as np

from greenlane import words
from greenlane.checks.rows import IN_DOUBT, Rows
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.roles import Roles, several
from greenlane.io.table import Table
from greenlane.stats.arrays import Bools
from greenlane.stats.tally import UNCHECKED
from greenlane.words import listed

SPOT_WEIGHT = "spot_weight"


def spot_weight_column(table: Table, roles: Roles) -> str | None:
    """Return the column of spot weights, under any prefix, unless `weight` says otherwise."""
    given = roles.get("weight")
    names = table.columns if given is None else [table.find(name) or "" for name in several(given)]
    found = [column for column in names if column.lower().endswith(SPOT_WEIGHT)]
    if len(found) > 1:
        raise InputError(
            f"{table.name} has {listed(found)}. Choose one, as in `weight={found[0]}`."
        )
    return found[0] if found else None


def decisions(table: Table, prefix: str, value: str) -> Bools:
    """Return the rows to which `apply`, under that `prefix`, gave this decision."""
    if (column := table.find(prefix + "decision")) is None:
        return np.zeros(table.height, bool)
    codes, names = cells.names(table, column)
    return np.asarray(np.array([name.lower() == value for name in names])[codes])


def with_spot_weights(rows: Rows, column: str) -> tuple[Rows, Bools]:
    """Return the rows with their spot weights, and which were drawn. Blank ones are doubtful."""
    weight = cells.numbers(rows.table, column).values[rows.positions]
    drawn = np.isfinite(weight) & (weight > 0)
    rows = replace(rows, weight=np.where(drawn, weight, 0.0))
    if (blank := drawn & (rows.verdict == UNCHECKED)).any():
        rows = rows.doubting(blank).noted(
            f"{words.count(blank.sum(), 'spot check')} drawn and left blank (first: "
            f"{rows.table.where(int(rows.positions[blank.argmax()]))}). {IN_DOUBT}"
        )
    return rows, drawn


def weigh_spot_checks(rows: Rows, column: str) -> Rows:
    """Let spot checks stand for the accepted rows, and checked reviews for the reviewed ones.

    An accepted row that was not drawn was checked for a reason, such as a complaint, so it says
    nothing about a rate.
    """
    checked = rows.verdict != UNCHECKED
    if not checked.any():
        return rows
    rows, drawn = with_spot_weights(rows, column)
    assert rows.weight is not None
    queued = decisions(rows.table, column[: -len(SPOT_WEIGHT)], "review")[rows.positions] & ~drawn
    others = checked & ~drawn & ~queued
    if others.sum() > max(0.9 * np.count_nonzero(~drawn & ~queued), drawn.sum()):
        # Every row was checked, drawn or not.
        return replace(
            rows, weight=None, columns=msgspec.structs.replace(rows.columns, weight=None)
        )
    note = f"The spot checks are weighted by {column!r}."
    if others.any():
        note += (
            f" {words.count(others.sum(), 'other checked row')} were not drawn, and are left out."
        )
    return replace(
        rows.noted(note),
        columns=msgspec.structs.replace(rows.columns, weight=column),
        verdict=np.where(others, UNCHECKED, rows.verdict).astype(np.int8),
        doubtful=None if rows.doubtful is None else rows.doubtful & ~others,
        weight=np.where(queued, 1.0, rows.weight),
        queued=queued,
        complete=bool(np.any(~drawn & ~queued & ~checked)),
    )
