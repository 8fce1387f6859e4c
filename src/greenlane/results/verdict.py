"""A policy's certificate and segments, with their words."""

from typing import Any

from greenlane.policy.schema import Certificate, StoredSegment


class Verdict(Certificate, frozen=True, kw_only=True):
    """What came of the rule: the promise and what it assumes, or why not, and what to do next."""

    statement: str
    assumes: str | None
    next_step: str
    effect: str | None = None  # What it rejects, and the share of the errors that it catches.


class Segment(StoredSegment, frozen=True, kw_only=True):
    """The calibration and threshold of one segment; of all rows if there is no `by`."""

    why: str | None  # Why nothing is accepted.

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"threshold": self.threshold}
