"""Plan the checks that measure an accuracy to within a margin."""

import math
from functools import cache

import msgspec

from greenlane import words
from greenlane.checks.weighting import Study
from greenlane.io.keys import segment_name
from greenlane.results.plan import Effort, Plan, Price, SegmentPlan
from greenlane.stats.calibration.tables import evidence_per_mass
from greenlane.stats.intervals import interval
from greenlane.stats.planning.margin import exact_checks, textbook_checks, z_score
from greenlane.stats.tally import Tally
from greenlane.words import percent, setting

_FEW = 30  # An accuracy from fewer checks is too rough to plan on.


def _textbook(accuracy: float | None, margin: float, level: float) -> float:
    return textbook_checks(0.5 if accuracy is None else accuracy, margin, level)


def _subject(accuracy: float | None) -> str:
    return "any accuracy" if accuracy is None else f"an accuracy near {percent(accuracy)}"


def _statement(checks: int, subject: str, margin: float, level: float) -> str:
    return (
        f"{words.count(checks, 'random check')} will measure {subject} to within "
        f"{setting(margin)} either way, with {setting(level)} confidence."
    )


def for_margin(accuracy: float | None, margin: float, level: float, price: Price) -> Plan:
    checks, right = exact_checks(accuracy, margin, level)
    textbook = _textbook(accuracy, margin, level)
    low, high = (float(end) for end in interval(right, checks, level))
    rate = 0.5 if accuracy is None else accuracy
    notes = []
    if accuracy is None:
        notes.append("This is the worst case. An accuracy far from 50% takes fewer checks.")
    return Plan(
        question="margin",
        statement=_statement(checks, _subject(accuracy), margin, level),
        **price.of(checks),
        **price.of(math.ceil(textbook), "_textbook"),
        confidence_level=level,
        accuracy=accuracy,
        margin=margin,
        arithmetic=(
            f"Textbook: {z_score(level):.5g}^2 x {rate:.5g} x {1 - rate:.5g} / {margin:g}^2 = "
            f"{textbook:,.1f}, rounded up to {math.ceil(textbook):,}. It takes the interval to "
            "be even on both sides, and it is not.",
            f"Exact: {right:,} right of {checks:,} is {right / checks:.2%}, and its "
            f"Clopper-Pearson interval runs from {low:.2%} to {high:.2%}.",
            *price.arithmetic(checks),
        ),
        notes=tuple(notes),
    )


def _design_effect(labels: Tally) -> float:
    """Return how many of these checks are worth one independent check."""
    if labels.is_plain or not labels.rows.any():
        return 1.0
    return max(float(labels.rows.sum() / (labels.mass.sum() * evidence_per_mass(labels))), 1.0)


def _accuracy(labels: Tally) -> float | None:
    if labels.rows.sum() < _FEW:
        return None
    return 1 - float(labels.error_mass.sum() / labels.mass.sum())


def for_margin_given(found: Study, margin: float, level: float, price: Price) -> Plan:
    """Plan at the accuracy seen so far. With `by`, each segment is measured to the margin."""
    tally = found.tally
    exact = cache(lambda accuracy: exact_checks(accuracy, margin, level)[0])
    lines, effects = [], []
    for part in tally.split(tally.segment, found.segments):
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
    arithmetic, notes, segments = list(one.arithmetic), list(found.notes), {}
    subject = _subject(one.accuracy)
    if effects[hardest] > 1:
        arithmetic.append(
            f"With these clusters or weights, {effects[hardest]:.2f} checks are worth one "
            f"independent check: {one.checks:,} x {effects[hardest]:.2f} = "
            f"{lines[hardest].checks:,}."
        )
    if not tally.is_plain:
        notes.append(
            "The allowance for clusters or weights is an estimate. The bounds of `greenlane audit` "
            "assume less, and will be wider."
        )
    if found.rows.columns.by:
        names = [segment_name(key) for key in found.rows.segment_keys]
        segments = dict(
            sorted(zip(names, lines, strict=True), key=lambda s: s[1].checked - s[1].checks)
        )
        arithmetic.insert(
            0, f"Each segment is worked out like {names[hardest]!r}, and all are added."
        )
        subject = f"the accuracy of each of {words.count(len(lines), 'segment')}"
    if any(line.accuracy is None for line in lines):
        notes.append(f"Where under {_FEW} rows were checked, the worst case is planned for.")
    rest = f"so {more:,} more are needed" if more else "which is enough"
    return msgspec.structs.replace(
        one,
        statement=f"{_statement(checks, subject, margin, level)} You have {checked:,}, {rest}.",
        **price.of(checks),
        **price.of(sum(line.checks_textbook for line in lines), "_textbook"),
        accuracy=_accuracy(tally),
        checked=checked,
        more=Effort(**price.of(more)),
        segments=segments,
        arithmetic=(*arithmetic, *price.arithmetic(checks)),
        notes=tuple(notes),
    )
