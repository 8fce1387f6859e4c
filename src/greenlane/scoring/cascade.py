"""Plan a cascade on teaching rows: which models to ask, how to rank them, and on what path."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache
from itertools import combinations

import numpy as np

from greenlane.certify.limit import Limit
from greenlane.checks.models import ModelChecks
from greenlane.checks.records import by_columns
from greenlane.checks.rows import Rows
from greenlane.io import cells
from greenlane.io.keys import Side, read_agreement, side_numbers
from greenlane.policy import ranking
from greenlane.policy.schema import Ranking
from greenlane.scoring.scorer import Split
from greenlane.scoring.side_columns import teach
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.cascade import Spans, expected_cost, smooth_risk, trace_path
from greenlane.stats.proof import errors_allowed, rows_needed

_MOST_TEACHERS = 10_000
_MISFIT = 1.5  # A smoothed risk is further off than sampling alone would put it.


@dataclass(frozen=True, kw_only=True)
class StageScorer:
    """One model's way to rank rows, given the models that were asked before it."""

    name: str
    ranking: Ranking | None = None
    reads: tuple[str, ...] = ()  # The earlier models on which `ranking` depends.

    def ranks(self, checks: ModelChecks) -> Floats:
        """Return each row's rank, as the policy will work it out; infinity without a score."""
        rows, rank = checks.models[self.name], checks.models[self.name].rank
        if self.ranking is not None:
            axis = replace(rows.axis, center=self.ranking.center, spread=self.ranking.spread)
            log_odds = axis.log_odds(np.where(np.isnan(rank), np.nanmin(rank), rank))
            rank = ranking.evaluate(self.ranking, rows.table.take(rows.positions), log_odds)[0]
        return np.where(self.unscored(checks), np.inf, rank)

    def unscored(self, checks: ModelChecks) -> Bools:
        needed = [checks.models[name].rank for name in (self.name, *self.reads)]
        return np.asarray(np.isnan(needed).any(axis=0))


@dataclass(frozen=True, kw_only=True)
class CascadePlan:
    scorers: tuple[StageScorer, ...]
    path: Floats  # A threshold for each scorer and step.
    taught: Bools


def plan_cascade(
    checks: ModelChecks, costs: Mapping[str, float], review_cost: float, limit: Limit, seed: int
) -> CascadePlan:
    """Return the plan that should cost least once it is proved, among all subsets of the models."""
    items, (first, *_) = checks.items, costs
    scores = [Side(name, np.nan_to_num(rows.rank)) for name, rows in checks.models.items()]
    split = Split(replace(items.rows, side=scores), seed)
    taught = split.order < _teaching_units(checks, split, limit)
    teachers = split.in_order(taught & items.trusted)
    if not len(teachers):
        teachers = split.in_order(taught)
    mass = np.ones(len(teachers)) if items.rows.weight is None else items.rows.weight[teachers]
    mass = mass / mass.sum()
    groups = 1 if items.pooled else items.segments
    vouchers, alpha = max(np.sum(checks.checked & ~taught) / groups, 1), limit.alpha / groups

    @cache
    def stage(name: str, earlier: tuple[str, ...]) -> tuple[StageScorer, Floats, Floats]:
        scorer, rank = _scorer(checks, name, earlier, teachers, split)
        rank = np.where(scorer.unscored(checks)[teachers], np.inf, rank)
        return scorer, rank, smooth_risk(rank, checks.models[name].wrong[teachers], mass)

    def priced(names: tuple[str, ...]) -> tuple[float, CascadePlan]:
        scorers, *lines = zip(*(stage(x, names[:at]) for at, x in enumerate(names)), strict=True)
        (ranks, risks), own = map(np.array, lines), np.array([costs[name] for name in names])
        path = trace_path(ranks, risks, mass, own, review_cost, limit.bound)
        spans = Spans.along(path, ranks)
        allowed = limit.bound * (1.0 if limit.of_total else spans.accepted(mass).clip(1e-9))
        cost = expected_cost(
            spans.cost(mass, own, review_cost),
            allowed - spans.accepted(risks * mass),
            np.sqrt(allowed / vouchers),
            _MISFIT * np.sqrt(allowed / len(teachers)),
            alpha,
        )
        return cost, CascadePlan(scorers=scorers, path=path, taught=taught)

    subsets = [x for size in range(len(costs)) for x in combinations(costs, size + 1)]
    if not items.trusted.all():  # Only the first score can tell the rows that no check stands for.
        subsets = [names for names in subsets if names[0] == first]
    return min(map(priced, subsets), key=lambda each: each[0])[1]


def _teaching_units(checks: ModelChecks, split: Split, limit: Limit) -> int:
    """Return how many rows, or clusters, are spent on planning.

    Taking m of n from the proof widens its margin by about m / n^1.5, and planning on m loses about
    1 / m. So m grows as n^0.75. Answers and side columns give more to learn.
    """
    more = any(rows.side or rows.columns.predicted for rows in checks.models.values())
    share = min((0.9 + 0.3 * more) * split.units**-0.25, 0.4, _MOST_TEACHERS / split.checked.sum())
    units = max(round(share * split.units), 1)
    if limit.of_total and checks.items.tally.is_plain and checks.items.segments == 1:
        # Errors are whole numbers, so the proof gets just the rows that allow one more.
        rest = split.units - units
        errors = errors_allowed(rest, limit.bound, limit.alpha)
        sizes = (rows_needed(limit.bound, limit.alpha, max(e, 0)) for e in (errors, errors + 1))
        tight = split.units - min(sizes, key=lambda size: abs(size - rest))
        units = tight if units / 2 <= tight <= 2 * units else units
    return units


def _scorer(
    checks: ModelChecks, name: str, earlier: tuple[str, ...], teachers: Ints, split: Split
) -> tuple[StageScorer, Floats]:
    """Return the scorer, and the teachers' ranks out of fold. It is learnt only if that helps."""
    rows = checks.models[name].take(teachers)
    own = [*rows.side, *(x for x in by_columns(rows) if x.column not in rows.columns.using)]
    side = [(None, each) for each in own] + [
        (other, each) for other in earlier for each in _signals(rows, checks.models[other])
    ]
    scored, columns = np.flatnonzero(~np.isnan(rows.rank)), [each for _, each in side]
    taught = teach(rows, columns, scored, split.order[teachers]) if side else None
    if taught is None or not taught[0].helps:
        return StageScorer(name=name), rows.rank
    (learnt, axis), rank = taught, rows.rank.copy()
    rank[scored] = learnt.held_out
    reads = {side[at][0] for at in (*learnt.model.categories, *learnt.model.numbers)}
    stored = ranking.store(learnt.model, columns, axis)
    return StageScorer(
        name=name, ranking=stored, reads=tuple(x for x in earlier if x in reads)
    ), rank


def _signals(rows: Rows, earlier: Rows) -> list[Side]:
    """Return an earlier model's score on `rows`, and whether the two gave the same answer."""
    table, score = rows.table.take(rows.positions), earlier.columns.score or ""
    found = [Side(score, side_numbers(cells.numbers(table, score)))]
    answers = rows.columns.predicted, earlier.columns.predicted
    if answers[0] and answers[1] and answers[0] != answers[1]:
        found.append(read_agreement(table, answers[0], answers[1]))
    return found
