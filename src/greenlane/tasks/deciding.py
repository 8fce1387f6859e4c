"""Decide one row at a time, as `apply` would."""

import math
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import cached_property
from itertools import compress
from typing import Any

import numpy as np

from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.roles import Columns, Roles
from greenlane.io.sources import open_table
from greenlane.io.wide import by_field
from greenlane.policy.cascade import PASSES_ON, CascadeRouter, stage_reasons
from greenlane.policy.columns import SCORE_TYPES
from greenlane.policy.pool import refuse_unseen_rows
from greenlane.policy.reasons import DECISION_OF, DECISIONS, Why
from greenlane.policy.router import Router
from greenlane.policy.schema import Rule, StoredPolicy
from greenlane.results.decision import Decision
from greenlane.settings import whole
from greenlane.stats.scales import RANGES, from_percent
from greenlane.words import listed

Ask = Callable[[dict[str, Any]], Any]
# Looking up a member of an enum takes a good part of the time of `decide`.
_ACCEPTED, _BELOW, _NO_THRESHOLD = Why.ACCEPTED, Why.BELOW, Why.NO_THRESHOLD


class Decider:
    def __init__(self, policy: StoredPolicy, router: Router) -> None:
        self.stage, self.chain, self.cascade = policy.stage, policy.chain, policy.cascade
        self.rule, self.router = policy.rule, router

    @cached_property
    def _alone(self) -> list["Decider"]:
        """Each stage of a cascade as a policy. By itself, none has a promise."""
        return [Decider(StoredPolicy(rule=Rule(), chain=(x,)), Router(x)) for x in self.chain]

    def decide(
        self, row: Mapping[str, Any], cluster_size: int, ask: Mapping[str, Ask] | None = None
    ) -> Decision:
        if self.cascade is not None:
            return self._decide_in_turn(row, cluster_size, {} if ask is None else ask)
        if ask is not None:
            raise InputError("`ask` is for the stages of a cascade. Put the score in the row.")
        stage, router = self.chain[0], self.router
        if stage.unit == "cluster" or (stage.house_rules and stage.reads_records):
            raise InputError("This policy decides whole documents. Give `apply` all their rows.")
        if stage.pool is not None:
            refuse_unseen_rows(stage, "`decide`")
        if type(cluster_size) is not int:
            cluster_size = whole("cluster_size", cluster_size)
        try:
            (score, signed), by = cells.number(row[stage.columns.score or ""]), stage.columns.by
            place = router.places.get(by and tuple([cells.name(row[c]) for c in by]), -1)
        except (LookupError, ValueError, TypeError):
            return self._decide_as_table(row, cluster_size)
        low, high = RANGES[stage.scale]
        if high == 1 and (signed or stage.scale == "percent"):
            score, signed = from_percent(score), False
        if (
            signed
            or place < 0
            or not low <= score <= high
            or not router.is_simple
            or "model_id" in row
        ):
            return self._decide_as_table(row, cluster_size)
        segment, sign = stage.segments[place], router.axis.sign
        if segment.probabilities is None:
            probability = float(router.axis.claim(np.array([score]))[0])
        else:
            probability = router.lookup.one(score, place)
        reason = _BELOW if segment.regions else _NO_THRESHOLD
        if segment.regions:
            for region in segment.regions:
                if sign * score < sign * region.threshold:
                    reason = Why.REJECTED if region.action == "reject" else reason
                elif region.action == "accept":
                    reason = _ACCEPTED
            for gap in segment.gaps:
                stop = math.inf if gap.stop is None else sign * gap.stop
                reason = Why.GAP if sign * gap.start <= sign * score < stop else reason
        return self._decision(
            probability, segment.probabilities is not None, reason, place, cluster_size
        )

    def _decide_in_turn(
        self, row: Mapping[str, Any], cluster_size: int, ask: Mapping[str, Ask]
    ) -> Decision:
        router, names = self.router, [x.name for x in self.cascade.models] if self.cascade else []
        assert isinstance(router, CascadeRouter)
        if not isinstance(ask, Mapping) or any(x not in names or not callable(ask[x]) for x in ask):
            raise InputError(f"`ask` takes a dict of functions for the stages {listed(names)}.")
        if not hasattr(row, "items"):
            raise InputError(f"decide() takes a row as a dict, not {listed([row])}.")
        row, by = dict(row), self.stage.columns.by
        if lacking := [column for column in by if column not in row]:
            raise InputError(f"The row has no column {lacking[0]!r}, which names its segment.")
        place = router.places.get(tuple(cells.name(row[column]) for column in by), router.unseen)
        idle = router.texts[Why.UNSEEN if place == router.unseen else Why.NO_THRESHOLD]
        decision = Decision(None, SCORE_TYPES[0], DECISIONS[1], idle, asked=())
        for at, alone in enumerate(self._alone):
            stage, worth = alone.stage, router.worth[at, place]
            if at and not worth:
                break
            score, why = stage.columns.score or "", Why.MISSING
            if worth and stage.name in ask and not cells.name(row.get(score)):
                row |= _as_cells(ask[stage.name](row), stage.columns)
            if cells.name(row.get(score)):
                answer = alone.decide(row, cluster_size=cluster_size)
                why = Why(alone.router.texts.index(answer.reason or ""))
            if why != Why.MISSING:
                decision = replace(answer, asked=tuple(x.name for x in self.chain[: at + 1]))
            if not worth:
                return replace(decision, reason=idle)
            if why == Why.MISSING:
                return replace(decision, reason=stage_reasons(stage)[why], next_stage=stage.name)
            if why == Why.ACCEPTED:
                predicted = row.get(stage.columns.predicted or "")
                return replace(decision, predicted=predicted, stage=stage.name)
            if why not in PASSES_ON:
                break
        return decision

    def _decide_as_table(self, row: Mapping[str, Any], cluster_size: int) -> Decision:
        """Take the long way for side columns, and for any row that is out of the ordinary."""
        stage = self.stage
        if not hasattr(row, "items"):
            raise InputError(
                f"decide() takes a row, like {{{stage.columns.score!r}: 0.93}}, not "
                f"{listed([row])}."
            )
        alone = {
            column: [0] for column in stage.columns.cluster if cells.name(row.get(column)) == ""
        }
        table = open_table({name: [value] for name, value in row.items()} | alone)
        table.name, table.where = "The row", lambda _: "The row"
        if by_field(table, Roles(score=stage.columns.score, id=False), stage.field_names).fields:
            raise InputError("This row has several fields to decide. Use `policy.apply([row])`.")
        routed = self.router.route(table, self.router.read(table))
        key = tuple(cells.names(table, column)[1][0] for column in stage.columns.by)
        if stage.classes and stage.classes.by_answer and routed.answers:
            key = (stage.classes.names[routed.answers.predicted[0]],)
        decision = self._decision(
            float(routed.probability[0]),
            bool(routed.calibrated[0]),
            Why(routed.reason[0]),
            self.router.places.get(key, -1),
            cluster_size,
        )
        if stage.classes is None or routed.answers is None or decision.probability is None:
            return decision
        names, answers = stage.classes.names, routed.answers
        chances = dict(zip(names, answers.probabilities[0].tolist(), strict=True))
        members = None if answers.member is None else compress(names, answers.member[0])
        return replace(
            decision,
            predicted=names[answers.predicted[0]],
            probabilities=chances,
            prediction_set=None if members is None else sorted(members, key=lambda n: -chances[n]),
        )

    def _decision(
        self, probability: float, calibrated: bool, reason: Why, place: int, cluster_size: int
    ) -> Decision:
        known = None if math.isnan(probability) else probability
        if self.rule is None:
            return Decision(known, SCORE_TYPES[calibrated], None, None)
        if cluster_size > 1 and cluster_size > self.router.largest[place]:
            reason = max(reason, Why.CLUSTER)
        text = self.router.texts[reason]
        return Decision(known, SCORE_TYPES[calibrated], DECISIONS[DECISION_OF[reason]], text)


def _as_cells(answer: Any, columns: Columns) -> dict[str, Any]:
    """Return what a stage's function gave, under the names of the stage's columns."""
    named = {"score": columns.score, "predicted": columns.predicted}
    given = answer if isinstance(answer, Mapping) else {"score": answer}
    return {named.get(key) or key: value for key, value in given.items()}
