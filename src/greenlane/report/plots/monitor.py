"""The monitor's chart: the evidence against the limit, check by check."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from greenlane.report.plots.chart import BLUE, GREEN, GREY, ORANGE, RED, Chart, short, style_axes
from greenlane.results.monitor import Alarm, MonitorFindings, Point

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# All rows together, then the worst segments.
_LINES = ((BLUE, "-"), (ORANGE, "-"), (GREEN, "-."), (GREY, ":"))


def charts(result: MonitorFindings) -> dict[str, Chart]:
    return {"evidence": evidence(result)} if result.overall.series else {}


def evidence(result: MonitorFindings) -> Chart:
    worst = [name for name, stream in result.segments.items() if stream.series]

    def draw(ax: "Axes") -> None:
        lines = dict(zip([None, *worst], _LINES, strict=False))
        for name, (color, style) in lines.items():
            series = (result.overall if name is None else result.segments[name]).series
            # Matplotlib leaves a label that starts with an underscore out of the legend.
            label = "Overall" if name is None else f" {short(name, 18)}"
            ax.plot(_when(series), [p.evidence for p in series], style, color=color, label=label)
        if fired := [alarm for alarm in result.alarms if alarm.segment in lines]:
            ax.plot(_when(fired), [1] * len(fired), "o", color=RED)
        ax.axhline(1, color=RED, linestyle="--", linewidth=1.2)
        ax.set_yticks([0, 1], ["None", "Alarm"])
        ax.set_ylim(-0.05, 2.08 if result.alarms else 1.25)
        _time_axis(ax, result.overall.series)

    caption = (
        "The line climbs when errors come faster than the limit allows, and sinks when they do "
        "not. Reaching the dashed line raises the alarm."
    )
    if result.alarms:
        caption += " A dot marks where it did; the line is cut off at twice that height."
    return Chart(title="Evidence that the limit is broken", caption=caption, draw=draw)


def _when(places: Sequence[Point | Alarm]) -> Any:
    """Return dates, numeric times, or failing those positions in the table of checks."""
    if places[0].time is None:
        return np.array([place.row + 1 for place in places])
    times = [place.time for place in places]
    try:
        return np.array(times, float)
    except ValueError:
        return np.array(times, "datetime64[s]")


def _time_axis(ax: "Axes", series: Sequence[Point]) -> None:
    from matplotlib.dates import AutoDateLocator, ConciseDateFormatter

    if _when(series).dtype.kind == "M":
        dates: Any = AutoDateLocator(minticks=3, maxticks=6)  # type: ignore[no-untyped-call]
        ax.xaxis.set_major_locator(dates)
        ax.xaxis.set_major_formatter(ConciseDateFormatter(dates))  # type: ignore[no-untyped-call]
    else:
        ax.locator_params("x", nbins=5)
        ax.xaxis.set_major_formatter("{x:,.10g}")
    style_axes(ax, "Row in the table of checks" if series[0].time is None else "Time", "Evidence")
