"""Matplotlib plots. The module named after a result's `view` lists its charts by kind."""

from typing import TYPE_CHECKING

from greenlane.errors import InputError
from greenlane.record import Findings
from greenlane.report import view_module
from greenlane.report.plots.chart import WIDTH, Chart

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def charts_of(result: Findings) -> dict[str, Chart]:
    module = view_module("plots", result)
    found: dict[str, Chart] = module.charts(result) if module else {}
    return found


def plot(result: Findings, kind: str | None, ax: "Axes | None") -> "Axes":
    charts = charts_of(result)
    if not charts:
        raise InputError(f"This {result.view} has nothing to plot.")
    if kind is not None and kind not in charts:
        raise InputError(f"This {result.view} has no {kind!r} plot. Use: {', '.join(charts)}.")
    chart = charts[kind or next(iter(charts))]
    if ax is None:
        # Only a figure that pyplot knows of appears in a notebook or with `show()`.
        from matplotlib import pyplot

        figure, ax = pyplot.subplots(figsize=(WIDTH + 1, chart.height + 0.8), layout="constrained")
        figure.suptitle(chart.title)
    chart.draw(ax)
    return ax
