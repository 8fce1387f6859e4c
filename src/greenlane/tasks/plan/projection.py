"""Project what more checks would let `fit` accept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from greenlane.certify.limit import Limit
from greenlane.certify.outlook import WORTHWHILE, Outlook, outlook
from greenlane.certify.proof import prove, with_tests
from greenlane.certify.thresholds import widest_share
from greenlane.checks.checks import Checks
from greenlane.policy.schema import Rule
from greenlane.record import Reason, reason
from greenlane.results.plan import Effort, PlanFindings, Step
from greenlane.stats.planning import projection
from greenlane.stats.planning.prospects import prospect
from greenlane.tasks.plan.price import Price, explained

_FACTORS = (0.5, 1.0, 2.0, 4.0, 10.0)
_RUNS = (3, 101)
_WORK = 10_000_000  # Lines that the simulations may go through, a proof counting as `_PROOF`.
_PROOF = 1_500


def _simulate(
    outlooks: Sequence[Outlook], factor: float, limit: Limit, rng: np.random.Generator
) -> float:
    """Return the share that the real proof accepts after one imagined round of checks."""
    grown = [
        replace(x.group, labels=projection.with_more(x.group.labels, factor, rng)) for x in outlooks
    ]
    return sum(
        float(each.shares[np.r_[group.proved, True].argmax()])
        for each, group in zip(outlooks, with_tests(grown, limit), strict=True)
        if group.proved is not None
    )


def _growth(outlook: Outlook, limit: Limit) -> float:
    """Return how many times the labels must grow before this group has a fair chance."""
    labels = outlook.group.labels
    hoped = prospect(labels, limit.bound, limit.alpha).labels_needed or 0.0
    return max(hoped / float(labels.rows.sum()), limit.fewest / outlook.group.effective_size)


def for_more(checks: Checks, rule: Rule, price: Price, rng: np.random.Generator) -> PlanFindings:
    limit = Limit.of(rule)
    assert limit is not None
    proof, checked = prove(checks, rule, limit), round(checks.tally.rows.sum())
    now, groups = widest_share(proof), proof.groups
    outlooks = [outlook(checks, group) for group in groups if len(group.labels.edges)]
    ceiling = min(max(sum(each.ceiling(limit.bound) for each in outlooks), now), 1.0)
    steps: list[Step] = []
    arithmetic = [reason("ceiling", checked=checked, ceiling=ceiling)]
    if ceiling - now >= WORTHWHILE:
        best_hope = max(outlooks, key=lambda x: (x.ceiling(limit.bound), x.group.effective_size))
        scale = 1.0 if now else max(_growth(best_hope, limit.split(len(outlooks))) / 2, 1.0)
        steps, runs = _steps(outlooks, checked, scale, limit, price, rng)
        arithmetic.append(reason("simulated", runs=runs))
    best = max((step.accepted_share for step in steps), default=now) - now
    # The first step that wins half of what the last can is the one worth naming.
    chosen = next((s for s in steps if s.accepted_share - now >= max(best / 2, WORTHWHILE)), None)
    if chosen:
        advice = reason("more_would_help", checks=chosen.checks, share=chosen.accepted_share)
        arithmetic += price.arithmetic(chosen.checks)
    elif not now and max(group.effective_size for group in groups) < limit.fewest:
        advice = reason("too_few_to_tell" + "_by_segment" * (len(groups) > 1), least=limit.fewest)
    elif steps:
        advice = reason("more_unlikely", checks=steps[-1].checks)
    else:
        advice = reason("nothing_to_add" if now > 1 - WORTHWHILE else "more_will_not_help")
    notes: list[Reason | str] = [*checks.notes, *[reason("projection")] * bool(steps)]
    return PlanFindings(
        question="more",
        reasons=explained(
            [reason("so_far", checked=checked, share=now), advice], arithmetic, notes
        ),
        **price.of(checked + chosen.checks if chosen else None),
        **price.of(None, "_textbook"),
        confidence_level=rule.confidence_level,
        max_error=limit.bound,
        checked=checked,
        more=Effort(**price.of(chosen.checks)) if chosen else None,
        accepted_share=now,
        accepted_ceiling=ceiling,
        steps=tuple(steps),
    )


def _steps(
    outlooks: Sequence[Outlook],
    checked: int,
    scale: float,
    limit: Limit,
    price: Price,
    rng: np.random.Generator,
) -> tuple[list[Step], int]:
    """Return a step for each of some round numbers of further checks, and the runs behind it."""
    # Imagined clusters take a line each, while imagined rows only add to counts.
    labels = [each.group.labels for each in outlooks]
    copied = sum(len(each.level) for each in labels if each.cluster is not None)
    scale = max(min(scale, _WORK / 30 / max(copied, 1)), 1.0)
    lines = len(_FACTORS) * sum(_PROOF + len(each.level) for each in labels)
    runs = int(np.clip(_WORK // (lines + copied * scale * sum(_FACTORS)), *_RUNS))
    steps = []
    for factor in _FACTORS:
        more = max(int(float(f"{factor * scale * checked:.2g}")), 1)
        shares = [_simulate(outlooks, more / checked, limit, rng) for _ in range(runs)]
        low, middle, high = np.quantile(shares, [0.1, 0.5, 0.9]).clip(0, 1).tolist()
        steps.append(Step(**price.of(more), accepted_share=middle, accepted_range=(low, high)))
    return steps, runs
