"""A policy as text: its rule and promise, and what calibration gained."""

import numpy as np
from msgspec.structs import replace

from greenlane.io.keys import segment_name
from greenlane.policy.router import Router
from greenlane.policy.schema import StoredPolicy
from greenlane.report.text import classes, common
from greenlane.report.text.common import figure
from greenlane.report.text.page import Page
from greenlane.report.wording.rule import accepts, by_hand
from greenlane.report.wording.verdict import runs_backwards, segments_of, turn_round, verdict_of
from greenlane.words import count, on_scale, percent, rate


def write(policy: StoredPolicy, page: Page) -> None:
    stage = policy.stage
    noun = stage.noun
    if runs_backwards(policy):
        page.say("The score runs backwards.", style="bad")
    common.holds(stage, page)
    if verdict := verdict_of(policy):
        if runs_backwards(policy):
            verdict = replace(verdict, next_step=turn_round(stage.axis))
        common.verdict(verdict, common.accepts_by(policy), noun, page)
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
    common.rest_of_rule(policy, page)
    page.gap()
    page.notes(policy.notes)
    common.guessed(stage.columns, page)
    if stage.model_id is not None:
        page.say(f"For model {stage.model_id!r} only.")
    if policy.rule is None:
        page.say("This policy only calibrates. To decide as well, fit with `max_error=2%`.")


def _calibration(policy: StoredPolicy, page: Page) -> None:
    stage = policy.stage
    if stage.score_type == "raw":
        page.say(f"The score is not calibrated ({count(stage.labels, 'check')}).")
        return
    text = f"Calibrated on {count(stage.labels, 'check')} (method {stage.method})."
    if held := stage.held_out:
        rows = "documents" if held.split == "clusters" else f"{stage.noun}s"
        rows = "later " * (held.split == "time") + rows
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


def _segments(policy: StoredPolicy, page: Page) -> None:
    stage = policy.stage
    segments = sorted(
        segments_of(policy), key=lambda s: (s.labels < 10, -s.errors / max(s.labels, 1))
    )
    shown = segments if page.detail or len(segments) <= 14 else segments[:12]
    header = ["Segment (worst first)", "Checks", "Errors", "Score"]
    flags = stage.classes.calibrated if stage.classes else Router(stage).calibrated
    calibrated = {segment.key: flag for segment, flag in zip(stage.segments, flags, strict=False)}
    rows = []
    for segment in shown:
        kind = "calibrated" if calibrated[segment.key] else "raw"
        rows.append([segment_name(segment.key), f"{segment.labels:,}", f"{segment.errors:,}", kind])
        if policy.rule and segment.evidence:
            cut = on_scale(segment.threshold, stage.scale)
            cut = cut if by_hand(stage) else accepts(stage, segment.threshold)
            rows[-1] += [percent(segment.evidence.accepted_share), segment.why or cut]
            if stage.rejects:
                rows[-1].insert(5, percent(segment.evidence.rejected_share))
    page.gap()
    last = common.threshold_heading(stage.axis) if by_hand(stage) else "Accept"
    header = [*header, "Accepted", *["Rejected"] * stage.rejects, last][: len(rows[0])]
    page.table(header, rows, (0, 3, len(header) - 1)[: len(header) // 2])
    if hidden := len(segments) - len(shown):
        page.say(f"... and {hidden:,} more (`detail`).")
