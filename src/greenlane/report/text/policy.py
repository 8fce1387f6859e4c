"""A policy as text: its rule and promise, and what calibration gained."""

import numpy as np

from greenlane.io.keys import segment_name
from greenlane.policy.policy import Policy
from greenlane.report.text import classes, common
from greenlane.report.text.common import figure
from greenlane.report.text.page import Page
from greenlane.stats.scales import MAX_SCORE
from greenlane.words import count, on_scale, percent, rate


def write(policy: Policy, page: Page) -> None:
    noun = "record" if policy.unit == "cluster" else "row"
    for hold in policy.holds:
        held = ", ".join(segment_name(key) for key in hold.keys) if hold.columns else "every row"
        page.say(f"Held for review: {held}.", style="bad")
    if policy.holds:
        page.say("What follows describes the policy as it was fitted, before the hold.")
        page.gap()
    if policy.verdict:
        lead = None
        if policy.ranking:
            lead = "By the learnt confidence"
        elif policy.rule and not policy.rule.has_threshold:
            lead = "By the prediction sets"
        elif policy.threshold is not None:
            lead = common.accept_at(_threshold(policy, policy.threshold), policy.axis)
            lead += " for the weakest part" * (policy.unit == "cluster")
            if policy.classes:
                own = policy.classes.ranked_by == "model"
                lead += " (raw top probability)" if own else " (calibrated)"
        common.verdict(policy.verdict, lead, noun, page)
        page.gap()
        seen = policy.verdict.evidence
        calibrated = policy.classes and policy.classes.ranked_by == "calibrated"
        taught = policy.verdict.proved and bool(policy.ranking or calibrated)
        if seen.accepted:
            page.say(
                f"Evidence: {count(seen.errors, 'event' if policy.axis.event else 'error')} "
                f"({rate(seen.error_rate, seen.errors, seen.accepted)}) among "
                f"{count(seen.accepted, 'checked ' + noun)} that it accepts"
                f"{', not counting those that taught it' * taught}."
            )
    _calibration(policy, page)
    if policy.classes:
        classes.fitted(policy.classes, policy.held_out.rows if policy.held_out else 0, page)
    if policy.side_columns:
        common.side_columns(policy.side_columns, page)
    if policy.segment_columns:
        _segments(policy, page)
    else:
        _gaps(policy, page)
    page.gap()
    page.notes(policy.notes)
    common.guessed(policy.columns, page)
    if policy.model_id is not None:
        page.say(f"For model {policy.model_id!r} only.")
    if policy.rule is None:
        page.say("This policy only calibrates. To decide as well, fit with `max_error=2%`.")


def _threshold(policy: Policy, value: float | None) -> str:
    """A break-even score has digits that nobody needs; any other threshold is given in full."""
    if not (policy.rule and policy.rule.review_cost):
        return on_scale(value, policy.scale)
    short = on_scale(value, policy.scale, 6)
    return "about " * (short != on_scale(value, policy.scale, 10)) + short


def _calibration(policy: Policy, page: Page) -> None:
    if policy.score_type == "raw":
        page.say(f"The score is not calibrated ({count(policy.labels, 'label')}).")
        return
    text = f"Calibrated on {count(policy.labels, 'label')} (method {policy.method})."
    if held := policy.held_out:
        rows = {"rows": "rows", "clusters": "clusters", "time": "later rows"}[held.split]
        changes = (
            f"{name} {figure(each.after)}"
            + f" (was {figure(each.before)})" * (each.before is not None)
            for name, each in (("Brier", held.brier), ("log loss", held.log_loss))
        )
        text += f" On held-out {rows}: {', '.join(changes)}."
    page.say(text)
    if policy.segment_columns or policy.ranking or policy.classes or not policy.labelled_range:
        return
    low, high = policy.labelled_range
    usual = np.array([0.5, 0.8, 0.9, 0.95, 0.99, 0.999])
    usual = (1 - usual[::-1]).round(3) if policy.axis.event else usual
    scores = usual[(usual >= low) & (usual <= high)]
    if not policy.axis.is_probability or len(scores) < 3:
        low, high = (x if abs(x) < 1e20 else np.sign(x) * 1e6 for x in (low, high))
        tiny = policy.axis.is_probability and low > 0 and high < 1e-6
        spaced = (np.geomspace if tiny else np.linspace)(low, high, 5)
        scores = np.unique([float(f"{x:.3g}") for x in spaced])
    page.gap()
    page.table(
        ["A score of", *(on_scale(score, policy.scale) for score in scores.tolist())],
        [["really means", *map(percent, policy.router.lookup.many(scores).tolist())]],
    )


def _gaps(policy: Policy, page: Page) -> None:
    riskiest, onwards = ("the highest", "down") if policy.axis.sign < 0 else ("the lowest", "up")
    for gap in policy.segments[0].gaps:
        until = onwards if gap.stop is None else f"to {on_scale(gap.stop, policy.scale)}"
        start = riskiest if abs(gap.start) >= MAX_SCORE else on_scale(gap.start, policy.scale)
        page.say(f"Scores from {start} {until} have next to no labels, so they are reviewed.")


def _segments(policy: Policy, page: Page) -> None:
    segments = sorted(policy.segments, key=lambda s: (s.labels < 10, -s.errors / max(s.labels, 1)))
    shown = segments if page.detail or len(segments) <= 14 else segments[:12]
    header = ["Segment (worst first)", "Labels", "Errors", "Score"]
    flags = policy.classes.calibrated if policy.classes else policy.router.calibrated
    calibrated = {segment.key: flag for segment, flag in zip(policy.segments, flags, strict=False)}
    rows = []
    for segment in shown:
        kind = "calibrated" if calibrated[segment.key] else "raw"
        rows.append([segment_name(segment.key), f"{segment.labels:,}", f"{segment.errors:,}", kind])
        if policy.rule and segment.evidence:
            cut = "learnt" if policy.ranking else _threshold(policy, segment.threshold)
            cut = cut if policy.rule.has_threshold else "by sets"
            rows[-1] += [percent(segment.evidence.accepted_share), segment.why or cut]
    page.gap()
    page.table(
        [*header, "Accepted", "Threshold"][: len(rows[0])], rows, (0, 3, 5)[: len(rows[0]) // 2]
    )
    if hidden := len(segments) - len(shown):
        page.say(f"... and {hidden:,} more (`detail`).")
