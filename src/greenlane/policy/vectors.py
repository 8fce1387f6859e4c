"""Save test vectors with a policy, and refuse one that does not give their answers."""

import math
from typing import Any, TypeVar

import msgspec
import numpy as np

from greenlane.io.sources import open_table
from greenlane.policy.cascade import cascade_columns, router_for
from greenlane.policy.reasons import DECISION_OF, DECISIONS
from greenlane.policy.schema import Classes, Stage, StoredPolicy, Vector
from greenlane.record import Record

MAX_CELLS = 20_000_000

Restored = TypeVar("Restored", bound=StoredPolicy)


def _answers(policy: StoredPolicy, rows: list[dict[str, Any]]) -> tuple[Vector, ...]:
    table = open_table({column: [row.get(column) for row in rows] for column in rows[0]})
    router, stage = router_for(policy).trusting(), policy.stage
    routed = router.route(table, router.read(table))
    names = cascade_columns(router, routed).get("stage", [None] * len(rows))
    return tuple(
        Vector(
            row=row,
            probability=None if np.isnan(probability) else probability,
            decision=None if stage.decides_by is None else DECISIONS[DECISION_OF[reason]],
            stage=name,
        )
        for row, probability, reason, name in zip(
            rows, routed.probability.tolist(), routed.reason.tolist(), names, strict=True
        )
    )


def _made_up_rows(stage: Stage) -> list[dict[str, Any]]:
    """Return rows across the scale and on both sides of the threshold, in two segments."""
    scores = stage.axis.flip(stage.axis.rank(np.array([-1.0, 0.5, 2.0, 5.0]))).round(4).tolist()
    side: dict[str, Any] = {
        column: "other" * hold.any_spelling for hold in stage.holds for column in hold.columns
    }
    side |= dict.fromkeys(stage.rule_columns, 1)
    if stage.ranking:
        side |= {term.column: next(iter(term.names), "") for term in stage.ranking.categories}
        side |= {term.equals: "false" for term in stage.ranking.categories if term.equals}
        side |= {term.column: term.knots[0] for term in stage.ranking.numbers}
    if stage.parts:
        side |= dict(zip(stage.parts.columns, stage.parts.keys[0], strict=True))
    rows: list[dict[str, Any]] = []
    scores = scores if stage.classes is None else [0.3, 0.9]
    for segment in {s.key: s for s in (stage.segments[0], stage.segments[-1])}.values():
        key = dict(zip(stage.segment_columns, segment.key, strict=False))
        edge = [] if stage.ranking or stage.classes else [x.threshold for x in segment.regions]
        for score in (*scores, *edge, *([] if stage.classes else [None])):
            percent = score is not None and stage.scale == "percent"
            cluster: dict[str, Any] = dict.fromkeys(stage.columns.cluster, str(len(rows)))
            value = round(100 * score, 13) if percent and score else score
            own = (
                _class_cells(stage.classes, score)
                if stage.classes and score
                else {stage.columns.score or "": value}
            )
            rows.append(side | cluster | key | own)
            if stage.house_rules and stage.house_rules.field:  # Complete the record.
                rules, row = stage.house_rules, rows.pop()
                rows += [row | {rules.field or "": name} for name in rules.required]
    return rows


def _class_cells(classes: Classes, lead: float) -> dict[str, Any]:
    """Return cells that favour one class by `lead`, in the shape that the policy reads."""
    values = [round((1 - lead) / len(classes.names), 6)] * len(classes.names)
    values[-1] += lead
    values = [round(math.log(v) if classes.kind == "logits" else v, 4) for v in values]
    if len(classes.columns) > 1:
        return dict(zip(classes.columns, values, strict=True))
    named = dict(zip(classes.names, values, strict=True))
    return {classes.columns[0]: named if classes.by_name else values}


def content_of(policy: StoredPolicy) -> dict[str, Any]:
    """Return the policy as plain JSON, with its test vectors."""
    each = [_made_up_rows(stage) for stage in policy.chain]
    riskiest = {column: value for rows in each for column, value in rows[0].items()}
    vectors = _answers(policy, [riskiest | row for rows in each for row in rows])
    return Record.to_dict(policy) | {"vectors": [vector.to_dict() for vector in vectors]}


def restored(content: dict[str, Any], kind: type[Restored]) -> Restored:
    """Invert `content_of`. Raises ValueError if the content cannot be applied as it was."""
    policy = msgspec.convert({key: x for key, x in content.items() if key != "vectors"}, kind)
    if policy.cascade is None and len(policy.chain) > 1:
        raise ValueError("it has several stages, and is no cascade")
    for stage in policy.chain:
        _check_tables(stage)
        if [x.key for x in stage.segments] != [x.key for x in policy.stage.segments]:
            raise ValueError("its stages have different segments")
    vectors = msgspec.convert(content["vectors"], list[Vector])
    for stored, computed in zip(vectors, _answers(policy, [v.row for v in vectors]), strict=True):
        gap = abs((stored.probability or -1) - (computed.probability or -1))
        if (stored.decision, stored.stage) != (computed.decision, computed.stage) or gap > 1e-9:
            raise ValueError("it does not give the answers of its own test vectors")
    return policy


def _check_tables(stage: Stage) -> None:
    tables = [s.probabilities for s in stage.segments if s.probabilities is not None]
    widest = max([len(stage.knots), *(2 * len(s.gaps) for s in stage.segments)])
    if not stage.segments or widest * len(stage.segments) > MAX_CELLS:
        raise ValueError("it has no segments, or too many knots")
    if any(len(table) != len(stage.knots) or not table for table in tables):
        raise ValueError("a table does not have one probability per knot")
    slope = -1 if stage.axis.falls else 1
    if np.any(np.diff(stage.knots) <= 0) or (tables and np.any(slope * np.diff(tables) < 0)):
        raise ValueError("a table does not rise")
