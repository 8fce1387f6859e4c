"""Route rows through a cascade's stages in turn. Each stage has a `Router` of its own."""

from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.scores import Scores
from greenlane.io.table import Table
from greenlane.policy.reasons import Why, reason_texts
from greenlane.policy.router import SKIP_THEM, Routed, Router
from greenlane.policy.schema import Stage, StoredPolicy
from greenlane.stats.arrays import Ints

PASSES_ON = (Why.BELOW, Why.NO_THRESHOLD)  # Any other reason settles a row.


def stage_reasons(stage: Stage) -> tuple[str, ...]:
    """Return the words for each Why, where a missing score is one that is still to be asked for."""
    texts = list(reason_texts(stage.axis))
    texts[Why.MISSING] = f"needs the answer of {stage.name}"
    return tuple(texts)


def worth_asking(chain: Sequence[Stage]) -> list[list[bool]]:
    """Return, for each stage and segment, whether that stage or a later one can accept a row.

    One more segment, at the end, stands for any unseen one.
    """
    accepts = np.array([[bool(segment.regions) for segment in x.segments] for x in chain])
    accepts = np.c_[accepts, accepts[:, 0] & chain[0].shared_rule]
    worth: list[list[bool]] = np.logical_or.accumulate(accepts[::-1])[::-1].tolist()
    return worth


@dataclass(frozen=True, slots=True)
class CascadeScores(Scores):
    """`values` are the first stage's. A stage whose column is absent has no scores."""

    each: Sequence[Scores | None]


@dataclass(frozen=True, slots=True, kw_only=True)
class CascadeRouted(Routed):
    """The probability is that of the last stage to answer."""

    last: Ints  # The place of the stage that gave the reason.
    answered: Ints  # The place of the last stage that had a score; -1 if none did.


class CascadeRouter(Router):
    """Its `stage` is what the stages share, and by itself accepts nothing."""

    def __init__(self, policy: StoredPolicy) -> None:
        super().__init__(policy.stage)
        self.chain, self.scale_check = policy.chain, None
        self.routers = [Router(stage) for stage in policy.chain]
        self.worth = np.array(worth_asking(policy.chain))

    def trusting(self, scale: str | None = None) -> "CascadeRouter":
        trusting = copy(self)
        trusting.routers = [
            each.trusting() if scale in (None, each.stage.scale) else each for each in self.routers
        ]
        return trusting

    def given(self, scale: str | None) -> "CascadeRouter":
        """A stated `scale` is about the stages that are on it."""
        if scale is not None and all(scale != stage.scale for stage in self.chain):
            self.routers[0].given(scale)  # It refuses.
        return self if scale is None else self.trusting(scale)

    def for_checks(self, table: Table, scale: str | None) -> "CascadeRouter":
        checking = copy(self)
        checking.routers = [each.for_checks(table, None) for each in self.given(scale).routers]
        return checking

    def read(self, table: Table, column: str | None = None) -> CascadeScores:
        refuse_other_score(self.chain, column)
        first, *others = self.routers
        scores = first.read(table)
        each = [x.read(table) if table.find(x.stage.columns.score or "") else None for x in others]
        return CascadeScores(scores.values, scores.scale, scores.fault, False, [scores, *each])

    def route(
        self, table: Table, scores: Scores, *, skip_invalid: bool = False, remedy: str = SKIP_THEM
    ) -> CascadeRouted:
        assert isinstance(scores, CascadeScores)
        rows = table.height
        place = self.segments_of(table) if self.stage.segment_columns else np.zeros(rows, np.intp)
        probability, calibrated = np.full(rows, np.nan), np.zeros(rows, bool)
        reason = np.where(place == self.unseen, Why.UNSEEN, Why.NO_THRESHOLD).astype(np.uint8)
        last, answered, going = np.zeros(rows, int), np.full(rows, -1), np.ones(rows, bool)
        for at, (router, own) in enumerate(zip(self.routers, scores.each, strict=True)):
            worth = self.worth[at][place]
            why: Ints = np.full(rows, np.uint8(Why.MISSING))
            if own is not None:
                routed = router.route(table, own, skip_invalid=skip_invalid, remedy=remedy)
                why = routed.reason
                given = going & (worth | (at == 0)) & (why < Why.MISSING)
                np.copyto(probability, routed.probability, where=given)
                np.copyto(calibrated, routed.calibrated, where=given)
                answered[given] = at
            going &= worth
            np.copyto(reason, why, where=going)
            last[going] = at
            going &= (why == PASSES_ON[0]) | (why == PASSES_ON[1])
        return CascadeRouted(
            probability=probability,
            calibrated=calibrated,
            reason=reason,
            last=last,
            answered=answered,
        )


def cascade_columns(router: Router, routed: Routed) -> dict[str, pl.Series]:
    """Return the columns that `apply` adds or words differently, if the policy is a cascade."""
    if not isinstance(routed, CascadeRouted):
        return {}
    chain = [each.stage for each in routers_of(router)]
    texts = [text for stage in chain for text in stage_reasons(stage)]
    names = pl.Series([*(stage.name for stage in chain), None], dtype=pl.String)
    return {
        "reason": pl.Series(texts).gather(routed.last * len(Why) + routed.reason),
        "stage": names.gather(np.where(routed.reason == Why.ACCEPTED, routed.last, -1)),
        "next_stage": names.gather(np.where(routed.reason == Why.MISSING, routed.last, -1)),
    }


def refuse_other_score(chain: Sequence[Stage], column: str | None) -> None:
    if column is not None and column.lower() != (chain[0].columns.score or "").lower():
        raise InputError(
            "A cascade reads a score for each stage, so one `score` cannot name them. Give the "
            "columns the names that they had at fit."
        )


def router_for(policy: StoredPolicy) -> Router:
    return Router(policy.stage) if policy.cascade is None else CascadeRouter(policy)


def routers_of(router: Router) -> Sequence[Router]:
    """Return the router of each stage."""
    return router.routers if isinstance(router, CascadeRouter) else [router]
