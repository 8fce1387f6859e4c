"""Google Document AI: entities, form fields, and the answers of classifiers and splitters.

Its JSON leaves out every zero and writes long integers as strings. The SDK's to_dict() writes a
zero for what was never set, so a confidence of 0 is read as none.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from decimal import Decimal
from itertools import accumulate

from greenlane.io.services.fields import (
    MARKS,
    NOT_SELECTED,
    SELECTED,
    Document,
    Field,
    Location,
    Span,
    Words,
    key_name,
    typed_text,
    weakest,
)
from greenlane.io.services.sdk import Json, get, holds_objects, unwrapped

NAME = "Google Document AI"

_VALUES = ("mentionText", "normalizedValue", "properties")
_ADDRESS = ("locality", "administrativeArea", "postalCode", "regionCode")


def recognises(response: Json) -> bool:
    """Return whether this is a Document, or a process response that holds one."""
    document = unwrapped(response, "document")
    if "score" in document or "confidence" in document:  # A row of somebody's own table.
        return False
    htyped_text = isinstance(document.get("text"), str)
    if isinstance(get(document, "shardInfo"), Mapping) or (
        htyped_text and holds_objects(document, "pages")
    ):
        return True
    listed = document["entities"][:20] if holds_objects(document, "entities") else []
    entities = [entity for entity in listed if isinstance(entity, Mapping)]
    keys = ("mentionText", "normalizedValue", "pageAnchor", "textAnchor")
    members = [x for entity in entities for x in (entity, *_children(entity)[:1])]
    return any(get(x, "type") and get(x, key) for x in members for key in keys) or (
        bool(entities) and holds_objects(document, "pages")
    )


def shard(response: Json) -> tuple[int, int]:
    """Return which shard of a document this is, from 0, and how many there are."""
    info = get(unwrapped(response, "document"), "shardInfo")
    return int(get(info, "shardIndex") or 0), int(get(info, "shardCount") or 0) or 1


def lacks(parts: Sequence[Json]) -> str | None:
    """Return what is missing from a document that comes in shards."""
    if len(parts) == (count := shard(parts[0])[1]):
        return None
    return (
        f"holds {len(parts)} of the {count} shards of a document. Give them all together, "
        "in files named as Google does: invoice-0.json, invoice-1.json and so on"
    )


def continues(parts: Sequence[Json], response: Json) -> bool:
    """Return whether `response` can be another shard of the same document."""
    index, count = shard(response)
    return all(index != other and count == total for other, total in map(shard, parts))


def documents(*parts: Json) -> list[Document]:
    """Return the one document in a response, or in all its shards."""
    whole = [unwrapped(part, "document") for part in sorted(parts, key=shard)]
    for document in whole:
        if error := get(document, "error", "message") or get(document, "error", "code"):
            raise ValueError(f"it reports the error {error!r}")
    text = "".join(document.get("text") or "" for document in whole)
    shards: list[_Shard] = []
    for document in whole:
        shards.append(_Shard(document, text, shards[-1] if shards else None))
    return [Document([*_entities(shards), *(x for each in shards for x in each.form_fields())])]


def _children(entity: Json) -> list[Json]:
    return entity["properties"] if holds_objects(entity, "properties") else []


class _Shard:
    """Some pages of a document. Anchors count characters and pages from the shard's start."""

    def __init__(self, document: Json, text: str, before: "_Shard | None") -> None:
        self.entities: list[Json] = document.get("entities") or []
        self._pages: list[Json] = document.get("pages") or []
        self._text = text
        self._start: int = before._end if before else 0
        self._end: int = self._start + len(document.get("text") or "")
        stated = (get(page, "pageNumber") or 0 for page in self._pages)
        last = before._numbers[-1] if before else 0
        self._numbers: list[int] = list(
            accumulate(stated, lambda a, b: max(a + 1, b), initial=last)
        )
        tokens = (x.get("layout") or {} for page in self._pages for x in page.get("tokens") or [])
        self._words = Words((x for x in tokens if x.get("confidence")), _spans)

    def form_fields(self) -> Iterator[Field]:
        for index, page in enumerate(self._pages):
            for pair in get(page, "formFields") or []:
                key, value = get(pair, "fieldName") or {}, get(pair, "fieldValue") or {}
                text = MARKS.get(get(pair, "valueType")) or self.text(value)
                place = self._place(index, [value if get(value, "boundingPoly") else key])
                scores = self.score(value), self.score(key)
                yield Field("key_value", key_name(self.text(key)), text, *scores, place=place)

    def text(self, node: Json) -> str:
        pieces = (self._text[self._start + a : self._start + b] for a, b in _spans(node))
        text = str(get(node, "textAnchor", "content") or "".join(pieces)).strip()
        return MARKS.get(text, text)

    def score(self, node: Json, inherited: float | None = None) -> float | None:
        return weakest(node.get("confidence") or inherited, self._words.within(node))

    def place(self, entity: Json) -> Location:
        references = get(entity, "pageAnchor", "pageRefs") or []
        indices = [int(reference.get("page") or 0) for reference in references]
        first = [x for x, index in zip(references, indices, strict=True) if index == indices[0]]
        return self._place(indices[0], first) if first else Location()

    def _place(self, index: int, nodes: list[Json]) -> Location:
        listed = index < len(self._pages)
        number = self._numbers[index + 1] if listed else self._numbers[0] + index + 1
        fractions, pixels = (
            [
                (point.get("x", 0), point.get("y", 0))
                for node in nodes
                for point in get(node, "boundingPoly", key) or []
            ]
            for key in ("normalizedVertices", "vertices")
        )
        if fractions or not listed:
            return Location.around(number, fractions)
        size = self._pages[index].get("dimension") or {}
        return Location.around(number, pixels, size.get("width"), size.get("height"))


def _spans(node: Json) -> list[Span]:
    segments = get(node, "textAnchor", "textSegments") or []
    return [(int(get(x, "startIndex") or 0), int(get(x, "endIndex") or 0)) for x in segments]


def _entities(shards: list[_Shard]) -> Iterator[Field]:
    entries: Counter[str] = Counter()
    lists = {name for each in shards for name in _inner_lists(each.entities, "")}

    def leaves(
        own: _Shard, entity: Json, parent: str, item: int | None, inherited: float | None
    ) -> Iterator[Field]:
        name, children = _name(entity, parent), _children(entity)
        if not children:
            text = _value(entity, own)
            score = own.score(entity, inherited if text else None)
            yield Field("field", name, text, score, None, item, own.place(entity))
            return
        if not parent or name in lists:
            entries[name] += 1
            item = entries[name]
        # A group that Google did not rate has a confidence of exactly 1.
        confidence = entity.get("confidence") or inherited
        if confidence == 1 or any(child.get("confidence") for child in children):
            confidence = None
        for child in children:
            yield from leaves(own, child, f"{name}/", item, confidence)

    classes = []
    for own in shards:
        for entity in own.entities:
            pages = get(entity, "pageAnchor", "pageRefs") or []
            has_value = any(get(entity, key) for key in _VALUES)
            answer = Field("class", "class", get(entity, "type"), entity.get("confidence") or None)
            if not has_value and not pages and not _spans(entity):
                classes.append(answer)
            elif not has_value and pages and not any(get(page, "boundingPoly") for page in pages):
                entries[""] += 1  # A splitter names the class of each run of whole pages.
                yield answer._replace(item=entries[""], place=own.place(entity))
            else:
                yield from leaves(own, entity, "", None, None)
    if classes:  # A classifier lists every class, and its answer is the likeliest.
        yield max(classes, key=lambda field: field.value_score or 0)


def _name(entity: Json, parent: str) -> str:
    return parent + str(get(entity, "type").removeprefix(parent))


def _inner_lists(entities: list[Json], parent: str) -> Iterator[str]:
    """Yield the groups that repeat within one parent. Nothing else marks them as lists."""
    groups = [(_name(x, parent), _children(x)) for x in entities if _children(x)]
    yield from (name for name, count in Counter(name for name, _ in groups).items() if count > 1)
    for name, children in groups:
        yield from _inner_lists(children, f"{name}/")


def _value(entity: Json, own: _Shard) -> str | None:
    """Return the text on the page, or else the typed value."""
    text, typed = get(entity, "mentionText") or own.text(entity), get(entity, "normalizedValue")
    if (signed := get(typed, "signatureValue")) is not None:
        return "signed" if signed else "unsigned"
    ticked = get(typed, "booleanValue")
    if ticked is not None and not (len(text) > 1 and any(map(str.isalnum, text))):
        return SELECTED if ticked else NOT_SELECTED
    return MARKS.get(text.strip(), text) or get(typed, "text") or _typed(typed)


def _typed(typed: Json | None) -> str | None:
    if (money := get(typed, "moneyValue")) is not None:
        return f"{Decimal(money.get('units', 0)) + Decimal(money.get('nanos', 0)) / 10**9:f}"
    if date := get(typed, "dateValue"):
        return "-".join(f"{date[key]:02}" for key in ("year", "month", "day") if date.get(key))
    if time := get(typed, "datetimeValue"):
        clock = ":".join(f"{time.get(key, 0):02}" for key in ("hours", "minutes", "seconds"))
        return f"{_typed({'dateValue': time})}T{clock}"
    if address := get(typed, "addressValue"):
        lines = [*(get(address, "addressLines") or []), *(get(address, key) for key in _ADDRESS)]
        return ", ".join(filter(None, lines))
    return typed_text(get(typed, "integerValue")) or typed_text(get(typed, "floatValue"))
