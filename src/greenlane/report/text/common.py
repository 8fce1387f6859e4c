"""Passages that several results share."""

from collections.abc import Iterable

from greenlane.io.keys import segment_name
from greenlane.io.roles import Columns, several
from greenlane.policy.schema import SideColumns, Stage, StoredPolicy
from greenlane.report.text.page import Page
from greenlane.report.wording.rule import (
    BESIDE_THRESHOLD,
    SHARE,
    StageRule,
    by_hand,
    gaps,
    rules_of,
)
from greenlane.results.verdict import Verdict
from greenlane.stats.scales import Axis
from greenlane.words import is_weighted, listed, money, on_scale, percent

SHOWN_SEGMENTS = 8
WEIGHTED = (
    "Counts are of checked rows. Rates are weighted, since each checked row stands for a different "
    "number of others, so they are not the ratios of the counts."
)


def figure(value: float | None, digits: int = 3) -> str:
    if value is None:
        return "-"
    return f"{value:.{digits}f}" if value == 0 or abs(value) >= 0.01 else f"{value:.2g}"


def between(ends: tuple[float, float] | None) -> str:
    return "-" if ends is None else f"{percent(ends[0])[:-1]}-{percent(ends[1])}"


def saving(amount: float | None) -> str:
    return f"{money(-amount)} lost" if amount and amount < 0 else money(amount)


def any_weighted(lines: Iterable[tuple[float | None, int, int]]) -> bool:
    """Return whether some rate is not the ratio of the errors and the rows that follow it."""
    return any(is_weighted(*line) for line in lines)


def guessed(columns: Columns, page: Page) -> None:
    if columns.fields:
        page.say(f"Each of these fields of a document counts as a row: {listed(columns.fields)}.")
    elif columns.guessed:
        found = ", ".join(
            f"{role}: {several(getattr(columns, role))[0]}" for role in columns.guessed
        )
        page.say(f"Columns taken by name ({found}).")


def holds(stage: Stage, page: Page) -> None:
    for hold in stage.holds:
        held = ", ".join(segment_name(key) for key in hold.keys) if hold.columns else "every row"
        page.say(f"Held for review: {held}.", style="bad")
    if stage.holds:
        page.say("What follows describes the policy as it was fitted, before the hold.")
        page.gap()


def verdict(outcome: Verdict, threshold: str | None, noun: str, page: Page) -> None:
    """Write what a rule accepts, its promise, and the next step."""
    seen = outcome.evidence
    if seen.accepted_share > 0:
        lead = threshold or "Each segment has its own threshold"
        fate = "are accepted" if seen.rejected_share else "skip review"
        page.say(f"{lead}: {percent(seen.accepted_share)} of {noun}s {fate}.", style="good")
    if outcome.effect:
        page.say(outcome.effect)
    page.say(outcome.statement, style="strong" if seen.decided_share > 0 else "bad")
    if outcome.assumes:
        page.say(outcome.assumes)
    page.say(f"Next: {outcome.next_step}")


def accepts_by(policy: StoredPolicy) -> str | None:
    """Say what accepts a row, with a number only if it is a threshold on the file's own score."""
    stage, rule = policy.stage, policy.rule
    if stage.row_cost and not (rule and rule.limits_accepting):
        return "By each one's cost"
    if rule and not rule.has_threshold:
        return "By the prediction sets"
    if not stage.on_own_score:
        return "By the learnt confidence" if stage.ranking else "By the corrected probability"
    if stage.threshold is None:
        return None
    return (
        f"Accept at {on_scale(stage.threshold, stage.scale)} and {stage.axis.side}"
        + " for the weakest part" * (stage.unit == "cluster")
        + " (raw top probability)" * bool(stage.classes)
    )


def threshold_heading(axis: Axis) -> str:
    return "Accept from" if axis.sign > 0 else "Accept up to"


def rule(whole: StageRule, page: Page) -> None:
    columns = {name: cells for name, cells in whole.columns.items() if name != SHARE}
    rows = list(zip(*columns.values(), strict=True))
    page.gap()
    page.say(f"Its rule: {whole.lead}")
    page.table(list(columns), rows if page.detail else rows[:SHOWN_SEGMENTS], range(len(columns)))
    if not page.detail and len(rows) > SHOWN_SEGMENTS:
        page.say(f"... and {len(rows) - SHOWN_SEGMENTS:,} more (`detail`).")
    page.say(whole.exceptions)


def rest_of_rule(policy: StoredPolicy, page: Page) -> None:
    """Write what a reader would get wrong who went by the accepting thresholds alone."""
    stage = policy.stage
    if not stage.is_segmented:
        for gap in gaps(stage, stage.segments[0]):
            page.say(f"Scores {gap} have next to no checks, so they are reviewed.")
    elif by_hand(stage):
        for whole in rules_of(policy):
            if whole.columns.keys() & BESIDE_THRESHOLD:
                rule(whole, page)


def side_columns(side: SideColumns, page: Page) -> None:
    names = ", ".join(side.columns)
    if side.auroc.after is None:
        page.say(f"There are too few checks to learn from {names}, so the score is used alone.")
        return
    gains = (
        f"held-out AUROC {figure(side.auroc.before)} without and {figure(side.auroc.after)} with"
    )
    if side.accepted_share:
        before, after = side.accepted_share.before, side.accepted_share.after
        gains += f"; {percent(before)} accepted without and {percent(after)} with"
    lead = (
        f"A better confidence was learnt from {names}"
        if side.used
        else f"The score is used alone, as {names} did not help"
    )
    page.say(f"{lead}: {gains}.")
