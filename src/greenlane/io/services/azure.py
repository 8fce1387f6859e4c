"""Azure Document Intelligence (once Form Recognizer), and Azure Content Understanding."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping
from typing import Any

from greenlane.io.services.fields import (
    MARKS,
    Document,
    Field,
    Location,
    Point,
    Span,
    Words,
    key_name,
    typed_text,
    weakest,
)
from greenlane.io.services.sdk import Json, get, holds_objects, unwrapped

NAME = "Azure"

_UNFINISHED = ("notstarted", "running", "failed", "canceled")
_ADDRESS = ("streetAddress", "poBox", "city", "state", "postalCode", "countryRegion")


def recognises(response: Json) -> bool:
    """Return whether this is an analyze operation, its result, or one document of that."""
    result = unwrapped(response, "analyzeResult", "result")
    keys = response.keys() - {"error", "usage"}
    status = response.get("status")
    is_unfinished = isinstance(status, str) and status.lower() in _UNFINISHED
    has_details = any(isinstance(response.get(key), Mapping) for key in ("result", "error"))
    return (
        isinstance(response.get("analyzeResult"), Mapping)
        or keys == {"status", "createdDateTime", "lastUpdatedDateTime"}
        or (is_unfinished and keys <= {"id", "status", "result"} and has_details)
        or (isinstance(get(result, "modelId"), str) and holds_objects(result, "pages"))
        or (holds_objects(result, "contents") and _is_understanding(result))
        or _is_document(result)
    )


def _is_understanding(result: Json) -> bool:
    contents = result["contents"][:1]
    return "analyzerId" in result or any("fields" in x or "mimeType" in x for x in contents)


def _is_document(node: Json) -> bool:
    fields, kinds = node.get("fields"), ("docType", "formType", "mimeType")
    if not (isinstance(fields, Mapping) and any(get(node, key) for key in kinds)):
        return False
    return any(isinstance(field, Mapping) and _kind(field) for field in fields.values())


def documents(response: Json) -> list[Document]:
    """Return the documents in a response. A key-value pair goes with the one on its page."""
    if (status := response.get("status", "succeeded")).lower() != "succeeded":
        cause = get(response, "error", "message") or "no result"
        raise ValueError(f"its status is {status!r} ({cause})")
    result = unwrapped(response, "analyzeResult", "result")
    found = result.get("documents") or result.get("documentResults") or result.get("contents")
    found = found or [result]
    pages = _Pages(result)
    fields = [list(_document(x, _Pages(x) if "pages" in x else pages)) for x in found]
    owners = {
        get(region, "pageNumber"): own
        for document, own in zip(found, fields, strict=True)
        for region in get(document, "boundingRegions") or []
    }
    for holder in [result, *(result.get("pageResults") or [])]:
        for pair in get(holder, "keyValuePairs") or []:
            field = pages.pair(pair["key"], pair.get("value") or {}, pair, holder.get("page"))
            owners.get(field.place.page, fields[0]).append(field)
    return [Document(each) for each in fields]


class _Pages:
    """The sizes of the pages, and the words on them."""

    def __init__(self, result: Json) -> None:
        pages = result.get("pages") or result.get("readResults") or []
        self._sizes = {
            get(page, "pageNumber") or page.get("page"): (page.get("width"), page.get("height"))
            for page in pages
        }
        words = (word for page in pages for word in page.get("words") or [])
        self._words = Words(words, _spans)

    def score(self, node: Json, confidence: float | None) -> float | None:
        return weakest(confidence, self._words.within(node))

    def place(self, node: Json, page: int | None = None) -> Location:
        """Return the box around all that a node covers on its first page."""
        if not (regions := list(_regions(node, page))):
            return Location(page)
        first = regions[0][0]
        points = [point for page, polygon in regions if page == first for point in polygon]
        return Location.around(first, points, *self._sizes.get(first, (None, None)))

    def pair(self, key: Json, value: Json, pair: Json, page: int | None = None) -> Field:
        place = self.place(value, page)
        return Field(
            "key_value",
            key_name(_text(key)),
            _text(value),
            self.score(value, pair.get("confidence")),
            place=place if place.box else self.place(key, page),
        )


def _spans(node: Json) -> list[Span]:
    spans = node.get("spans") or [node.get("span")]
    return [(span["offset"], span["offset"] + span["length"]) for span in spans if span]


def _regions(node: Json, page: int | None) -> Iterator[tuple[int, list[Point]]]:
    for region in get(node, "boundingRegions") or [node]:
        if number := get(region, "pageNumber") or region.get("page") or page:
            yield number, _points(region.get("polygon") or get(region, "boundingBox") or [])
    # Content Understanding writes D(page,x1,y1,...,x4,y4), or D(page,left,top,width,height).
    for source in re.findall(r"D\(([^)]*)\)", node.get("source") or ""):
        number, *at = map(float, source.split(","))
        corners = [*at[:2], at[0] + at[2], at[1] + at[3]] if len(at) == 4 else at
        yield int(number), _points(corners)


def _points(polygon: list[Any]) -> list[Point]:
    if polygon and isinstance(polygon[0], Mapping):
        return [(point["x"], point["y"]) for point in polygon]
    return list(zip(polygon[::2], polygon[1::2], strict=True))


def _document(document: Json, pages: _Pages) -> Iterator[Field]:
    category, confidence = document.get("category"), document.get("confidence")
    if not document.get("fields") and (category or confidence is not None):  # A classifier.
        name = category or get(document, "docType")
        yield Field("class", "class", name, confidence, place=pages.place(document))
    for item, part in enumerate(document.get("segments") or [], 1):
        place = pages.place(part, part.get("startPageNumber"))
        yield Field(
            "class", "class", part.get("category"), part.get("confidence"), None, item, place
        )
    entries: Counter[tuple[str, int]] = Counter()  # Inner lists share one numbering.

    def leaves(
        name: str, field: Json, item: int | None, depth: int, inherited: float | None
    ) -> Iterator[Field]:
        own, value = field.get("confidence"), _value(field)
        confidence = inherited if own is None else own
        if _kind(field) in ("array", "list") and (value or not _text(field)):
            for entry in value or []:
                entries[name, depth] += 1
                yield from leaves(name, entry or {}, entries[name, depth], depth + 1, confidence)
        elif _kind(field) in ("object", "dictionary") and (value or not _text(field)):
            for key, entry in (value or {}).items():
                yield from leaves(f"{name}/{key}", entry or {}, item, depth, confidence)
        elif field.get("label_data"):  # The SDK's form for a key-value pair of version 2.
            yield pages.pair(field["label_data"], field["value_data"] or {}, field)
        else:
            text = _text(field)  # A parent's confidence says nothing of a value that is absent.
            score = pages.score(field, confidence if text else own)
            place = pages.place(field.get("value_data") or field)
            yield Field("field", name, text, score, None, item, place)

    for name, field in (document.get("fields") or {}).items():
        yield from leaves(name, field or {}, None, 0, None)


def _kind(field: Json) -> str:
    return str(field.get("type") or field.get("value_type") or "")


def _value(field: Json) -> Any:
    """Return `valueString` or the like. The to_dict() of Form Recognizer calls each `value`."""
    keys = (key for key in field if re.fullmatch(r"value([A-Z]\w+)?", key))
    return next((field[key] for key in keys if field[key] is not None), None)


def _text(node: Json) -> str | None:
    """Return the text on the page, or else the typed value."""
    kind, value = _kind(node), _value(node)
    text = node.get("content") or node.get("text") or get(node, "value_data", "text")
    if kind == "selectionMark" or "valueSelectionMark" in node:
        text = MARKS.get(f":{value or text}:", text)
    elif kind == "selectionGroup":
        text = ", ".join(value or [])
    elif not text and value is not None:
        if kind == "currency":
            value = value.get("amount")
        elif kind == "address":
            value = ", ".join(filter(None, (get(value, part) for part in _ADDRESS)))
        text = json.dumps(value, ensure_ascii=False) if kind == "json" else typed_text(value)
    return MARKS.get(text, text) if text else None
