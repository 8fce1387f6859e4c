"""Why a row is accepted or reviewed. Where several reasons hold, the last one here is given."""

from enum import IntEnum

from greenlane.stats.scales import Axis


class Why(IntEnum):
    ACCEPTED = 0
    BELOW = 1
    SET = 2
    CLUSTER = 3
    GAP = 4
    NO_THRESHOLD = 5
    HELD = 6
    UNSEEN = 7
    MISSING = 8
    INVALID = 9


_SHARED = (
    "prediction set is not one clear label",
    "cluster is unnamed or larger than those checked",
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
_OF_SETS = ("prediction set is one clear label", *_OF_CONFIDENCE[1:])


def reason_texts(axis: Axis, *, by_sets: bool = False) -> tuple[str, ...]:
    """Return the words for each Why."""
    if by_sets:
        return _OF_SETS
    return _OF_CONFIDENCE if axis.sign > 0 else _OF_RISK if axis.event else _OF_DISTANCE
