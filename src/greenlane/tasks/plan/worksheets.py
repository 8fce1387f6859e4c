"""Say what worksheets prove so far, and what is left of their plan."""

from dataclasses import fields, replace

import msgspec
import numpy as np

from greenlane.certify.sheet_verdict import next_steps
from greenlane.checks.rows import Rows
from greenlane.checks.weighting import study
from greenlane.checks.worksheets.reading import SheetRows
from greenlane.policy.schema import Rule
from greenlane.results.plan import Effort, Plan, Price
from greenlane.stats.coverage import shares_differ
from greenlane.stats.tally import UNCHECKED
from greenlane.tasks.fit.choosing import choose, evidence
from greenlane.tasks.fit.proving import Terms, pools
from greenlane.tasks.plan.projection import for_more
from greenlane.words import count, percent, setting


def for_worksheets(rows: SheetRows, rule: Rule, price: Price, rng: np.random.Generator) -> Plan:
    limit, sheets, found = rule.max_error, rows.sheets, study(rows)
    assert limit is not None
    made = pools(found, Terms(rule=rule, budget=1 - rule.confidence_level))
    now = evidence(found, made, choose(found, made, rule, None), gated=True)[0].accepted_share
    checked, total = sheets.checked, sheets.design.total
    left = max(total - checked, 0)
    plan = Plan(
        question="more",
        statement=(
            f"{count(checked, 'check')} let {percent(now)} of the pool skip review at "
            f"{setting(limit)}. {left:,} of the {total:,} planned checks are left."
        ),
        **price.of(checked + left),
        **price.of(None, "_textbook"),
        confidence_level=rule.confidence_level,
        max_error=limit,
        checked=checked,
        more=Effort(**price.of(left)),
        accepted_share=now,
        arithmetic=(f"Planned: {total:,}. Done: {checked:,}.", *price.arithmetic(left)),
        notes=(*found.notes, *next_steps(sheets, made, limit)),
    )
    if (plain := _as_plain(rows)) is None:
        note = "Only a finished, even draw from the whole pool can be projected, and this is none."
        return msgspec.structs.replace(plan, notes=(*plan.notes, note))
    outlook = for_more(study(plain, all_checked=True), rule, price, rng)
    note = (
        "The projection takes these rows as a plain random sample, with more drawn the same way. "
        "Rounds of `greenlane sample` have a proof of their own, and can come out differently."
    )
    return msgspec.structs.replace(
        plan,
        accepted_ceiling=max(outlook.accepted_ceiling or 0, now),
        steps=outlook.steps,
        arithmetic=(*plan.arithmetic, *outlook.arithmetic[: 1 + bool(outlook.steps)]),
        notes=(*plan.notes, *[note] * bool(outlook.steps)),
    )


def _as_plain(rows: SheetRows) -> Rows | None:
    """Return the rows without their tickets, if every row of the pool was as likely to be drawn."""
    design = rows.sheets.design
    if design.aimed or design.band or design.segments > 1 or (rows.verdict == UNCHECKED).any():
        return None
    (checks,) = rows.sheets.checks.values()
    # A later round that is given a limit is aimed, though the first was not.
    if shares_differ(np.add(*checks.counts()) * 1.0, np.array(checks.campaign.sizes, float)):
        return None
    own = {field.name: getattr(rows, field.name) for field in fields(Rows)}
    return replace(Rows(**own), weight=None, cluster=None, notes=())
