"""A cascade's columns as an engine's own expressions. `cascade.py` is the reference."""

from collections.abc import Sequence

from greenlane.engines.steps import Expr, Steps
from greenlane.io.table import Table
from greenlane.policy.cascade import PASSES_ON, stage_reasons, worth_asking
from greenlane.policy.expressions import Routing
from greenlane.policy.reasons import DECISIONS, Why
from greenlane.policy.schema import Stage


def cascade_expressions(
    chain: Sequence[Stage],
    steps: Steps,
    *,
    table: Table | None = None,
    other_scales: Sequence[Expr] = (),
) -> tuple[dict[str, Expr], Expr]:
    """Return the columns to add, and the first stage's score. A later stage whose score `table`
    lacks has not been asked."""
    answers: list[tuple[Expr, dict[str, Expr]]] = []  # Each with the rows that it holds for.
    reasons: list[tuple[Expr, Expr, Expr, str]] = []
    for at, (stage, worth) in enumerate(zip(chain, worth_asking(chain), strict=True)):
        score, texts = stage.columns.score or "", stage_reasons(stage)
        why, words = steps.lit(Why.MISSING.value), steps.lit(texts[Why.MISSING])
        if given := not (at and table and not table.find(score)):
            routing = Routing(stage, steps, table, other_scales[at] if other_scales else False)
            added, why = routing.columns(score), routing.reason
            words = steps.case((why == Why.MISSING, words), otherwise=added["reason"])
        if not at:
            place, first_score = routing.place, routing.score
            idle = steps.case(
                (place == len(stage.segments), Why.UNSEEN), otherwise=Why.NO_THRESHOLD
            )
            reasons.append((True, idle, steps.pick(texts, steps.let(idle)), stage.name))
        reaches = steps.pick(list(map(int, worth)), place) == 1
        if at:
            reached, before, _, _ = reasons[-1]
            reaches &= reached & ((before == PASSES_ON[0]) | (before == PASSES_ON[1]))
        reasons.append((steps.let(reaches), why, words, stage.name))
        if given:
            answers.append(((why < Why.MISSING) & reasons[-1][0] if at else True, added))
    reasons.reverse()
    why = steps.let(steps.case(*((rows, own) for rows, own, _, _ in reasons)))
    name = steps.let(steps.case(*((rows, own) for rows, _, _, own in reasons)))
    return {
        "probability": steps.case(*((rows, x["probability"]) for rows, x in answers[::-1])),
        "score_type": steps.case(*((rows, x["score_type"]) for rows, x in answers[::-1])),
        "decision": steps.case((why == Why.ACCEPTED, DECISIONS[0]), otherwise=DECISIONS[1]),
        "reason": steps.case(*((rows, words) for rows, _, words, _ in reasons)),
        "stage": steps.case((why == Why.ACCEPTED, name)),
        "next_stage": steps.case((why == Why.MISSING, name)),
    }, first_score
