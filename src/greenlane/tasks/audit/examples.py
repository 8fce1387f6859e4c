"""Single rows worth a look. Their values appear in a result only on request."""

from collections.abc import Sequence

import numpy as np

from greenlane.checks.rows import Rows
from greenlane.io import cells
from greenlane.results.audit import Example
from greenlane.stats.arrays import Ints

_MOST = 10
_MOST_COLUMNS = 12
_MOST_CHARACTERS = 200


def confident_errors(rows: Rows) -> tuple[Example, ...]:
    """Return the wrong rows that have the safest scores."""
    if rows.count is not None:
        return ()
    wrong = np.flatnonzero(rows.wrong)
    surest = wrong[np.argsort(-rows.rank[wrong], kind="stable")[:_MOST]]
    named = rows.columns
    first = (named.score, named.predicted, named.label, *named.by, *named.cluster)
    columns = list(dict.fromkeys([*filter(None, first), *rows.table.columns]))
    return _examples(rows, rows.positions[surest], columns[:_MOST_COLUMNS])


def form_only_examples(rows: Rows) -> tuple[Example, ...]:
    """Return pairs that differ only in form: first those that count as errors, then the others."""
    if rows.form_only is None or rows.form_errors is None:
        return ()
    columns = [rows.columns.predicted or "", rows.columns.label or ""]
    return _examples(
        rows, np.r_[rows.form_errors[: 3 * _MOST], rows.form_only[: 2 * _MOST]], columns
    )


def _examples(rows: Rows, positions: Ints, columns: Sequence[str]) -> tuple[Example, ...]:
    table = rows.table.take(positions)
    usable = [column for column in columns if table.columns.count(column) == 1]
    values = {column: table.column(column).to_list() for column in usable}
    return tuple(
        Example(
            where=table.where(row),
            values={column: _text(cell[row]) for column, cell in values.items()},
        )
        for row in range(len(positions))
    )


def _text(value: object) -> str:
    text = value if isinstance(value, str) else cells.name(value)
    return text if len(text) <= _MOST_CHARACTERS else text[: _MOST_CHARACTERS - 1] + "…"
