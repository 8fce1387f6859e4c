"""The error rate of each segment and of each period."""

from typing import TYPE_CHECKING

from greenlane.record import Span
from greenlane.report.plots.chart import (
    BLUE,
    GREY,
    Chart,
    as_percent,
    name_ticks,
    short,
    style_axes,
    two_lines,
)
from greenlane.results.audit import AuditFindings, Figures
from greenlane.words import setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_SEGMENTS = 12
_FEWEST_ROWS = 10


def error_range(figures: Figures) -> Span:
    return 1 - figures.accuracy_interval[1], 1 - figures.accuracy_interval[0]


def worst_first(audit: AuditFindings) -> list[str]:
    """Name the segments, with the tiny ones last: one wrong row of one is not the worst news."""
    return sorted(audit.segments, key=lambda name: audit.segments[name].rows < _FEWEST_ROWS)


def segments(audit: AuditFindings) -> Chart:
    names = worst_first(audit)[:_MOST_SEGMENTS]
    shown = [audit.segments[name] for name in names]

    def draw(ax: "Axes") -> None:
        places = range(len(shown))
        ax.hlines(places, *zip(*map(error_range, shown), strict=True), color=BLUE, alpha=0.55)
        ax.plot([1 - each.accuracy for each in shown], places, "o", color=BLUE, label="Segment")
        overall = 1 - (audit.parts or audit).accuracy
        ax.axvline(overall, color=GREY, linestyle="--", linewidth=1, label="All")
        name_ticks(ax, "y", [two_lines(name) for name in names])
        ax.set_ylim(len(shown) - 0.5, -0.5)
        ax.set_xlim(left=-0.02 * ax.get_xlim()[1])
        as_percent(ax, "x")
        style_axes(ax, _rate(audit), grid="x")

    some = ""
    if len(names) < len(audit.segments):
        some = f"The worst {len(names)} of {len(audit.segments):,}. "
    return Chart(
        title="Segments, worst first",
        caption=f"{some}Each line is the {setting(audit.confidence_level)} range of the true "
        "rate. A long line means that few rows were checked.",
        draw=draw,
        height=1.1 + 0.3 * len(shown),
    )


def periods(audit: AuditFindings) -> Chart:
    names, shown = list(audit.periods), list(audit.periods.values())

    def draw(ax: "Axes") -> None:
        places = range(len(shown))
        ax.vlines(places, *zip(*map(error_range, shown), strict=True), color=BLUE, alpha=0.55)
        ax.plot(places, [1 - each.accuracy for each in shown], "o-", color=BLUE, ms=4, lw=1)
        ticks = sorted({0, len(names) // 2, len(names) - 1})
        name_ticks(ax, "x", [short(names[place], 16) for place in ticks], ticks)
        ax.set_ylim(bottom=-0.03 * ax.get_ylim()[1])
        as_percent(ax, "y")
        style_axes(ax, "Period", _rate(audit), grid="y")

    return Chart(
        title="Over time",
        caption=f"Each upright line is the {setting(audit.confidence_level)} range of the true "
        "rate. If the rate has moved, older rows say little about new ones.",
        draw=draw,
    )


def _rate(audit: AuditFindings) -> str:
    return "Share wrong" if audit.event_rate is None else "Share with the event"
