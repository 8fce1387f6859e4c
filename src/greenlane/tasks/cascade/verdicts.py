"""Read later checks of a cascade: a verdict for each stage, or one on the answer that was used."""

from typing import cast

import msgspec
import numpy as np

from greenlane.checks.columns import read_verdicts
from greenlane.checks.events import recalled
from greenlane.errors import InputError
from greenlane.io.roles import Columns, Roles, fitting, several
from greenlane.io.table import Table
from greenlane.policy.cascade import CascadeRouted, CascadeRouter
from greenlane.policy.reasons import Why
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.tally import UNCHECKED, WRONG
from greenlane.words import count


def _truth(columns: Columns, roles: Roles) -> dict[str, str]:
    """Return the columns that a stage's verdicts come from. A `label` may have another name."""
    if columns.label and columns.predicted:
        label = (*several(roles.get("label")), columns.label)[0]
        return {"predicted": columns.predicted, "label": label}
    return {"outcome": columns.outcome} if columns.outcome else {"correct": columns.correct or ""}


def truth_roles(router: CascadeRouter, table: Table, roles: Roles) -> tuple[Roles, bool]:
    """Return the roles to go on with, and whether each stage's own verdicts are to be read."""
    own = [_truth(stage.columns, roles) for stage in router.chain]
    needed = {name for each in own for name in each.values()}
    lacking, marks = [x for x in needed if not table.find(x)], fitting(table, "correct")
    for role in ("correct", "outcome", "predicted"):
        for name in several(roles.get(role)):
            names = {each.get(role) for each in own}
            if len(names) > 1 and table.find(name) in names and not lacking:
                raise InputError(
                    f"{name!r} is about one stage, and the cascade accepts answers of others too. "
                    f"Leave out `{role}`, and each stage's own column is read."
                )
            return roles, False
    if not (marks := [name for name in marks if name not in needed]):
        if lacking:
            raise InputError(
                f"{table.name} has no column {min(lacking)!r}. Give every stage's verdicts, or one "
                "column that says whether the accepted answer was right, as in `correct=COLUMN`."
            )
        return cast("Roles", roles | own[0]), True
    if not lacking:
        raise InputError(
            f"{table.name} has each stage's verdicts, and {marks[0]!r} too. To use that one, add "
            f"`correct={marks[0]}`. Otherwise drop it."
        )
    return cast("Roles", roles | {"correct": marks}), False


def stage_verdicts(
    router: CascadeRouter, table: Table, roles: Roles, routed: CascadeRouted
) -> tuple[Ints, Bools]:
    """Return the verdict on the last answer to each row, and which are errors for want of one."""
    roles = cast("Roles", roles | {"event": recalled(router.stage.columns, roles)})
    own = (stage.columns for stage in router.chain)
    truths = (msgspec.structs.replace(x, **{"predicted": None} | _truth(x, roles)) for x in own)
    each = [read_verdicts(table, columns, roles) for columns in truths]
    verdicts, unread = (np.array([own[part] for own in each]) for part in (0, 1))
    last = routed.answered.clip(0), np.arange(table.height)
    blank = (verdicts[last] == UNCHECKED) & (verdicts != UNCHECKED).any(axis=0)
    doubtful = unread[last] | (blank & (routed.reason == Why.ACCEPTED))
    return np.where(doubtful, np.int8(WRONG), verdicts[last]), doubtful


def unasked(router: CascadeRouter, table: Table, routed: CascadeRouted) -> list[str]:
    """Note the rows that wait for a stage. Without its column, they would hide its errors."""
    waiting = np.bincount(routed.last[routed.reason == Why.MISSING], minlength=len(router.chain))
    notes = []
    for stage, rows in zip(router.chain[1:], waiting[1:].tolist(), strict=True):
        if rows and not table.find(stage.columns.score or ""):
            raise InputError(
                f"{table.name} has no column {stage.columns.score!r}, and {count(rows, 'row')} "
                f"reach stage {stage.name!r}. Add its scores for those."
            )
        if rows:
            notes.append(
                f"{stage.name!r} has no score on {count(rows, 'row')} that reach it. "
                "They count as reviewed."
            )
    return notes
