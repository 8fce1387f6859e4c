"""What gets accepted or reviewed: single rows, or whole records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from greenlane import settings, words
from greenlane.checks.mistaken_roles import vet_score
from greenlane.checks.records import as_records, scored_throughout
from greenlane.checks.rows import IN_DOUBT, Rows, weakest_parts
from greenlane.checks.worksheets.reading import SheetRows, from_sheets
from greenlane.errors import InputError
from greenlane.io.keys import Key, Side
from greenlane.policy.schema import Parts
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.tally import UNCHECKED


@dataclass(frozen=True, kw_only=True)
class Units:
    """The rows that were read (`parts`), and the units that they make up (`rows`)."""

    parts: Rows
    rows: Rows
    record: Ints | None = None  # Each part's place in `rows`, for whole records.
    kinds: Parts | None = None

    def reduce(self, rank: Floats) -> Floats:
        """Return each unit's lowest rank among its parts."""
        if self.record is None:
            return rank
        return rank[weakest_parts(rank, self.record, len(self.rows.rank))]


def by_columns(rows: Rows) -> list[Side]:
    """Return each `by` column as a side column."""
    sides = []
    for place, column in enumerate(rows.columns.by):
        names = sorted({key[place] for key in rows.segment_keys})
        code = {name: code for code, name in enumerate(names)}
        codes = np.array([code[key[place]] for key in rows.segment_keys])
        sides.append(Side(column, codes[rows.segment], names))
    return sides


def units_of(rows: Rows, unit: str, covers: str | None = None) -> Units:
    """Worksheets keep the unit that they were drawn with."""
    settings.choice("covers", covers or "future", ("future", "pool"))
    unit, rows = settings.choice("unit", unit, ("row", "cluster")), from_sheets(rows, covers)
    if covers == "pool" and not isinstance(rows, SheetRows):
        raise InputError("`covers=pool` is only for worksheets from `greenlane sample`. Drop it.")
    if isinstance(rows, SheetRows):
        if unit == "cluster" != rows.sheets.design.unit:
            raise InputError(
                "`unit=cluster` does not fit these worksheets, which were drawn row by row. "
                "Leave it out, or start a new draw with it."
            )
        unit = rows.sheets.design.unit
    else:
        rows = vet_score(rows)
    if unit == "row":
        return Units(parts=rows, rows=rows)
    if rows.cluster is None:
        raise InputError(
            "`unit=cluster` needs the column that names each record: `cluster=COLUMN`."
        )
    if rows.count is not None:
        raise InputError("`unit=cluster` needs the rows themselves. Load them into memory first.")
    parts = rows if isinstance(rows, SheetRows) else scored_throughout(rows)
    if not len(parts.rank):
        raise InputError(
            "`unit=cluster` needs records in which every row has a score; there is none."
        )
    records, record = as_records(parts)
    assert records.doubtful is not None
    if np.all(records.doubtful | (records.verdict == UNCHECKED)):
        raise InputError("`unit=cluster` needs some records with every row checked; there is none.")
    if partly := records.number(records.doubtful):
        records = records.noted(
            f"{words.count(partly, 'record')} checked only in part, with no error found. {IN_DOUBT}"
        )
    records = _with_partial_errors_in_doubt(records, np.bincount(record, parts.verdict < 0) > 0)
    if parts.unscored is not None:
        named = parts.unscored.take(np.asarray(parts.unscored.cluster) >= 0)
        records = replace(records, unscored=as_records(named)[0] if len(named.rank) else None)
    if parts.segment is None:
        return Units(parts=parts, rows=records, record=record)
    first = np.unique(record, return_index=True)[1][record]
    varies = [bool(np.any(side.values != side.values[first])) for side in by_columns(parts)]
    steady = _project(records.segment_keys, [not each for each in varies])
    keys = sorted(set(steady))
    code = {key: place for place, key in enumerate(keys)}
    records = records.with_segments(np.array([code[key] for key in steady])[records.segment], keys)
    if (unscored := records.unscored) is not None:
        unscored_keys = _project(unscored.segment_keys, [not each for each in varies])
        records = replace(records, unscored=replace(unscored, segment_keys=unscored_keys))
    kinds = Parts(
        columns=_project([parts.columns.by], varies)[0],
        keys=tuple(sorted(set(_project(_checked_keys(parts), varies)))),
    )
    return Units(
        parts=parts,
        rows=replace(records, segment=None) if all(varies) else records,
        record=record,
        kinds=kinds if any(varies) else None,
    )


def _with_partial_errors_in_doubt(records: Rows, partial: Bools) -> Rows:
    """Keep figures from counting a partly checked record only when it is wrong.

    If checkers stop at the first error, the wrong records are the partial ones, and must count. If
    others are as often partial, neither kind describes the rate. A proof counts both regardless.
    """
    wrong = records.known_wrong
    others = (records.verdict != UNCHECKED) & ~wrong
    if not wrong.any() or not others.any() or partial[others].mean() < 0.02:
        return records
    stopping = partial[wrong].mean() > partial[others].mean() + 0.1
    return records if stopping else records.doubting(wrong & partial)


def _checked_keys(rows: Rows) -> list[Key]:
    assert rows.segment is not None
    return [rows.segment_keys[code] for code in np.unique(rows.segment[rows.verdict != UNCHECKED])]


def _project(keys: Sequence[Key], keep: Sequence[bool]) -> list[Key]:
    return [tuple(part for part, kept in zip(key, keep, strict=True) if kept) for key in keys]
