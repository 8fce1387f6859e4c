"""The words that change with what a score is about."""

from dataclasses import dataclass

from greenlane.stats.scales import Axis, Scale
from greenlane.words import on_scale


@dataclass(frozen=True)
class Nouns:
    unit: str
    event: bool
    scale: Scale = "probability"

    @property
    def row(self) -> str:
        return "document" if self.unit == "cluster" else "row"

    @property
    def rows(self) -> str:
        return f"{self.row}s"

    @property
    def error(self) -> str:
        return "event" if self.event else "error"

    @property
    def errors(self) -> str:
        return f"{self.error}s"

    @property
    def wrong(self) -> str:
        return "Events" if self.event else "Wrong"

    @property
    def axis(self) -> Axis:
        return Axis(self.scale, self.event)

    @property
    def side(self) -> str:
        return f"and {self.axis.side}"

    def score(self, value: float | None) -> str:
        return on_scale(value, self.scale)

    def threshold(self, value: float) -> str:
        return f"{self.score(value)} {self.side}"
