"""Find the tokens that wrote an answer, among those of the reasoning and the stop tokens."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from greenlane.llm.replies import END_OF_REASONING, STOP_TOKENS, Reply

_REASONING = re.compile(END_OF_REASONING.encode())
_STOP = re.compile(rf"(?:{STOP_TOKENS}\s*){{1,8}}\Z".replace(r"\uff5c", "\uff5c").encode())
_LOST = "\ufffd".encode()
_SPACES = re.compile("\u2581|\u0120|\u010a".encode())  # How tokenizers spell blanks.
_MOST_AFTER = 8  # Tokens after the answer. A match further from the end is part of the reasoning.


class Alignment(NamedTuple):
    """Where each unit of an answer is in the bytes of the tokens.

    A unit is a byte or, in a loose match, a byte that is not blank or a run that is not ASCII.
    """

    answer: Sequence[int]  # The start of each unit in the answer.
    starts: Sequence[int]  # Its start and end in the tokens' bytes.
    ends: Sequence[int]
    pieces: list[bytes]
    edges: list[int]  # The end of each token.

    def tokens(self, start: int, end: int) -> slice:
        """Return the tokens that overlap these bytes of the answer."""
        first, last = bisect_left(self.answer, start), bisect_left(self.answer, end) - 1
        if first > last:  # Only blanks, which were not matched: take what surrounds them.
            first, last = max(last, 0), min(first, len(self.answer) - 1)
        low = bisect_right(self.edges, self.starts[first])
        if not self.pieces[low].isascii():  # The first part of a character can come as no text.
            while low and not self.pieces[low - 1]:
                low -= 1
        return slice(low, bisect_left(self.edges, self.ends[last]) + 1)


def align(reply: Reply) -> Alignment | None:
    """Return where the answer is, or None if the tokens do not end with it."""
    answer, pieces = reply.answer.encode(), [token.piece for token in reply.tokens]
    if not (answer.strip() and pieces):
        return None
    exact = _find(answer, pieces, reply.reasoning, None)
    if exact and exact.ends[-1] == exact.edges[-1]:
        return exact
    # Servers trim or reformat blanks, and replace or drop the parts of a split character.
    last = max((position for position, piece in enumerate(pieces) if piece), default=0)
    if not _SPACES.search(answer):
        pieces = [_SPACES.sub(b" ", piece) for piece in pieces]
    if not answer.isascii():
        pieces = [piece or _LOST for piece in pieces[: last + 1]]
    is_lossy = any(_LOST in piece for piece in pieces)
    loose = _find(answer, pieces, reply.reasoning, rb"[\x80-\xff]+|\S" if is_lossy else rb"\S")
    found = (each for each in (exact, loose) if each)
    return max(found, key=lambda each: each.tokens(0, len(answer.rstrip())).stop, default=None)


def _find(
    answer: bytes, pieces: list[bytes], reasoning: str, unit: bytes | None
) -> Alignment | None:
    """Match the answer's last occurrence, byte for byte or by what the pattern `unit` finds."""
    stream, edges = b"".join(pieces), list(accumulate(map(len, pieces)))
    low, high = _after_reasoning(stream, answer, reasoning)
    wanted, own, _ = _units(answer, 0, len(answer), unit)
    text, starts, ends = _units(stream, low, high, unit)

    def is_clean_cut(at: int) -> bool:
        pair = stream[max(at - 1, 0) : at + 1]
        return at in (0, *edges[bisect_left(edges, at) :][:1]) or not pair.isalnum()

    at = len(text)
    while (at := text.rfind(wanted, 0, at + len(wanted) - 1)) >= 0:
        span = slice(at, at + len(wanted))
        start, end = starts[at], ends[span.stop - 1]
        if bisect_left(edges, high) - bisect_left(edges, end) > _MOST_AFTER:
            break
        if is_clean_cut(start) and is_clean_cut(end):
            return Alignment(own, starts[span], ends[span], pieces, edges)
    return None


def _after_reasoning(stream: bytes, answer: bytes, reasoning: str) -> tuple[int, int]:
    """Return the stretch of the tokens' bytes that is neither reasoning nor a stop token."""
    ends = [match.end() for match in _REASONING.finditer(stream)]
    ends = ends[: max(len(ends) - len(_REASONING.findall(answer)), 0)]
    thought = reasoning.strip().encode(errors="replace")
    if not ends and thought not in answer and thought in stream:
        ends = [stream.index(thought) + len(thought)]
    stop = None if _STOP.search(answer) else _STOP.search(stream)
    return max(ends, default=0), stop.start() if stop else len(stream)


def _units(
    content: bytes, low: int, high: int, unit: bytes | None
) -> tuple[bytes, Sequence[int], Sequence[int]]:
    """Return a byte for each unit, and where they start and end."""
    if unit is None:
        return content[low:high], range(low, high), range(low + 1, high + 1)
    spans = [match.span() for match in re.compile(unit).finditer(content, low, high)]
    keys = bytes(content[start] if end - start == 1 else 0xFF for start, end in spans)
    return keys, [start for start, _ in spans], [end for _, end in spans]
