"""What `monitor` finds. Rates are weighted; `checks` and `errors` count accepted, checked rows.

A `row` is a position in the checks as they were given, from 0.
"""

import os
from typing import ClassVar, Literal

from greenlane.io.roles import Columns
from greenlane.policy.policy import Policy
from greenlane.policy.schema import Hold
from greenlane.result import Record, Result
from greenlane.tasks.monitor.holds import with_holds

Status = Literal["ok", "alarm", "insufficient"]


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
    why: str | None  # Why it is insufficient.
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


class Monitor(Result, frozen=True, kw_only=True):
    """Whether a policy still keeps its limit."""

    view: ClassVar[str] = "monitor"

    status: Status
    statement: str
    next_step: str
    guarantee: str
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

    def hold(self, policy: Policy | str | os.PathLike[str]) -> Policy:
        """Return `policy` with the failing segments sent to review; with no alarm, as it is."""
        return with_holds(policy, self.holds)
