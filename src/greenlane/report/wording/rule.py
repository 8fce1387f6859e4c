"""A policy's rule as a reader would apply it by hand, on the scale of the file's own scores."""

from collections.abc import Iterable
from dataclasses import dataclass

import msgspec

from greenlane.io.keys import segment_name
from greenlane.policy.schema import Stage, StoredPolicy, StoredSegment
from greenlane.report.wording.verdict import segments_of
from greenlane.stats.scales import MAX_SCORE, RANGES
from greenlane.words import on_scale, percent, score

SHARE = "Skipped review when fitted"
BESIDE_THRESHOLD = _REJECT, _GAPS, _AMOUNT = "Reject", "Except scores", "Largest amount"
_APPLY = "No threshold on a column of the file gives this rule, so let `greenlane apply` decide."


@dataclass(frozen=True)
class StageRule:
    lead: str
    columns: dict[str, list[str]]  # A heading, and its cell for each segment.
    exceptions: str


def rules_of(policy: StoredPolicy) -> list[StageRule]:
    """Return the rule of each stage, in the order in which they are asked."""
    rules, segments = [], segments_of(policy)
    for stage in policy.chain if policy.rule and policy.stages else ():
        order = sorted(range(len(segments)), key=lambda at: -segments[at].labels)
        lines = [_cells(stage, stage.segments[at], segments[at].why) for at in order]
        columns = {name: [line[name] or "-" for line in lines] for name in lines[0]}
        rules.append(
            StageRule(
                f"Ask {stage.name!r}. " * bool(policy.cascade) + _lead(stage),
                {name: cells for name, cells in columns.items() if set(cells) != {"-"}},
                _exceptions(stage, last=stage is policy.chain[-1]),
            )
        )
    return rules


def by_hand(stage: Stage) -> bool:
    """Return whether a threshold on the model's own score is what accepts a row."""
    return stage.on_own_score and stage.decides_by == "regions" and not stage.row_cost


def accepts(stage: Stage, threshold: float | None) -> str:
    if threshold is None:
        return "nothing"
    if stage.decides_by == "sets":
        return "by prediction set"
    if not stage.on_own_score:
        return "by learnt confidence" if stage.ranking else "by corrected probability"
    if threshold == RANGES[stage.axis.scale][stage.axis.sign < 0]:
        return "by cost" if stage.row_cost else "any score"
    return f"{on_scale(threshold, stage.scale)} and {stage.axis.side}" + ", by cost" * bool(
        stage.row_cost
    )


def gaps(stage: Stage, segment: StoredSegment) -> list[str]:
    """Return the ranges of scores in which next to nothing was checked."""
    safer, riskier = ("above", "below")[:: stage.axis.sign]
    found = []
    for gap in segment.gaps:
        ends = [f"{on_scale(gap.start, stage.scale)} and {safer}"] * (abs(gap.start) < MAX_SCORE)
        ends += [f"{riskier} {on_scale(gap.stop, stage.scale)}"] * (gap.stop is not None)
        found.append(" but ".join(ends))
    return found


def _names(values: Iterable[str]) -> str:
    """Unlike a message, a rule gives every name in full."""
    return ", ".join(map(repr, values))


def _is_held(stage: Stage, segment: StoredSegment) -> bool:
    key = dict(zip(stage.segment_columns, segment.key, strict=False))
    return any(
        not hold.columns or tuple(map(key.get, hold.columns)) in hold.keys for hold in stage.holds
    )


def _cells(stage: Stage, segment: StoredSegment, why: str | None) -> dict[str, str | None]:
    if _is_held(stage, segment):
        segment, why = msgspec.structs.replace(segment, regions=(), gaps=()), "held"
    reject, seen, acts = None, segment.evidence, bool(segment.regions)
    if segment.reject_threshold is not None:
        beyond = "below" if stage.axis.sign > 0 else "above"
        reject = f"{beyond} {on_scale(segment.reject_threshold, stage.scale)}"
        reject = reject if stage.on_own_score else "the riskiest"
    largest, most = (
        segment.largest_amount,
        None if stage.rows_stand_alone else segment.largest_cluster,
    )
    return {
        "Segment": segment_name(segment.key) if stage.is_segmented else None,
        "Accept": accepts(stage, segment.threshold) + f" ({why})" * bool(why),
        _REJECT: reject,
        _GAPS: "; ".join(gaps(stage, segment)),
        _AMOUNT: score(largest) if acts and largest else None,
        "Most rows in a document": str(most) if acts and most else None,
        SHARE: percent(seen.decided_share) if seen else None,
    }


def _lead(stage: Stage) -> str:
    columns = stage.columns
    if stage.row_cost:
        return (
            f"A {stage.noun} is accepted only if its chance of going wrong times its "
            f"{stage.row_cost.column!r} is below {score(stage.row_cost.review_cost)}. {_APPLY}"
        )
    if not by_hand(stage):
        return _APPLY
    own = f"the score in {columns.score!r}"
    if stage.classes or columns.fields:
        own = "the model's highest class probability" if stage.classes else "each field's score"
    text = f"Go by {own}, as the file has it."
    if stage.is_segmented:
        by = _names(stage.segment_columns) or "the likeliest class"
        text += f" A {stage.noun}'s segment is given by {by}."
    if stage.unit == "cluster" or any(each.largest_cluster for each in stage.segments):
        text += f" Rows with the same {_names(columns.cluster)} are one document"
        if stage.unit == "cluster":
            text += ", and its riskiest score decides them all"
        elif stage.is_segmented and not stage.pooled:
            text += ", whose rows are counted within each segment"
        text += "."
    return text


def _exceptions(stage: Stage, *, last: bool) -> str:
    noun, rules = stage.noun, stage.house_rules
    found = ["has no score"]
    if stage.is_segmented and not stage.shared_rule:
        found.append("is of a segment that is not listed")
    if stage.parts:
        found.append(f"has a kind of {_names(stage.parts.columns)} that was never checked")
    for hold in stage.holds:
        if not hold.columns:
            return f"For now every {noun} is held for review."
        keys = _names(map(segment_name, hold.keys))
        keys += " in any case or spacing, or a blank" * hold.any_spelling
        found.append(f"has a {segment_name(hold.columns)!r} that is held ({keys})")
    if stage.amount:
        found.append(f"has an amount in {stage.amount!r} that is blank, 0 or over the largest")
        found[-1] += " (ignore its sign)"
    if stage.row_cost:
        found.append(f"has a blank in {stage.row_cost.column!r}")
    if not stage.rows_stand_alone and any(each.largest_cluster for each in stage.segments):
        found.append("belongs to no document or to one with more rows than the table allows")
    if rules and rules.nonblank:
        found.append(f"has a blank in {_names(rules.nonblank)}")
    if rules and rules.required:
        names = _names(rules.required)
        found.append(f"belongs to a document whose {rules.field!r} lacks any of {names}")
    rest = (
        f"Review every other {noun}." if last else f"Every other {noun} goes on to the next model."
    )
    pool = " The rule is for the sampled pool only." * bool(stage.pool)
    return f"{rest} No {noun} skips review if it {'; or if it '.join(found)}.{pool}"
