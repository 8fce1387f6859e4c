"""Say what worksheets prove so far, and what is left of their plan."""

from dataclasses import replace

import numpy as np

from greenlane.certify.limit import limits_of
from greenlane.certify.proof import prove
from greenlane.certify.thresholds import widest_share
from greenlane.certify.worksheets import next_steps
from greenlane.checks.checks import Checks
from greenlane.checks.rows import Rows
from greenlane.checks.weighting import weigh
from greenlane.checks.worksheets.draw import Draw
from greenlane.policy.schema import Rule
from greenlane.record import Reason, reason
from greenlane.results.plan import Effort, PlanFindings, Step
from greenlane.stats.coverage import shares_differ
from greenlane.stats.tally import UNCHECKED
from greenlane.tasks.plan.price import Price, explained
from greenlane.tasks.plan.projection import for_more


def for_worksheets(
    checks: Checks, draw: Draw, rule: Rule, price: Price, rng: np.random.Generator
) -> PlanFindings:
    proof = prove(checks, rule, limits_of(rule))
    now, checked, total = widest_share(proof), draw.checked, draw.design.total
    left = max(total - checked, 0)
    statement = reason("drawn_so_far", checked=checked, share=now, left=left, total=total)
    arithmetic = [reason("planned", total=total, checked=checked), *price.arithmetic(left)]
    notes: list[Reason | str] = [*checks.notes, *next_steps(draw, proof)]
    ceiling, steps = None, tuple[Step, ...]()
    if _is_plain(checks.rows, draw):
        plain = replace(checks.rows, draw=None, weight=None, cluster=None, notes=())
        outlook = for_more(weigh(plain, all_checked=True), rule, price, rng)
        ceiling, steps = max(outlook.accepted_ceiling or 0, now), outlook.steps
        arithmetic += outlook.reasons["arithmetic"][: 1 + bool(steps)]
        notes += [reason("as_plain_sample")] * bool(steps)
    else:
        notes.append(reason("not_projected"))
    return PlanFindings(
        question="more",
        reasons=explained([statement], arithmetic, notes),
        **price.of(checked + left),
        **price.of(None, "_textbook"),
        confidence_level=rule.confidence_level,
        max_error=rule.max_error,
        checked=checked,
        more=Effort(**price.of(left)),
        accepted_share=now,
        accepted_ceiling=ceiling,
        steps=steps,
    )


def _is_plain(rows: Rows, draw: Draw) -> bool:
    """Return whether the draw is finished, and every row of the pool was as likely to be in it."""
    design = draw.design
    if design.aimed or design.band or design.segments > 1 or (rows.verdict == UNCHECKED).any():
        return False
    (drawn,) = draw.checks.values()
    # A later round that is given a limit is aimed, though the first was not.
    return not shares_differ(np.add(*drawn.counts()) * 1.0, np.array(drawn.campaign.sizes, float))
