"""An axis for probabilities that opens up the ends, where scores tend to crowd."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from greenlane.stats.arrays import Floats
from greenlane.words import setting

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# In order of preference: a tick is left out if it would touch an earlier one.
_TICKS = (1, 0, 0.5, 0.9, 0.1, 0.99, 0.01, 0.999, 0.001, 0.9999, 0.0001)
_TICKS_BETWEEN = (0.75, 0.25, 0.95, 0.05, 0.98, 0.02, 0.8, 0.2, 0.995, 0.005, 0.998, 0.002)
_TICK_ROOM = 0.135  # Of the axis.


@dataclass(frozen=True)
class Stretch:
    """The scale log((p + pad) / (1 - p + pad)), which is finite at 0 and 1. None is linear."""

    pad: float | None

    @classmethod
    def suiting(cls, chances: Sequence[float]) -> "Stretch":
        """Stretch the ends only if a third of the chances lie within 0.1 of them."""
        gaps = np.minimum(chances, 1 - np.array(chances))
        if np.count_nonzero(gaps < 0.1) < max(2, len(gaps) / 3):
            return cls(None)
        return cls(float(np.clip(gaps[gaps > 0].min(initial=1), 3e-4, 0.02)))

    def forward(self, chance: Any) -> Floats:
        chances: Floats = np.asarray(chance, float)
        if self.pad is None:
            return chances
        inside = chances.clip(-0.99 * self.pad, 1 + 0.99 * self.pad)
        return np.asarray(np.log((inside + self.pad) / (1 - inside + self.pad)))

    def inverse(self, place: Any) -> Floats:
        places: Floats = np.asarray(place, float)
        if self.pad is None:
            return places
        return np.asarray((1 + 2 * self.pad) * (1 + np.tanh(places / 2)) / 2 - self.pad)

    def apply(self, ax: "Axes", names: str, shown: Sequence[float]) -> None:
        """Scale the named axes ("x", "y" or "xy") alike, to hold every value in `shown`."""
        low, high = self.forward([min(shown), max(shown)]).tolist()
        room = 0.05 * (high - low) or 0.05
        limits = self.inverse([low - 1.6 * room, high + room]).tolist()
        for name in names:
            axis = getattr(ax, f"{name}axis")
            if self.pad is not None:
                getattr(ax, f"set_{name}scale")("function", functions=(self.forward, self.inverse))
            axis.set_ticks(self._ticks(low - room, high + room))
            axis.set_major_formatter(lambda share, _: setting(round(share, 10)))
            getattr(ax, f"set_{name}lim")(limits)

    def _ticks(self, low: float, high: float) -> list[float]:
        if self.pad is None:
            from matplotlib.ticker import MaxNLocator

            even = MaxNLocator(6, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high)
            return [float(tick) for tick in even if max(low, 0) <= round(tick, 10) <= min(high, 1)]
        kept: dict[float, float] = {}
        for tick in (*_TICKS, *_TICKS_BETWEEN):
            place = float(self.forward(tick))
            apart = all(abs(place - other) > _TICK_ROOM * (high - low) for other in kept.values())
            if low <= place <= high and apart:
                kept[tick] = place
        return sorted(kept)
