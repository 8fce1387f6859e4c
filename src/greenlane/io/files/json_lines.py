"""Read large JSON Lines files in parts, whose columns and types are those of the whole.

A key may first appear on the last line, and one text there makes a column of numbers text. So a
first pass notes every key, with a few example values that between them decide its type.
"""

import os
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cached_property
from typing import Any, Self

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io import progress
from greenlane.io.files import file_parts
from greenlane.io.files.delimited import BOM
from greenlane.io.files.layout import Wanted
from greenlane.io.files.paths import File, unreadable
from greenlane.io.files.records import (
    CutShort,
    JsonRecord,
    JsonTable,
    check_limits,
    parse_records,
    require_objects,
)
from greenlane.io.files.text import to_utf8
from greenlane.io.limits import MAX_CELL, check_columns
from greenlane.io.nested import among, reach
from greenlane.io.objects import deciding_values, series
from greenlane.io.services import label_studio
from greenlane.io.services.responses import service
from greenlane.io.table import Table

SWELLING = 10  # As Python objects, short rows take this many times their room in Polars.
_PART_CELLS = 1_000_000

Place = tuple[str, ...]  # A key, and the steps into its value.


def are_json_lines(tops: Iterable[tuple[bytes, str]]) -> bool:
    """Given the start in UTF-8 and the name of each file, return whether all hold rows by line."""
    for top, name in tops:
        first, _, rest = top.removeprefix(BOM).lstrip().partition(b"\n")
        try:
            row = parse_records(first, name)[0].value if first.startswith(b"{") else None
        except (InputError, IndexError):
            return False
        if row is None or service(row) or label_studio.recognises(row):
            return False
        if not rest.strip() and {list, dict} & set(map(type, row.values())):  # It may wrap a table.
            return False
    return True


class Survey:
    """What the first pass found in some files.

    `paths` are names that may lead into a value. With `digits`, it looks for numbers that are too
    long for a float. Either costs another pass if it is asked for later.
    """

    def __init__(
        self, files: Sequence[File], encoding: str | None, paths: Sequence[str], digits: bool
    ) -> None:
        self._files, self._encoding = files, encoding
        self._sizes: dict[str, int] = {}  # Lines that are appended later have not been seen.
        self._examples: dict[Place, list[Any]] = {}
        self.keys: dict[str, dict[str, None]] = {file.path: {} for file in files}
        self._overlong: list[set[str] | None] = []
        for file, table in self._pass("finding the keys"):
            check_limits(table, file.name)
            self.keys[file.path] |= dict.fromkeys(table.columns)
            check_columns(len(self.keys[file.path]), file.name)
            for key, cells in _by_key(table.data).items():
                self._note((key,), cells)
            for index, steps in (root for path in paths for root in table._roots(path)):
                self._note((table.columns[index], *steps), table.objects(index))
            if digits:
                self._overlong.append(table.overlong_columns())
        self.columns = list(dict.fromkeys(key for own in self.keys.values() for key in own))

    @cached_property
    def overlong(self) -> set[str] | None:
        each = self._overlong or [x.overlong_columns() for _, x in self._pass("finding the types")]
        found = [keys for keys in each if keys is not None]
        return set().union(*found) if found else None

    def examples(self, place: Place) -> list[Any]:
        """Return cells that, put under those of any part, give it the type of the whole."""
        if place not in self._examples:
            found: list[Any] = []
            for _, table in self._pass(f"finding {'/'.join(place)}"):
                found = _deciding([x.value.get(place[0]) for x in table.data] + found, place)
            self._examples[place] = found
        return self._examples[place]

    def parts(self, file: File) -> Iterator[tuple[Table, float]]:
        size = max(_PART_CELLS // max(len(self.columns), 1), 1)  # Rare keys widen every row.
        for table, share in self._read(file, self.columns):
            for start in range(0, max(table.height, 1), size):
                part = self.part(table.data[start : start + size], file.name)
                part.notes = table.notes
                yield part, share * (part.height / table.height if table.height else 1)

    def part(self, records: list[JsonRecord], name: str) -> "JsonPart":
        (part := JsonPart.of_lines(records, name, self.columns)).survey = self
        return part

    def _note(self, place: Place, cells: list[Any]) -> None:
        self._examples[place] = _deciding(cells + self._examples.get(place, []), place)

    def _pass(self, label: str) -> Iterator[tuple[File, JsonTable]]:
        sizes = [os.path.getsize(file.path) for file in self._files]
        with progress.step(label, sum(sizes)) as step:
            for file, size in zip(self._files, sizes, strict=True):
                try:
                    for table, share in self._read(file, None):
                        yield file, table
                        step.advance(table.height, share * size)
                except OSError as error:
                    raise unreadable(file.path, error) from None

    def _read(self, file: File, keys: Sequence[str] | None) -> Iterator[tuple[JsonTable, float]]:
        line, size, rest = 1, 0, b""
        room = file_parts.PART_BYTES // SWELLING
        for block in file_parts.blocks(file, room, most=self._sizes.get(file.path)):
            text = to_utf8(block.content, file.name, self._encoding, line + rest.count(b"\n"))
            content, rest = rest + text.content, b""
            try:
                records = parse_records(content, file.name, line)
            except CutShort as cut:  # A value spans lines, and may end in the next block.
                if block.is_last or len(rest := cut.rest) > 2 * MAX_CELL:
                    raise
                records = parse_records(content := content.removesuffix(rest), file.name, line)
            require_objects(records, file.name)
            table = JsonTable.of_lines(records, file.name, keys)
            table.notes = text.notes
            yield table, block.share
            line, size = line + file_parts.occurrences(content, "\n"), size + len(block.content)
        self._sizes.setdefault(file.path, size)


class JsonPart(JsonTable):
    """Some rows of the surveyed files, with the columns and types of all."""

    survey: Survey
    _is_taken = False

    def take(self, rows: np.ndarray) -> Self:
        (taken := super().take(rows))._is_taken = True
        return taken

    def frame(self) -> pl.DataFrame:
        """Type taken rows by themselves, as a whole table does. Tickets and draws hash them so."""
        if self._is_taken:
            return JsonTable(self.data, self.columns, self.height).frame()
        return super().frame()

    def overlong_columns(self) -> set[str] | None:
        return self.survey.overlong

    def _column(self, index: int) -> pl.Series:
        examples = self.survey.examples((self.columns[index],))
        return series(self.objects(index) + examples).head(self.height)

    def _follow(self, index: int, steps: list[str]) -> pl.Series | None:
        examples = self.survey.examples((self.columns[index], *steps))
        found = among(self.objects(index) + examples, steps)
        return None if found is None else found.head(self.height)


def _deciding(cells: list[Any], place: Place) -> list[Any]:
    """Return a few of a key's cells, whose values at `place` have the type of them all."""
    values = cells
    if steps := place[1:]:
        cells = [cell for cell in cells if cell is not None]
        values = [reach(cell, steps) for cell in cells]
    return [cells[row] for row in deciding_values(values)]


def _by_key(records: Sequence[JsonRecord]) -> dict[str, list[Any]]:
    """Return the values of each key in any order, at no cost for the rows that lack it."""
    alike, columns = (
        defaultdict[tuple[str, ...], list[Any]](list),
        defaultdict[str, list[Any]](list),
    )
    for record in records:
        alike[tuple(record.value)] += record.value.values()
    for keys, cells in alike.items():
        for place, key in enumerate(keys):
            columns[key] += cells[place :: len(keys)]
    return columns


_latest: dict[tuple[object, ...], Survey] = {}


def surveyed(files: Sequence[File], wanted: Wanted, encoding: str | None, digits: bool) -> Survey:
    """Return the files' survey. The latest is kept, since one task opens its data many times."""
    states = [(x.path, x.name, os.stat(x.path)) for x in files]
    key = (encoding, digits, *((*x, s.st_ino, s.st_size, s.st_ctime_ns) for *x, s in states))
    if (survey := _latest.get(key)) is None:
        survey = Survey(files, encoding, list(wanted.needs), digits)
        _latest.clear()
        _latest[key] = survey
    return survey
