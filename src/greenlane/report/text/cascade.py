"""A cascade as text: its promise, its cost, and what each model does."""

from greenlane.io.keys import segment_name
from greenlane.policy.schema import Cascade, Stage, StoredPolicy
from greenlane.report.text import common
from greenlane.report.text.page import Page
from greenlane.report.wording.verdict import segments_of, verdict_of
from greenlane.words import count, listed, on_scale, percent, score


def price(amount: float) -> str:
    """Write a cost, which may be a small fraction of a cent."""
    return score(amount, 4)


def order_of(policy: StoredPolicy) -> str:
    return ", then ".join([*policy.stages, "a person"])


def write(policy: StoredPolicy, page: Page) -> None:
    cascade, verdict = policy.cascade, verdict_of(policy)
    assert cascade is not None
    assert verdict is not None
    common.holds(policy.stage, page)
    common.verdict(verdict, f"Ask {order_of(policy)}", "row", page)
    page.gap()
    if policy.stages:
        seen = verdict.evidence
        page.say(
            f"A row costs {price(cascade.cost)} on average, against {price(cascade.review_cost)} "
            "if all were reviewed.",
            style="strong",
        )
        page.table(*uses(policy, cascade, 1 - seen.accepted_share), left=(0, 5))
        page.say(
            f"Shares are of all rows. Errors are among the {seen.labels - cascade.taught:,} checks "
            f"that proved it; {cascade.taught:,} others planned it."
        )
    for stage in policy.chain if policy.stages else ():
        if stage.ranking:
            terms = [x.column for x in stage.ranking.numbers] + [
                x.column + f" = {x.equals}" * bool(x.equals) for x in stage.ranking.categories
            ]
            page.say(f"The confidence of {stage.name} is learnt, also from {listed(terms)}.")
    if policy.stages and policy.stage.segment_columns and not policy.stage.pooled:
        _segments(policy, page)
    page.gap()
    page.notes(policy.notes)
    if policy.stages:
        scores = [stage.columns.score for stage in policy.chain]
        page.say(f"New rows have one row per item, with the scores in {listed(scores)}.")


def uses(
    policy: StoredPolicy, cascade: Cascade, reviewed: float
) -> tuple[list[str], list[list[str]]]:
    stages = {stage.name: stage for stage in policy.chain}
    rows = [
        [
            use.name,
            price(use.cost),
            percent(use.asked_share),
            percent(use.evidence.accepted_share),
            f"{use.evidence.errors:,} of {use.evidence.accepted:,}",
            _threshold(stages[use.name], None),
        ]
        if use.name in stages
        else [use.name, price(use.cost), "-", "-", "-", "not worth its cost"]
        for use in cascade.models
    ]
    rows.append(["a person", price(cascade.review_cost), percent(reviewed), "-", "-", ""])
    return ["Stage", "Cost", "Asked", "Accepts", "Errors", "Threshold"], rows


def _threshold(stage: Stage, place: int | None) -> str:
    """Word the threshold of the segment at `place`, or else of all."""
    segments = stage.segments if place is None else [stage.segments[place]]
    cuts = {segment.threshold for segment in segments}
    if len(cuts) > 1:
        return "by segment"
    if (cut := cuts.pop()) is None:
        return "none"
    return "learnt" if stage.ranking else on_scale(cut, stage.scale)


def _segments(policy: StoredPolicy, page: Page) -> None:
    segments = sorted(enumerate(segments_of(policy)), key=lambda each: -each[1].labels)
    shown = segments if page.detail else segments[: common.SHOWN_SEGMENTS]
    rows = [
        [
            segment_name(each.key),
            f"{each.labels:,}",
            percent(each.evidence.accepted_share if each.evidence else None),
            each.why or ", ".join(_threshold(stage, place) for stage in policy.chain),
        ]
        for place, each in shown
    ]
    page.gap()
    page.table(["Segment (largest first)", "Labels", "Accepted", "Thresholds"], rows, (0, 3))
    if hidden := len(segments) - len(shown):
        page.say(f"... and {count(hidden, 'more segment')} (`detail`).")
