"""The columns of `apply` as an engine's own expressions. `router.py` is the reference."""

import sys
from collections.abc import Callable, Sequence
from typing import Any

from greenlane.engines import reading
from greenlane.engines.steps import Expr, Steps
from greenlane.io.roles import fitting
from greenlane.io.table import Table
from greenlane.policy.columns import SCORE_TYPES
from greenlane.policy.formulas import claim, interpolate, learnt_log_odds
from greenlane.policy.holds import Held
from greenlane.policy.reasons import DECISIONS, Why, reason_texts
from greenlane.policy.schema import CategoryTerm, HouseRules, Stage
from greenlane.stats.scales import MAX_SCORE

OTHER_MODEL = "score is from another model"
OTHER_SCALE = "the table seems to be on another scale"

_NEVER = 10 * MAX_SCORE  # Above every rank. Not every engine can write infinity.
# Engines differ in the last digit of a logarithm, which must not move a row off its threshold.
_LEARNT_SLACK = 1e-12


class Routing:
    """One stage. After `columns`, `reason` is each row's Why and `score` its model's own score.

    `table` has the names of the data's columns, if they are known. Where `other_scale` holds, no
    score is taken as valid.
    """

    def __init__(self, stage: Stage, steps: Steps, table: Table | None, other_scale: Expr) -> None:
        self.stage, self.steps, self.table, self.axis = stage, steps, table, stage.axis
        self.reasons: dict[Why, Expr] = {}  # The condition under which each holds.
        self.place = self._place(stage.segment_columns, [s.key for s in stage.segments])
        self.foreign: Expr = False
        self.other_scale = other_scale
        self.margin = -_LEARNT_SLACK if stage.ranking else 0.0  # By which to clear a threshold.
        self.upper: Expr = None  # If the score is computed: the most that it can be in memory.
        self.of_weakest: Callable[[Expr], Expr] = lambda value: value  # In the row's record.

    def columns(self, column: str | None = None) -> dict[str, Expr]:
        stage, steps, weakest = self.stage, self.steps, None
        score, used = self._read(column)
        if stage.is_segmented and not stage.shared_rule:
            self._note(Why.UNSEEN, self.place == len(stage.segments))
        for hold in stage.holds:
            columns = [self._find(name) for name in hold.columns]
            self._note(Why.HELD, Held(hold).expression(steps, columns))
        if any(segment.largest_cluster for segment in stage.segments):
            self._limit_clusters()
        if stage.house_rules:
            self._keep(stage.house_rules)
        amounts = {column: self._amount(column) for column in stage.amount_columns}
        if stage.amount:
            largest = self._per_segment([s.largest_amount or 0.0 for s in stage.segments])
            size = amounts[stage.amount]
            self._note(Why.AMOUNT, (size == 0.0) | (size > largest))
        if stage.unit == "cluster":
            score, used, weakest = self._records(score, used)
        if stage.decides_by is not None:
            self._compare(score, used)
        reason = self._worst()
        probability, calibrated = self._probability(score, used, reason)
        if stage.row_cost:
            cost, probability = amounts[stage.row_cost.column], steps.let(probability)
            if stage.unit == "cluster":
                cost = steps.let(steps.over("max", cost, *self._clusters()[0]))
            risk = probability if self.axis.event else probability * -1.0 + 1.0
            risk = risk + self.margin if self.margin > 0 else risk
            cheap = (risk * cost < stage.row_cost.review_cost, Why.ACCEPTED)
            others = (reason != Why.ACCEPTED, reason)
            reason = steps.let(steps.case(others, cheap, otherwise=Why.COSTLY))
        self.reason = reason
        added = {
            "probability": probability,
            "score_type": steps.case((calibrated, SCORE_TYPES[1]), otherwise=SCORE_TYPES[0]),
        }
        if stage.decides_by is not None:
            added["decision"] = steps.case(
                (reason == Why.ACCEPTED, DECISIONS[0]),
                (stage.rejects and reason == Why.REJECTED, DECISIONS[2]),
                otherwise=DECISIONS[1],
            )
            words = steps.pick(reason_texts(self.axis, by_sets=stage.decides_by == "sets"), reason)
            words = steps.case(
                (self.foreign, OTHER_MODEL), (self.other_scale, OTHER_SCALE), otherwise=words
            )
            if weakest is not None:
                words = steps.concat(words, " (weakest part: ", weakest, ")")
            added["reason"] = words
        return added

    def _read(self, column: str | None) -> tuple[Expr, Expr]:
        """Return the score, and what the tables refer to. Where there is none they are made up."""
        steps, stage = self.steps, self.stage
        if self.other_scale is not False:
            self._note(Why.INVALID, self.other_scale)
        score, used = self._scores(column)
        if stage.ranking is not None:
            ranking = stage.ranking
            numbers = [reading.number(steps, self._find(term.column)) for term in ranking.numbers]
            places = [self._category(term) for term in ranking.categories]
            log_odds = learnt_log_odds(steps, ranking, self.axis, used, places, numbers)
            used = steps.let(self._flip(log_odds))
            for number in numbers:
                self._note_unread(number)
        if stage.model_id is not None and self.table and self.table.find("model_id"):
            self.foreign = self._place(["model_id"], [(stage.model_id,), ("",)]) == 2
            self._note(Why.INVALID, self.foreign)
        return score, used

    def _scores(self, column: str | None) -> tuple[Expr, Expr]:
        """Return what `_read` does, before any learnt confidence."""
        steps, stage = self.steps, self.stage
        cell = reading.score_cell(
            steps, self._find(column or stage.columns.score or ""), stage.scale
        )
        score = reading.score(steps, cell, stage.scale)
        self._note(Why.MISSING, score.is_null())
        self._note(Why.INVALID, score.is_null() & ~cell.value.is_null())
        self._note_unread(cell)
        self.score = steps.let(steps.case((score.is_null(), 0.0), otherwise=score))
        return self.score, self.score

    def _note_unread(self, cell: reading.Number) -> None:
        if cell.unread is not None:
            self._note(Why.INVALID, ~cell.unread.is_null())

    def _category(self, term: CategoryTerm) -> Expr:
        if term.equals is None:
            return self._place([term.column], [(name,) for name in term.names])
        own, other = (reading.name(self.steps, self._find(x)) for x in (term.column, term.equals))
        no, yes = ((*term.names, name).index(name) for name in ("false", "true"))
        return self.steps.let(self.steps.case(((own == other) & (own != ""), yes), otherwise=no))

    def _amount(self, column: str) -> Expr:
        """Return the size of the amount, or 0 where there is none."""
        steps, cell = self.steps, reading.number(self.steps, self._find(column))
        size = steps.call("abs", cell.value)
        size = steps.let(steps.case((size <= sys.float_info.max, size)))
        self._note(Why.AMOUNT, size.is_null())
        self._note_unread(cell)
        return steps.let(steps.case((size.is_null(), 0.0), otherwise=size))

    def _keep(self, rules: HouseRules) -> None:
        steps = self.steps
        for column in rules.nonblank:
            self._note(Why.BLANK, reading.name(steps, self._find(column)) == "")
        if rules.field is None:
            return
        field, (ids, unnamed) = (
            self._place([rules.field], [(name,) for name in rules.required]),
            self._clusters(),
        )
        for place in range(len(rules.required)):
            own = steps.case(((field == place) & ~self.reasons[Why.MISSING], 1), otherwise=0)
            own = steps.let(own)
            has = steps.let(steps.case((unnamed, own), otherwise=steps.over("max", own, *ids)))
            self._note(Why.INCOMPLETE, has == 0)

    def _compare(self, score: Expr, used: Expr) -> None:
        segments = self.stage.segments
        threshold = self._ranks([segment.threshold for segment in segments])
        rank, margin = self._flip(score), self.margin
        upper = rank if self.upper is None else self.upper
        self._note(Why.BELOW, self._flip(used) < (threshold + margin if margin else threshold))
        undecided = threshold >= _NEVER
        if self.stage.rejects:
            reject = self._ranks([segment.reject_threshold for segment in segments])
            most = upper if self.stage.on_own_score else self._flip(used)
            self._note(Why.REJECTED, (reject < _NEVER) & (most < reject - abs(margin)))
            undecided = undecided & (reject >= _NEVER)
        self._note(Why.NO_THRESHOLD, undecided)
        for row in range(max(len(segment.gaps) for segment in segments)):
            gaps = [s.gaps[row] if row < len(s.gaps) else None for s in segments]
            start = self._ranks([gap.start if gap else None for gap in gaps])
            stop = self._ranks([gap.stop if gap else None for gap in gaps])
            self._note(Why.GAP, (upper >= start) & (rank < stop))

    def _probability(self, score: Expr, used: Expr, reason: Expr) -> tuple[Expr, Expr]:
        steps, segments = self.steps, self.stage.segments
        claimed = self._claimed(score, reason)
        tables = list(dict.fromkeys(s.probabilities for s in segments if s.probabilities))
        if not tables:
            return claimed, False
        rows = {table: row for row, table in enumerate(tables)}
        row = self._per_segment([rows.get(s.probabilities or (), -1) for s in segments], unseen=-1)
        calibrated = steps.let((row >= 0) & (reason < Why.UNSEEN))
        row = steps.let(steps.case((row >= 0, row), otherwise=0))
        found = interpolate(steps, self.stage.knots, tables, used, row)
        return steps.case((calibrated, found), otherwise=claimed), calibrated

    def _claimed(self, score: Expr, reason: Expr) -> Expr:
        """Return the probability of a row that no table calibrates."""
        return self.steps.case((reason < Why.MISSING, claim(self.steps, self.axis, score)))

    def _clusters(self) -> tuple[list[Expr], Expr]:
        """Return the ids that make up each row's cluster, and whether any is blank."""
        ids = [reading.name(self.steps, self._find(c)) for c in self.stage.columns.cluster]
        unnamed = self.steps.let(self.steps.case(*((x == "", True) for x in ids), otherwise=False))
        self._note(Why.CLUSTER, unnamed)
        return ids, unnamed

    def _limit_clusters(self) -> None:
        stage = self.stage
        if (
            stage.rows_stand_alone
            and self.table
            and not any(map(self.table.find, stage.columns.cluster))
        ):
            return
        ids, _ = self._clusters()
        if stage.is_segmented and not stage.pooled:
            ids.append(self.place)
        largest = self._per_segment([float(s.largest_cluster or _NEVER) for s in stage.segments])
        self._note(Why.CLUSTER, self.steps.over("count", ids[0], *ids) > largest)

    def _records(self, score: Expr, used: Expr) -> tuple[Expr, Expr, Expr | None]:
        """Give each row its record's lowest scores and worst reason, and name its weakest part."""
        stage, steps, (ids, unnamed) = self.stage, self.steps, self._clusters()

        def shared(how: Any, value: Expr) -> Expr:
            value = steps.let(value)  # A row without an id is a record of its own.
            return steps.let(steps.case((unnamed, value), otherwise=steps.over(how, value, *ids)))

        if stage.parts is not None:
            kinds = stage.parts.keys
            self._note(Why.UNSEEN, self._place(stage.parts.columns, kinds) == len(kinds))
        rank = steps.case((self.reasons[Why.MISSING], -_NEVER), otherwise=self._flip(score))
        lowest = shared("min", rank)
        self.upper = None if self.upper is None else shared("min", self.upper)
        if stage.is_segmented:  # A record that spans segments is of a kind that was never seen.
            home = shared("min", steps.case((rank == lowest, self.place)))
            self._note(Why.UNSEEN, self.place != home)
        own = self._worst()
        rank = steps.case((own >= Why.UNSEEN, own * -_NEVER), otherwise=self._flip(used))
        least, worst = shared("min", rank), shared("max", own)
        self.reasons = {reason: worst == reason for reason in self.reasons}
        self.of_weakest = lambda value: shared("min", steps.case((rank == least, value)))
        guessed = fitting(self.table, "part")[:1] if self.table else []
        weakest = None
        if parts := stage.parts.columns if stage.parts else guessed:
            names = [reading.name(steps, self._find(column)) for column in parts]
            texts = [
                y for x in names for y in (" / ", steps.case((x == "", "(blank)"), otherwise=x))
            ]
            weakest = self.of_weakest(steps.concat(*texts[1:]))
        return steps.let(self._flip(lowest)), steps.let(self._flip(least)), weakest

    def _note(self, reason: Why, holds: Expr) -> None:
        self.reasons[reason] = self.reasons[reason] | holds if reason in self.reasons else holds

    def _worst(self) -> Expr:
        branches = ((self.reasons[why], why) for why in sorted(self.reasons, reverse=True))
        return self.steps.let(self.steps.case(*branches, otherwise=Why.ACCEPTED))

    def _flip(self, value: Expr) -> Expr:
        return value * -1.0 if self.axis.sign < 0 else value

    def _ranks(self, scores: Sequence[float | None]) -> Expr:
        return self._per_segment([_NEVER if x is None else self.axis.flip(x) for x in scores])

    def _per_segment(self, values: Sequence[float], unseen: float | None = None) -> Expr:
        """An unseen segment takes the first one's value, unless it is given another."""
        last = values[0] if unseen is None or not self.stage.shared_rule else unseen
        return self.steps.let(self.steps.pick([*values, last], self.place))

    def _place(self, columns: Sequence[str], keys: Sequence[tuple[str, ...]]) -> Expr:
        return reading.place(self.steps, [self._find(column) for column in columns], keys)

    def _find(self, column: str) -> str:
        return reading.name_in(self.table, column)
