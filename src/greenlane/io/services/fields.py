"""What every extraction service's response is reduced to."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from greenlane.io.services.sdk import Json

PRINTED = " (printed)"
SELECTED, NOT_SELECTED = "selected", "not_selected"
MARKS = {
    **dict.fromkeys((":selected:", "filled_checkbox", "\u2611", "\u2612"), SELECTED),
    **dict.fromkeys((":unselected:", "unfilled_checkbox", "\u2610"), NOT_SELECTED),
}

Point = tuple[float, float]
Span = tuple[int, int]  # Start and end in the document's text.


class Location(NamedTuple):
    """A page, from 1, and on it the left, top, right and bottom as fractions of the page."""

    page: int | None = None
    box: tuple[float, float, float, float] | None = None

    @classmethod
    def around(
        cls, page: int, points: Sequence[Point], width: float | None = 1, height: float | None = 1
    ) -> "Location":
        """Return the upright box around points on a page of that size, if the size is known."""
        if not (points and width and height):
            return cls(page)
        xs = [min(max(x / width, 0.0), 1.0) for x, _ in points]
        ys = [min(max(y / height, 0.0), 1.0) for _, y in points]
        return cls(page, (min(xs), min(ys), max(xs), max(ys)))


class Field(NamedTuple):
    """One extracted value. Confidences run from 0 to 1, and are None where there is none."""

    kind: str
    field: str
    predicted: str | None
    value_score: float | None
    key_score: float | None = None  # That the value belongs to this field.
    item: int | None = None  # The line item, from 1.
    place: Location = Location()


class Document(NamedTuple):
    """The fields of one document, its name if the response gives one, and what is amiss."""

    fields: list[Field]
    name: str | None = None
    warning: str | None = None


class Words:
    """The words that a separate OCR step doubted, by their spans.

    Words rated 0.9 or more are ignored: clean print varies over that range, which is only noise.
    """

    def __init__(self, words: Iterable[Json], spans: Callable[[Json], list[Span]]) -> None:
        doubtful = (x for x in words if x.get("confidence") is not None and x["confidence"] < 0.9)
        scored = sorted((span, word["confidence"]) for word in doubtful for span in spans(word))
        self._spans = spans
        self._starts, self._ends = ([span[side] for span, _ in scored] for side in (0, 1))
        self._scores = [score for _, score in scored]

    def within(self, node: Json) -> Iterable[float]:
        """Yield the confidence of each doubtful word that overlaps a node."""
        for start, end in self._spans(node):
            yield from self._scores[
                bisect_right(self._ends, start) : bisect_left(self._starts, end)
            ]


def weakest(score: float | None, words: Iterable[float | None]) -> float | None:
    """Return a field's confidence, lowered to that of its least sure word.

    A service can be sure of where a value is and still doubt what it says.
    """
    return None if score is None else min([score, *(word for word in words if word is not None)])


def key_name(text: str | None) -> str:
    """Return a key as printed on a form ("Full  Name:") as the name of a field."""
    return " ".join((text or "").split()).rstrip(": ")


def typed_text(value: object) -> str | None:
    """Return a typed value as text. An SDK's 610.0 is the service's 610."""
    if value is None:
        return None
    return str(value).removesuffix(".0") if isinstance(value, float) else str(value)


def arranged(fields: Sequence[Field]) -> list[Field]:
    """Return the fields with printed keys told from typed ones, and repeats in reading order.

    Labels are joined by name in any letter case, and repeats by position. Services list repeats
    by confidence, which would pair them with the wrong labels.
    """
    typed = {field.field.lower() for field in fields if field.kind != "key_value"}
    result = list(fields)
    repeats = defaultdict(list)
    for row, field in enumerate(fields):
        if field.kind == "key_value" and field.field.lower() in typed:
            result[row] = field = field._replace(field=field.field + PRINTED)
        repeats[field.field.lower(), field.item].append(row)
    for rows in repeats.values():
        if len(rows) > 1:
            for row, field in zip(rows, _reading_order([result[x] for x in rows]), strict=True):
                result[row] = field
    return result


def _reading_order(fields: list[Field]) -> list[Field]:
    """Sort by page, line and left edge. A line takes in what starts above its first's middle."""
    boxes = [(page, box[1], box[3], box[0]) for page, box in (x.place for x in fields) if box]
    if len(boxes) < len(fields):
        paged = all(field.place.page for field in fields)
        return sorted(fields, key=lambda field: field.place.page or 0) if paged else fields
    line, order = (0, 0.0), []
    for (page, top, bottom, left), position in sorted(zip(boxes, range(len(boxes)), strict=True)):
        if (page or 0, top) > line:
            line = (page or 0, (top + bottom) / 2)
        order.append((line, left, position))
    return [fields[position] for *_, position in sorted(order)]
