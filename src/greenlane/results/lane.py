"""What a lane reports. Counts are of rows, or of documents if those are its unit."""

from typing import Any, ClassVar, Literal

from greenlane.record import Findings, Record


class Waiting(Record, frozen=True, kw_only=True):
    """A batch that is not released yet."""

    batch: int
    source: str
    added: str
    rows: int
    to_check: int  # Rows, whatever the unit.
    given_up: int
    state: Literal["checking", "ready", "queued", "given_up"]


class Period(Record, frozen=True, kw_only=True):
    """A released batch."""

    batch: int
    time: str
    units: int
    checked_share: float
    error_rate: float  # Estimated, as it came from the model.
    bound: float  # On all that was released up to then.


class SegmentState(Record, frozen=True, kw_only=True):
    units: int
    checked: int
    found: int
    error_rate: float  # Estimated, as they came from the model.
    bound: float


class Worsening(Record, frozen=True, kw_only=True):
    """The model's error rate rose, from about this batch on."""

    segment: str | None
    batch: int
    source: str
    added: str
    before: float
    since: float


class LaneFindings(Findings, frozen=True, kw_only=True):
    view: ClassVar[str] = "lane"

    path: str | None
    terms: dict[str, Any]
    batches: int  # Released, as are the next five.
    units: int
    checked: int
    found: int
    given_up: int
    bound: float | None  # The most that may be wrong, as a share of the units or of the amount.
    holds: bool  # False only after verdicts of released batches were overruled.
    checked_share: float | None
    recent_share: float | None  # In the later half of up to ten batches, and in the half before.
    earlier_share: float | None
    hours: float | None
    hours_saved: float | None
    hours_waiting: float | None
    money: float | None
    money_saved: float | None
    waiting: tuple[Waiting, ...]
    segments: dict[str, SegmentState]
    worse: tuple[Worsening, ...]
    history: tuple[Period, ...]
    checkers: dict[str, int]  # Verdicts given.


class ReceiptFindings(Findings, frozen=True, kw_only=True):
    """What one step did, and what is then waiting."""

    view: ClassVar[str] = "receipt"

    step: Literal["add", "to_check", "record", "release", "warm", "verify"]
    path: str | None
    rows: int = 0  # That were new, written or verified.
    batches: tuple[int, ...] = ()
    repeated: int = 0  # Rows or verdicts that the lane already held.
    missing: int = 0  # Rows that were added for required fields.
    changed: int = 0  # Verdicts that replaced others.
    late: int = 0  # Units that had been released on a verdict that is now overruled.
    blank: int = 0
    rounds: int = 0
    files: tuple[str, ...] = ()
    faults: tuple[str, ...] = ()  # What `verify` could not confirm.
    waiting: tuple[Waiting, ...] = ()
    notes: tuple[str, ...] = ()
