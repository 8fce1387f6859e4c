"""Read a classifier's table as rows of its top answer, with the logits and labels kept beside."""

from dataclasses import replace

import msgspec
import numpy as np

from greenlane import words
from greenlane.checks.columns import rows_of
from greenlane.checks.rows import ClassOutputs, Rows
from greenlane.checks.worksheets.ticket import TICKET
from greenlane.engines.lines import Lines
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.class_scores import (
    UNKNOWN,
    UNLABELLED,
    Kind,
    Logits,
    class_columns,
    class_names,
    is_single,
    read_labels,
    read_logits,
)
from greenlane.io.opening import open_for
from greenlane.io.roles import Columns, Roles, resolve
from greenlane.io.table import Data, Table
from greenlane.policy.classes import ClassScores, own_scores
from greenlane.policy.schema import Classes
from greenlane.stats.arrays import Ints
from greenlane.stats.classes.logits import row_sums
from greenlane.stats.tally import UNCHECKED
from greenlane.words import listed

_SATURATED = (
    "The margins are so wide that the model's own top probability is often exactly 1, which hides "
    "their order. The calibrated probability from `fit` keeps it."
)


def has_classes(roles: Roles) -> bool:
    return bool(roles.get("probs") or roles.get("logits"))


def verdicts(predicted: Ints, label: Ints) -> Ints:
    return np.where(label == UNLABELLED, UNCHECKED, predicted == label).astype(np.int8)


def gather_classes(data: Data, roles: Roles) -> Rows:
    table = open_for(data, roles, None)
    if not table.height:
        raise InputError(f"{table.name} has no rows.")
    columns = resolve(table, roles)
    return class_rows(table, columns, roles, read_classifier(table, columns))


def columns_by_class(table: Table, columns: Columns) -> dict[str, str]:
    """Return the columns that hold the scores, each with its class."""
    found = class_columns(table, columns.probs or columns.logits or "")
    found.pop(columns.label or "", None)
    return found


def read_classifier(table: Table, columns: Columns) -> ClassScores:
    kind: Kind = "probs" if columns.probs else "logits"
    found = list(columns_by_class(table, columns))
    scores = own_scores(read_logits(table, found, kind))
    if not table.find(TICKET):  # Worksheets can be read only in the way that they were drawn.
        _refuse_other_kind(table, found, kind, scores.logits)
    return scores


def class_rows(
    table: Table, columns: Columns, roles: Roles, scores: ClassScores, lines: Lines | None = None
) -> Rows:
    """`lines` says what each row of `table` stands for, if it is more than itself."""
    assert columns.label is not None
    found, logits = columns_by_class(table, columns), scores.logits.values
    names = class_names(table, found, scores.logits, columns.label)
    label = read_labels(table, columns.label, names, single=is_single(table, tuple(found)))
    if (
        names[0] == "0"
        and str(len(names)) in cells.names(table, columns.label)[1]
        and 0 not in label
    ):
        raise InputError(
            f"The labels in {columns.label!r} seem to count from 1, but the {len(names)} classes "
            "count from 0. Subtract 1, or give a column per class."
        )
    predicted = logits.argmax(axis=1)
    rows = rows_of(table, columns, roles, scores, verdict=verdicts(predicted, label), lines=lines)
    if unknown := rows.number(label[rows.positions] == UNKNOWN):
        codes, labels = cells.names(table, columns.label)
        strangers = listed([labels[code] for code in np.unique(codes[label == UNKNOWN])], 3)
        note = (
            f"The model lacks the true class of {words.count(unknown, 'row')}, counted as wrong: "
            f"{strangers}."
        )
        rows = rows.noted(note)
    read = scores.logits
    layout = Classes(
        kind="probs" if columns.probs else "logits",
        names=tuple(names),
        columns=tuple(found),
        sums_to_one=read.sums_to_one,
        by_name=read.names is not None,
        wide=read.wide,
    )
    saturates = bool(read.wide and np.average(rows.rank == 1, weights=rows.count) > 0.3)
    outputs = ClassOutputs(
        layout=layout, logits=logits, label=label, predicted=predicted, saturates=saturates
    )
    return replace(rows, classes=outputs).noted(*[_SATURATED] * saturates)


def by_answer(rows: Rows) -> Rows:
    """Return the rows in a segment for each class that the model answers with."""
    assert rows.classes is not None
    layout = msgspec.structs.replace(rows.classes.layout, by_answer=True)
    return replace(rows, classes=replace(rows.classes, layout=layout)).with_segments(
        rows.classes.predicted[rows.positions], [(name,) for name in layout.names]
    )


def _refuse_other_kind(table: Table, columns: list[str], kind: Kind, read: Logits) -> None:
    """Refuse logits that were given as probabilities, and the reverse."""
    if read.values.shape[1] < 2:
        raise InputError(
            f"Column {columns[0]!r} names only one class. Give every class's score, or give the "
            "top one as `score` with `predicted`."
        )
    if kind == "probs":
        if len(read.fault.rows) > table.height / 2:
            remedy = "If these are logits, give them as `logits`; if percents, divide by 100."
            remedy = remedy if read.fault.out_of_range else "Correct the column."
            raise read.fault.error(table, remedy)
        return
    values = read.values[:1000][read.usable[:1000]]
    values = np.where(np.isneginf(values), 0, values)  # Classes that a ranked list leaves out.
    if len(np.unique(values)) < 10 or values.min() < 0:
        return
    if is_single(table, columns):
        totals = [1] if values.max() <= 1 else []
    else:
        totals = [n for n in (1, 100) if np.all(np.abs(row_sums(values) / n - 1) < 0.03)]
    if totals:
        raise InputError(
            f"The scores in {listed(columns, 3)} are probabilities, not logits. "
            f"{'Give' if totals == [1] else 'Divide them by 100 and give'} them as `probs`."
        )
