"""Checks of several models on the same items, under the rules of evidence that hold for one."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import msgspec
import numpy as np
from msgspec import UNSET

from greenlane.arguments import pick
from greenlane.checks.checks import Checks
from greenlane.checks.columns import read_verdicts, rows_of
from greenlane.checks.mistaken_roles import vet_score
from greenlane.checks.rows import Rows
from greenlane.checks.screening import hidden_clusters, screen
from greenlane.checks.weighting import weigh
from greenlane.checks.worksheets.roles import refuse_worksheets
from greenlane.combinations import refuse_combinations
from greenlane.errors import InputError
from greenlane.io.keys import read_side
from greenlane.io.lazy import engine_of, fetch
from greenlane.io.models import side_by_side
from greenlane.io.roles import HINTS, Roles, named_columns, resolve, several
from greenlane.io.scores import Fault, Scores, read_scores
from greenlane.io.sources import Reading, open_table
from greenlane.io.table import Data, Table
from greenlane.stats.arrays import Bools, Floats
from greenlane.stats.dependence import mean_group_size
from greenlane.stats.scales import Axis
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG

_BANDS = 5
_UNEVEN = 4.5, 0.25  # A band's checks are off by this many standard errors, and by this share.


@dataclass(frozen=True, kw_only=True)
class ModelChecks:
    """The items, and each model's rows in the same order.

    An item is checked if any model has a verdict on it. A model that lacks a score there has a rank
    of NaN, and one that lacks a verdict is wrong and `doubtful`.
    """

    items: Checks  # With a line for each, by the first model's score. Wrong if any model is.
    models: dict[str, Rows]

    @property
    def checked(self) -> Bools:
        return np.asarray(self.items.rows.verdict != UNCHECKED)

    def hidden_clusters(self) -> str | None:
        """Return a question about an unused column whose rows may fail together."""
        own = (each.columns for each in self.models.values())
        used = [x for c in own for x in (c.score, c.correct, c.predicted, *c.using) if x]
        columns = msgspec.structs.replace(self.items.rows.columns, using=tuple(used))
        doubt = hidden_clusters(replace(self.items.rows, columns=columns))
        return doubt[1] if doubt else None


def read_models(
    data: Data, models: Mapping[str, Roles], options: Mapping[str, Any], feature: str
) -> ModelChecks:
    """`feature` names the task, for the combinations that it refuses."""
    refuse_combinations(options, "several models", feature)
    shared = pick(options, Roles)
    table = open_table(
        fetch(data) if engine_of(data) else data,
        needs=[x for own in (shared, *models.values()) for x in named_columns(own)],
        hints=HINTS,
        reading=Reading(sheet=options["sheet"], encoding=options["encoding"]),
    )
    if not table.height:
        raise InputError(f"{table.name} has no rows.")
    refuse_worksheets(table, "they vouch only for the score that they were drawn by")
    table, roles = side_by_side(table, models, shared, options["model"])
    each = {name: _read(table, own) for name, own in roles.items()}
    first, *others = each.values()
    if any(rows.axis.event != first.axis.event for rows in others):
        raise InputError("Some models have an `outcome` and some do not. Give it to all or none.")
    items = _items(list(each.values()), shared)
    checks = weigh(items, all_checked=True, pooled=options.get("promise") == "overall")
    checks = checks.ranked_by(checks.rows)
    aligned = {name: _aligned(rows, checks.rows) for name, rows in each.items()}
    for name, rows in aligned.items():
        if not np.any(~np.isnan(rows.rank) & (rows.known_wrong | (rows.verdict == RIGHT))):
            raise InputError(f"No checked row has both a score and a verdict for model {name!r}.")
        screen(vet_score(rows.take(~np.isnan(rows.rank))), all_checked=options["all_checked"])
        if items.weight is None and name != next(iter(each)) and _checked_by(rows.rank, checks):
            raise InputError(
                f"Which rows were checked goes by the score of {name!r}, and only the first "
                "model's score can be corrected for. Give a column with 1 / the chance of a "
                "check as `weight`, or check a random draw."
            )
    return ModelChecks(items=checks, models=aligned)


def own_checks(checks: ModelChecks, *, all_checked: bool) -> dict[str, Checks]:
    """Return each model's checked rows by its own score, with what that shows of the checking."""
    found = {}
    for name, rows in checks.models.items():
        scored = rows.take(checks.checked & ~np.isnan(rows.rank))
        own = weigh(scored, all_checked=all_checked, pooled=checks.items.pooled)
        found[name] = replace(own, notes=tuple(f"{name}: {note}" for note in own.notes))
    first = next(iter(found))
    return found | {first: replace(found[first], coverages=checks.items.coverages)}


def _read(table: Table, roles: Roles) -> Rows:
    """Return one model's score and verdict on every row of the table."""
    answer = [table.column(name).name for name in several(roles.get("predicted"))]
    if roles.get("correct") or roles.get("outcome"):  # Its answer then only shows agreement.
        roles = roles | {"predicted": None}
    columns = resolve(table, roles)
    scores = read_scores(table, columns.score or "", roles.get("scale"))
    if len(scores.fault.rows) and not roles.get("skip_invalid"):
        remedy = "Correct it, or go on past such rows with `skip_invalid=True`."
        raise scores.fault.error(table, remedy)
    verdict, doubtful, columns = read_verdicts(table, columns, roles)
    axis = Axis(scores.scale, columns.outcome is not None)
    return Rows(
        table=table,
        columns=msgspec.structs.replace(columns, predicted=next(iter(answer), None)),
        axis=axis,
        rank=axis.flip(scores.values),
        verdict=verdict,
        doubtful=doubtful,
    )


def _items(each: list[Rows], roles: Roles) -> Rows:
    """Read what the models share, and merge repeats. Rows that no model scored are left out."""
    first, scored = each[0], ~np.isnan([rows.rank for rows in each]).all(axis=0)
    checked = np.any([rows.verdict != UNCHECKED for rows in each], axis=0)
    right = np.all([rows.verdict == RIGHT for rows in each], axis=0)
    verdict = np.select([right, checked], [RIGHT, WRONG], UNCHECKED).astype(np.int8)
    lowest = np.nanmin(first.rank) if np.isfinite(first.rank).any() else 0.0
    rank = np.where(scored & np.isnan(first.rank), lowest, first.rank)
    fault = Fault(first.columns.score or "", np.empty(0, int), "a score")
    scores = Scores(first.axis.flip(rank), first.axis.scale, fault, complete=bool(scored.all()))
    columns = msgspec.structs.replace(first.columns, event=UNSET, time=None, using=())
    return rows_of(first.table, columns, roles, scores, verdict=verdict)


def _aligned(own: Rows, items: Rows) -> Rows:
    """Return a model's rows for `items`. One that is wrong in any copy is wrong."""
    assert own.doubtful is not None
    verdict, at = own.verdict.copy(), items.positions
    if items.repeats is not None and items.originals is not None:
        for kind in (RIGHT, WRONG):
            copies = own.wrong[items.repeats] if kind == WRONG else verdict[items.repeats] == RIGHT
            takes = copies & ~own.wrong[items.originals]
            verdict[items.originals[takes]] = kind
    checked, rank = items.verdict != UNCHECKED, own.rank[at]
    rows = replace(
        items,
        columns=msgspec.structs.replace(own.columns, weight=items.columns.weight),
        axis=own.axis,
        rank=rank,
        verdict=np.where(checked, verdict[at], UNCHECKED).astype(np.int8),
        doubtful=None,
        side=[
            replace(side, values=side.values[at])
            for side in (read_side(own.table, column) for column in own.columns.using)
        ],
        levels=None,
        unscored=None,
        notes=(),
    )
    return rows.doubting(checked & ((rows.verdict == UNCHECKED) | own.doubtful[at]))


def _checked_by(rank: Floats, checks: Checks) -> bool:
    """Return whether the weighted checks plainly fail to stand for the rows, in bands of `rank`."""
    rows, checked = checks.rows, checks.rows.verdict != UNCHECKED
    known = checks.trusted & ~np.isnan(rank)
    if np.count_nonzero(known & ~checked) <= 0.5 * np.count_nonzero(checks.trusted & ~checked):
        return False  # Too few unchecked rows have this score.
    weight = (np.ones(len(rank)) if rows.weight is None else rows.weight)[known]
    weight = weight * len(weight) / (weight @ checked[known] or 1)
    band = np.searchsorted(np.quantile(rank[known], np.arange(1, _BANDS) / _BANDS), rank[known])
    off = np.abs(np.bincount(band, weight * checked[known] - 1))
    size = 1.0 if rows.cluster is None else mean_group_size(rows.cluster[known])
    error = np.sqrt(size * np.bincount(band, np.maximum(weight - 1, 0)))
    return bool(np.any((off > _UNEVEN[0] * error) & (off > _UNEVEN[1] * np.bincount(band))))
