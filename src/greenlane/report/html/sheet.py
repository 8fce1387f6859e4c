"""What a page holds, as plain text. The templates lay it out and escape it."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from greenlane.report.plots.chart import Chart

Tone = Literal["good", "wait", "bad", "plain"]
_OPEN_ROWS = 15  # A longer table scrolls in a box of its own.


@dataclass(frozen=True)
class Tile:
    label: str
    value: str
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class Headline:
    """The first screen: the verdict, its figures and the next step."""

    tone: Tone
    status: str
    title: str
    statement: str
    tiles: Sequence[Tile]
    next_step: str
    small_print: Sequence[str] = ()


@dataclass(frozen=True)
class Text:
    """A paragraph. Settings and commands in backticks are shown as code."""

    text: str
    strong: bool = False


@dataclass(frozen=True, kw_only=True)
class TableBlock:
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    left: Sequence[int] = (0,)  # The columns that hold words.
    title: str = ""
    prose: bool = False  # The cells are sentences, which stack on a narrow screen.

    @property
    def long(self) -> bool:
        return len(self.rows) > _OPEN_ROWS


@dataclass(frozen=True, kw_only=True)
class Stop:
    """One position of the slider, with a cell for each of its columns."""

    cells: Sequence[str]
    proved: bool | None


@dataclass(frozen=True, kw_only=True)
class Slider:
    columns: dict[str, str]  # Key to label. The first is the threshold, and the second the status.
    stops: Sequence[Stop]  # From the strictest threshold to the loosest.
    start: int
    ruled: bool  # It starts at the threshold of the rule.
    segment: str


@dataclass(frozen=True)
class Pair:
    """Blocks that stand side by side where there is room."""

    blocks: Sequence["Block"]


Block = Text | TableBlock | Chart | Slider | Pair


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]
    folded: bool = False


@dataclass(frozen=True, kw_only=True)
class Sheet:
    subject: str
    headline: Headline | None = None
    notes: Sequence[str] = ()
    sections: Sequence[Section] = field(default_factory=tuple)
