"""Apply a policy to a table, and give the table back in the kind that it came in."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import polars as pl

from greenlane import settings
from greenlane.engines.batches import batches
from greenlane.errors import InputError
from greenlane.io.lazy import engine_of
from greenlane.io.roles import Roles, fitting, several
from greenlane.io.sources import Reading, open_table
from greenlane.io.table import Data, Table
from greenlane.io.wide import FieldTable, by_field
from greenlane.io.wide_names import field_columns
from greenlane.policy.columns import added_columns, prefixed
from greenlane.policy.pool import is_for_one_pool, require_pool
from greenlane.policy.reasons import Reason
from greenlane.policy.router import Router
from greenlane.policy.schema import PolicyFile
from greenlane.policy.spot_checks import spot_columns
from greenlane.policy.spot_draws import Lottery, lottery
from greenlane.settings import Share
from greenlane.words import listed


@dataclass(frozen=True, kw_only=True)
class Applying:
    """The settings of `Policy.apply`, as the user gave them."""

    score: str | None = None
    prefix: str = ""
    skip_invalid: bool = False
    reading: Reading = field(default_factory=Reading)
    spot_check: Share | None = None
    spot_floor: int | None = None
    id: str | Sequence[str] | None = None
    seed: int = 0

    def spot(self, policy: PolicyFile) -> tuple[float, int] | None:
        """Return the share of accepted rows to check, and the fewest in a segment."""
        if self.spot_check is None:
            if self.spot_floor or self.id or self.seed:
                raise InputError(
                    "`spot_floor`, `id` and `seed` are for spot checks. Add `spot_check=2%`."
                )
            return None
        share = settings.share("spot_check", self.spot_check, ends=True)
        floor = int(bool(policy.segment_columns))
        floor = floor if self.spot_floor is None else settings.whole("spot_floor", self.spot_floor)
        if not (share or floor):
            raise InputError("`spot_check=0` checks nothing. Raise it, or add `spot_floor=5`.")
        if policy.rule is None:
            raise InputError(
                "`spot_check` picks among accepted rows, but this policy has no rule. "
                "Fit one with `max_error=2%`."
            )
        return share, floor

    def lottery(self, router: Router, tables: Iterable[Table]) -> Lottery:
        """Return the random numbers for spot checks among all of `tables`."""
        seed = settings.whole("seed", self.seed)
        return lottery(router, tables, ids=several(self.id), score=self.score, seed=seed)

    def needs(self, policy: PolicyFile) -> list[str]:
        """Return the columns by which to recognise a file's header."""
        return [name for name in (self.score or policy.columns.score, *policy.columns.by) if name]


def open_rows(policy: PolicyFile, data: Data, how: Applying) -> Table:
    table = open_table(data, needs=how.needs(policy), reading=how.reading)
    roles = Roles(score=how.score or policy.columns.score, id=False)
    return by_field(table, roles, policy.field_names)


def as_given(
    policy: PolicyFile, table: Table, added: dict[str, pl.Series], prefix: str
) -> tuple[Table, dict[str, pl.Series]]:
    """Return the table and its new columns with one row per document, if that is how it came."""
    if not isinstance(table, FieldTable):
        return table, added
    whole = policy.unit == "cluster"  # Then the fields share one answer.
    spread = {
        stem + name.removeprefix(prefix): column.gather_every(len(table.fields), place)
        for place, stem in enumerate([""] if whole else [f"{x}_" for x in table.fields])
        for name, column in added.items()
    }
    return table.wide, prefixed(spread, prefix, table.wide.columns, table.name)


def require_score(policy: PolicyFile, table: Table) -> None:
    """Refuse a table without the policy's score column, and say how to name another."""
    if (score := policy.columns.score) and not table.find(score):
        other = next(iter(fitting(table, "score")), "COLUMN")
        raise InputError(
            f"{table.name} has no column {score!r}, which is the policy's score. It has "
            f"{listed(table.columns)}. If the score has another name here, add `score={other}`."
        )


def columns_for(
    router: Router, table: Table, how: Applying, start: int = 0, numbers: Lottery | None = None
) -> dict[str, pl.Series]:
    """Return the columns to add to `table`, which begins at row `start` of all the data."""
    policy, spot = router.policy, how.spot(router.policy)
    if not how.score:
        require_score(policy, table)
    scores = router.read(table, how.score)
    routed = router.route(table, scores, skip_invalid=how.skip_invalid)
    added = added_columns(policy, table, routed)
    if spot:
        accepted = np.flatnonzero(routed.reason == Reason.ACCEPTED)
        draws = (numbers or how.lottery(router, [table])).draws(
            start + accepted, scores.values[accepted]
        )
        added |= spot_columns(policy, table, accepted, draws, *spot)
    return prefixed(added, how.prefix, () if table.fields else table.columns, table.name)


def apply_to(router: Router, data: Data, how: Applying) -> Any:
    if engine_of(data):
        routed = _apply_lazily(router.policy, data, how)
        check_pool(router, data, how)
        return routed
    table = open_rows(router.policy, data, how)
    added = columns_for(router, table, how)
    check_pool(router, table, how)
    table, added = as_given(router.policy, table, added, how.prefix)
    return table.with_columns(added)


def check_pool(router: Router, data: Data, how: Applying) -> None:
    """Refuse `data` if the policy is proved for one pool, and this is another."""
    if is_for_one_pool(policy := router.policy):
        roles = Roles(score=how.needs(policy), encoding=how.reading.encoding)
        whole = policy.unit == "cluster" or isinstance(data, Table)
        require_pool(
            router, [open_rows(policy, data, how)] if whole else batches(data, roles), how.score
        )


def _apply_lazily(policy: PolicyFile, frame: Any, how: Applying) -> Any:
    from greenlane.engines.frames import outline, project, steps_for
    from greenlane.policy.expressions import added_expressions

    if how.spot(policy):
        raise InputError(
            "`spot_check` cannot run on a lazy frame. Apply the policy to a file or to a table in "
            "memory."
        )
    steps, table = steps_for(frame), outline(frame)
    if not table.find(how.score or policy.columns.score or "") and field_columns(table):
        raise InputError(
            "A lazy frame with one row per document cannot be decided. Load it first, with "
            "`.collect()`, `.pl()` or `.toPandas()`, or give `apply` its file."
        )
    added = added_expressions(policy, steps, score=how.score, table=table)
    return project(frame, steps, prefixed(added, how.prefix, table.columns, table.name))
