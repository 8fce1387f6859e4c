"""Why a row gets its decision. Where several reasons hold, the last one here is given."""

from enum import IntEnum
from typing import Final

from greenlane.stats.scales import Axis


class Why(IntEnum):
    ACCEPTED = 0
    BELOW = 1
    REJECTED = 2
    COSTLY = 3
    SET = 4
    CLUSTER = 5
    AMOUNT = 6
    BLANK = 7
    INCOMPLETE = 8
    GAP = 9
    NO_THRESHOLD = 10
    HELD = 11
    UNSEEN = 12
    MISSING = 13
    INVALID = 14


DECISIONS: Final = ("accept", "review", "reject")
DECISION_OF = tuple({Why.ACCEPTED: 0, Why.REJECTED: 2}.get(why, 1) for why in Why)


_SHARED = (
    "score is beyond the threshold for rejecting",
    "an error would cost more than a review",
    "prediction set is not one clear class",
    "document is unnamed or larger than those checked",
    "amount is missing, zero or larger than the proof covers",
    "a value is blank",
    "document lacks a required field",
    "score is outside the checked range",
    "no threshold is safe yet",
    "held for review",
    "unseen segment",
    "missing score",
    "score is unreadable or outside the scale",
)
_OF_CONFIDENCE = ("score is at or above the threshold", "score is below the threshold", *_SHARED)
_OF_RISK = ("risk is at or below the threshold", "risk is above the threshold", *_SHARED)
_OF_DISTANCE = ("score is at or below the threshold", "score is above the threshold", *_SHARED)
_OF_SETS = ("prediction set is one clear class", *_OF_CONFIDENCE[1:])


def reason_texts(axis: Axis, *, by_sets: bool = False) -> tuple[str, ...]:
    """Return the words for each Why."""
    if by_sets:
        return _OF_SETS
    return _OF_CONFIDENCE if axis.sign > 0 else _OF_RISK if axis.event else _OF_DISTANCE
