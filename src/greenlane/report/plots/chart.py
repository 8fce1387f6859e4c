"""What a chart is, and the look that all charts share."""

import textwrap
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from greenlane.report.text.page import printable
from greenlane.words import setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# Blue and orange stay apart for colour-blind readers; line styles do the same in black and white.
BLUE, ORANGE, GREEN, RED, GREY = "#24578f", "#b9620e", "#1c7a4b", "#b3362b", "#6b7580"
WIDTH, HEIGHT = 4.6, 3.5  # Inches. At this width, 10-point text is still legible on a phone.
_LONGEST_NAME = 22


@dataclass(frozen=True, kw_only=True)
class Chart:
    """A plot that is not drawn yet, and how to read it."""

    title: str
    caption: str
    draw: Callable[["Axes"], None]
    height: float = HEIGHT


def style_axes(
    ax: "Axes", x: str, y: str = "", *, grid: Literal["x", "y", "both"] = "both"
) -> None:
    """Label the axes, quieten the frame, and put any legend above, where it hides nothing."""
    ax.set(xlabel=x, ylabel=y, axisbelow=True)
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[["left", "bottom"]].set_color("#b9c0c7")
    ax.tick_params(length=0, pad=5)
    ax.grid(axis=grid, color=GREY, alpha=0.16, linewidth=0.7)
    if ax.get_legend_handles_labels()[0]:
        legend = ax.legend(
            loc="lower left",
            bbox_to_anchor=(0, 1.01),
            ncols=2,
            frameon=False,
            borderaxespad=0,
            borderpad=0.2,
            columnspacing=1.2,
            handlelength=1.6,
            handletextpad=0.5,
            labelspacing=0.25,
        )
        for text in legend.get_texts():
            text.set(parse_math=False, usetex=False)


def as_percent(ax: "Axes", *names: Literal["x", "y"]) -> None:
    from matplotlib.ticker import MaxNLocator

    for name in names:
        axis = ax.xaxis if name == "x" else ax.yaxis
        axis.set_major_locator(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]))
        axis.set_major_formatter(lambda share, _: setting(round(share, 10)))


def name_ticks(
    ax: "Axes", axis: Literal["x", "y"], names: Sequence[str], places: Sequence[int] | None = None
) -> None:
    """Label ticks with users' text, which is never read as mathematics or TeX."""
    size = "small" if any("\n" in name for name in names) else "medium"
    (ax.xaxis if axis == "x" else ax.yaxis).set_ticks(
        places or range(len(names)), names, parse_math=False, usetex=False, size=size, linespacing=1
    )


def two_lines(name: str) -> str:
    """Break a long name, since names that differ only in the middle must still be told apart."""
    name = short(name, 2 * _LONGEST_NAME - 4)
    lines = textwrap.wrap(name, _LONGEST_NAME)
    return "\n".join(lines if len(lines) < 3 else [name[: len(name) // 2], name[len(name) // 2 :]])


def short(name: str, most: int = _LONGEST_NAME) -> str:
    """Shorten a name in the middle, since similar names tend to differ at an end.

    >>> short("Northern Textile Supplies, branch 12")
    'Northern Te… branch 12'
    """
    name = printable(name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[-((most - 1) // 2) :]}"
