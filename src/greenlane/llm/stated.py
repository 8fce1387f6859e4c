"""The confidence that a model states in words and figures."""

import math
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from numbers import Real

import numpy as np

from greenlane.errors import InputError
from greenlane.io.values import name
from greenlane.llm.arguments import as_column
from greenlane.llm.replies import finished_answers, without_reasoning

# The patterns read lower-case text with single spaces.
_FIGURE = r"(?:[0-9]{1,4}(?:[.,][0-9]{1,20})?|\.[0-9]{1,20})"
# What precedes the top of a scale in "/10", "(out of 10)" or "on a scale of 1 to 10".
_UP_TO = (
    r"[(\[]?(?:/ ?|out of |(?:on a |scale |of |from |between ){0,4}"
    r"[01](?:\.0)?%? ?(?:-|\u2013|to|and) ?)"
)
_SCALE_END = r"%?(?: scale)?[)\]]?"
_STATED = (
    r"(?:(?:about|around|roughly|approximately|only|just|nearly|almost|at least|over) ){0,3}"
    rf"[*~]{{0,3}}(?P<figure>{_FIGURE})(?![0-9])(?: ?(?P<percent>%|per ?cent)"
    rf"|\*{{0,2}} ?(?=[(/o]){_UP_TO}(?P<out_of>{_FIGURE}){_SCALE_END})?"
)
_UNIT = (
    rf"(?:[ _*]{{0,3}}(?:{_UP_TO}(?P<scale>{_FIGURE}){_SCALE_END}"
    r"|(?P<unit>\(?(?:in )?(?:%|percent(?:age)?|pct)\)?)))?"
)
_OF_THE_ANSWER = (
    r" (?:in|for|of|that) (?:this|it|(?:the |my |this )?(?:answer|response|prediction|guess))"
    r"(?: is| being)?(?: correct| right)?"
)
_CONFIDENCE = (
    r"(?:confidence|certainty)(?:[ _-]?(?:score|level|rating|value|estimate))?"
    rf"(?:{_OF_THE_ANSWER})?{_UNIT}"
)
_ASSIGNED = (
    r"[ *\"'`]{0,6}[:=>|\u2014\n][\s*\"'`\[(=~\u2248>]{0,12}"
    r"(?:(?:very )?(?:high|medium|moderate|low),? \(?)?"
)
_CLAUSE = r"(?:(?:^|[.,;!?] | - |[({\"'<\u2014])(?:[*#-]{1,4} |\*\*)?)"

_CUE = re.compile("confiden|certain|sure|probability")
_ALONE = re.compile(rf"[\s*\"'`~\[(]*{_STATED}[\s*\"'`.\])]*")
_LABELLED = re.compile(rf"(?<![a-z]){_CONFIDENCE}{_ASSIGNED}{_STATED}")
# In a sentence, the confidence must be the speaker's.
_IN_PROSE = re.compile(
    rf"(?m)(?:{_CLAUSE}|\b(?:my|with|i have|overall) (?:an? |overall |own )?){_CONFIDENCE}"
    rf"(?: is| of| would be)? {_STATED}"
)
_SURE = re.compile(
    rf"(?m)(?:{_CLAUSE}|\b(?:i am|i['\u2019]m|i feel|i have|with) ){_STATED}"
    r"\*{0,2} (?:sure|confident|certain|confidence|certainty)\b"
)
# Many things have a probability. It is the model's own if it is a label, or that of being right.
_PROBABILITY = re.compile(
    rf"(?m)(?:{_CLAUSE}probability(?:[ _]score)?(?! is)"
    rf"|probability(?:{_OF_THE_ANSWER}| of being (?:correct|right)))"
    rf"{_UNIT}(?:{_ASSIGNED}| is ){_STATED}"
)
_STATISTICS = re.compile(
    r"confidence (?:interval|limit|bound|band|region)|% confidence level|margin of error"
    r"|significance|null hypothesis|(?:true|population) (?:mean|proportion)"
)
_ANOTHERS = re.compile(r"(?:ocr|consumer|business|min|max|minimum|maximum|required|target)[ _]$")
_CONTINUES = re.compile(r"\w|[.:/][0-9]|, ?[0-9.]|[ %]?(?:-|\u2013|to|or) ?\.?[0-9]")
# What follows the number of a list's entry ("1. The stamp") or a count ("2 sources").
_COUNTS = re.compile(
    r"(?:(?<=\n[0-9])|(?<=[^0-9]1))[.)] \**[a-z]"
    r"| (?!(?:because|since|as|based|given|due|but|and|that|to|or)\b)(?![a-z]+:)[a-z]"
)
_DENIED = re.compile(
    r"(?:\b(?:not|never|cannot|less than|under|below|far from|if)|n['\u2019]t)(?: [a-z]+){0,3} $"
)

Stated = tuple[Decimal, Decimal | None]  # A figure, and what it is out of if the reply says.


def stated_confidence(replies: Iterable[object], *, out_of: float | None = None) -> np.ndarray:
    """Return the confidence that each reply states, from 0 to 1, or NaN if it is unreadable.

    A reply is a text, a number or a whole response. A bare number is out of `out_of`. Without
    that, it is a probability up to 1 and a percentage above 10; in between it could be either a
    rating or a percentage, so it is NaN.

    >>> stated_confidence(["95%", "8/10", 0.9, "Paris. Confidence: 70", "high", 7]).tolist()
    [0.95, 0.8, 0.9, 0.7, nan, nan]
    """
    if out_of is not None and (out_of is True or not (isinstance(out_of, Real) and out_of > 0)):
        raise InputError(
            f"`out_of={out_of!r}` is not a number above 0. For ratings up to 10, pass 10."
        )
    stated = [_stated(reply) for reply in as_column(replies, "replies")]
    # Among ratings or percentages, a bare 1 is the lowest mark as likely as the highest.
    rated = any(figure > 1 for figure, scale in filter(None, stated) if scale is None)

    def share(figure: Decimal, scale: Decimal | None) -> float:
        if scale is None and out_of:
            scale = Decimal(str(out_of))
        elif scale is None and (figure < 1 or figure > 10 or (figure == 1 and not rated)):
            scale = Decimal(100 if figure > 1 else 1)
        return float(figure / scale) if scale and 0 <= figure <= scale else math.nan

    return np.array([share(*pair) if pair else math.nan for pair in stated], dtype=np.float64)


def _stated(reply: object) -> Stated | None:
    if isinstance(reply, float | np.floating):
        return (Decimal(str(reply)), None) if math.isfinite(reply) else None
    answers = finished_answers(reply)
    text = (answers[0] if answers else without_reasoning(name(reply))).lower()
    text = "\n".join(" ".join(line.split()) for line in text.splitlines())
    if alone := _ALONE.fullmatch(text):
        return _figure(alone)
    if _STATISTICS.search(text):  # Here a confidence level is the subject, and not the model's.
        found = {*_figures(_LABELLED, text.replace("confidence level", ""))}
    else:
        found = {x for pattern in (_LABELLED, _IN_PROSE, _SURE) for x in _figures(pattern, text)}
    found = found or {*_figures(_PROBABILITY, text)}
    return found.pop() if len(found) == 1 else None


def _figures(pattern: re.Pattern[str], text: str) -> Iterator[Stated | None]:
    """Yield each stated figure, or None for one that is a range or is denied."""
    cue = _CUE.search(text)  # Skipping to it is several times faster.
    for match in pattern.finditer(text, max(cue.start() - 120, 0)) if cue else ():
        figure, (start, end) = _figure(match), match.span()
        before = text[max(start - 40, 0) : start]
        is_bare = match["figure"].isdigit() and end == match.end("figure")
        if _ANOTHERS.search(before) or (is_bare and _COUNTS.match(text, end)):
            continue
        yield None if _CONTINUES.match(text, end) or _DENIED.search(before) else figure


def _figure(match: re.Match[str]) -> Stated:
    groups = match.groupdict()
    scale = "100" if groups["percent"] else groups["out_of"] or groups.get("scale")
    scale = scale or (groups.get("unit") and "100")
    figure = Decimal(match["figure"].replace(",", "."))
    return figure, Decimal(scale.replace(",", ".")) if scale else None
