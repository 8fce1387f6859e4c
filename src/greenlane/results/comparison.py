"""What `compare` finds."""

from typing import ClassVar, Literal

from greenlane.record import Findings, Reasons, Record, Span


class Paired(Record, frozen=True, kw_only=True):
    """A model's figure, and how far it is above the first model's."""

    value: float | None
    difference: float | None
    interval: Span | None  # Of the difference. None for the first model.


class ModelFigures(Record, frozen=True, kw_only=True):
    accuracy: Paired
    auroc: Paired
    accepted_share: Paired | None  # The most that keeps the limit on these rows.
    proved_share: float | None = None  # What `fit` would accept.


class ComparedRows(Record, frozen=True, kw_only=True):
    rows: int
    models: dict[str, ModelFigures]


class ComparisonFindings(Findings, frozen=True, kw_only=True):
    view: ClassVar[str] = "comparison"

    rows: int  # Those with a score and a verdict from every model.
    models: dict[str, ModelFigures]
    segments: dict[str, ComparedRows]
    max_error: float | None
    of: Literal["accepted", "all"]
    confidence_level: float
    reasons: Reasons  # For "statement".
    notes: tuple[str, ...]
