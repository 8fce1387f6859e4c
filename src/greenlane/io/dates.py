"""How one cell is read as a date, with day first and with month first."""

import re
from datetime import UTC, datetime

from greenlane.io.values import fold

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
_PART = r"([0-9]{1,4}|[^\W\d_]{3,10})(?:st|nd|rd|th|er)?"
_GAP = r"(?: de |[ ./,-]{1,3})"
_DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,? )?{_PART}{_GAP}{_PART}{_GAP}{_PART}\.?"
    r"(?:(?:,? |t)([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})([.,][0-9]+)?)? ?([ap]m)?"
    r" ?(?:z|utc|gmt|([+-][0-9]{2}:?[0-9]{2}))?)?"
)


def readings(text: str) -> tuple[datetime | None, datetime | None]:
    """Return the time that `text` is if the day comes first, and if the month does.

    A time with an offset is given in UTC.

    >>> [str(time) for time in readings("13/02/2024")]
    ['2024-02-13 00:00:00', 'None']
    """
    if time := _iso(text):
        return time, time
    if not (found := _DATE.fullmatch(fold(text))):
        return None, None
    first, second, third, hour, minute, seconds, fraction, half, offset = found.groups("")
    if half and int(hour) <= 12:
        hour = str(int(hour) % 12 + 12 * (half == "pm"))
    clock = f"{hour:0>2}:{minute:0>2}:{seconds:0>2}{fraction}{offset}"

    def on(year: str, month: str, day: str) -> datetime | None:
        if len(year) == 2:  # The POSIX convention.
            year = ("20" if year < "69" else "19") + year
        return _iso(f"{year}-{_MONTH.get(month, month):0>2}-{day:0>2}T{clock}")

    if first.isdigit() and len(first) == 4:
        time = on(first, second, third)
    elif first.isdigit() and second.isdigit():
        return on(third, second, first), on(third, first, second)
    else:
        time = on(third, second, first) or on(third, first, second)
    return time, time


def _iso(text: str) -> datetime | None:
    try:
        time = datetime.fromisoformat(text)
        return time.astimezone(UTC).replace(tzinfo=None) if time.tzinfo else time
    except (ValueError, OverflowError):
        return None
