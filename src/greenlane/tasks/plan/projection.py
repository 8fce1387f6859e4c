"""Project what more checks would let `fit` accept."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from greenlane.checks.weighting import Study
from greenlane.policy.schema import Rule
from greenlane.results.plan import Effort, Plan, Price, Step
from greenlane.stats.planning import projection
from greenlane.stats.planning.prospects import prospect
from greenlane.stats.proof import rows_needed
from greenlane.tasks.fit.choosing import choose, evidence
from greenlane.tasks.fit.outlook import WORTHWHILE, Outlook, outlook
from greenlane.tasks.fit.proving import Terms, pools, share_budget
from greenlane.words import count, percent, setting

_FACTORS = (0.5, 1.0, 2.0, 4.0, 10.0)
_RUNS = (3, 101)
_WORK = 10_000_000  # Lines that the simulations may go through, a proof counting as `_PROOF`.
_PROOF = 1_500


def _simulate(
    outlooks: Sequence[Outlook],
    factor: float,
    limit: float,
    budget: float,
    rng: np.random.Generator,
) -> float:
    """Return the share that the real proof accepts after one imagined round of checks."""
    grown = [
        replace(each.pool, labels=projection.with_more(each.pool.labels, factor, rng))
        for each in outlooks
    ]
    budgets = share_budget(np.array([pool.units for pool in grown]), limit, budget).tolist()
    return sum(
        float(each.shares[np.r_[pool.test(limit, share), True].argmax()])
        for each, pool, share in zip(outlooks, grown, budgets, strict=True)
        if share
    )


def _growth(outlook: Outlook, limit: float, budget: float) -> float:
    """Return how many times the labels must grow before this pool has a fair chance."""
    labels = outlook.pool.labels
    hoped = prospect(labels, limit, budget).labels_needed or 0.0
    return max(hoped / float(labels.rows.sum()), rows_needed(limit, budget) / outlook.pool.units)


def for_more(found: Study, rule: Rule, price: Price, rng: np.random.Generator) -> Plan:
    limit, budget = rule.max_error, 1 - rule.confidence_level
    assert limit is not None
    made = pools(found, Terms(rule=rule, budget=budget))
    now = evidence(found, made, choose(found, made, rule, None), gated=True)[0].accepted_share
    checked = round(found.tally.rows.sum())
    outlooks = [outlook(found, pool) for pool in made if len(pool.labels.edges)]
    ceiling = sum(each.ceiling(limit) for each in outlooks)
    ceiling = min(max(ceiling, now), 1.0)
    steps: list[Step] = []
    arithmetic = [
        f"The widest thresholds under which the {checked:,} checks show less than "
        f"{setting(limit)} wrong accept {percent(ceiling)}. If the rates stay as seen, no number "
        "of checks proves more."
    ]
    if ceiling - now >= WORTHWHILE:
        largest = max(outlooks, key=lambda each: (each.ceiling(limit), each.pool.units))
        scale = 1.0 if now else max(_growth(largest, limit, budget / len(outlooks)) / 2, 1.0)
        steps, runs = _steps(outlooks, checked, scale, limit, budget, price, rng)
        arithmetic.append(
            f"Each line is the median of {runs} simulations that add checks like yours and run "
            "the proof of `greenlane fit`. The range holds the middle 80%."
        )
    best = max((step.accepted_share for step in steps), default=now) - now
    # The first step that wins half of what the last can is the one worth naming.
    chosen = next((s for s in steps if s.accepted_share - now >= max(best / 2, WORTHWHILE)), None)
    statement = f"{count(checked, 'check')} let {percent(now)} skip review at {setting(limit)}. "
    if chosen:
        statement += (
            f"About {chosen.checks:,} more would raise that to {percent(chosen.accepted_share)}."
        )
        arithmetic += price.arithmetic(chosen.checks)
    elif not now and max(pool.units for pool in made) < (least := rows_needed(limit, budget)):
        statement += (
            f"They are too few to tell whether more would help: a proof takes {least:,} "
            f"independent checks of the top scores{' in a segment' * (len(made) > 1)}."
        )
    elif steps:
        statement += f"Even {steps[-1].checks:,} more are unlikely to help."
    elif now > 1 - WORTHWHILE:
        statement += "More checks have next to nothing to add."
    else:
        statement += (
            "If the rates stay as seen, more checks like these will not help; a better score or a "
            "looser limit would."
        )
    notes = list(found.notes)
    if steps:
        notes.append(
            "This is a projection, not a promise. Settle on a number before checking: refitting "
            "until the result pleases voids the promise, unless the rows come from `greenlane "
            "sample`."
        )
    return Plan(
        question="more",
        statement=statement,
        **price.of(checked + chosen.checks if chosen else None),
        **price.of(None, "_textbook"),
        confidence_level=rule.confidence_level,
        max_error=limit,
        checked=checked,
        more=Effort(**price.of(chosen.checks)) if chosen else None,
        accepted_share=now,
        accepted_ceiling=ceiling,
        steps=tuple(steps),
        arithmetic=tuple(arithmetic),
        notes=tuple(notes),
    )


def _steps(
    outlooks: Sequence[Outlook],
    checked: int,
    scale: float,
    limit: float,
    budget: float,
    price: Price,
    rng: np.random.Generator,
) -> tuple[list[Step], int]:
    """Return a step for each of some round numbers of further checks, and the runs behind it."""
    # Imagined clusters take a line each, while imagined rows only add to counts.
    labels = [each.pool.labels for each in outlooks]
    copied = sum(len(each.level) for each in labels if each.cluster is not None)
    scale = max(min(scale, _WORK / 30 / max(copied, 1)), 1.0)
    lines = len(_FACTORS) * sum(_PROOF + len(each.level) for each in labels)
    runs = int(np.clip(_WORK // (lines + copied * scale * sum(_FACTORS)), *_RUNS))
    steps = []
    for factor in _FACTORS:
        more = max(int(float(f"{factor * scale * checked:.2g}")), 1)
        shares = [_simulate(outlooks, more / checked, limit, budget, rng) for _ in range(runs)]
        low, middle, high = np.quantile(shares, [0.1, 0.5, 0.9]).clip(0, 1).tolist()
        steps.append(Step(**price.of(more), accepted_share=middle, accepted_range=(low, high)))
    return steps, runs
