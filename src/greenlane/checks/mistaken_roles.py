"""Notice a score that is plainly not what its role says, before it gives a confident figure."""

from dataclasses import replace

import numpy as np

from greenlane.checks.rows import Rows
from greenlane.errors import InputError
from greenlane.io import cells

_ENOUGH_ROWS = 10


def vet_score(rows: Rows) -> Rows:
    """Return the rows, with a note if the scale is in doubt."""
    named, score = rows.columns, rows.rank
    if named.score and named.predicted and named.label:
        _refuse_chance_of_one_class(rows, named.score, named.predicted, named.label)
    if rows.axis.scale == "logit" and len(score) >= 3 * _ENOUGH_ROWS:
        low, high = sorted(rows.axis.flip(float(end)) for end in (score.min(), score.max()))
        if 0 <= low < high <= 1:
            note = (
                f"Every score in {named.score!r} is from 0 to 1. If they are probabilities, leave "
                "out `scale=logit`, which misreads what they claim."
            )
            return replace(rows, notes=(*rows.notes, note))
    return rows


def _refuse_chance_of_one_class(rows: Rows, column: str, predicted: str, label: str) -> None:
    """Of two answers, the one that is given cannot always be the less likely."""
    if rows.table.column(predicted).head(100).n_unique() > 3:
        return
    codes, names = cells.names(rows.table, predicted)
    answers = [code for code, name in enumerate(names) if name]
    if len(answers) != 2 or len(set(cells.names(rows.table, label)[1]) - {""}) > 2:
        return
    given = {names[code]: codes[rows.positions] == code for code in answers}
    if not all(each.any() for each in given.values()):
        return
    low, high = sorted(given, key=lambda name: rows.rank[given[name]].min())
    below, above = rows.rank[given[low]], rows.rank[given[high]]
    unlikely = given[low] & (rows.rank < rows.axis.rank(np.zeros(1)))
    count = np.ones(len(unlikely)) if rows.count is None else rows.count
    if count @ unlikely >= max(_ENOUGH_ROWS, count @ given[low] / 2) and below.max() <= above.min():
        role = "probs" if rows.axis.is_probability else "logits"
        remedy = f"rename it 'p_{high}' and use `{role}=p_{high}`"
        if (low, high) in (("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes")):
            remedy = f"use `{role}={column}`"
        raise InputError(
            f"{predicted!r} is {high!r} just where {column!r} is high, so that is the chance of "
            f"{high!r} and not how sure the answer is. To judge the answers, {remedy} with "
            f"`label={label}` alone. To judge the chance of the event, use `outcome`."
        )
