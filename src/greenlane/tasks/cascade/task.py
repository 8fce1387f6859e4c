"""cascade: ask models in turn, then a person, under one proved limit at the least cost."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack, cast

import numpy as np

from greenlane import words
from greenlane.arguments import vet_arguments
from greenlane.certify.cascade import prove_path
from greenlane.certify.certificate import certify
from greenlane.certify.limit import Limit
from greenlane.certify.proof import Group, Proof
from greenlane.certify.rule import make_rule
from greenlane.checks.models import ModelChecks, own_checks, read_models
from greenlane.errors import InputError
from greenlane.io.roles import Roles
from greenlane.io.table import Data
from greenlane.options import CascadeOptions, read_model_settings
from greenlane.policy.schema import Cascade, Certificate, Evidence, StageUse, StoredSegment
from greenlane.record import Reason, reason
from greenlane.scoring.cascade import plan_cascade
from greenlane.stats.arrays import Bools, Floats
from greenlane.stats.cascade import Spans
from greenlane.tasks.cascade.routes import Routes, cheapest_routes
from greenlane.tasks.cascade.stages import make_chain
from greenlane.tasks.fit.task import provenance
from greenlane.tasks.policy import Policy

_MOST_STAGES = 6  # Every subset of them is planned.


@vet_arguments(stages=read_model_settings)
def cascade(
    data: Data, stages: Mapping[str, Mapping[str, Any]], **options: Unpack[CascadeOptions]
) -> Policy:
    """Find the cheapest way to ask models in turn, and then a person, that keeps `max_error`.

    Args:
        data: Checked items with every model's score and verdict: one row per item, or with `model`
            and `id` one row per model and item.
        stages: By name, in the order of asking: each model's `cost` per row, its `score`, and its
            `correct` or `predicted`. It may have its own `label`, `using` and `scale`.

    Returns:
        A policy whose `stages` are those worth asking. `apply` says whose answer is accepted.
    """
    review_cost, costs = options["review_cost"], _costs(stages)
    if review_cost is None or options["max_error"] is None:
        raise InputError(
            "A cascade needs its limit and the cost of a person, as in `max_error=2%` "
            "`review_cost=100`."
        )
    roles = {
        name: cast("Roles", {role: x for role, x in own.items() if role != "cost"})
        for name, own in stages.items()
    }
    checks = read_models(data, roles, options, "a cascade")
    rule = make_rule({**options, "review_cost": None}, checks.items.rows)
    limit = cast("Limit", Limit.of(rule))
    own = own_checks(checks, all_checked=options["all_checked"])
    filled = next((x.filled_from for x in own.values() if x.filled_from is not None), None)
    items = replace(checks.items, filled_from=filled)

    plan = plan_cascade(checks, costs, review_cost, limit, options["seed"])
    names = [scorer.name for scorer in plan.scorers]
    ranks = np.array([scorer.ranks(checks) for scorer in plan.scorers])
    # In use, a model that was not asked here would have been, so its answer may be an error.
    wrong = np.array([checks.models[name].wrong for name in names]) | np.isinf(ranks)
    spans = Spans.along(plan.path, ranks)
    proof = prove_path(items, limit, rule, spans, wrong, ~plan.taught)
    routes = cheapest_routes(proof, plan, spans, wrong, [costs[x] for x in names], review_cost)

    chain = make_chain(checks, own, plan, ranks, proof, routes)
    accepting, seen = np.asarray(np.isfinite(routes.cuts).any(axis=0)), routes.evidence()
    if accepting.any() and (question := checks.hidden_clusters()):
        raise InputError(question)
    asked = dict.fromkeys(costs, 0.0) | {x.name: routes.asked(names.index(x.name)) for x in chain}
    uses = (
        StageUse(
            name=name,
            cost=cost,
            asked_share=asked[name],
            evidence=routes.evidence(stage=names.index(name) if name in names else len(names)),
        )
        for name, cost in costs.items()
    )
    summary = Cascade(
        review_cost=review_cost,
        cost=sum(costs[x] * asked[x] for x in costs) + review_cost * (1 - seen.accepted_share),
        taught=int(plan.taught.sum()),
        models=tuple(uses),
        segments=tuple(_segments(proof, routes, chain[0].segments, accepting)),
    )
    return Policy(
        rule=rule,
        certificate=_certificate(proof, limit, accepting, seen),
        fitted_on=provenance(items),
        notes=(*items.notes, *(note for x in own.values() for note in x.notes), *_blanks(checks)),
        cascade=summary,
        chain=chain,
    )


def _costs(stages: Mapping[str, Mapping[str, Any]]) -> dict[str, float]:
    if not 2 <= len(stages) <= _MOST_STAGES:
        raise InputError(
            f"A cascade takes from 2 to {_MOST_STAGES} `stages`, not {len(stages)}. For one model "
            "use `greenlane fit`; `greenlane compare` helps to choose among many."
        )
    if lacking := [name for name, own in stages.items() if "cost" not in own]:
        raise InputError(
            f"Stage {lacking[0]!r} has no 'cost'. Give what one answer costs, in the unit of "
            "`review_cost`."
        )
    return {name: own["cost"] for name, own in stages.items()}


def _blanks(checks: ModelChecks) -> list[str]:
    notes = []
    for name, rows in checks.models.items():
        blank = checks.checked & (np.isnan(rows.rank) | (rows.wrong & ~rows.known_wrong))
        if blank.any():
            notes.append(
                f"{name!r} lacks a score or verdict on {words.count(blank.sum(), 'checked row')}, "
                "where it counts as wrong. Where it gave no answer, fill in its lowest score."
            )
    return notes


def _why_not(proof: Proof, group: Group) -> Reason:
    assert proof.limit is not None
    if proof.checks.filled_from is not None:
        return reason("top_unchecked")
    if proof.limit.within(group.name) is None:
        return reason("no_limit")
    if group.limit is None:
        return reason("too_few_labels")
    return reason("review_is_better" if group.proves_some else "no_safe_route")


def _segments(
    proof: Proof, routes: Routes, segments: Sequence[StoredSegment], accepting: Bools
) -> list[StoredSegment]:
    each = len(proof.groups) == len(segments)
    return [
        StoredSegment(
            key=segment.key,
            labels=segment.labels,
            largest_cluster=segment.largest_cluster,
            alpha=segment.alpha,
            evidence=routes.evidence(group=at) if each else None,
            reason=None if accepting[at * each] else _why_not(proof, proof.groups[at * each]),
        )
        for at, segment in enumerate(segments)
    ]


def _certificate(proof: Proof, limit: Limit, accepting: Bools, seen: Evidence) -> Certificate:
    cuts: Floats = np.where(accepting, 0.0, np.inf)
    if accepting.any() or proof.checks.filled_from is not None:
        return certify(proof, cuts, seen)
    if not proof.tested:
        size = max(group.effective_size for group in proof.groups)
        statement = reason("unproved", reason("few_vouch", size=size, least=limit.fewest))
    elif any(group.proves_some for group in proof.groups):
        statement = reason("not_worth_asking")
    else:
        statement = reason("unproved", reason("no_safe_route"))
    steps = (reason("cascade_needs_more"), reason("settle_first"))
    reasons = {"statement": (statement,), "assumes": (), "next_step": steps}
    return Certificate(proved=False, reasons=reasons, evidence=seen)
