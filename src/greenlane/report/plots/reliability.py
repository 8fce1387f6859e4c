"""What the score says against what happened, and what calibration makes of it."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from greenlane.policy.router import Router
from greenlane.policy.schema import HeldOut, StoredPolicy
from greenlane.record import Span
from greenlane.report.plots.chart import BLUE, GREY, ORANGE, Chart, as_percent, style_axes
from greenlane.report.plots.stretch import Stretch
from greenlane.results.audit import AuditFindings
from greenlane.words import setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_COUNTS = 30
_COUNT_STYLE: dict[str, Any] = {
    "textcoords": "offset points",
    "ha": "center",
    "va": "center_baseline",
    "size": "small",
    "color": GREY,
}
_SAYS = "What the score says"
_STRETCHED = " The scale is stretched near 0% and 100%, where these scores crowd."


def reliability(audit: AuditFindings) -> Chart:
    event = audit.event_rate is not None
    bands = [band for band in audit.bands if band.rows]
    ranges = [(band.low, band.high) for band in bands if band.mean_score is None]
    claims = audit.scale in ("probability", "percent") or bands[0].claimed is not None
    said = [
        next(x for x in (b.claimed, b.mean_score, (b.low + b.high) / 2) if x is not None)
        for b in bands
    ]
    seen, ends = [b.observed or 0 for b in bands], [b.interval or (0, 1) for b in bands]
    stretch = Stretch.suiting(said if claims else seen)

    def draw(ax: "Axes") -> None:
        shown = [end for pair in ends for end in pair]
        if claims:
            _diagonal(ax, stretch, [*shown, *said, *(top for _, top in ranges)])
        else:
            stretch.apply(ax, "y", shown)
        if ranges:
            ax.hlines(seen, *zip(*ranges, strict=True), color=BLUE, lw=3.5, label="Checked rows")
            ax.vlines(said, *zip(*ends, strict=True), color=BLUE, alpha=0.55, linewidth=1.4)
        else:
            _dots(ax, said, seen, ends, "Checked rows")
        _label_counts(ax, said, ends, [band.rows for band in bands])
        style_axes(ax, _SAYS if claims else "Score", _happened(event))

    mark = "bar" if ranges else "dot"
    caption = (
        f"Each {mark} is a group of similar scores. The number by it counts its checked rows, and "
        f"its upright line is the {setting(audit.confidence_level)} range of the true rate."
    )
    if claims:
        caption += (
            f" A {mark} {'wholly ' * bool(ranges)}under the dashed line means that the score "
            f"{'overstates the risk' if event else 'promises too much'}."
        )
    return Chart(
        title="What the score says, and what happened",
        caption=caption + _STRETCHED * (stretch.pad is not None),
        draw=draw,
    )


def before_and_after(held: HeldOut, event: bool) -> Chart:
    bands = held.bands
    before = [band.claimed for band in bands if band.claimed is not None]
    after, seen = [band.calibrated for band in bands], [band.observed for band in bands]
    ends, stretch = [band.interval for band in bands], Stretch.suiting([*before, *after])
    rows = [band.rows for band in bands]
    sizes = " to ".join(f"{size:,}" for size in sorted({min(rows), max(rows)}))

    def draw(ax: "Axes") -> None:
        _diagonal(ax, stretch, [*before, *after, *(end for pair in ends for end in pair)])
        if len(before) == len(bands):
            ax.plot(before, seen, "s", color=ORANGE, mfc="none", ms=5, label="Before correction")
        _dots(ax, after, seen, ends, "After correction")
        style_axes(ax, _SAYS, _happened(event))

    return Chart(
        title="Before and after correcting the score",
        caption="The nearer the dashed line, the more truthful the score. These rows were kept "
        f"out of the correction that is judged on them. Each dot stands for {sizes} rows, and its "
        "upright line is the 95% range of the true rate." + _STRETCHED * (stretch.pad is not None),
        draw=draw,
    )


def calibration_curve(policy: StoredPolicy, low: float, high: float) -> Chart:
    """Chart the saved map, for a policy that has one map for all rows."""
    stage = policy.stage
    chances, stretch = stage.axis.is_probability, Stretch(None)
    if chances and policy.stage.profile:
        stretch = Stretch.suiting([score for score, _ in policy.stage.profile])

    def draw(ax: "Axes") -> None:
        start, stop = stretch.forward([low, high]).tolist()
        scores = stretch.inverse(np.linspace(start, stop, 200)).clip(low, high)
        means = Router(stage).lookup.many(scores)
        if chances:
            _diagonal(ax, stretch, [low, high, means.min(), means.max()])
        else:
            as_percent(ax, "y")
        ax.plot(scores, means, color=BLUE, linewidth=2, label="What it means")
        fate = "the event" if stage.axis.event else "being right"
        style_axes(ax, _SAYS if chances else "Score", f"Chance of {fate}")

    return Chart(
        title="What each score really means",
        caption="Find a score along the bottom. The height of the line is the probability that "
        "the policy gives in its place." + _STRETCHED * (stretch.pad is not None),
        draw=draw,
    )


def _happened(event: bool) -> str:
    return "How often the event came" if event else "How often it was right"


def _diagonal(ax: "Axes", stretch: Stretch, shown: Sequence[float]) -> None:
    stretch.apply(ax, "xy", shown)
    ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=1, label="A truthful score")


def _dots(
    ax: "Axes", x: Sequence[float], y: Sequence[float], ends: Sequence[Span], label: str
) -> None:
    ax.vlines(x, *zip(*ends, strict=True), color=BLUE, alpha=0.55, linewidth=1.4)
    ax.plot(x, y, "o", color=BLUE, markersize=5.5 if len(x) <= _MOST_COUNTS else 2.5, label=label)


def _label_counts(
    ax: "Axes", x: Sequence[float], ends: Sequence[Span], rows: Sequence[int]
) -> None:
    """Write each count under its interval, or else over it. One that fits nowhere is left out."""
    if len(rows) > _MOST_COUNTS:
        return
    ax.autoscale_view()
    to_axes = (ax.transData + ax.transAxes.inverted()).transform
    feet, heads = (np.c_[x, side] for side in zip(*ends, strict=True))
    # Boxes are left, bottom, right and top, as shares of the axes.
    taken = np.c_[to_axes(feet) - 0.012, to_axes(heads) + 0.012]
    for i in np.argsort(rows, kind="stable")[::-1].tolist():
        text = f"{rows[i]:,}"
        for end, way in ((feet[i], -1), (heads[i], 1)):
            middle, half = to_axes(end) + np.array([0, 0.045 * way]), (0.011 * len(text), 0.028)
            low, high = middle - half, middle + half
            touches = ((low < taken[:, 2:]) & (high > taken[:, :2])).all(axis=1)
            if not touches.any() and high[1] < 1:
                taken = np.r_[taken, [[*low, *high]]]
                ax.annotate(text, tuple(end), (0, 9 * way), **_COUNT_STYLE)
                break
