"""What every result can do: become text, a page or a plot."""

import os
from typing import TYPE_CHECKING

from greenlane.arguments import vet_arguments
from greenlane.record import Findings
from greenlane.report import write_text
from greenlane.report.text.page import Page

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Result(Findings, frozen=True, kw_only=True):
    """Findings with their words. The code that draws them is loaded only when it is needed."""

    @vet_arguments()
    def to_text(self, *, detail: bool = False) -> str:
        """Return what the command prints."""
        return write_text(self, Page(detail=detail))

    @vet_arguments()
    def to_html(
        self, path: str | os.PathLike[str] | None = None, *, audit: "Result | None" = None
    ) -> str:
        """Return the report as one self-contained page, and write it to `path` if one is given.

        For a policy, `audit` is an audit of the same rows with the same limit. It adds the
        threshold slider, and hours and money.
        """
        from greenlane.report.html import write_page

        return write_page(self, path, audit=audit)

    @vet_arguments()
    def plot(self, kind: str | None = None, ax: "Axes | None" = None) -> "Axes":
        """Draw one of the report's plots on `ax`, or on a new figure, and return the axes.

        An audit has "reliability" (the default), "error_rate" and "errors_caught", and where they
        apply "segments", "periods" and "confusion". A policy has "reliability" and "calibration",
        and a monitor's result has "evidence".
        """
        from greenlane.report.plots import plot

        return plot(self, kind, ax)

    def _repr_html_(self) -> str:
        from greenlane.report.html import fragment

        return fragment(self)

    def __str__(self) -> str:
        return self.to_text()
