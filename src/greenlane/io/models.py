"""Several models' answers to the same items: which columns are whose, in a wide or a long table."""

from collections.abc import Mapping, Sequence
from itertools import permutations, product
from typing import Any, cast

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.keys import read_clusters
from greenlane.io.roles import CONVENTIONAL, Roles, fitting, named_columns, plain_name, several
from greenlane.io.table import Table
from greenlane.stats.arrays import Ints
from greenlane.words import listed

_OWN = ("score", "correct", "predicted")  # The roles in which models differ.
_TRUTH = ("correct", "outcome", "label")
_MODEL = ("model", "model_id", "model_name", "stage")


def side_by_side(
    table: Table, models: Mapping[str, Roles], roles: Roles, column: str | None
) -> tuple[Table, dict[str, Roles]]:
    """Return a table with one row per item, and each model's roles in it.

    `roles` serve every model. `column` names the models of a long table; with no `models`, all of
    them are taken.
    """
    if column is None and not any(own.get("score") for own in models.values()):
        column = next((x for x in table.columns if plain_name(x) in _MODEL), None)
    if column is not None:
        table, models = _widened(table, models, roles, column)
        roles = roles | {"score": None, "correct": None, "predicted": None, "using": None}
    found = {name: _roles_of(table, name, roles, own) for name, own in models.items()}
    if len(found) < 2:
        raise InputError(
            "This takes two or more models. Name them, or name the column of a long table that "
            "does, as in `model=COLUMN`. For one model, use `greenlane fit` or `greenlane audit`."
        )
    return table, found


def _roles_of(table: Table, name: str, shared: Roles, own: Roles) -> Roles:
    """Fill in a model's roles from columns named like `score_NAME` or `NAME_correct`."""
    roles: dict[str, Any] = {**shared, **own}
    roles["using"] = (*several(shared.get("using")), *several(own.get("using")))
    for role in _OWN:
        if roles.get(role) or (role == "correct" and any(map(roles.get, _TRUTH))):
            continue
        words = " ".join(CONVENTIONAL[role]).split()
        titles = {plain_name(x) for word in words for x in (f"{word}_{name}", f"{name}_{word}")}
        fits = [column for column in table.columns if plain_name(column) in titles]
        roles[role] = fits[0] if len(fits) == 1 else None
    if roles["predicted"] and not any(map(roles.get, _TRUTH)):
        roles["label"] = next(iter(fitting(table, "label")), None)
    if not roles["score"] or not any(map(roles.get, _TRUTH)):
        role = "correct" if roles["score"] else "score"
        raise InputError(
            f"No column of {table.name} is plainly the {role!r} of model {name!r}. It has "
            f"{listed(table.columns)}. Give each model its own {role!r}, or for a long table "
            "name the column of models, as in `model=COLUMN`."
        )
    return cast("Roles", roles)


def _widened(
    table: Table, models: Mapping[str, Roles], roles: Roles, column: str
) -> tuple[Table, dict[str, Roles]]:
    """Give each model's cells columns like `score_NAME`, and keep what an item's rows share."""
    ids = several(roles.get("id")) or fitting(table, "id")[:1]
    if not ids or ids == ("none",):
        raise InputError(
            f"{table.name} has a row for each model and item. Name the columns that say which "
            "rows are one item, as in `id=question`."
        )
    codes, names = cells.names(table, column)
    in_order = (names[code] for code in pl.Series(codes).unique(maintain_order=True))
    models = models or {name: Roles() for name in in_order if name}
    if lacking := [name for name in models if name not in names]:
        raise InputError(
            f"Column {column!r} of {table.name} never says {listed(lacking)}. It has "
            f"{listed(names)}."
        )
    used = np.flatnonzero(np.isin(codes, [names.index(name) for name in models]))
    table, codes = table.take(used), codes[used]
    item = read_clusters(table, ids)
    if item.min() < 0:
        raise InputError(f"{table.where(int(item.argmin()))} has a blank `id`. Fill it in.")
    firsts = np.unique(item, return_index=True)[1]
    columns, spread, owns = dict[str, pl.Series](), {table.column(column).name}, {}
    for name, own in models.items():
        rows = np.flatnonzero(codes == names.index(name))
        place = np.full(len(firsts), np.nan)
        place[item[rows]] = rows
        if len(twice := rows[place[item[rows]] != rows]):
            raise InputError(
                f"{table.where(int(twice[0]))} and {table.where(int(place[item[twice[0]]]))} are "
                f"both the answer of {name!r} to one item. Keep one, or add columns to `id`."
            )
        at, mine = pl.Series(place, nan_to_null=True).cast(pl.UInt32), dict[str, Any](own)
        given: dict[str, Any] = {**roles, **own}
        for role in (*_OWN, "using"):
            guess = role != "using" and not (role == "correct" and any(map(given.get, _TRUTH)))
            fits = fitting(table, role) if guess else []
            sources = [table.column(x) for x in several(given.get(role)) or fits * (len(fits) == 1)]
            columns |= {f"{x.name}_{name}": x.gather(at) for x in sources}
            spread |= {x.name for x in sources}
            mine[role] = [f"{x.name}_{name}" for x in sources] or None
        owns[name] = cast("Roles", mine)
    named = {table.find(x) for own in (roles, *models.values()) for x in named_columns(own)}
    named |= {x for role in ("cluster", "label") for x in fitting(table, role)}
    for title in (x for x in table.columns if x not in spread and x not in columns):
        if (shared := _shared(table, title, item, firsts, needed=title in named)) is not None:
            columns[title] = shared
    wide = Table.of(pl.DataFrame(columns)).described_as(table)
    wide.starts, wide.where = (0,), lambda row: f"the item of {table.where(int(firsts[row]))}"
    return wide, owns


def _shared(
    table: Table, title: str, item: Ints, firsts: Ints, *, needed: bool
) -> pl.Series | None:
    """Return a column's one value for each item, which some of its rows may leave blank."""
    values = table.column(title)
    if values.dtype == pl.Object:
        return None
    filled, source = np.flatnonzero(values.is_not_null().to_numpy()), firsts.copy()
    source[item[filled]] = filled
    differs = values.gather(filled).ne_missing(values.gather(source[item[filled]])).arg_true()
    if needed and len(differs):
        raise InputError(
            f"{table.cell(int(filled[differs[0]]), title)} differs from the item's other rows. "
            "It describes the item, so give it one value for all models."
        )
    return None if len(differs) else values.gather(source)


def own_verdicts(table: Table, scores: Sequence[str], truth: str) -> tuple[str, str] | None:
    """Return two columns of verdicts whose names differ just as those of two `scores` do."""
    words = {x for role in _OWN[1:] for x in " ".join(CONVENTIONAL[role]).split()}
    columns = [x for x in table.columns if x == truth or words & set(plain_name(x).split("_"))]
    for rival, column in product(scores[1:], columns):
        for old, new in permutations(_differing(scores[0], rival)):
            places = (at for at in range(len(column) + 1) if column.startswith(old, at))
            for twin in (column[:at] + new + column[at + len(old) :] for at in places):
                there = twin in table.columns and twin not in scores
                if there and not table.column(twin).equals(table.column(column)):
                    return column, twin
    return None


def _differing(first: str, second: str) -> tuple[str, str]:
    """Return two names without the start and the end that they share.

    >>> _differing("llama8b_score", "llama70b_score")
    ('8', '70')
    """
    while first and second and first[0] == second[0]:
        first, second = first[1:], second[1:]
    while first and second and first[-1] == second[-1]:
        first, second = first[:-1], second[:-1]
    return first, second
