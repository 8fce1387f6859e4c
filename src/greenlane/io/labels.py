"""Join true values to extracted fields, by document and field."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

import numpy as np
import polars as pl

from greenlane import words
from greenlane.errors import InputError
from greenlane.io.cells import names
from greenlane.io.files.records import JsonTable
from greenlane.io.match import ABSENT, is_absent
from greenlane.io.memory import from_memory
from greenlane.io.services import mailwoman
from greenlane.io.table import Table
from greenlane.io.values import fold, name
from greenlane.stats.arrays import Bools
from greenlane.words import listed

KEY_COLUMNS = ("document", "field", "item")
LABEL_COLUMNS = (*KEY_COLUMNS, "label")
MISSED = "missed_field"
_OTHER_FIELDS = "*"
_EXTRA = "(no label of its own)"
_EXTENSION = re.compile(r"(\.(json|pdf|png|jpe?g|tiff?))+(?=(#[0-9]+)?$)", re.IGNORECASE)

Key = tuple[str, str, str]  # Document, field and item.


def join_labels(table: Table, labels: Table, column: str = "label") -> Table:
    """Return the table with the labels' `column`, and notes on what found no partner."""
    if table.find(column):
        raise InputError(f"{table.name} already has a column {column!r}. Rename it to join labels.")
    truths: dict[Key, list[str]] = defaultdict(list)
    for key, label in _truths(labels, column):
        truths[key].append(label)
    numbered = {key[:2] for key in truths if key[2]}
    rows: dict[Key, list[int]] = defaultdict(list)
    documents = []
    for row, (document, field, item) in enumerate(_keys(table)):
        rows[document, field, item if (document, field) in numbered else ""].append(row)
        documents.append(document)
    answers = _values(table, "predicted")
    # In a document with an unlabelled field, an extra row may be unchecked and not wrong.
    partial = {key[0] for key in rows if not any(truths.get(key, ()))}
    partial -= {key[0] for key in truths if key[1] == _OTHER_FIELDS}

    joined: list[str | None] = [None] * table.height
    unlabelled, missed, surplus = [], [], 0
    for key, group in rows.items():
        if values := truths.pop(key, None):
            given = [answers[row] for row in group]
            extra = max(len(given) - len(values), 0)
            paired, spare = _pair(given, values, blank_extras=key[0] in partial)
            extra *= key[0] not in partial
            missed += [key for value in spare if _is_value(value)]
            surplus += extra
        else:
            paired = truths.get((key[0], _OTHER_FIELDS, ""), [""])[:1] * len(group)
        for row, label in zip(group, paired, strict=True):
            joined[row] = label or None
        unlabelled += [key for label in paired if not label]
    missed += [key for key, values in truths.items() for value in values if _is_value(value)]
    if len(unlabelled) == table.height and missed:
        raise InputError(
            f"No label in {labels.name} matches a row of {table.name}. The labels have "
            f"{_shown(missed)}; the rows have {_shown(unlabelled)}. Use the same names."
        )

    notes = [*table.notes, *labels.notes]
    if unlabelled:
        count = words.count(len(unlabelled), "row")
        notes.append(f"{count} without a label, so not checked: {_shown(unlabelled)}.")
    if missed:
        notes.append(
            f"{words.count(len(missed), 'label')} without a row: {_shown(missed)}. "
            "A missed field has no score, so it counts only by making its whole document wrong."
        )
    if surplus:
        notes.append(
            f"{words.count(surplus, 'row')} beyond the number of labels for a repeated field, "
            "each compared with a label that another row has too. For one that was not checked, "
            "add a line with a blank label."
        )
    added = {column: pl.Series(joined, dtype=pl.String)}
    if lacking := {key[0]: key[1] for key in reversed(missed)}:
        added[MISSED] = pl.Series([lacking.get(each) for each in documents], dtype=pl.String)
    wider = table.frame().with_columns(**added) if table.dialect else table.with_columns(added)
    result = from_memory(wider).described_as(table)
    result.paths, result.notes = table.paths + labels.paths, tuple(notes)
    return result


def missed_fields(table: Table) -> Bools | None:
    """Return the rows of documents whose labels have a field that the model missed."""
    if table.find(MISSED) is None:
        return None
    codes, fields = names(table, MISSED)
    return np.asarray(np.array([bool(field) for field in fields])[codes])


def _is_value(label: str) -> bool:
    return bool(label) and not is_absent(label)


def _pair(
    answers: Sequence[str], labels: Sequence[str], *, blank_extras: bool
) -> tuple[list[str], list[str]]:
    """Return a label for every answer, in order, and the labels left over.

    Values are never paired out of order, which would make two swapped answers right. If the
    numbers differ, equal values show where the gaps are. Unless `blank_extras`, an answer beyond
    the labels gets one too, or the right one of two would be kept and the wrong one excused.
    """
    if len(answers) == len(labels):
        return list(labels), []
    paired: list[str] = []
    spare: list[str] = []
    aligned = SequenceMatcher(None, [*map(fold, answers)], [*map(fold, labels)], autojunk=False)
    for _, start, stop, first, last in aligned.get_opcodes():
        own = labels[first:last]
        paired += [*own, *[_EXTRA] * (stop - start)][: stop - start]
        spare += own[stop - start :]
    equal = {fold(label): label for label in labels}
    for place in (place for place, label in enumerate(paired) if label is _EXTRA):
        if spare:  # The alignment passed over a label, so this answer is out of its order.
            wrong = [label for label in spare if fold(label) != fold(answers[place])]
            paired[place] = spare.pop(spare.index(wrong[0])) if wrong else ABSENT
        else:
            paired[place] = "" if blank_extras else equal.get(fold(answers[place]), labels[-1])
    return paired, spare


def _truths(labels: Table, column: str) -> Iterator[tuple[Key, str]]:
    records = [record.value for record in labels.data] if isinstance(labels, JsonTable) else []
    if not records or mailwoman.gold(records[0]) is None:
        yield from zip(_keys(labels), _values(labels, column), strict=True)
        return
    for row, record in enumerate(records):
        if (pairs := mailwoman.gold(record)) is None:
            raise InputError(f"{labels.where(row)}: not a gold address like the first. Remove it.")
        for tag, value in [*pairs, (_OTHER_FIELDS, ABSENT)]:  # Gold lists every component.
            yield _key(name(record["raw"]), name(tag), ""), name(value) or ABSENT


def _keys(table: Table) -> Iterator[Key]:
    items = _texts(table, "item") if table.find("item") else [""] * table.height
    return map(_key, _texts(table, "document"), _texts(table, "field"), items)


def _key(document: str, field: str, item: str) -> Key:
    return _EXTENSION.sub("", document), fold(field), item


def _values(table: Table, column: str) -> list[str]:
    if (cells := table.column(column)).dtype == pl.String:
        return [cell if name(cell) else "" for cell in cells]  # As written, for exact matching.
    return _texts(table, column)


def _texts(table: Table, column: str) -> list[str]:
    codes, distinct = names(table, column)
    return [distinct[code] for code in codes.tolist()]


def _shown(keys: Sequence[Key]) -> str:
    return listed((" ".join(filter(None, key)) for key in dict.fromkeys(keys)), most=3)
