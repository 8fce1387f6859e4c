"""What checks cost, and the reasons that explain a plan."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from greenlane.record import Reason, Reasons, reason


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

    def arithmetic(self, checks: int) -> list[Reason]:
        code = "hours" if self.hourly_rate is None else "money"
        cost = reason(code, **self.of(checks), seconds=self.seconds, hourly_rate=self.hourly_rate)
        return [cost] * (self.seconds is not None)


def explained(
    statement: Iterable[Reason], arithmetic: Iterable[Reason], notes: Iterable[Reason | str] = ()
) -> Reasons:
    """Return a plan's reasons. A note on the data comes already worded."""
    worded = (reason("as_worded", text=x) if isinstance(x, str) else x for x in notes)
    return {"statement": tuple(statement), "arithmetic": tuple(arithmetic), "notes": tuple(worded)}
