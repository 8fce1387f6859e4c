"""Turn the columns that group rows into codes: segments, periods and side columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.table import Table
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.tally import dense_codes

Key = tuple[str, ...]

MAX_SEGMENTS = 20_000
MOST_CODES = 50  # With more distinct whole numbers, a side column is not one of categories.
_MAX_PERIODS = 24


@dataclass(frozen=True, slots=True)
class Side:
    """A side column: numbers, or codes that point into `names`."""

    column: str
    values: Floats | Ints
    names: Sequence[str] | None = None
    equals: str | None = None  # The names say whether `column` equals this other one.


def segment_name(key: Sequence[str]) -> str:
    return " / ".join(part or "(blank)" for part in key)


def read_segments(table: Table, columns: Sequence[str]) -> tuple[Ints, list[Key]]:
    """Return a code for each row, and the sorted keys that the codes point to."""
    codes, names = cells.names(table, columns[0])
    keys: list[Key] = [(name,) for name in names]
    for column in columns[1:]:
        more, names = cells.names(table, column)
        used, codes = dense_codes(
            codes.astype(np.int64) * len(names) + more, len(keys) * len(names)
        )
        keys = [(*keys[code // len(names)], names[code % len(names)]) for code in used.tolist()]
    return codes, keys


def read_clusters(table: Table, columns: Sequence[str]) -> Ints:
    """Return dense codes for the ids that `columns` make up together; -1 if any is blank."""
    codes: Ints = cells.groups(table, columns[0])
    for column in columns[1:]:
        more = cells.groups(table, column)
        joint = codes.astype(np.int64) * (int(more.max(initial=0)) + 1) + more + 1
        joint[(codes < 0) | (more < 0)] = 0
        used, codes = dense_codes(joint, int(joint.max(initial=0)) + 1)
        codes = codes - int(0 in used[:1])
    return codes


def limit_segments(table: Table, columns: Sequence[str], keys: Sequence[Key]) -> None:
    if len(keys) > MAX_SEGMENTS:
        raise InputError(
            f"`by={','.join(columns)}` makes {len(keys):,} segments in {table.name}, and the limit "
            f"is {MAX_SEGMENTS:,}. For an id, use `cluster`; for a number, `using`."
        )


def read_side(table: Table, column: str, *, numeric: bool | None = None) -> Side:
    """Read a side column as numbers if it is numbers, else as categories, unless told which.

    Whole numbers with few distinct values, each often repeated, are codes of categories.
    """
    if numeric:
        return Side(column, side_numbers(cells.numbers(table, column)))
    top = table.take(np.arange(min(table.height, 200)))
    may_be = numeric is None and not len(cells.numbers(top, column).invalid)
    if may_be and not len((numbers := cells.numbers(table, column)).invalid):
        values = side_numbers(numbers)
        known = values[~np.isnan(values)]
        whole = np.all(known == np.rint(known))
        if not whole or len(np.unique(known)) > min(MOST_CODES, len(known) / 20):
            return Side(column, values)
    return Side(column, *cells.names(table, column))


def read_agreement(table: Table, column: str, other: str) -> Side:
    """Return whether two columns hold the same name. A blank agrees with nothing."""
    (codes, names), (others, spelt) = cells.names(table, column), cells.names(table, other)
    places = {name: place for place, name in enumerate(names) if name}
    same = np.array([places.get(name, -1) for name in spelt], np.intp)[others] == codes
    return Side(column, same.astype(np.intp), ("false", "true"), other)


def side_numbers(numbers: cells.Cells) -> Floats:
    """Return finite numbers or NaN, with "93%" as 0.93."""
    values: Floats = numbers.values.clip(-1e300, 1e300)
    if numbers.percent is not None:
        values[numbers.percent] /= 100
    return values


def periods(times: np.ndarray) -> tuple[Ints, list[str]]:
    """Group times by the shortest calendar unit that gives few periods, or numbers by decile."""
    if times.dtype.kind == "M":
        span = times.max() - times.min()
        for unit, hours in (("m", 1 / 60), ("h", 1), ("D", 24), ("W", 168), ("M", 731), ("Y", 0)):
            if span / np.timedelta64(1, "h") <= hours * _MAX_PERIODS or unit == "Y":
                break
        # NumPy's weeks begin on a Thursday.
        lag = np.timedelta64(4 if unit == "W" else 0, "D")
        steps = (times - lag).astype(f"M8[{unit}]").view(np.int64)
        used, codes = dense_codes(steps - steps.min(), int(steps.max() - steps.min()) + 1)
        starts = (used + steps.min()).astype(f"M8[{unit}]")
        if unit == "W":
            return codes, [f"week of {start + lag}" for start in starts]
        midnight = np.all(starts == starts.astype("M8[D]")) and unit in "mh"
        shown = starts.astype("M8[D]" if midnight else "M8[m]") if unit in "mh" else starts
        return codes, [str(start) for start in shown]
    firsts = distinct = np.unique(times)
    if len(distinct) > _MAX_PERIODS:
        firsts = np.unique(np.quantile(times, np.arange(10) / 10, method="lower"))
    lasts = distinct[np.r_[np.searchsorted(distinct, firsts[1:]) - 1, -1]]
    names = [
        cells.name(first) + (f" to {cells.name(last)}" if last > first else "")
        for first, last in zip(firsts.tolist(), lasts.tolist(), strict=True)
    ]
    return np.searchsorted(firsts, times, "right") - 1, names
