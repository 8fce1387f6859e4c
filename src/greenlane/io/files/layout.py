"""Find the table in a sheet or text file: its header, and the rows that are not data."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fnmatch import fnmatchcase
from functools import cached_property

import numpy as np
import polars as pl

from greenlane import words
from greenlane.io.dtypes import is_score_like
from greenlane.io.values import BLANK, fold, spellings, title_key, trim, without_percent
from greenlane.words import listed

HEADER_ROWS = 100
_FOOTER_ROWS = 10
_FILLER = " \t\r\n\xa0-"  # A row of dashes is a rule, or says that there are no units.
_UNIT = re.compile(r"\D{1,8}")
_TOTAL = re.compile(
    r"(grand |sub)?(totals?|totale|totaal|totalt|totaux|sum|summe|summa|somme|suma|gesamt\w*|"
    r"ergebnis|average|mean|mittelwert|moyenne|promedio|gemiddelde)( général| general)? ?:?"
)


@dataclass(frozen=True)
class Wanted:
    """The column names that the user gave, and the conventional ones."""

    needs: Collection[str] = ()
    hints: Collection[str] = ()

    @cached_property
    def _hint_keys(self) -> set[str]:
        return set(map(title_key, self.hints))

    def fit(self, row: Sequence[str]) -> tuple[int, int, bool]:
        """Return how many needs and hints a row holds, and whether it has several names."""
        cells = set(map(title_key, row)) - {""}
        needs = sum(
            any(cell == need or fnmatchcase(cell, need) for cell in cells)
            for need in map(title_key, self.needs)
        )
        # "correct" is a conventional name but also a value, so a row of data can hold a hint.
        if any(map(_is_number, cells)):
            return needs, 0, False
        hints = len(cells & self._hint_keys)
        return needs, hints, sum(map(bool, map(trim, row))) > 1

    def header(self, rows: Sequence[Sequence[str]]) -> int:
        """Return the position of the first row that fits best."""
        fits = [(*self.fit(row), any(map(trim, row))) for row in rows]
        return fits.index(max(fits))


def _figure(text: str) -> Decimal | None:
    """Return the number in a cell; of two readings, the smaller."""
    readings = spellings(without_percent(text)[0])
    return min((x for x in readings if x is not None), key=abs, default=None)


def _is_number(text: str) -> bool:
    return _figure(text) is not None


class RowFilter:
    """Finds the rows of data under a header, in one part of a table after another."""

    def __init__(self, header: Sequence[str], rows_above: int, wanted: Wanted) -> None:
        needs = set(map(title_key, wanted.needs))
        self._header, self._is_first = header, True
        self._named = [i for i, x in enumerate(header) if is_score_like(x) or title_key(x) in needs]
        self._top = [f"{words.count(rows_above, 'row')} above the header"] if rows_above else []
        self._counts: Counter[str] = Counter()
        self._bottom: list[str] = []

    def kept(self, cells: pl.DataFrame, *, is_last: bool = True) -> np.ndarray | None:
        """Return the positions of the rows of data in the next part, or None if all are."""
        blank = _matching(cells, [""] * cells.width)
        repeats = _matching(cells, self._header) if cells.width > 1 else blank[:0]
        self._counts.update({"blank row": len(blank), "repeated header": len(repeats)})
        if units := _units(cells, self._named) if self._is_first else []:
            self._top.append(f"a row of units ({listed(filter(None, _texts(cells, 0)))})")
        if footer := _footer(cells, blank, self._named) if is_last else []:
            starts = listed(next(filter(None, _texts(cells, row))) for row in footer)
            count = words.count(len(footer), "total or note row")
            self._bottom.append(f"{count} at the end ({starts})")
        self._is_first = False
        dropped = np.concatenate([units, blank, repeats, footer]).astype(np.int64)
        return np.delete(np.arange(cells.height), dropped) if len(dropped) else None

    def notes(self, name: str) -> tuple[str, ...]:
        """Say what has been left out."""
        inside = [words.count(rows, kind) for kind, rows in self._counts.items() if rows]
        left_out = [*self._top, *inside, *self._bottom]
        return (f"{name}: left out {', '.join(left_out)}.",) if left_out else ()


def _matching(cells: pl.DataFrame, row: Sequence[str]) -> np.ndarray:
    """Return the positions of the rows that equal `row`, apart from filler."""
    rows = None
    for column, text in zip(cells, row, strict=True):
        if rows is None:  # Trimming millions of cells is slow, so narrow the rows down first.
            # Text that starts with a space or a dash sorts before ".".
            rows = (column == text if text else (column < ".").fill_null(True)).arg_true()
        if rows.is_empty():
            break
        found = column.gather(rows).str.strip_chars(_FILLER).fill_null("")
        rows = rows.filter(found == text.strip(_FILLER))
    return np.empty(0, np.int64) if rows is None else rows.to_numpy().astype(np.int64)


def _texts(cells: pl.DataFrame, row: int) -> list[str]:
    return [trim(cell or "") for cell in cells.row(row)]


def _units(cells: pl.DataFrame, named: list[int]) -> list[int]:
    """Return [0] if the first row has no score, and only symbols such as $ or kg above numbers."""
    top = [_texts(cells, row) for row in range(min(cells.height, 6))]
    marked = [i for row in top[:1] for i, text in enumerate(row) if text.strip(_FILLER)]
    are_units = (
        i not in named
        and _UNIT.fullmatch(top[0][i])
        and fold(top[0][i]) not in BLANK
        and all(_is_number(row[i]) for row in top[1:])
        for i in marked
    )
    return [0] if named and marked and len(top) > 2 and all(are_units) else []


def _footer(cells: pl.DataFrame, blank: np.ndarray, named: list[int]) -> list[int]:
    """Return the positions of the totals and notes under the table.

    `named` are the columns that may hold the score. If none holds numbers, any column may.
    """
    start = max(cells.height - 200 - len(blank), 0)
    filled = np.setdiff1d(np.arange(start, cells.height), blank).tolist()
    footer: list[int] = []
    while len(filled) > 1 and len(footer) < _FOOTER_ROWS:
        row = filled.pop()
        texts = _texts(cells, row)
        place, first = next(((i, text) for i, text in enumerate(texts) if text), (0, ""))
        is_total = _TOTAL.fullmatch(fold(first))
        is_note = len(texts) > 1 and not any(texts[1:]) and not _is_number(first)
        if not first or not (is_total or is_note):
            break
        # "total" is also the name of a field on an invoice, so the word alone proves nothing.
        body = [above for i in filled if len(list(filter(None, above := _texts(cells, i)))) > 1]
        apart = bool(np.any((blank > filled[max(-len(filled), -3)]) & (blank < row)))
        if is_total:
            body = [above for above in body if not _TOTAL.fullmatch(fold(above[place]))]
            figures = [[_figure(x[i]) for x in body] for i in range(len(texts))]
            numeric = [i for i, x in enumerate(figures) if any(x) or _is_number(texts[i])]
            scores = [i for i in numeric if i in named] or numeric
            if any(_is_score(_figure(texts[i]), figures[i]) for i in scores):
                break
            # A row of data may lack its score, and its answer with it.
            gaps = {i for i, text in enumerate(texts) if not text and all(x[i] for x in body)}
            has_gap = gaps - set(scores) and any(map(_is_number, texts))
            misplaced = all(_is_number(above[place]) for above in body)
            usual = (cells.to_series(place).head(row) == first).any()
            if usual or not (apart or has_gap or misplaced):
                break
        elif not (first.startswith(("# ", "```")) or (apart and " " in first)):
            break
        footer.append(row)
    return footer[::-1]


def _is_score(figure: Decimal | None, above: Sequence[Decimal | None]) -> bool:
    """Return whether a number is on the scale of those above it: 0..1, 0..100, or without ends."""
    known = [x for x in above if x is not None]
    top = next((top for top in (1, 100) if all(0 <= x <= top for x in known)), None)
    return figure is not None and (top is None or figure <= top)
