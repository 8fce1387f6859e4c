"""What `plan` finds. Hours need `seconds`, and money needs `hourly_rate` too."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

from greenlane.io.roles import Columns
from greenlane.result import Record, Result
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


class SegmentPlan(Record, frozen=True, kw_only=True):
    """The checks that measure one segment. With no `accuracy`, the worst case is planned for."""

    accuracy: float | None
    checked: int
    checks: int
    checks_textbook: int


class Plan(Result, frozen=True, kw_only=True):
    """How many checks it takes, in all, and what they cost."""

    view: ClassVar[str] = "plan"

    question: Literal["margin", "max_error", "more"]
    statement: str
    checks: int | None  # None: more checks are unlikely to help.
    hours: float | None
    money: float | None
    checks_textbook: int | None
    hours_textbook: float | None
    money_textbook: float | None
    confidence_level: float
    arithmetic: tuple[str, ...]
    notes: tuple[str, ...]
    accuracy: float | None = None
    margin: float | None = None
    max_error: float | None = None
    likely: tuple[Likely, ...] = ()
    # The rest needs data.
    columns: Columns | None = None
    band: tuple[float, float] | None = None
    scale: Scale = "probability"
    checked: int | None = None
    more: Effort | None = None  # What is still to do of `checks`.
    segments: dict[str, SegmentPlan] = {}  # noqa: RUF012  (msgspec copies it.)
    accepted_share: float | None = None  # What `fit` accepts now.
    accepted_ceiling: float | None = None  # With endless checks, if the rates stay as seen.
    steps: tuple[Step, ...] = ()


@dataclass(frozen=True, slots=True)
class Price:
    """What one check costs."""

    seconds: float | None
    hourly_rate: float | None

    def of(self, checks: int | None, suffix: str = "") -> dict[str, Any]:
        """Return the fields `checks`, `hours` and `money`, each with `suffix`."""
        hours = None if checks is None or self.seconds is None else checks * self.seconds / 3600
        money = None if hours is None or self.hourly_rate is None else hours * self.hourly_rate
        return {f"checks{suffix}": checks, f"hours{suffix}": hours, f"money{suffix}": money}

    def arithmetic(self, checks: int) -> list[str]:
        if self.seconds is None:
            return []
        cost = self.of(checks)
        line = f"Cost: {checks:,} x {self.seconds:g} s / 3,600 = {cost['hours']:,.2f} hours"
        if self.hourly_rate is not None:
            line += f", and at {self.hourly_rate:,.10g} an hour, {cost['money']:,.2f}"
        return [line + "."]
