"""Compare answers with true values. Matching may forgive form, but never a different value."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.amounts import Amounts, parse_amounts
from greenlane.io.cells import conventions_shown, scalars, sorted_codes
from greenlane.io.dates import Times, parse_times
from greenlane.io.table import Table
from greenlane.io.texts import coded, folded, named, without_repeats
from greenlane.io.values import MISSING, name, trim
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.tally import dense_codes
from greenlane.words import listed

ABSENT = "(absent)"
PADDING = "-100"  # The label of a token that PyTorch's losses ignore.
MATCHES = ("text", "number", "date", "date-dmy", "date-mdy", "exact")

_ABSENT = (ABSENT, "<absent>")
_TYPOGRAPHY = dict(zip("\u2018\u2019\u201c\u201d\u2010\u2011\u2013", "''\"\"---", strict=True))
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
    answers, truths, texts = _encode(scalars(table, predicted), scalars(table, label))
    names = named(texts)
    absent, blank = _among(names, _ABSENT), (names == "").to_numpy()
    markers = _among(names, [*MISSING, PADDING])
    checked = ~blank[truths]
    answered = ~(blank | absent)[answers]
    same = _alike(texts, answers, truths)
    right = np.where(absent[truths], ~answered, same)

    open_rows = checked & answered & ~absent[truths] & ~same
    for rule, rows in rules:
        if rule == "exact":
            continue
        todo = np.flatnonzero(open_rows) if rows is None else rows[open_rows[rows]]
        _check_markers(table, label, names, markers, answers, truths, todo)
        right[todo] = _alike(names, answers[todo], truths[todo])
        todo = todo[~right[todo]]
        if rule == "text":
            right[todo] = _same_text(names, answers[todo], truths[todo])
        elif rule and len(todo):
            sides = [side if rows is None else side[rows] for side in (answers, truths)]
            may_equal, may_differ = _as_values(rule, texts, sides, answers[todo], truths[todo])
            for row in todo[may_equal & may_differ][:1].tolist():
                said, true = (texts[int(side[row])] for side in (answers, truths))
                raise _ambiguous(table.where(row), rule, said, true)
            right[todo] = may_equal
    form_errors = _forgivable(texts, answers, truths, np.flatnonzero(open_rows & ~right))
    both = checked & answered & ~absent[truths]
    rows = both.sum() if count is None else count @ both
    if (
        match != "exact"
        and not may_all_differ
        and rows >= _ENOUGH_ROWS
        and right[both].mean() < 0.5
    ):
        given = [_used(names, side[both]) for side in (answers, truths)]
        if cause := _mismatch(given[0], given[1], none_right=not right[both].any()):
            said, true = (listed(side.sort(), 3) for side in given)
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


def _among(names: pl.Series, words: Collection[str]) -> Bools:
    return names.str.contains(f"(?i)^(?:{'|'.join(map(pl.escape_regex, words))})$").to_numpy()


def _used(texts: pl.Series, codes: Ints) -> pl.Series:
    return texts.gather(dense_codes(codes, len(texts))[0]).unique()


def _mismatch(said: pl.Series, true: pl.Series, *, none_right: bool) -> str | None:
    """Return why the two columns seem to name their classes in different ways, if they do."""
    if none_right and not said.is_in(true.implode()).any():
        return "share no value"
    from_zero, from_one = (
        pl.int_range(start, start + len(said), eager=True).cast(pl.String) for start in (0, 1)
    )
    for ours, theirs, first in ((from_zero, from_one, 0), (from_one, from_zero, 1)):
        if 1 < len(said) == len(true) and all(
            x.is_in(y.implode()).all() for x, y in ((said, ours), (true, theirs))
        ):
            return f"count from {first} and from {1 - first}"
    return None


def _alike(texts: pl.Series, first: Ints, second: Ints) -> Bools:
    if len(texts) < len(first):
        codes = coded(texts)[0]
        return np.asarray(codes[first] == codes[second])
    return (texts.gather(first) == texts.gather(second)).to_numpy()


def _same_text(texts: pl.Series, first: Ints, second: Ints) -> Bools:
    used, places = dense_codes(np.r_[first, second], len(texts))
    plain = folded(texts.gather(used)).str.replace_many(_TYPOGRAPHY)
    return _alike(plain, places[: len(first)], places[len(first) :])


def _as_values(
    rule: str, texts: pl.Series, sides: list[Ints], first: Ints, second: Ints
) -> tuple[Bools, Bools]:
    """Compare pairs as numbers or dates, in the conventions that each of the `sides` shows."""
    used, places = dense_codes(np.concatenate(sides), len(texts))
    texts = texts.gather(used)
    values = parse_amounts(texts) if rule == "number" else parse_times(texts)
    stated = {"date-dmy": {0}, "date-mdy": {1}}.get(rule)
    if rule == "number" and not texts.str.contains(",", literal=True).any():
        stated = {0}
    ours, theirs = (
        stated or conventions_shown(values.readable[:, side]) or {0, 1}
        for side in np.split(places, 2)
    )
    place = np.zeros(used[-1] + 1, np.intp)
    place[used] = np.arange(len(used))
    return _outcomes(values, place[first], place[second], ours, theirs)


def _outcomes(
    values: Amounts | Times,
    first: Ints,
    second: Ints,
    ours: Collection[int] = (0, 1),
    theirs: Collection[int] = (0, 1),
) -> tuple[Bools, Bools]:
    """Return whether each pair may be equal, and whether it may differ, in those conventions."""
    allowed, readable = np.ix_(list(ours), list(theirs)), values.readable
    read = (readable[:, None, first] & readable[:, second])[allowed]
    equal = values.equal(first, second)[allowed]
    return np.any(read & equal, axis=(0, 1)), np.any(read & ~equal, axis=(0, 1))


def _forgivable(texts: pl.Series, answers: Ints, truths: Ints, errors: Ints) -> Ints:
    """Return the errors whose two sides are the same text, number or date, however it is read."""
    if not len(errors):
        return errors
    used, places = dense_codes(np.r_[answers[errors], truths[errors]], len(texts))
    ranks, texts = _ranked(texts.gather(used))  # So that the rows' order has no say in the sample.
    said, true = ranks[places].reshape(2, -1)
    pairs, pair = np.unique(said * len(texts) + true, return_inverse=True)
    looked, found = slice(None, None, len(pairs) // _MOST_LOOKED_AT + 1), np.zeros(len(pairs), bool)
    texts = texts.gather(np.concatenate(np.divmod(pairs[looked], len(texts))))
    first, second = np.arange(len(texts)).reshape(2, -1)
    found[looked] = _same_text(texts, first, second)
    if texts.str.contains(r"\d").any():
        for values in (parse_amounts(texts), parse_times(texts)):
            may_equal, may_differ = _outcomes(values, first, second)
            found[looked] |= may_equal & ~may_differ
    return np.asarray(errors[found[pair]])


def _ranked(texts: pl.Series) -> tuple[Ints, pl.Series]:
    """Return each text's place among the distinct ones in order, and those."""
    ranks = texts.rank("dense").to_numpy().astype(np.intp) - 1
    example = np.empty(ranks.max() + 1, np.intp)
    example[ranks] = np.arange(len(ranks))
    return ranks, texts.gather(example)


def is_absent(text: str) -> bool:
    """Return whether a cell says that the page holds no such value."""
    return trim(text).lower() in _ABSENT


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


def _encode(answers: pl.Series, truths: pl.Series) -> tuple[Ints, Ints, pl.Series]:
    """Return each cell's place among the texts of both columns, and those texts."""

    def own(cells: pl.Series) -> tuple[Ints, pl.Series]:
        if cells.dtype in (pl.String, pl.Categorical, pl.Enum):
            return without_repeats(cells.cast(pl.String))
        codes, values = sorted_codes(cells)
        return codes, named(values)

    (first, said), (second, true) = own(answers), own(truths)
    return first, second + len(said), pl.concat([said, true], rechunk=True)


def _check_markers(
    table: Table,
    label: str,
    names: pl.Series,
    markers: Bools,
    answers: Ints,
    truths: Ints,
    rows: Ints,
) -> None:
    """Refuse a label like N/A, unless the model gives that answer too and so it is a class."""
    if not len(rows := rows[markers[truths[rows]]]):
        return
    values = _used(names, answers[markers[answers]]).to_list()
    # Among amounts, -100 is a value like any other. Among the names of classes it is padding.
    values += [PADDING] * (not _are_classes(names, answers))
    for row in rows[~names.gather(truths[rows]).is_in(values).to_numpy()][:1].tolist():
        raise InputError(
            f"{table.cell(row, label)}: {names[int(truths[row])]!r} could mean that the row was "
            f"not checked (leave it blank) or that there is no value (write {ABSENT}). "
            "If it is the true value, use `match=exact`."
        )


def _are_classes(names: pl.Series, answers: Ints) -> bool:
    """Return whether the answers are words, or numbers that count from about 0."""
    said = _used(names, answers)
    numbers = said.filter(said.str.contains("^-*[0-9]"))
    small = numbers.cast(pl.Float64, strict=False) < 2 * len(said) + 10
    return bool((numbers.str.contains("^[0-9]+$") & small).all())


def _ambiguous(where: str, rule: str, answer: str, truth: str) -> InputError:
    cause = (
        "which mark is the decimal one. Write numbers without thousands separators."
        if rule == "number"
        else "whether the day or the month comes first. Use `match=date-dmy` or `match=date-mdy`."
    )
    return InputError(
        f"{where}: {answer!r} may or may not be {truth!r}, as the columns do not show {cause}"
    )
