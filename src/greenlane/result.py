"""What every result can do: become plain data, text, or a page."""

import math
import os
from types import ModuleType
from typing import TYPE_CHECKING, Any, ClassVar

import msgspec

from greenlane.arguments import vet_arguments

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def _report() -> ModuleType:
    """Import the layer that draws results, which sits above them, only when one is shown."""
    import greenlane.report

    return greenlane.report


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Frozen data that converts to strict JSON."""

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints."""
        plain: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(self))
        return plain


class Result(Record, frozen=True, kw_only=True):
    """The answer to a task. `view` names the modules in `greenlane.report` that draw it."""

    view: ClassVar[str]

    @vet_arguments()
    def to_text(self, *, detail: bool = False) -> str:
        """Return what the command prints."""
        text: str = _report().to_text(self, detail=detail)
        return text

    @vet_arguments()
    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, audit: "Result | None" = None
    ) -> str:
        """Return the report as one self-contained page, and write it to `path` if one is given.

        For a policy, `audit` is an audit of the same rows with the same limit. It adds the
        threshold slider, and hours and money.
        """
        html: str = _report().to_html(self, path, audit=audit)
        return html

    @vet_arguments()
    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the report's plots on `ax`, or on a new figure, and return the axes.

        An audit has "reliability" (the default), "error_rate" and "errors_caught", and where they
        apply "segments", "periods" and "confusion". A policy has "reliability" and "calibration",
        and a monitor's result has "evidence".
        """
        drawn: Axes = _report().plot(self, kind, ax)
        return drawn

    def _repr_html_(self) -> str:
        html: str = _report().to_notebook(self)
        return html

    def __str__(self) -> str:
        return self.to_text()


def defined(value: Any) -> float | None:
    """Return a plain float, or None for NaN and infinity."""
    return float(value) if math.isfinite(value) else None


def span(low: Any, high: Any) -> tuple[float, float] | None:
    """Return an interval, or None if an end is undefined."""
    return (float(low), float(high)) if math.isfinite(low + high) else None
