"""Find each value of a JSON answer, by its position in the message's bytes."""

import json
import re
from collections import Counter
from typing import NamedTuple

from greenlane.io.limits import MAX_NESTING

_OPENING = re.compile(rb'(\{)\s*"|(\[)\s*\{|(?:\A|```\w*)\s*(\[)')
_FENCE = re.compile(rb"```\w*\s*\Z")
_LEXEME = re.compile(rb'"(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]+', re.DOTALL)


class Value(NamedTuple):
    """A string, number, boolean or null, and the bytes that say it."""

    field: str
    item: int | None
    text: str | None
    start: int
    end: int


def json_values(content: bytes) -> tuple[list[Value], bool]:
    """Return the values of the answer, and whether it is clear which JSON the answer is.

    Prose may surround it. Of several, the only one in a code fence is the answer. Otherwise the
    last is returned, though it could be an afterthought as well as a correction.
    """
    text = content.decode("latin-1")  # A character for each byte, so that positions agree.
    spans, end = [], 0
    while opening := _OPENING.search(content, end):
        start = opening.start(opening.lastindex or 0)
        try:
            end = json.JSONDecoder(strict=False).raw_decode(text, start)[1]
        except (ValueError, RecursionError):  # What lies inside broken JSON is not the answer.
            return [], False
        spans.append((start, end))
    spans = [x for x in spans if _FENCE.search(content, max(x[0] - 40, 0), x[0])] or spans
    return _walk(content, *spans[-1]) if spans else [], len(spans) == 1


def _walk(content: bytes, start: int, end: int) -> list[Value]:
    values = []
    path: list[str | int | None] = []  # A key, None while one is awaited, or an entry's number.
    entries: Counter[tuple[str, int]] = Counter()  # Inner lists share one numbering.
    for lexeme in _LEXEME.finditer(content, start, end):
        text = lexeme[0].decode(errors="replace")
        if quoted := text.startswith('"'):
            text = json.loads(text, strict=False).encode(errors="replace").decode()
        if lexeme[0] in (b"}", b"]"):
            path.pop()
        elif path and path[-1] is None:
            path[-1] = text
            continue
        else:
            field = "/".join(step for step in path if isinstance(step, str))
            if path and isinstance(path[-1], int):
                entries[field, len(path)] += 1
                path[-1] = entries[field, len(path)]
            if lexeme[0] in (b"{", b"["):
                path.append(None if text == "{" else 0)
                if len(path) > MAX_NESTING:
                    return []
                continue
            item = next((step for step in reversed(path) if isinstance(step, int)), None)
            inset = bool(quoted and text)  # The quotes are syntax, unless they are all there is.
            span = lexeme.start() + inset, lexeme.end() - inset
            values.append(Value(field, item, None if lexeme[0] == b"null" else text, *span))
        if path and isinstance(path[-1], str):
            path[-1] = None
    return values
