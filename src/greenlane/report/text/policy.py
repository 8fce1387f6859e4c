"""A policy as text: its rule and promise, and what calibration gained."""

import numpy as np

from greenlane.io.keys import segment_name
from greenlane.policy.router import Router
from greenlane.policy.schema import StoredPolicy
from greenlane.report.text import classes, common
from greenlane.report.text.common import figure
from greenlane.report.text.page import Page
from greenlane.report.wording.verdict import segments_of, verdict_of
from greenlane.stats.scales import MAX_SCORE
from greenlane.words import count, on_scale, percent, rate


def write(policy: StoredPolicy, page: Page) -> None:
    stage = policy.stage
    noun = stage.noun
    common.holds(stage, page)
    if verdict := verdict_of(policy):
        lead = None
        if stage.row_cost and not (policy.rule and policy.rule.limits_accepting):
            lead = "By each one's cost"
        elif stage.ranking:
            lead = "By the learnt confidence"
        elif policy.rule and not policy.rule.has_threshold:
            lead = "By the prediction sets"
        elif stage.threshold is not None:
            lead = common.accept_at(_threshold(policy, stage.threshold), stage.axis)
            lead += " for the weakest part" * (stage.unit == "cluster")
            if stage.classes:
                own = stage.classes.ranked_by == "model"
                lead += " (raw top probability)" if own else " (calibrated)"
        common.verdict(verdict, lead, noun, page)
        page.gap()
        seen = verdict.evidence
        calibrated = stage.classes and stage.classes.ranked_by == "calibrated"
        taught = verdict.proved and bool(stage.ranking or calibrated)
        if seen.accepted:
            page.say(
                f"Evidence: {count(seen.errors, 'event' if stage.axis.event else 'error')} "
                f"({rate(seen.error_rate, seen.errors, seen.accepted)}"
                f"{' by amount' * bool(stage.amount)}) among "
                f"{count(seen.accepted, 'checked ' + noun)} that it accepts"
                f"{', not counting those that taught it' * taught}."
            )
    _calibration(policy, page)
    if stage.classes:
        classes.fitted(stage.classes, stage.held_out.rows if stage.held_out else 0, page)
    if stage.side_columns:
        common.side_columns(stage.side_columns, page)
    if stage.is_segmented:
        _segments(policy, page)
    else:
        _gaps(policy, page)
    page.gap()
    page.notes(policy.notes)
    common.guessed(stage.columns, page)
    if stage.model_id is not None:
        page.say(f"For model {stage.model_id!r} only.")
    if policy.rule is None:
        page.say("This policy only calibrates. To decide as well, fit with `max_error=2%`.")


def _threshold(policy: StoredPolicy, value: float | None) -> str:
    """A break-even score has digits that nobody needs; any other threshold is given in full."""
    stage = policy.stage
    if not (policy.rule and policy.rule.review_cost):
        return on_scale(value, stage.scale)
    short = on_scale(value, stage.scale, 6)
    return "about " * (short != on_scale(value, stage.scale, 10)) + short


def _calibration(policy: StoredPolicy, page: Page) -> None:
    stage = policy.stage
    if stage.score_type == "raw":
        page.say(f"The score is not calibrated ({count(stage.labels, 'label')}).")
        return
    text = f"Calibrated on {count(stage.labels, 'label')} (method {stage.method})."
    if held := stage.held_out:
        rows = {"rows": "rows", "clusters": "clusters", "time": "later rows"}[held.split]
        changes = (
            f"{name} {figure(each.after)}"
            + f" (was {figure(each.before)})" * (each.before is not None)
            for name, each in (("Brier", held.brier), ("log loss", held.log_loss))
        )
        text += f" On held-out {rows}: {', '.join(changes)}."
    page.say(text)
    if stage.segment_columns or stage.ranking or stage.classes or not stage.labelled_range:
        return
    low, high = stage.labelled_range
    usual = np.array([0.5, 0.8, 0.9, 0.95, 0.99, 0.999])
    usual = (1 - usual[::-1]).round(3) if stage.axis.event else usual
    scores = usual[(usual >= low) & (usual <= high)]
    if not stage.axis.is_probability or len(scores) < 3:
        low, high = (x if abs(x) < 1e20 else np.sign(x) * 1e6 for x in (low, high))
        tiny = stage.axis.is_probability and low > 0 and high < 1e-6
        spaced = (np.geomspace if tiny else np.linspace)(low, high, 5)
        scores = np.unique([float(f"{x:.3g}") for x in spaced])
    page.gap()
    page.table(
        ["A score of", *(on_scale(score, stage.scale) for score in scores.tolist())],
        [["really means", *map(percent, Router(stage).lookup.many(scores).tolist())]],
    )


def _gaps(policy: StoredPolicy, page: Page) -> None:
    stage = policy.stage
    riskiest, onwards = ("the highest", "down") if stage.axis.sign < 0 else ("the lowest", "up")
    for gap in stage.segments[0].gaps:
        until = onwards if gap.stop is None else f"to {on_scale(gap.stop, stage.scale)}"
        start = riskiest if abs(gap.start) >= MAX_SCORE else on_scale(gap.start, stage.scale)
        page.say(f"Scores from {start} {until} have next to no labels, so they are reviewed.")


def _segments(policy: StoredPolicy, page: Page) -> None:
    stage = policy.stage
    segments = sorted(
        segments_of(policy), key=lambda s: (s.labels < 10, -s.errors / max(s.labels, 1))
    )
    shown = segments if page.detail or len(segments) <= 14 else segments[:12]
    header = ["Segment (worst first)", "Labels", "Errors", "Score"]
    flags = stage.classes.calibrated if stage.classes else Router(stage).calibrated
    calibrated = {segment.key: flag for segment, flag in zip(stage.segments, flags, strict=False)}
    rows = []
    for segment in shown:
        kind = "calibrated" if calibrated[segment.key] else "raw"
        rows.append([segment_name(segment.key), f"{segment.labels:,}", f"{segment.errors:,}", kind])
        if policy.rule and segment.evidence:
            cut = "learnt" if stage.ranking else _threshold(policy, segment.threshold)
            cut = cut if policy.rule.has_threshold else "by sets"
            rows[-1] += [percent(segment.evidence.accepted_share), segment.why or cut]
            if stage.rejects:
                rows[-1].insert(5, percent(segment.evidence.rejected_share))
    page.gap()
    header = [*header, "Accepted", *["Rejected"] * stage.rejects, "Threshold"][: len(rows[0])]
    page.table(header, rows, (0, 3, len(header) - 1)[: len(header) // 2])
    if hidden := len(segments) - len(shown):
        page.say(f"... and {hidden:,} more (`detail`).")
