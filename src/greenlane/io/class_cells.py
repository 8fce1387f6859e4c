"""Read a column whose cells each hold every class's score: an array, a mapping or a ranked list."""

import ast
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.objects import series
from greenlane.io.scores import Fault
from greenlane.io.table import Table
from greenlane.io.values import BLANK, fold, name, number
from greenlane.stats.arrays import Bools, Floats
from greenlane.words import listed

MAX_CLASSES = 20_000
_NAME_KEYS = ("label", "class", "class_name", "name", "category", "intent", "tag", "key")
_SCORE_KEYS = ("score", "probability", "prob", "confidence", "logit", "value")
_OPENS = r"^\s*(?:[\[({]|array\(|tensor\()"
_PRINTED_ARRAY = re.compile(r"(?:tensor\()?\[+([^\[\]{}()'\"]*)\]+(?:(?:, \w+=.*)?\))?")
_NUMPY_CALL = re.compile(r"(?:np\.\w+|array)\(([^()]*?)(?:,\s+dtype=\w+)?\)")

Cell = list[float] | dict[str, float]


@dataclass(frozen=True, slots=True)
class ClassCells:
    """A column of `values` per class, with NaN throughout a row that is blank or at fault."""

    values: Floats
    faults: Sequence[Fault] = ()
    names: tuple[str, ...] | None = None  # If the cells name their classes.
    unlisted: Bools | None = None  # The classes that a row leaves out, which hold NaN.


def limit_classes(classes: int) -> None:
    if classes > MAX_CLASSES:
        raise InputError(f"There are {classes:,} classes, and the limit is {MAX_CLASSES:,}.")


def holds_classes(table: Table, column: str) -> bool:
    """Return whether the cells hold several scores, and not one number."""
    if table.matrix(column) is not None:
        return True
    cells = _cells(table, column)
    if cells.dtype != pl.String:
        return cells.dtype.is_nested()
    return cells.str.contains(_OPENS).sum() > cells.str.contains(r"^[\s+.\d-]*\d").sum()


def _cells(table: Table, column: str) -> pl.Series:
    cells = table.column(column)
    return series(cells.to_list()) if cells.dtype == pl.Object else cells


def read_class_cells(table: Table, column: str, classes: Sequence[str] | None) -> ClassCells:
    """Read the column. With `classes`, each cell must name its own, and all from among those."""
    if (matrix := table.matrix(column)) is not None and classes is None:
        if matrix.dtype.kind not in "iuf" or not matrix.shape[1]:
            raise InputError(f"Column {column!r} must hold one number per class in every row.")
        return ClassCells(matrix)
    read: dict[int, Cell] = {}
    unread = []
    for row, cell in enumerate(_cells(table, column).to_list()):
        try:
            if scores := _scores(_decoded(cell) if isinstance(cell, str) else cell):
                read[row] = scores
        except (ValueError, TypeError, SyntaxError, RecursionError, MemoryError):
            unread.append(row)
    mappings = {row: cell for row, cell in read.items() if isinstance(cell, dict)}
    if classes is None and 2 * len(mappings) <= len(read):
        arrays = {row: cell for row, cell in read.items() if row not in mappings}
        width = int(np.bincount([len(cell) for cell in arrays.values()] or [1]).argmax())
        kept = [row for row, cell in arrays.items() if len(cell) == width]
        values = np.full((table.height, width), np.nan)
        values[kept] = np.reshape([arrays[row] for row in kept], (len(kept), width))
        names, unlisted, expected = None, None, "a list or mapping with one number per class"
    else:
        names = tuple(classes or sorted({key for cell in mappings.values() for key in cell}))
        limit_classes(len(names))
        place = {key: index for index, key in enumerate(names)}
        kept = [row for row, cell in mappings.items() if cell.keys() <= place.keys()]
        values = np.full((table.height, len(names)), np.nan)
        unlisted = np.zeros(values.shape, bool)
        unlisted[kept] = True
        for row in kept:
            at = [place[key] for key in mappings[row]]
            values[row, at], unlisted[row, at] = list(mappings[row].values()), False
        expected = f"a score for each class by name, among {listed(names, 5)}"
    at_fault = np.array(sorted({*unread, *read} - {*kept}), np.intp)
    return ClassCells(values, [Fault(column, at_fault, expected)], names, unlisted)


def _decoded(text: str) -> Any:
    """Return the value of JSON, or of an array or other value as Python prints it."""
    try:
        return msgspec.json.decode(text)
    except msgspec.DecodeError:
        text = _NUMPY_CALL.sub(r"\1", text.strip())
    if fold(text) in BLANK:
        return None
    if array := _PRINTED_ARRAY.fullmatch(text):
        return [float(part) for part in array[1].replace(",", " ").split()]
    return ast.literal_eval(text)


def _scores(cell: Any) -> Cell:
    """Return a cell's scores in order, or by class. Raises ValueError or TypeError for others."""
    if cell is None:
        return []
    if isinstance(cell, Mapping):
        if "labels" in cell and "scores" in cell:
            return _named(list(zip(cell["labels"], cell["scores"], strict=True)))
        is_entry = any(isinstance(cell.get(key), str) for key in _NAME_KEYS)
        return _named([_entry(cell)] if is_entry else list(cell.items()))
    if not cell or not isinstance(cell[0], list | tuple | Mapping):
        return [number(score)[0] for score in cell]
    if len(cell) == 2 and not isinstance(cell[0], Mapping) and {*map(type, cell[0])} == {str}:
        return _named(list(zip(*cell, strict=True)))  # The names, and then their scores.
    if len(cell) == 1 and not isinstance(cell[0], Mapping) and str not in map(type, cell[0]):
        return _scores(cell[0])  # A batch of one row.
    return _named([_entry(entry) for entry in cell])


def _entry(entry: Any) -> tuple[Any, Any]:
    """Return the class and the score in one entry of a ranked list."""
    if isinstance(entry, Mapping):
        by_name = [
            [entry[key] for key in keys if key in entry] for keys in (_NAME_KEYS, _SCORE_KEYS)
        ]
        if all(by_name):
            return by_name[0][0], by_name[1][0]
        entry = entry.values()
    first, second = entry
    label, score = (second, first) if isinstance(second, str) else (first, second)
    if not isinstance(label, str) and label % 1:
        raise TypeError(label)
    return label, score


def _named(pairs: list[tuple[Any, Any]]) -> dict[str, float]:
    # A struct column has a null for each class that the row leaves out.
    pairs = [(label, score) for label, score in pairs if score is not None]
    scores = {name(label): number(score)[0] for label, score in pairs}
    if len(scores) < len(pairs) or "" in scores:
        raise ValueError(pairs)
    return scores
