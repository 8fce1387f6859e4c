"""Read what checkers wrote: a yes or no, the true value, or that they cannot tell."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.match import compare, is_absent
from greenlane.io.roles import CONVENTIONAL, fitting, plain_name
from greenlane.io.scores import Fault
from greenlane.io.table import Table
from greenlane.io.values import NOT_A_FLAG, SPACES, flag, fold
from greenlane.lane.intake import texts
from greenlane.lane.terms import Terms
from greenlane.lane.units import GIVEN_UP
from greenlane.stats.arrays import Ints
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG
from greenlane.words import listed

CORRECT, TRUE_VALUE, CANNOT_TELL, UNDO = "correct", "true_value", "cannot tell", "undo"
WITHDRAWN = -3  # Recorded as UNCHECKED.
_WORDS = dict.fromkeys([CANNOT_TELL, "can't tell", "give up", "given up", "unreadable"], GIVEN_UP)
_WORDS[UNDO] = WITHDRAWN


@dataclass(frozen=True, kw_only=True)
class Entries:
    """The rows of `table` in which something was entered."""

    table: Table
    rows: Ints  # Their places in the whole table.
    said: Ints  # By the column of yes and no; UNCHECKED where only a true value is given.
    values: pl.Series  # The true values as they were typed, or null.
    blank: int  # Rows that were left out.


def read_entries(table: Table, correct: str | None, label: str | None, own: set[str]) -> Entries:
    """Find the verdicts. `own` are the batches' columns, where a `label` may be the model's."""
    correct = correct or _only(
        table,
        "correct",
        verdict_columns(table) or [c for c in fitting(table, "correct") if c not in own],
    )
    label = label or _only(table, "label", [c for c in fitting(table, "label") if c not in own])
    if correct is None and label is None:
        raise InputError(
            f"{table.name} has no verdicts: it has {listed(table.columns)}. Add a column "
            f"{CORRECT!r} with yes or no, or {TRUE_VALUE!r}, or name one with `correct=COLUMN` or "
            "`label=COLUMN`."
        )
    said = np.full(table.height, UNCHECKED, np.int8) if correct is None else _said(table, correct)
    values = pl.repeat(None, table.height, dtype=pl.String, eager=True)
    if label is not None:
        typed = cells.scalars(table, label)
        typed = typed.str.strip_chars(SPACES) if typed.dtype == pl.String else texts(table, label)
        values = typed.replace("", None)
    rows = np.flatnonzero((said != UNCHECKED) | values.is_not_null().to_numpy())
    return Entries(
        table=table.take(rows),
        rows=rows,
        said=said[rows],
        values=values.gather(rows),
        blank=table.height - len(rows),
    )


def verdict_columns(table: Table) -> list[str]:
    """Return the columns whose names leave no doubt, as `ok` and `right` do."""
    return [
        name for name in table.columns if plain_name(name) in CONVENTIONAL["correct"][0].split()
    ]


def _only(table: Table, role: str, found: list[str]) -> str | None:
    if len(found) > 1:
        raise InputError(f"{table.name} has {listed(found)}. Choose one with `{role}=COLUMN`.")
    return next(iter(found), None)


def _said(table: Table, column: str) -> Ints:
    codes, values = cells.distinct(cells.scalars(table, column))
    words = [fold(x).replace("\u2019", "'") if isinstance(x, str) else None for x in values]
    read = [_WORDS.get(word or "", flag(x)) for word, x in zip(words, values, strict=True)]
    said = np.array(read, np.int8)[codes]
    if len(faulty := np.flatnonzero(said == NOT_A_FLAG)):
        raise Fault(column, faulty, f"yes, no or {CANNOT_TELL!r}").error(
            table, "Nothing was recorded. Correct it, and record the file again."
        )
    return np.asarray(said)


def judge(entries: Entries, answers: Table | None, terms: Terms) -> Ints:
    """Return each entry's verdict. `answers` has the lane's own 'answer' and segments for them."""
    said, table, typed = entries.said.copy(), entries.table, entries.values.is_not_null().to_numpy()
    if answers is None:
        for row in np.flatnonzero(typed & (said != WRONG))[:1].tolist():
            raise InputError(
                f"{table.where(row)} has a true value, but the lane knows no column with the "
                f"model's answer to compare it with. Put no in {CORRECT!r}, or clear the value."
            )
    elif typed.any():
        answer = answers.column("answer")
        pairs = Table.of(pl.DataFrame({"answer": answer, "true value": entries.values}))
        pairs.where, segments = table.where, None
        if isinstance(terms.match, dict):
            segments = cells.names(answers, "segment")
        compared = compare(
            pairs, "answer", "true value", match=terms.match, segments=segments, may_all_differ=True
        )
        same = (texts(pairs, "answer") == texts(pairs, "true value")).to_numpy()
        odd = np.where(
            said == RIGHT, compared.correct == WRONG, (said != UNCHECKED) & (same | (said != WRONG))
        )
        for row in np.flatnonzero(typed & odd)[:1].tolist():
            raise InputError(
                f"{table.where(row)}: the verdict does not agree with the true value "
                f"{listed([entries.values[row]])}, as the answer was {listed([answer[row]])}. "
                "Nothing was recorded. Change one of the two."
            )
        said = np.where(said == UNCHECKED, compared.correct, said)
    return np.where(said == WITHDRAWN, UNCHECKED, said).astype(np.int8)


def corrected(answers: pl.Series, verdicts: Ints, values: pl.Series) -> pl.Series:
    """Return the answers with the true values put in. An error without one is left blank."""
    distinct = values.drop_nulls().unique().to_list()
    values = values.replace([value for value in distinct if is_absent(value)], None)
    wrong = pl.Series(verdicts == WRONG)
    fitted = _as_type(values, answers.dtype)
    if fitted is None:
        fitted, answers = (
            values,
            texts(Table.of(answers.to_frame()), answers.name).replace("", None),
        )
    return fitted.zip_with(wrong, answers)


def _as_type(values: pl.Series, dtype: pl.DataType) -> pl.Series | None:
    """Return the values in the answers' type, if that changes none of them."""
    if dtype == pl.String:
        return values
    if not values.count():
        return pl.Series(dtype=dtype).clear(len(values))
    if dtype == pl.Boolean:
        cast = values.replace_strict({"true": True, "false": False}, default=None)
    elif dtype == pl.Date:
        cast = values.str.to_date("%Y-%m-%d", strict=False)
    elif dtype.is_numeric() or dtype in (pl.Categorical, pl.Enum):
        cast = values.cast(dtype, strict=False)
    else:
        return None
    both = Table.of(pl.DataFrame({"typed": values, "cast": cast}))
    typed = texts(both, "typed")
    if dtype.is_float():
        typed = typed.str.replace(r"(\.\d*[1-9])0+$", "${1}")
    return cast if (typed == texts(both, "cast")).all() else None
