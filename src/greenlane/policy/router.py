"""Give each row of a table its probability, and the reason to accept or review it."""

from copy import copy
from dataclasses import dataclass, replace

import numpy as np

from greenlane.checks.rows import greatest, weakest_parts
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.keys import read_clusters, read_segments
from greenlane.io.scores import Scores, read_scores
from greenlane.io.table import Table
from greenlane.policy import classes, ranking
from greenlane.policy.holds import Held, among
from greenlane.policy.lookup import Lookup
from greenlane.policy.reasons import Reason, reason_texts
from greenlane.policy.scale_check import ScaleCheck, is_stated
from greenlane.policy.schema import PolicyFile
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.locate import in_parts
from greenlane.stats.tally import dense_codes


@dataclass(frozen=True, slots=True, kw_only=True)
class Routed:
    probability: Floats
    calibrated: Bools
    reason: Ints  # A Reason. Without a rule it says only whether the row could be read.
    answers: classes.Answers | None = None
    weakest: Ints | None = None  # For whole records: the position of the row that decided.


class Router:
    """A policy's segments as arrays. One more segment, at the end, stands for any unseen one."""

    def __init__(self, policy: PolicyFile) -> None:
        self.policy, self.axis, segments = policy, policy.axis, policy.segments
        self.places = {segment.key: place for place, segment in enumerate(segments)}
        self.unseen = len(segments)
        self.lookup = Lookup(policy.knots, [*(s.probabilities for s in segments), None])
        self.calibrated = np.array([*(s.probabilities is not None for s in segments), False])
        self.threshold = np.array([*(self._rank(s.threshold) for s in segments), np.inf])
        self.largest = np.array([*(s.largest_cluster or np.inf for s in segments), np.inf])
        self.gaps = np.full((max(len(s.gaps) for s in segments), 2, self.unseen + 1), np.inf)
        for place, segment in enumerate(segments):
            for row, gap in enumerate(segment.gaps):
                self.gaps[row, :, place] = self._rank(gap.start), self._rank(gap.stop)
        self.least_reason = np.where(np.isinf(self.threshold), Reason.NO_THRESHOLD, 0).astype("u1")
        self.least_reason[-1] = Reason.UNSEEN
        for each in (self.threshold, self.largest, self.gaps, self.least_reason):
            each[..., -1] = each[..., 0 if policy.shared_rule else -1]
        by_sets = policy.rule is not None and not policy.rule.has_threshold
        self.texts = reason_texts(self.axis, by_sets=by_sets)
        self.holds = [Held(hold) for hold in policy.holds]
        self.scale_check: ScaleCheck | None = ScaleCheck(policy)

    def trusting(self) -> "Router":
        """Return a router that takes every table to be on the policy's scale."""
        trusting = copy(self)
        trusting.scale_check = None
        return trusting

    def given(self, scale: str | None) -> "Router":
        """Return the router for data whose `scale` the user may have stated."""
        return self.trusting() if is_stated(self.policy, scale) else self

    def for_checks(self, table: Table, scale: str | None) -> "Router":
        """Rows that `apply` wrote have passed; the accepted ones alone may look like fractions."""
        stated = is_stated(self.policy, scale)
        applied = any(name.endswith("score_type") for name in table.columns)
        return self.trusting() if stated or applied else self

    def _rank(self, score: float | None) -> float:
        return np.inf if score is None else self.axis.flip(score)

    def read(self, table: Table, column: str | None = None) -> Scores:
        """Read the scores on the scale that was stored, unless the table shows another, or
        names another model."""
        if self.policy.model_id is not None and table.find("model_id"):
            for name in filter(None, cells.names(table, "model_id")[1]):
                self.policy.check_model(name)
        if self.policy.classes is not None:
            if column is not None:
                raise InputError("This policy reads a column per class, so `score` does not apply.")
            found = classes.read(self.policy, self.policy.classes, table)
            if self.scale_check:
                self.scale_check.classes(table, found.logits)
            return found
        scores = read_scores(table, column or self.policy.columns.score or "", self.policy.scale)
        if self.scale_check:
            self.scale_check.scores(table, scores)
        return scores

    def route(self, table: Table, scores: Scores, *, skip_invalid: bool = False) -> Routed:
        policy, score, faults = self.policy, scores.values, [scores.fault]
        place = self.segments_of(table) if policy.segment_columns else None
        used = score
        if policy.ranking is not None:
            log_odds = self.axis.log_odds(self.axis.flip(score))
            log_odds, more = ranking.evaluate(policy.ranking, table, log_odds)
            used, faults = self.axis.flip(log_odds), faults + more
        floor = np.zeros(len(score), np.uint8)  # The reasons that owe nothing to the score's size.
        if not scores.complete:
            floor[np.isnan(score)] = Reason.MISSING
        for fault in faults:
            if len(fault.rows) and not skip_invalid:
                remedy = "Correct it, or send such rows to review with `skip_invalid=True`."
                raise fault.error(table, remedy)
            floor[fault.rows] = Reason.INVALID
        if table.fields and policy.columns.fields:
            floor = np.maximum(floor, self._unchecked_fields(table) * np.uint8(Reason.UNSEEN))
        for held in self.holds:
            floor = np.maximum(floor, held.rows(table) * np.uint8(Reason.HELD))
        if np.isfinite(self.largest).any():
            floor = np.maximum(floor, self._oversized(table, place) * np.uint8(Reason.CLUSTER))
        if policy.unit == "cluster":
            return self._route_records(table, score, used, place, floor)
        if policy.classes is None or not isinstance(scores, classes.ClassScores):
            return self._judge(score, used, place, floor)
        answers = classes.answer(policy.classes, scores.logits, place)
        if answers.unsure is not None and policy.rule and not policy.rule.has_threshold:
            floor = np.maximum(floor, answers.unsure * np.uint8(Reason.SET))
        confidence = answers.confidence
        used = confidence if policy.classes.ranked_by == "calibrated" else score
        routed = self._judge(score, used, place, floor)
        if answers.member is not None:  # Nothing is known of how the model fares in a gap.
            answers.member[routed.reason == Reason.GAP] = True
        probability = np.where(routed.calibrated, routed.probability, confidence)
        calibrated = routed.calibrated | answers.calibrated
        return replace(routed, probability=probability, calibrated=calibrated, answers=answers)

    def _judge(self, score: Floats, used: Floats, place: Ints | None, floor: Ints) -> Routed:
        """`used` is what the tables and thresholds refer to: the score, or the learnt one."""
        probability, reason = np.empty(len(score)), np.empty(len(score), np.uint8)
        all_raw = not self.calibrated.any()

        def work(chunks: list[slice]) -> None:
            for chunk in chunks:
                at = 0 if place is None else place[chunk]
                if not all_raw:
                    probability[chunk] = self.lookup.many(used[chunk], at)
                why = (self.axis.flip(used[chunk]) < self.threshold[at]).view(np.uint8)
                for start, stop in self.gaps:
                    rank = self.axis.flip(score[chunk])
                    why[(rank >= start[at]) & (rank < stop[at])] = Reason.GAP
                np.maximum(why, self.least_reason[at], out=why)
                np.maximum(why, floor[chunk], out=reason[chunk])

        in_parts(len(score), work)
        calibrated = (
            np.full(len(score), self.calibrated[0]) if place is None else self.calibrated[place]
        )
        if reason.max(initial=0) >= Reason.UNSEEN:
            calibrated &= reason < Reason.UNSEEN
        if not calibrated.all():
            np.copyto(probability, self.axis.claim(score), where=~calibrated)
            probability[reason >= Reason.MISSING] = np.nan
        return Routed(probability=probability, calibrated=calibrated, reason=reason)

    def _unchecked_fields(self, table: Table) -> Bools:
        known = self.policy.columns.fields or ()
        if self.policy.unit == "cluster" and (lost := [x for x in known if x not in table.fields]):
            raise InputError(
                f"The policy decides whole documents, but {table.name} has no score for the field "
                f"{lost[0]!r}. Add a column like '{lost[0]}_confidence'."
            )
        return ~among(table, ["field"], {(name,) for name in known})

    def segments_of(self, table: Table) -> Ints:
        codes, keys = read_segments(table, self.policy.segment_columns)
        return np.array([self.places.get(key, self.unseen) for key in keys], np.intp).take(codes)

    def _clusters(self, table: Table) -> Ints:
        for column in self.policy.columns.cluster:
            if table.find(column) is None:
                raise InputError(
                    f"{table.name} has no column {column!r}. The policy's promise needs it to tell "
                    "which rows belong together. Add it, or fit again with `cluster=none`."
                )
        return read_clusters(table, self.policy.columns.cluster)

    def _oversized(self, table: Table, place: Ints | None) -> Bools:
        if self.policy.rows_stand_alone and not any(map(table.find, self.policy.columns.cluster)):
            return np.zeros(table.height, bool)
        cluster = self._clusters(table).astype(np.int64) + 1
        group: Ints = cluster
        if place is not None and self.policy.rule and self.policy.rule.promise == "each":
            group = cluster * (self.unseen + 1) + place
            group = dense_codes(group, int(group.max(initial=0)) + 1)[1]
        largest = self.largest[0 if place is None else place]
        return np.asarray((np.bincount(group)[group] > largest) | (cluster == 0))

    def _route_records(
        self, table: Table, score: Floats, used: Floats, place: Ints | None, floor: Ints
    ) -> Routed:
        record: Ints = self._clusters(table).astype(np.intp)
        unnamed = np.flatnonzero(record < 0)
        record[unnamed] = record.max(initial=0) + 1 + np.arange(len(unnamed))
        floor[unnamed] = np.maximum(floor[unnamed], Reason.CLUSTER)
        ids, record = dense_codes(record, int(record.max(initial=0)) + 1)
        if self.policy.parts is not None:
            unseen = ~among(table, self.policy.parts.columns, set(self.policy.parts.keys))
            floor = np.maximum(floor, unseen * np.uint8(Reason.UNSEEN))
        lowest = weakest_parts(self.axis.flip(score), record, len(ids))
        if place is not None:  # A record that spans segments is of a kind that was never seen.
            floor = np.maximum(floor, (place != place[lowest][record]) * np.uint8(Reason.UNSEEN))
        rank = np.where(floor >= Reason.UNSEEN, -1e300 * floor, self.axis.flip(used))
        weakest = weakest_parts(rank, record, len(ids))
        place = None if place is None else place[weakest]
        routed = self._judge(score[lowest], used[weakest], place, greatest(floor, record, len(ids)))
        return replace(
            routed,
            probability=routed.probability[record],
            calibrated=routed.calibrated[record],
            reason=routed.reason[record],
            weakest=weakest[record],
        )
