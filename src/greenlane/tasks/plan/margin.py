"""Plan the checks that measure an accuracy to within a margin."""

import math
from functools import cache

import msgspec

from greenlane.checks.checks import Checks
from greenlane.io.keys import segment_name
from greenlane.record import Reason, reason
from greenlane.results.plan import Effort, PlanFindings, SegmentPlan
from greenlane.stats.calibration.tables import effective_rows_per_mass
from greenlane.stats.intervals import interval
from greenlane.stats.planning.margin import exact_checks, textbook_checks, z_score
from greenlane.stats.tally import Tally
from greenlane.tasks.plan.price import Price, explained

_FEW = 30  # An accuracy from fewer checks is too rough to plan on.


def _textbook(accuracy: float | None, margin: float, level: float) -> float:
    return textbook_checks(0.5 if accuracy is None else accuracy, margin, level)


def _subject(accuracy: float | None) -> Reason:
    return reason("any_accuracy") if accuracy is None else reason("accuracy", accuracy=accuracy)


def for_margin(accuracy: float | None, margin: float, level: float, price: Price) -> PlanFindings:
    checks, right = exact_checks(accuracy, margin, level)
    textbook = _textbook(accuracy, margin, level)
    low, high = (float(end) for end in interval(right, checks, level))
    rate = 0.5 if accuracy is None else accuracy
    arithmetic = [
        reason(
            "normal",
            z=z_score(level),
            right=rate,
            wrong=1 - rate,
            exact=textbook,
            rounded=math.ceil(textbook),
        ),
        reason(
            "clopper_pearson", right=right, checks=checks, rate=right / checks, low=low, high=high
        ),
        *price.arithmetic(checks),
    ]
    statement = reason("measure", _subject(accuracy), checks=checks)
    return PlanFindings(
        question="margin",
        reasons=explained([statement], arithmetic, [reason("worst_case")] * (accuracy is None)),
        **price.of(checks),
        **price.of(math.ceil(textbook), "_textbook"),
        confidence_level=level,
        accuracy=accuracy,
        margin=margin,
    )


def _design_effect(labels: Tally) -> float:
    """Return how many of these checks are worth one independent check."""
    if labels.is_plain or not labels.rows.any():
        return 1.0
    return max(
        float(labels.rows.sum() / (labels.mass.sum() * effective_rows_per_mass(labels))), 1.0
    )


def _accuracy(labels: Tally) -> float | None:
    if labels.rows.sum() < _FEW:
        return None
    return 1 - float(labels.error_mass.sum() / labels.mass.sum())


def for_margin_given(given: Checks, margin: float, level: float, price: Price) -> PlanFindings:
    """Plan at the accuracy seen so far. With `by`, each segment is measured to the margin."""
    tally = given.tally
    exact = cache(lambda accuracy: exact_checks(accuracy, margin, level)[0])
    lines, effects = [], []
    for part in tally.split(tally.segment, given.segments):
        accuracy, effect = _accuracy(part), _design_effect(part.checked())
        effects.append(effect)
        lines.append(
            SegmentPlan(
                accuracy=accuracy,
                checked=round(part.rows.sum()),
                checks=math.ceil(exact(accuracy) * effect),
                checks_textbook=math.ceil(_textbook(accuracy, margin, level) * effect),
            )
        )
    checked, checks = sum(x.checked for x in lines), sum(x.checks for x in lines)
    more = sum(max(x.checks - x.checked, 0) for x in lines)
    hardest = max(range(len(lines)), key=lambda place: lines[place].checks)
    one = for_margin(lines[hardest].accuracy, margin, level, Price(None, None))
    arithmetic, subject, segments = list(one.reasons["arithmetic"]), _subject(one.accuracy), {}
    if effects[hardest] > 1:
        arithmetic.append(
            reason(
                "design_effect",
                effect=effects[hardest],
                alone=one.checks,
                checks=lines[hardest].checks,
            )
        )
    if given.rows.columns.by:
        names = [segment_name(key) for key in given.rows.segment_keys]
        segments = dict(
            sorted(zip(names, lines, strict=True), key=lambda s: s[1].checked - s[1].checks)
        )
        arithmetic.insert(0, reason("like_segment", name=names[hardest]))
        subject = reason("each_accuracy", segments=len(lines))
    notes = [reason("effect_estimated")] * (not tally.is_plain)
    notes += [reason("few_checked", few=_FEW)] * any(line.accuracy is None for line in lines)
    so_far = reason("more_needed" if more else "enough", checked=checked, more=more)
    statement = reason("measure", subject, checks=checks), so_far
    return msgspec.structs.replace(
        one,
        reasons=explained(statement, arithmetic + price.arithmetic(checks), [*given.notes, *notes]),
        **price.of(checks),
        **price.of(sum(line.checks_textbook for line in lines), "_textbook"),
        accuracy=_accuracy(tally),
        checked=checked,
        more=Effort(**price.of(more)),
        segments=segments,
    )
