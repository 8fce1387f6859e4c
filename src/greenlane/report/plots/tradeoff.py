"""What reviewing more, or accepting more, does to the errors."""

from typing import TYPE_CHECKING

import numpy as np

from greenlane.report.plots.chart import BLUE, GREEN, GREY, RED, Chart, as_percent, style_axes
from greenlane.results.audit import AuditFindings
from greenlane.words import setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_FEW_CUTS = 12  # With no more than this, each is marked: nothing lies between them.


def errors_caught(audit: AuditFindings) -> Chart:
    errors = "errors" if audit.event_rate is None else "events"
    points = sorted({(cut.review_share, cut.errors_caught or 0) for cut in audit.curve} | {(1, 1)})

    def draw(ax: "Axes") -> None:
        x, y = zip(*points, strict=True)
        marker = "o" if len(points) <= _FEW_CUTS else ""
        ax.fill_between(x, x, y, color=BLUE, alpha=0.08, linewidth=0)
        ax.plot(x, y, color=BLUE, linewidth=2, marker=marker, ms=4, label="Riskiest first")
        ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="At random")
        ax.set(xlim=(0, 1.02), ylim=(0, 1.03))
        as_percent(ax, "x", "y")
        style_axes(ax, "Share reviewed", f"Share of {errors} caught")

    return Chart(
        title=f"How many {errors} a review catches",
        caption="Reviewing at random follows the dashed line. The higher the solid line rises "
        f"above it, the better the score is at pointing to the {errors}.",
        draw=draw,
    )


def error_rate(audit: AuditFindings, limit: float | None, chosen: float | None) -> Chart:
    """`chosen` is the threshold to point out."""
    errors = "errors" if audit.event_rate is None else "events"
    cuts = sorted((cut for cut in audit.curve if cut.accepted), key=lambda cut: -cut.review_share)
    share = np.array([1 - cut.review_share for cut in cuts])
    rate, upper = np.array([(cut.error_rate, cut.error_upper) for cut in cuts], float).T
    proved = np.array([bool(cut.proved) for cut in cuts])
    level = setting(audit.confidence_level)

    def draw(ax: "Axes") -> None:
        marker = "o" if len(cuts) <= _FEW_CUTS else ""
        ax.fill_between(share, rate, upper, color=BLUE, alpha=0.1, linewidth=0)
        ax.plot(share, rate, color=BLUE, linewidth=2, marker=marker, ms=4, label="Found")
        ax.plot(share, upper, ":", color=BLUE, label=f"At most ({level})")
        if limit is not None:
            ax.axhline(limit, color=RED, linestyle="--", lw=1.2, label=f"Limit of {setting(limit)}")
        if proved.any():
            ax.plot(share[proved], rate[proved], "o", color=GREEN, ms=4.5, label="Proved")
        for i in (i for i, cut in enumerate(cuts) if cut.threshold == chosen):
            ax.plot(share[i], rate[i], "o", color=GREEN if proved[i] else BLUE, mfc="none", ms=12)
        # The bound on a handful of rows is near 100%, and would flatten everything else.
        sizeable = share >= 0.1
        top = max(upper[sizeable].max(initial=0), rate[-1], 1.3 * (limit or 0))
        ax.set(xlim=(0, 1.02), ylim=(-0.03 * top, 1.08 * top))
        as_percent(ax, "x", "y")
        style_axes(ax, "Share that skips review", f"{errors.capitalize()} among them")

    caption = (
        "The safest scores are accepted first, on the left. The solid line is the rate of "
        f"{errors} found among them. The dotted line allows for a lucky sample."
    )
    if any(cut.threshold == chosen for cut in cuts):
        caption += " The ring is the threshold given at the top of this report."
    return Chart(title=f"How many {errors} get through", caption=caption, draw=draw)
