"""Passages that several results share."""

from collections.abc import Iterable

from greenlane.io.keys import segment_name
from greenlane.io.roles import Columns, several
from greenlane.policy.schema import SideColumns, Stage
from greenlane.report.text.page import Page
from greenlane.results.verdict import Verdict
from greenlane.stats.scales import Axis
from greenlane.words import is_weighted, listed, percent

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


def accept_at(threshold: str, axis: Axis) -> str:
    return f"Accept at {threshold} and {axis.side}"


def side_columns(side: SideColumns, page: Page) -> None:
    names = ", ".join(side.columns)
    if side.auroc.after is None:
        page.say(f"There are too few labels to learn from {names}, so the score is used alone.")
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
