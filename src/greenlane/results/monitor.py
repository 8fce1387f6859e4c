"""What `monitor` finds. Rates are weighted; `checks` and `errors` count accepted, checked rows.

A `row` is a position in the checks as they were given, from 0.
"""

from enum import StrEnum
from typing import ClassVar, Literal

from greenlane.io.roles import Columns
from greenlane.policy.schema import Among, Hold
from greenlane.record import Findings, Reasons, Record

Status = Literal["ok", "alarm", "insufficient"]


class Doubt(StrEnum):
    """Why checks that raise no alarm do not clear the limit."""

    NO_CHECKS = "no checks"
    OVER_LIMIT = "over the limit, perhaps by chance"
    PENDING = "unfinished checks that may be errors"
    FEW_CHECKS = "too few checks"
    FEW_FOR_WEIGHTS = "too few checks for their weights"
    FEW_CLUSTERS = "too few clusters"
    LATELY_HIGH = "lately high, perhaps by chance"
    FILLED_IN = "results that seem filled in, not checked"
    ONLY_TICKS = "blanks that may be errors"
    NONE_ACCEPTED = "no check of an accepted row"
    ALL_HELD = "every row is held for review"


class Place(Record, frozen=True, kw_only=True):
    """A check: its position, its file and line, and its time if there is a `time`."""

    row: int
    where: str
    time: str | None


class Alarm(Place, frozen=True, kw_only=True):
    """The check at which a test fired. Later checks do not change it."""

    segment: str | None  # None: all accepted rows together.
    since: Place  # The likeliest start of the trouble.
    checks: int  # From `since` to here, as are `errors` and `error_rate`.
    errors: int
    error_rate: float


class Point(Record, frozen=True, kw_only=True, gc=False):
    """The end of a stretch of checks, for a plot."""

    row: int
    time: str | None
    checks: int  # So far, as are `errors`.
    errors: int
    error_rate: float  # Within the stretch.
    evidence: float  # Against the limit: 0 is none, 1 raises the alarm, and 2 is the most shown.


class Stream(Record, frozen=True, kw_only=True):
    """The checks of all accepted rows, or of one segment's."""

    status: Status
    why: Doubt | None
    checks: int
    errors: int
    error_rate: float | None
    evidence: float  # At the latest check, as in `Point`.
    series: tuple[Point, ...]  # At most 201 points; empty for all but the 12 worst segments.


class Shift(Record, frozen=True, kw_only=True):
    """A change in the unchecked rows. `before` (at fit) and `after` are shares of rows."""

    kind: Literal["scores", "review_load", "new_segments"]
    segment: str | None
    before: float
    after: float
    message: str


class Drift(Record, frozen=True, kw_only=True):
    """New rows beside those that the policy was fitted on. It never changes the status."""

    rows: int
    review_share: float
    warnings: tuple[Shift, ...]
    cannot_see: str


class MonitorFindings(Findings, frozen=True, kw_only=True):
    view: ClassVar[str] = "monitor"

    status: Status
    reasons: Reasons  # For "statement", "next_step" and "guarantee".
    max_error: float
    confidence_level: float
    unit: Literal["row", "cluster"]
    checks_needed: int  # The fewest independent checks on which anything is called ok.
    alarms: tuple[Alarm, ...]  # In the order in which they fired.
    overall: Stream
    segments: dict[str, Stream]  # Worst first.
    holds: tuple[Hold, ...]  # What `hold` sends to review.
    drift: Drift | None
    columns: Columns
    notes: tuple[str, ...]
    # What `max_error` and the rates are shares of. Among errors it is 1 less the recall, and among
    # rejected rows 1 less the precision; `errors` are then those missed, or wrongly rejected.
    among: Among = "accepted"
    amount: str | None = None
    segment_limits: dict[str, float] | None = None
    others: tuple["MonitorFindings", ...] = ()  # The policy's other limits, which fare no worse.
