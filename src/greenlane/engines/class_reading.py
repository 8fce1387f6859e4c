"""Read a classifier's cells inside an engine, as `io.class_scores.read_logits` does."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass

from greenlane.engines import reading
from greenlane.engines.steps import Expr, Steps
from greenlane.io.class_scores import SUM_SLACK, Kind
from greenlane.stats.scales import MAX_SCORE, NO_SCORE, ROUNDING

# A cell without a score gets one of these, so that a row's extremes tell what is wrong with it.
_BLANK, _FAULT = 1e30, -1e30
_MASKED = -2 * MAX_SCORE  # Stands for a logit of minus infinity.
_UNREAD = -1.2345e31  # Stands for text that is no number. Masked logits are rounder than this.


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassNumbers:
    """No part is null or infinite. The numbers of a row that is not `usable` mean nothing."""

    values: Sequence[Expr]  # One for each class.
    least: Expr
    top: Expr
    total: Expr
    usable: Expr
    invalid: Expr  # Not merely blank.


def class_numbers(
    steps: Steps, columns: Sequence[str], kind: Kind, classes: int, *, sums_to_one: bool
) -> ClassNumbers:
    """Read a column for each class, one array of them all, or one column for the second of two."""
    is_array = len(columns) == 1 and steps.holds(steps.column(columns[0]), "array") is True
    if is_array:
        array = steps.let(steps.call("as_array", steps.column(columns[0])))
        length = steps.let(steps.call("length", array))
        elements = (steps.as_double(steps.call("element", array, at)) for at in range(classes))
        values = [_marked(steps, x, kind, in_array=True) for x in elements]
    else:
        fraction = kind == "probs"
        cells = (reading.plain_number(steps, x, unread=_UNREAD, fraction=fraction) for x in columns)
        values = [_marked(steps, x, kind, in_array=False) for x in cells]
    least, top = steps.let(steps.least(values)), steps.let(steps.greatest(values))
    invalid, blank = least == _FAULT, top == _BLANK
    if len(values) == 1:
        values.insert(0, steps.let(steps.lit(1.0) - values[0] if kind == "probs" else 0.0))
        least, top = steps.let(steps.least(values)), steps.let(steps.greatest(values))
    total = steps.let(steps.total(values))
    if is_array:
        invalid |= ~length.is_null() & (length > 0) & (length != classes)
    if kind == "probs":
        blank |= top == 0.0
        if sums_to_one:
            invalid |= ~blank & (steps.call("abs", total - 1.0) > SUM_SLACK)
    elif is_array:
        blank |= top == _MASKED
    return ClassNumbers(
        values=values,
        least=least,
        top=top,
        total=total,
        usable=steps.let(~(invalid | blank)),
        invalid=steps.let(invalid),
    )


def _marked(steps: Steps, x: Expr, kind: Kind, *, in_array: bool) -> Expr:
    """Return the cell within its range, or a mark."""
    marks = [(x.is_null() | steps.call("is_nan", x), _BLANK)]
    if kind == "probs":
        marks += [(x == NO_SCORE, _BLANK), ((x < -ROUNDING) | (x > 1 + ROUNDING), _FAULT)]
    else:
        marks += [(x == _UNREAD, _FAULT), (in_array and x < -sys.float_info.max, _MASKED)]
    low, high = (0.0, 1 + ROUNDING * in_array) if kind == "probs" else (-MAX_SCORE, MAX_SCORE)
    return steps.let(steps.case(*marks, otherwise=steps.least([steps.greatest([x, low]), high])))
