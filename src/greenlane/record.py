"""Frozen data that converts to strict JSON, and the reason codes that results carry."""

import math
from typing import Any, ClassVar

import msgspec

Span = tuple[float, float]


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Frozen data that converts to strict JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


class Findings(Record, frozen=True, kw_only=True):
    """What a task found. `view` names the modules of `greenlane.report` that show it."""

    view: ClassVar[str]
    text_module: ClassVar[str | None] = None  # If it is not among those.


class Reason(Record, frozen=True, kw_only=True, omit_defaults=True):
    """A finding as a code with its figures. `greenlane.report.wording` has the sentence for it."""

    code: str
    values: dict[str, Any] = {}
    parts: tuple["Reason", ...] = ()  # Clauses within the sentence.


Reasons = dict[str, tuple[Reason, ...]]
"""By the text that they make up, such as "statement" or "next_step"."""


def reason(code: str, *parts: Reason, **values: Any) -> Reason:
    """Return the reason, with its values as they will be once saved and loaded."""
    plain = msgspec.json.encode(values, enc_hook=lambda number: number.item())
    return Reason(code=code, values=msgspec.json.decode(plain), parts=parts)


def defined(value: Any) -> float | None:
    """Return a plain float, or None for NaN and infinity."""
    return float(value) if math.isfinite(value) else None


def span(low: Any, high: Any) -> tuple[float, float] | None:
    """Return an interval, or None if an end is undefined."""
    return (float(low), float(high)) if math.isfinite(low + high) else None
