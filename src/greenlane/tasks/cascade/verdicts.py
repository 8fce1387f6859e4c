"""Read later checks of a cascade: a verdict for each stage, or one on the answer that was used."""

from typing import cast

import msgspec
import numpy as np

from greenlane.checks.columns import read_verdicts
from greenlane.checks.events import recalled
from greenlane.errors import InputError
from greenlane.io.roles import Columns, Roles, fitting
from greenlane.io.table import Table
from greenlane.policy.cascade import CascadeRouted, CascadeRouter
from greenlane.policy.reasons import Why
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.tally import UNCHECKED, WRONG
from greenlane.words import count, listed


def _truth(columns: Columns, roles: Roles) -> Columns:
    """Return the columns that a stage's verdicts come from. A `label` may have another name."""
    if columns.label is None:
        return msgspec.structs.replace(columns, predicted=None)
    return msgspec.structs.replace(columns, label=roles.get("label") or columns.label)


def has_stage_verdicts(router: CascadeRouter, table: Table, roles: Roles) -> bool:
    """Return whether the checks are to be read from each stage's own columns."""
    if roles.get("correct") or roles.get("outcome") or roles.get("predicted"):
        _refuse_one_stage(router, table, roles)
        return False
    own = [_truth(stage.columns, roles) for stage in router.chain]
    needed = {x for c in own for x in (c.correct, c.outcome, c.predicted, c.label) if x}
    lacking, marks = [x for x in needed if not table.find(x)], set(fitting(table, "correct"))
    if lacking and not marks:
        raise InputError(
            f"{table.name} has no column {min(lacking)!r}. Give every stage's verdicts, or one "
            "column that says whether the accepted answer was right, as in `correct=COLUMN`."
        )
    if not lacking and marks - needed:
        raise InputError(
            f"{table.name} has each stage's verdicts, and {min(marks - needed)!r} too. To use that "
            f"one, add `correct={min(marks - needed)}`. Otherwise drop it."
        )
    return not lacking


def _refuse_one_stage(router: CascadeRouter, table: Table, roles: Roles) -> None:
    for role in ("correct", "predicted"):
        own = {getattr(stage.columns, role) for stage in router.chain}
        given = roles.get(role)
        name = given[0] if isinstance(given, list | tuple) else given
        if name and len(own) > 1 and name in own and all(x and table.find(x) for x in own):
            raise InputError(
                f"{name!r} is about one stage, and the cascade accepts answers of others too. "
                f"Leave out `{role}`, and each stage's own column is read."
            )


def accepted_verdicts(table: Table) -> str:
    """Return the column that says whether the answer in use was right."""
    if len(found := fitting(table, "correct")) > 1:
        raise InputError(
            f"{table.name} has {listed(found)}. Choose one, as in `correct={found[0]}`."
        )
    return found[0]


def stage_verdicts(
    router: CascadeRouter, table: Table, roles: Roles, routed: CascadeRouted
) -> tuple[Ints, Bools]:
    """Return the verdict on the last answer to each row, and which are errors for want of one."""
    roles = cast("Roles", roles | {"event": recalled(router.stage.columns, roles)})
    each = [read_verdicts(table, _truth(x.columns, roles), roles) for x in router.chain]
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
