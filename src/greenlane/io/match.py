"""Compare answers with true values. Matching may forgive form, but never a different value."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenlane.errors import InputError
from greenlane.io.cells import conventions_shown, distinct, scalars
from greenlane.io.dates import readings
from greenlane.io.table import Table
from greenlane.io.values import MISSING, fold, name, spellings, trim, without_percent
from greenlane.words import listed

ABSENT = "(absent)"
PADDING = "-100"  # The label of a token that PyTorch's losses ignore.
MATCHES = ("text", "number", "date", "date-dmy", "date-mdy", "exact")

CURRENCY = re.compile(
    r"[A-Z]{0,2}\$|[€£¥₹]|(?<![A-Za-z])(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|"
    r"CZK|HUF|BRL|MXN|ZAR|kr\.?|zł)(?![A-Za-z])"
)
_DIGIT = re.compile("[0-9]")
_TYPOGRAPHY = str.maketrans("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---")
_ENOUGH_ROWS = 20  # So many answers are seldom all wrong by chance.
_MOST_LOOKED_AT = 5000  # Distinct wrong pairs. Beyond that, form errors are undercounted.


@dataclass(frozen=True)
class Comparison:
    """Which answers are right."""

    correct: np.ndarray  # int8: 1 right, 0 wrong, -1 not checked.
    invented: np.ndarray  # bool: an answer was given where the page has nothing.
    form_only: np.ndarray  # Positions of the rows that are right only after matching.
    form_errors: np.ndarray  # Positions of errors that another way of matching would forgive.


def compare(
    table: Table,
    predicted: str,
    label: str,
    *,
    match: str | Mapping[str, str] | None = None,
    segments: tuple[np.ndarray, list[str]] | None = None,
    count: np.ndarray | None = None,
    may_all_differ: bool = False,
) -> Comparison:
    """Compare two columns. A blank label is unchecked, and `(absent)` means there is no value.

    `count` is the number of rows that each stands for, if they came already counted.
    """
    rules = _rules(match, segments)
    vocabulary: dict[str, int] = {}
    answers, truths = (_encode(table, column, vocabulary) for column in (predicted, label))
    texts = list(vocabulary)
    names = [name(text) for text in texts]
    absent = np.array([is_absent(text) for text in names], dtype=bool)
    blank = np.array([not text for text in names], dtype=bool)
    checked = ~blank[truths]
    answered = ~(blank | absent)[answers]
    same = answers == truths
    right = np.where(absent[truths], ~answered, same)

    open_rows = checked & answered & ~absent[truths] & ~same
    for rule, rows in rules:
        if rule == "exact":
            continue
        todo = np.flatnonzero(open_rows) if rows is None else rows[open_rows[rows]]
        _check_markers(table, label, names, answers, truths, todo)
        if rule in (None, "text"):
            keys = names if rule is None else [fold(x).translate(_TYPOGRAPHY) for x in names]
            ids: dict[str, int] = {}
            codes = np.array([ids.setdefault(key, len(ids)) for key in keys], dtype=np.int64)
            right[todo] = codes[answers[todo]] == codes[truths[todo]]
        elif rule:
            sides = [side if rows is None else side[rows] for side in (answers, truths)]
            options = _options(rule, [trim(text) for text in texts], sides)
            pairs, first, inverse = np.unique(
                answers[todo] * len(texts) + truths[todo], return_index=True, return_inverse=True
            )
            verdicts = []
            for pair, row in zip(pairs.tolist(), todo[first].tolist(), strict=True):
                a, b = divmod(pair, len(texts))
                found = {_equal(x, y) for x in options[0][a] for y in options[1][b]}
                if len(found) > 1 and names[a] != names[b]:
                    raise _ambiguous(table.where(row), rule, texts[a], texts[b])
                verdicts.append(names[a] == names[b] or found == {True})
            right[todo] = np.array(verdicts, dtype=bool)[inverse]
    form_errors = _forgivable(texts, answers, truths, np.flatnonzero(open_rows & ~right))
    both = checked & answered & ~absent[truths]
    rows = both.sum() if count is None else count @ both
    if (
        match != "exact"
        and not may_all_differ
        and rows >= _ENOUGH_ROWS
        and right[both].mean() < 0.5
    ):
        sides = [answers[both], truths[both]]
        if cause := _mismatch(names, sides[0], sides[1], none_right=not right[both].any()):
            said, true = (listed([names[x] for x in np.unique(side)], 3) for side in sides)
            remedy = "Use `match=text`, number or date" if len(form_errors) else "Name them alike"
            raise InputError(
                f"The answers in {predicted!r} ({said}) and the labels in {label!r} ({true}) "
                f"{cause}. {remedy} or, if the answers are that wrong, use `match=exact`."
            )
    return Comparison(
        np.where(checked, right, np.int8(-1)),
        absent[truths] & answered,
        np.flatnonzero(open_rows & right),
        form_errors,
    )


def _mismatch(
    names: Sequence[str], answers: np.ndarray, truths: np.ndarray, *, none_right: bool
) -> str | None:
    """Return why the two columns seem to name their classes in different ways, if they do."""
    said, true = ({names[code] for code in np.unique(side)} for side in (answers, truths))
    if none_right and said.isdisjoint(true):
        return "share no value"
    from_zero, from_one = ({str(start + n) for n in range(len(said))} for start in (0, 1))
    if len(said) > 1 and (said, true) in ((from_zero, from_one), (from_one, from_zero)):
        return "count from 0 and from 1" if "0" in said else "count from 1 and from 0"
    return None


def _forgivable(
    texts: Sequence[str], answers: np.ndarray, truths: np.ndarray, errors: np.ndarray
) -> np.ndarray:
    """Return the errors whose two sides are the same text, number or date, however it is read."""

    def alike(answer: str, truth: str) -> bool:
        if fold(answer).translate(_TYPOGRAPHY) == fold(truth).translate(_TYPOGRAPHY):
            return True
        for read in (_amounts, readings):
            firsts, seconds = (set(read(trim(text))) - {None} for text in (answer, truth))
            if {_equal(x, y) for x in firsts for y in seconds} == {True}:
                return True
        return False

    pairs, pair = np.unique(answers[errors] * len(texts) + truths[errors], return_inverse=True)
    found = np.zeros(len(pairs), bool)
    looked = slice(None, None, len(pairs) // _MOST_LOOKED_AT + 1)
    found[looked] = [
        alike(*(texts[x] for x in divmod(p, len(texts)))) for p in pairs[looked].tolist()
    ]
    return np.asarray(errors[found[pair]])


def is_absent(text: str) -> bool:
    """Return whether a cell says that the page holds no such value."""
    return trim(text).lower() in (ABSENT, "<absent>")


def _rules(
    match: str | Mapping[str, str] | None, segments: tuple[np.ndarray, list[str]] | None
) -> list[tuple[str | None, np.ndarray | None]]:
    """Return each way of matching with the rows that it covers (None for all)."""
    for rule in match.values() if isinstance(match, Mapping) else [match]:
        if rule is not None and rule not in MATCHES:
            raise InputError(f"`match={rule}` is not a way to match. Use {listed(MATCHES)}.")
    if not isinstance(match, Mapping):
        return [(match, None)]
    if segments is None:
        raise InputError("Matching per segment needs the column of segments. Add `by=field`.")
    codes, known = segments
    chosen = {name(segment): rule for segment, rule in match.items()}
    if unknown := [segment for segment in chosen if segment not in known]:
        raise InputError(f"No segment is named {listed(unknown)}. There are {listed(known)}.")
    indexes = [known.index(segment) for segment in chosen]
    rest = np.flatnonzero(~np.isin(codes, indexes))
    return [(chosen[known[i]], np.flatnonzero(codes == i)) for i in indexes] + [(None, rest)]


def _encode(table: Table, column: str, vocabulary: dict[str, int]) -> np.ndarray:
    codes, values = distinct(scalars(table, column))
    texts = (value if isinstance(value, str) else name(value) for value in values)
    ids = [vocabulary.setdefault(text, len(vocabulary)) for text in texts]
    return np.array(ids, dtype=np.int64).take(codes)


def _check_markers(
    table: Table,
    label: str,
    names: Sequence[str],
    answers: np.ndarray,
    truths: np.ndarray,
    rows: np.ndarray,
) -> None:
    """Refuse a label like N/A, unless the model gives that answer too and so it is a class."""
    for code, text in enumerate(names):
        # Among amounts, -100 is a value like any other. Among the names of classes it is padding.
        pads = text == PADDING and _are_classes(names, answers)
        if (pads or text.lower() in MISSING) and not (answers == code).any():
            for row in rows[truths[rows] == code][:1].tolist():
                raise InputError(
                    f"{table.cell(row, label)}: {text!r} could mean that the row was "
                    f"not checked (leave it blank) or that there is no value (write {ABSENT}). "
                    "If it is the true value, use `match=exact`."
                )


def _are_classes(names: Sequence[str], answers: np.ndarray) -> bool:
    """Return whether the answers are words, or numbers that count from about 0."""
    said = [names[code] for code in np.unique(answers)]
    numbers = [text for text in said if _DIGIT.match(text.lstrip("-"))]
    return all(text.isdecimal() and float(text) < 2 * len(said) + 10 for text in numbers)


def _options(rule: str, texts: Sequence[str], sides: list[np.ndarray]) -> list[dict[int, set[Any]]]:
    """Return, for each column, the values that each of its texts may stand for."""
    read = _amounts if rule == "number" else readings
    columns = [{code: read(texts[code]) for code in np.unique(side).tolist()} for side in sides]
    stated = {"date-dmy": {0}, "date-mdy": {1}}.get(rule)
    if rule == "number" and not any("," in texts[code] for column in columns for code in column):
        stated = {0}
    options = []
    for column in columns:
        conventions = stated or conventions_shown(list(column.values())) or {0, 1}
        options.append(
            {code: {two[i] for i in conventions} - {None} for code, two in column.items()}
        )
    return options


def _amounts(text: str) -> tuple[Any, Any]:
    """Return the (number, is a percentage, currency) that `text` is with either decimal mark."""
    currency = CURRENCY.search(text)
    digits, percent = without_percent(CURRENCY.sub("", text, count=1))
    if currency and all(map(_DIGIT.search, (text[: currency.start()], text[currency.end() :]))):
        return None, None
    if digits.startswith("(") and digits.endswith(")"):  # An accountant's minus.
        digits = "-" + trim(digits[1:-1])
    unit = {"€": "EUR", "£": "GBP"}.get(currency[0], currency[0]) if currency else None
    point, comma = (None if x is None else (x, percent, unit) for x in spellings(digits))
    return point, comma


def _equal(answer: Any, truth: Any) -> bool:
    if not isinstance(answer, tuple):
        return bool(answer == truth)
    return answer[:2] == truth[:2] and (answer[2] == truth[2] or None in (answer[2], truth[2]))


def _ambiguous(where: str, rule: str, answer: str, truth: str) -> InputError:
    cause = (
        "which mark is the decimal one. Write numbers without thousands separators."
        if rule == "number"
        else "whether the day or the month comes first. Use `match=date-dmy` or `match=date-mdy`."
    )
    return InputError(
        f"{where}: {answer!r} may or may not be {truth!r}, as the columns do not show {cause}"
    )
