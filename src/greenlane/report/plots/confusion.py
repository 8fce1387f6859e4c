"""Which classes are taken for which, among the accepted rows."""

from typing import TYPE_CHECKING

import numpy as np

from greenlane.report.plots.chart import BLUE, Chart, name_ticks, short, style_axes
from greenlane.results.audit import ClassReport

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MOST_IN_A_GRID = 12  # More classes than this leave no room for the counts.
_MOST_PAIRS = 10
_UNKNOWN = "(unknown)"


def confusion(classes: ClassReport) -> Chart:
    return _grid(classes) if len(classes.per_class) <= _MOST_IN_A_GRID else _pairs(classes)


def _grid(classes: ClassReport) -> Chart:
    answers = list(classes.per_class)
    truths: list[str | None] = [*answers]
    truths += [None] * any(pair.label is None for pair in classes.confusions)
    counts = np.zeros((len(truths), len(answers)), int)
    for pair in classes.confusions:
        counts[truths.index(pair.label), answers.index(pair.predicted)] = pair.rows

    def draw(ax: "Axes") -> None:
        from matplotlib.colors import LinearSegmentedColormap

        shades = LinearSegmentedColormap.from_list("mistakes", ["#f4f6f8", BLUE])
        across, down = np.arange(len(answers)), np.arange(len(truths))
        ax.pcolormesh(
            across, down, counts, shading="nearest", cmap=shades, vmin=0, edgecolors="white", lw=1
        )
        for truth, answer in np.argwhere(counts).tolist():
            rows = counts[truth, answer]
            ink = "white" if rows > 0.6 * counts.max() else "black"
            size = "small" if len(str(rows)) * len(answers) < 40 else "xx-small"
            ax.text(answer, truth, f"{rows:,}", ha="center", va="center", size=size, color=ink)
        name_ticks(ax, "x", [short(name, 14) for name in answers])
        name_ticks(ax, "y", [_UNKNOWN if name is None else short(name, 14) for name in truths])
        for label in ax.get_xticklabels():
            label.set(rotation=40, ha="right", rotation_mode="anchor")
        ax.invert_yaxis()
        style_axes(ax, "The model's answer", "The true class")
        ax.grid(False)
        ax.spines[:].set_visible(False)

    return Chart(
        title="Which classes are mixed up",
        caption="Each number counts accepted rows of the class on the left that were given the "
        "answer below. Right answers are left out.",
        draw=draw,
        height=2.2 + 0.18 * len(truths),
    )


def _pairs(classes: ClassReport) -> Chart:
    pairs = classes.confusions[:_MOST_PAIRS]

    def draw(ax: "Axes") -> None:
        rows = [pair.rows for pair in pairs]
        bars = ax.barh(range(len(pairs)), rows, height=0.55, color=BLUE)
        ax.bar_label(bars, [f"{each:,}" for each in rows], padding=3, fontsize="small")
        names = [(short(p.label or _UNKNOWN), f"taken for {short(p.predicted, 16)}") for p in pairs]
        joint = " " if max(len(a + b) for a, b in names) < 26 else "\n"
        name_ticks(ax, "y", [joint.join(name) for name in names])
        ax.set(xticks=[], xlim=(0, 1.12 * max(rows)), ylim=(len(pairs) - 0.5, -0.5))
        style_axes(ax, "Accepted rows", grid="x")
        ax.spines["bottom"].set_visible(False)

    return Chart(
        title="Which classes are mixed up",
        caption=f"The commonest mistakes among accepted rows, over {len(classes.per_class):,} "
        "classes. The true class comes first.",
        draw=draw,
        height=0.7 + 0.33 * len(pairs),
    )
