"""The sentences for reason codes. Each module here has the templates of one kind of result.

A template names the reason's values, facts about the whole result, and its parts as {0}, {1}. After
a colon comes a way to write the value, as in `{rows:count row}`.
"""

import math
import string
from collections.abc import Iterable, Mapping
from typing import Any

from greenlane import words
from greenlane.io.keys import segment_name
from greenlane.record import Reason
from greenlane.stats.scales import Axis


class Speaker(string.Formatter):
    def __init__(self, templates: Mapping[str, str], axis: Axis, **facts: Any) -> None:
        self.templates, self.axis = templates, axis
        self.facts = facts | {"error": "event" if axis.event else "error", "side": axis.side}

    def say(self, reason: Reason) -> str:
        parts = [self.say(part) for part in reason.parts]
        return self.vformat(self.templates[reason.code], parts, self.facts | reason.values)

    def paragraph(self, reasons: Iterable[Reason]) -> str:
        return " ".join(map(self.say, reasons))

    def format_field(self, value: Any, format_spec: str) -> str:
        match format_spec.split(" "):
            case ["percent"]:
                return words.percent(value)
            case ["points"]:
                return words.percent(value).removesuffix("%")
            case ["setting"]:
                return words.setting(value)
            case ["exact"]:
                return words.score(value)
            case ["score"]:
                return words.on_scale(value, self.axis.scale)
            case ["band"]:
                return words.score_range(value[0], value[1], self.axis.scale)
            case ["ranks"] if value is None:
                return "some scores"
            case ["ranks"]:  # JSON has null for an end that is infinite.
                start, stop = (
                    inf if x is None else x
                    for x, inf in zip(value, (-math.inf, math.inf), strict=True)
                )
                return words.rank_range(self.axis, start, stop)
            case ["count", *noun]:
                return words.count(value, " ".join(noun))
            case ["rate", part, whole]:
                return words.rate(value, float(part), float(whole))
            case ["segment"]:
                return repr(segment_name(value))
            case ["names"]:
                return words.listed(value, 5)
        return format(value, format_spec)
