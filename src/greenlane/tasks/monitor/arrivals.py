"""Pick out the checks that bear on a policy's promise, and put them in order of arrival."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, cast

import msgspec
import numpy as np

from greenlane import words
from greenlane.certify.limit import Limit
from greenlane.checks.records import as_records, scored_throughout
from greenlane.checks.rows import Rows
from greenlane.checks.screening import ticks_only
from greenlane.checks.spot_checks import (
    SPOT_WEIGHT,
    decisions,
    spot_weight_column,
    with_spot_weights,
)
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.keys import Key
from greenlane.io.roles import Columns, Roles
from greenlane.io.table import Table
from greenlane.policy.router import Router
from greenlane.policy.schema import Stage
from greenlane.results.monitor import Doubt, Place
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.records import Records
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG
from greenlane.tasks.policy_check import FILLED_IN, judge, seems_filled_in

_FEWEST_RECENT = 1000


@dataclass(frozen=True, kw_only=True)
class CheckSequence:
    """The checked rows or records that a limit is a share of, in order of arrival."""

    row: Ints  # In the table.
    wrong: Bools
    weight: Floats
    segment: Ints
    cluster: Ints | None

    def take(self, which: Ints | Bools | slice) -> "CheckSequence":
        return CheckSequence(
            row=self.row[which],
            wrong=self.wrong[which],
            weight=self.weight[which],
            segment=self.segment[which],
            cluster=None if self.cluster is None else self.cluster[which],
        )


@dataclass(frozen=True, kw_only=True)
class Arrivals:
    """The checks, and the table that they were found in."""

    rows: Rows  # The checks, as `checks` has them.
    pending: CheckSequence  # Blank, unreadable or unfinished ones, which may be errors.
    doubt: Doubt | None  # Why the results as a whole cannot clear the limit.
    table: Table
    columns: Columns
    heaviest: float  # The most mass that one loss could have, if the checks may not show it.
    accepted: Bools  # Per row of the table, as are `times`.
    times: np.ndarray | None
    latest: Ints | None  # The table's recent rows, if it holds unchecked ones too.

    @cached_property
    def checks(self) -> CheckSequence:
        return _as_checks(self.rows)

    @property
    def keys(self) -> Sequence[Key]:
        return self.rows.segment_keys

    def time(self, row: int) -> str | None:
        if self.times is None:
            return None
        time = self.times[row]
        if self.times.dtype.kind != "M":
            return cells.name(float(time))
        return str(time.astype("M8[s]")).replace("T", " ").removesuffix(" 00:00:00")

    def place(self, row: int) -> Place:
        return Place(row=row, where=self.table.where(row), time=self.time(row))


def read_arrivals(
    router: Router, table: Table, roles: Roles, limit: Limit, *, all_checked: bool
) -> Arrivals:
    stage = router.stage
    given: dict[str, Any] = {**roles, "labels": None}  # The table has them already.
    spot = spot_weight_column(table, roles)
    if spot:  # It is blank on rows that were not drawn, which is no fault.
        given["weight"] = ()
    if not given.get("time") and stage.columns.time and table.find(stage.columns.time):
        given["time"] = stage.columns.time
    if stage.unit == "cluster":
        given["cluster"] = stage.columns.cluster
    judged = judge(router, table, cast("Roles", given), checked=False)
    rows, columns = judged.rows, judged.rows.columns
    if not (columns.correct or columns.outcome or columns.label):
        how = "".join(f"Add columns like '{field}_correct'" for field in table.fields[:1])
        raise InputError(
            f"No column of {table.name} is named like the result of checking. "
            f"{how or 'Name it with `correct=COLUMN`'}, or give unchecked rows as `new`."
        )
    doubt = None
    if not all_checked and seems_filled_in(stage, judged):
        rows, doubt = rows.noted(FILLED_IN), Doubt.FILLED_IN
    elif not (all_checked or spot) and (question := ticks_only(rows)):
        rows, doubt = rows.noted(question), Doubt.ONLY_TICKS
    in_use = ~_reviewed_in_use(stage, table)
    accepted, rejected = judged.accepted & in_use, judged.rejected & in_use
    watched = (rejected if limit.among == "rejected" else accepted) | limit.of_total
    checked, everyone = rows.verdict != UNCHECKED, rows
    if reviewed := int((checked & ~(watched | accepted | rejected)[rows.positions]).sum()):
        rows = rows.noted(
            f"Left out {words.count(reviewed, 'checked row')} that the policy sends to review."
        )
    rows = scored_throughout(rows) if stage.unit == "cluster" else rows
    rows, heaviest = rows.take(watched[rows.positions]), stage.largest_amount or 0.0
    if limit.of_total:
        decision = (accepted + 2 * rejected)[rows.positions]
        rows = _for_all_rows(rows, stage, limit, decision, spot)
        own = (decision == 1) & (rows.verdict != UNCHECKED)
        heaviest = (heaviest or 1) * float(np.max(np.asarray(rows.weight), initial=0, where=own))
        doubt = doubt or (None if own.any() else Doubt.NONE_ACCEPTED)
    elif spot:
        rows = _spot_checks(rows, spot)
    if rows.weight is not None and not limit.of_total:
        heaviest *= rows.weight.max(initial=0)
    columns = msgspec.structs.replace(columns, weight=spot) if spot else columns
    times = cells.times(table, columns.time).values if columns.time else None
    if times is None:
        rows = rows.noted(*_order_of_files(table))
    else:
        rows, everyone = (
            each.take(np.argsort(times[each.positions], kind="stable")) for each in (rows, everyone)
        )
    doubtful = np.zeros(len(rows.rank), bool) if rows.doubtful is None else rows.doubtful
    usable = (rows.verdict != UNCHECKED) & ~doubtful
    if stage.unit == "cluster" and len(rows.rank):
        rows, usable, doubtful = _whole_records(rows, usable)
    acted = accepted[rows.positions], rejected[rows.positions]
    counted, lost = limit.losses(*acted, rows.known_wrong)
    if rows.amount is not None:
        rows = replace(rows, weight=rows.amount * (1 if rows.weight is None else rows.weight))
    counted = counted if rows.weight is None else counted & (rows.weight > 0)
    losses = replace(rows, verdict=np.where(lost, WRONG, RIGHT), doubtful=None)
    return Arrivals(
        rows=losses.take(usable & counted),
        pending=_as_checks(rows.take(doubtful & acted[limit.among == "rejected"])),
        heaviest=float(heaviest),
        doubt=doubt,
        table=table,
        columns=columns,
        accepted=accepted,
        times=times,
        latest=_latest(everyone, by_time=times is not None) if not checked.all() else None,
    )


def _as_checks(rows: Rows) -> CheckSequence:
    size = len(rows.rank)
    return CheckSequence(
        row=rows.positions,
        wrong=rows.known_wrong,
        weight=np.ones(size) if rows.weight is None else rows.weight,
        segment=np.zeros(size, np.intp) if rows.segment is None else rows.segment,
        cluster=rows.cluster,
    )


def _for_all_rows(rows: Rows, stage: Stage, limit: Limit, decision: Ints, spot: str | None) -> Rows:
    """Weight the checks to stand for all rows. `decision` is 0 to review, 1 accept, 2 reject.

    Reviewed rows are usually checked far more often than the others. So unless their chances are
    known, the checks of each decision and segment stand for all of its rows.
    """
    known = np.full(len(decision), rows.weight is not None)
    if spot:
        (rows, drawn), known = with_spot_weights(rows, spot), decision > 0
        rows = replace(rows, verdict=np.where(known & ~drawn, UNCHECKED, rows.verdict))
    if limit.among == "all" and (spot or rows.weight is None):  # Only accepted rows need a verdict.
        known, unsure = known & (decision == 1), rows.doubtful
        rows = replace(rows, verdict=np.where(decision == 1, rows.verdict, RIGHT))
        rows = replace(rows, doubtful=None if unsure is None else unsure & (decision == 1))
    checked, each = rows.verdict != UNCHECKED, np.ones(len(decision))
    if stage.unit == "cluster" and rows.cluster is not None:
        each /= np.bincount(rows.cluster + 1)[rows.cluster + 1]
    stratum = decision + 3 * (0 if rows.segment is None else rows.segment)
    total, seen = sum_by(stratum, each), sum_by(stratum, each * checked)
    weight = np.where(
        known, 0 if rows.weight is None else rows.weight, (total / np.where(seen, seen, 1))[stratum]
    )
    others = np.bincount(decision[(decision != 1) & checked], minlength=3)
    unseen = (np.bincount(decision[~known], minlength=3) > 0) & (others == 0)
    usual = 1 - np.mean([s.evidence.accepted_share for s in stage.segments if s.evidence] or [0])
    if unseen[[0, 2]].any() or (not others.any() and usual * (weight @ checked) >= 5):
        raise InputError(
            "The policy's limit is a share of all "
            + ("rows" if limit.among == "all" else "errors")
            + f", but {rows.table.name} has no check of the rows that were not accepted. Give all "
            "that `apply` wrote, with the verdicts of the spot checks and the reviews filled in."
        )
    return replace(rows, weight=weight)


def _spot_checks(rows: Rows, column: str) -> Rows:
    rows, drawn = with_spot_weights(rows, column)
    if extra := int(np.count_nonzero((rows.verdict != UNCHECKED) & ~drawn)):
        rows = rows.noted(
            f"Left out {words.count(extra, 'checked row')} with no {column!r}: only a random "
            "draw shows a rate. If they were picked at random too, fill in their weight."
        )
    return rows.take(drawn)


def _latest(rows: Rows, *, by_time: bool) -> Ints:
    """Return the table's most recent rows: its last file, or else the last of them to arrive."""
    table, order = rows.table, rows.positions
    if rows.unscored is not None:  # They are part of the review load.
        order = np.r_[order, rows.unscored.positions]
    if len(table.starts) > 1 and not by_time and rows.repeats is None:
        return np.arange(table.starts[-1], table.height)
    steps = np.diff(rows.rank)
    if min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)) < 0.1 * np.count_nonzero(
        steps
    ):
        return order  # Sorted by score, and so in no order of arrival.
    last = rows.positions[-max(len(rows.rank) // 10, _FEWEST_RECENT) :]
    if rows.unscored is not None:
        around = np.searchsorted(np.sort(rows.positions), rows.unscored.positions).clip(1) - 1
        beside = np.isin(np.sort(rows.positions)[around], last)
        last = np.r_[last, rows.unscored.positions[beside]]
    if rows.cluster is not None:  # A record is decided whole.
        recent = np.isin(rows.cluster, rows.cluster[np.isin(rows.positions, last)])
        last = np.union1d(last, rows.positions[recent])
    return np.sort(last)


def _order_of_files(table: Table) -> list[str]:
    """Say in what order files were read, since a late change hides among earlier checks."""
    names = [path.name for path in table.paths]
    if len(set(names)) < len(names):
        names = list(map(str, table.paths))
    if len(names) < 2:
        return []
    shown = names if len(names) <= 12 else [*names[:5], "...", *names[-5:]]
    return [
        f"The files are taken to run from oldest to newest: {', '.join(shown)}. If they do not, "
        "list them in order, or name a column as `time`."
    ]


def _reviewed_in_use(stage: Stage, table: Table) -> Bools:
    """Return the rows that `apply` reviewed when it saw the rest of their cluster."""
    by_cluster = stage.unit == "cluster" or any(s.largest_cluster for s in stage.segments)
    marks = [name for name in table.columns if name.endswith(("score_type", SPOT_WEIGHT))]
    prefix = marks[-1].removesuffix("score_type").removesuffix(SPOT_WEIGHT) if marks else ""
    return decisions(table, prefix, "review") if by_cluster else np.zeros(table.height, bool)


def last_of_each(cluster: Ints) -> tuple[Ints, Ints]:
    """Return each cluster's last position, rising, and each position's place among those."""
    code = (clusters := Records.of(cluster)).record
    last = clusters.greatest(np.arange(len(code)))
    is_last = np.zeros(len(code), bool)
    is_last[last] = True
    return np.flatnonzero(is_last), (np.cumsum(is_last) - 1)[last[code]]


def _whole_records(parts: Rows, usable: Bools) -> tuple[Rows, Bools, Bools]:
    """Return the records in order of their last check, those that count, and those in doubt.

    One that was checked in part counts, as right so far: otherwise only the wrong ones would.
    """
    records = as_records(parts)
    assert records.records is not None
    assert records.doubtful is not None
    if records.segment is not None and np.any(parts.segment != records.per_part(records.segment)):
        raise InputError(
            f"`by={','.join(parts.columns.by)}` varies within a record, but the policy accepts "
            "whole records. Use columns that describe the record."
        )
    last = records.records.greatest(np.where(usable, np.arange(len(usable)), -1))
    counts, order = (last >= 0) | records.known_wrong, np.argsort(last, kind="stable")
    if partly := records.number(records.doubtful):
        records = records.noted(
            f"{words.count(partly, 'record')} checked only in part. Check every row of a record."
        )
    records = replace(records, position=parts.positions[last]).take(order)
    assert records.doubtful is not None
    return records, counts[order], records.doubtful
