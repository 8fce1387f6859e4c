"""A lane's charts: the share checked and the errors, batch by batch."""

from typing import TYPE_CHECKING

from greenlane.report.plots.chart import BLUE, ORANGE, RED, Chart, as_percent, style_axes
from greenlane.results.lane import LaneFindings

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def charts(lane: LaneFindings) -> dict[str, Chart]:
    if not lane.history:
        return {}
    turns, mark = range(1, len(lane.history) + 1), "." if len(lane.history) < 60 else ""

    def finish(ax: "Axes", y: str) -> None:
        ax.set_ylim(bottom=0)
        ax.locator_params("x", integer=True, min_n_ticks=1)
        as_percent(ax, "y")
        style_axes(ax, "Batches released", y)

    def checked(ax: "Axes") -> None:
        ax.plot(turns, [x.checked_share for x in lane.history], color=BLUE, marker=mark)
        finish(ax, "Checked")

    def errors(ax: "Axes") -> None:
        came, left = [x.error_rate for x in lane.history], [x.bound for x in lane.history]
        ax.plot(turns, came, color=ORANGE, marker=mark, label="Came wrong")
        ax.plot(turns, left, color=BLUE, marker=mark, label="Left so far, at most")
        ax.axhline(lane.terms["max_error"], color=RED, linestyle="--", linewidth=1.2, label="Limit")
        finish(ax, "Wrong")

    return {
        "checked": Chart(
            title="The share checked",
            caption="It falls as the lane learns, and rises when the model gets worse.",
            draw=checked,
        ),
        "errors": Chart(
            title="Errors before and after checking",
            caption="What came wrong is estimated for each batch. What is left is proved, for all "
            "the batches up to then.",
            draw=errors,
        ),
    }
