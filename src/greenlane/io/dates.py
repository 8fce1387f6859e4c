"""Read a column of text as times, with the day first and with the month first."""

import re
from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.io.texts import shapes
from greenlane.io.values import fold
from greenlane.stats.arrays import Bools, Ints

# English, German, French, Spanish, Italian, Dutch and Portuguese.
_MONTHS = (
    "january januar jänner janvier enero gennaio januari janeiro",
    "february februar février febrero febbraio februari fevereiro",
    "march märz mrz mars marzo maart mrt março",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august août agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember décembre diciembre dicembre dezembro",
)
_MONTH = {
    word[:length]: month
    for month, words in enumerate(_MONTHS, 1)
    for word in words.split()
    for length in range(3, len(word) + 1)
    if word[:length] != "jui"  # Both juin and juillet.
}
# The patterns are matched to shapes, in which every digit is 1. Those who write 10.30 mean half
# past ten, so two digits after a dot are not ISO 8601's fraction of an hour or a minute.
_ISO = re.compile(
    r"(?P<year>1111)(?P<dash>-?)"
    r"(?:(?P<month>11)(?P=dash)(?P<day>11)|w(?P<week>11)(?:(?P=dash)(?P<weekday>1))?)"
    r"(?:\D(?P<hour>11)(?:(?P<colon>[:.]?)(?P<minute>11)(?:(?:(?P=colon)|\.)(?P<second>11))?)?"
    r"(?:[.,](?P<fraction>1+))?"
    r" ?(?:z|(?P<sign>[+-])(?P<hours>11)(?::?(?P<minutes>11)(?::?(?P<seconds>11))?)?)?)?"
)
_PART = r"(?P<{}>1{{1,4}}|[^\W\d_]{{3,10}})(?:st|nd|rd|th|er)?"
_WRITTEN = re.compile(
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?"
    + "(?: de |[ ./,-]{1,3})".join(map(_PART.format, ("left", "middle", "right")))
    + r"\.?(?:(?:,? |t)(?P<hour>11?)[:.](?P<minute>11)"
    r"(?:[:.](?P<second>11)(?:[.,](?P<fraction>1+))?)?"
    r" ?(?P<half>[ap]m)? ?(?:z|utc|gmt|(?P<sign>[+-])(?P<hours>11):?(?P<minutes>11))?)?"
)
_CLOCK = ("hour", "minute", "second", "fraction", "hours", "minutes", "seconds")
_FIRST, _LAST = np.array(["0001-01-01", "9999-12-31T23:59:59.999999"], "M8[us]")
_NO_TIME = np.datetime64("NaT", "us")


@dataclass(frozen=True, slots=True)
class Times:
    """Each cell's time in UTC, or NaT. The first row has the day first, the second the month."""

    values: np.ndarray

    @property
    def readable(self) -> Bools:
        return np.asarray(~np.isnat(self.values))

    @property
    def ambiguous(self) -> Bools:
        return np.asarray(self.readable.all(axis=0) & (self.values[0] != self.values[1]))

    def equal(self, first: Ints, second: Ints) -> Bools:
        """Return whether those pairs of cells are equal, for each order of each: (2, 2, pairs)."""
        return np.asarray(self.values[:, None, first] == self.values[:, second])

    def preferring(self, order: int) -> np.ndarray:
        """Return the times in that order, or in the other for cells that fit only the other."""
        own, other = self.values[order], self.values[1 - order]
        return np.asarray(np.where(np.isnat(own), other, own))


def parse_times(text: pl.Series) -> Times:
    """Read ISO 8601, and dates as people write them.

    >>> parse_times(pl.Series(["13/02/2024"])).values.astype("M8[D]").astype(str).tolist()
    [['2024-02-13'], ['NaT']]
    """
    codes, forms = shapes(text)
    layouts: defaultdict[str, Ints] = defaultdict(lambda: np.zeros(len(forms), np.int64))
    for place, shape in enumerate(forms):
        for key, value in _layout(shape).items():
            layouts[key][place] = value

    def stated(key: str) -> Ints:
        """Return an entry of each cell's layout, as one value if they all have the same."""
        values = layouts[key]
        return values[:1] if np.all(values == values[:1]) else values[codes]

    def number(field: str) -> Ints:
        if not layouts[f"{field} width"].any():
            return np.zeros(1, np.int64)
        digits = text.str.slice(*(pl.Series(stated(f"{field} {x}")) for x in ("start", "width")))
        return digits.cast(pl.Int64, strict=False).fill_null(0).to_numpy()

    year, month, day = number("year"), number("month") + stated("named month"), number("day")
    year = np.where(stated("year width") == 2, year + 1900 + 100 * (year < 69), year)  # As POSIX.
    hour, minute, second, fraction, hours, minutes, seconds = map(number, _CLOCK)
    half, offset = stated("half"), 3600 * hours + 60 * minutes + seconds
    hour = np.where((half > 0) & (hour <= 12), hour % 12 + 12 * (half - 1), hour)
    clock = (3600 * hour + 60 * minute + second - stated("sign") * offset) * 10**6
    clock = clock + fraction * 10 ** (6 - stated("fraction width")) * stated("fraction of")
    valid = (year > 0) & (hour < 24) & (minute < 60) & (second < 60) & (offset < 86_400)
    dates = np.empty((2, len(text)), "M8[D]")
    dates[:] = _calendar_date(year, month, day)
    if layouts["week width"].any():
        weekday = np.where(stated("weekday width"), number("weekday"), 1)
        np.copyto(dates, _week_date(year, number("week"), weekday), where=stated("week width") > 0)
    if layouts["either order"].any():
        np.copyto(dates[1], _calendar_date(year, day, month), where=stated("either order") > 0)
    times = dates + clock.astype("m8[us]")
    return Times(np.where(valid & (times >= _FIRST) & (times <= _LAST), times, _NO_TIME))


def _layout(shape: str) -> dict[str, int]:
    """Return the start and the width of each field in text of this shape, and what its words say.

    Where the day and the month could be in either order, the day is taken to come first.
    """
    plain = fold(shape)
    if not (found := _ISO.fullmatch(plain) or _WRITTEN.fullmatch(plain)):
        return {}
    parts = found.groupdict("")
    groups = {name: name for name in ("year", "month", "day", "week", "weekday", *_CLOCK)}
    layout = {
        "sign": int(parts["sign"] + "1"),
        "half": ("", "am", "pm").index(parts.get("half", "")),
    }
    layout["fraction of"] = 1 if parts["second"] else 60 if parts["minute"] else 3600  # Seconds.
    if found.re is _WRITTEN:
        order = "right", "middle", "left"
        if parts["left"] == "1111":
            order = "left", "middle", "right"
        elif not parts["left"].isdigit():
            order = "right", "left", "middle"
        year, month, day = (parts[group] for group in order)
        if year not in ("11", "1111") or day not in ("1", "11"):
            return {}
        if month not in ("1", "11") and month not in _MONTH:
            return {}
        groups |= dict(zip(("year", "month", "day"), order, strict=True))
        layout["named month"] = _MONTH.get(month, 0)
        layout["either order"] = order[0] == "right" and month.isdigit()
    digits = [place for place, character in enumerate(shape) if character == "1"]
    for field, group in groups.items():
        if parts.get(group, "").isdigit():
            layout[f"{field} start"] = digits[plain.count("1", 0, found.start(group))]
            layout[f"{field} width"] = min(len(parts[group]), 6)  # Down to microseconds.
    return layout


def _calendar_date(year: Ints, month: Ints, day: Ints) -> np.ndarray:
    months = (12 * (year - 1970) + month - 1).astype("M8[M]")
    date = months.astype("M8[D]") + (day - 1).astype("m8[D]")
    valid = (month >= 1) & (month <= 12) & (date.astype("M8[M]") == months)
    return np.where(valid, date, np.datetime64("NaT", "D"))


def _week_date(year: Ints, week: Ints, weekday: Ints) -> np.ndarray:
    """A week belongs to the year of its Thursday, and 1 January 1970 was one."""
    years = (year - 1970).astype("M8[Y]")
    new_year = years.astype("M8[D]").astype(np.int64)
    thursday = (new_year + -new_year % 7 + 7 * (week - 1)).astype("M8[D]")
    valid = (weekday >= 1) & (weekday <= 7) & (thursday.astype("M8[Y]") == years)
    return np.where(valid, thursday + (weekday - 4).astype("m8[D]"), np.datetime64("NaT", "D"))
