"""What `plan` finds. Hours need `seconds`, and money needs `hourly_rate` too."""

from typing import ClassVar, Literal

from greenlane.io.roles import Columns
from greenlane.policy.schema import Rule
from greenlane.record import Findings, Reasons, Record
from greenlane.stats.scales import Scale


class Effort(Record, frozen=True, kw_only=True):
    checks: int
    hours: float | None
    money: float | None


class Likely(Effort, frozen=True, kw_only=True):
    """The checks with which `fit` has this `chance` of proving the limit."""

    expected_error: float
    chance: float


class Step(Effort, frozen=True, kw_only=True):
    """What this many more checks, drawn like the earlier ones, are projected to bring."""

    accepted_share: float  # The median of the simulations.
    accepted_range: tuple[float, float]  # The middle 80% of them.


class Volume(Effort, frozen=True, kw_only=True):
    """What a lane is projected to check of so many rows."""

    rows: int
    share: float


class SegmentPlan(Record, frozen=True, kw_only=True):
    """The checks that measure one segment. With no `accuracy`, the worst case is planned for."""

    accuracy: float | None
    checked: int
    checks: int
    checks_textbook: int


class PlanFindings(Findings, frozen=True, kw_only=True):
    view: ClassVar[str] = "plan"

    question: Literal["margin", "max_error", "more", "lane"]
    reasons: Reasons  # For "statement", "arithmetic" and "notes".
    checks: int | None  # None: more checks are unlikely to help.
    hours: float | None
    money: float | None
    checks_textbook: int | None
    hours_textbook: float | None
    money_textbook: float | None
    confidence_level: float
    accuracy: float | None = None
    margin: float | None = None
    max_error: float | None = None
    rule: Rule | None = None  # The limits that were planned for.
    likely: tuple[Likely, ...] = ()
    volumes: tuple[Volume, ...] = ()
    # The rest needs data.
    columns: Columns | None = None
    band: tuple[float, float] | None = None
    scale: Scale = "probability"
    unit: Literal["row", "cluster"] = "row"
    checked: int | None = None
    more: Effort | None = None  # What is still to do of `checks`.
    segments: dict[str, SegmentPlan] = {}  # noqa: RUF012  (msgspec copies it.)
    accepted_share: float | None = None  # What `fit` accepts now.
    accepted_ceiling: float | None = None  # With endless checks, if the rates stay as seen.
    steps: tuple[Step, ...] = ()
