"""Counts gathered on a small grid of log-odds, and curves read back from it."""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, midranks
from greenlane.stats.isotonic import isotonic_lines
from greenlane.stats.scales import MAX_LOG_ODDS

_CERTAIN = MAX_LOG_ODDS - 1e-6
_EMPTY_NODES = MAX_LOG_ODDS * np.sinh(np.linspace(-4, 4, 33)) / np.sinh(4)
_EMPTY_WEIGHT = 1e-6  # Enough for an empty node to be put in order, too little to move a bin.


@dataclass(frozen=True, slots=True, kw_only=True)
class Grid:
    """Counts in a few bins, among empty nodes that carry a curve over gaps and past the data."""

    nodes: Floats  # Increasing log-odds.
    filled: Bools  # Which nodes are bins.
    share: Floats  # Each node's share of the rows of all lines together.
    rows: Floats  # (lines, bins)
    errors: Floats  # (lines, bins)

    @property
    def centres(self) -> Floats:
        """The log-odds of the bins."""
        return self.nodes[self.filled]

    def certainties(self) -> Bools:
        """Return which nodes (2, nodes) hold rows scored exactly 0, and exactly 1."""
        return self.filled & (np.outer([-1, 1], self.nodes) > _CERTAIN)

    def claims(self) -> Floats:
        """Return the log-odds that each node's score claims.

        A score of exactly 0 or 1 is a rounded one. It is read as just beyond the other scores,
        since at face value a few wrong rows there would outweigh all the rest.
        """
        zero, one = self.certainties()
        others = self.nodes[self.filled & ~zero & ~one]
        low = others.min(initial=-4) - 1 if zero.any() else -MAX_LOG_ODDS
        high = others.max(initial=4) + 1 if one.any() else MAX_LOG_ODDS
        return np.clip(self.nodes, low, high)

    def standardise(self, values: Floats, *, min_sd: float) -> Floats:
        """Give `values` at the nodes a mean of 0 and a standard deviation of 1 over the rows."""
        centred = values - values @ self.share
        return centred / max(self.rms(centred), min_sd)

    def rms(self, values: Floats) -> float:
        """Return the root mean square over the rows of `values` at the nodes."""
        return float(np.sqrt(values**2 @ self.share))

    def rising(self, chance: Floats) -> Floats:
        """Return the non-decreasing curves nearest, on the rows, to `chance` (lines, nodes)."""
        weights = np.full(chance.shape, _EMPTY_WEIGHT)
        weights[:, self.filled] += self.rows
        return isotonic_lines(chance, weights)

    def isotonic_with_prior(self, chance: Floats, ratio: Floats | float) -> Floats:
        """Return isotonic regression on the counts plus pseudo-rows whose rate is `chance`.

        `ratio` is the number of real rows per pseudo-row: 0 keeps the curve, and a large value
        gives plain isotonic regression.
        """
        moved, here = chance.copy(), chance[:, self.filled]
        residual = (self.rows * (1 - here) - self.errors) / (self.rows + _EMPTY_WEIGHT)
        moved[:, self.filled] = here + residual * (ratio / (1 + ratio))
        return self.rising(moved)


def bin_numbers(log_odds: Floats, mass: Floats, bins: int, knee: float) -> Floats:
    """Return a bin from -1 to `bins` for each of the rising `log_odds`.

    Bins are even in a blend of rank and asinh(log-odds / `knee`), so that both a crowd of scores
    and a thin tail are resolved. Scores of exactly 0 and 1 get a bin each.
    """
    squashed = np.arcsinh(log_odds / knee)
    place = midranks(mass) + (squashed - squashed[0]) / (np.ptp(squashed) or 1)
    return np.asarray(np.floor(place / 2 * bins) + np.trunc(log_odds / _CERTAIN))


def gather(log_odds: Floats, rows: Floats, errors: Floats, bins: int) -> Grid:
    """Merge levels, not all empty, into at most `bins`, each placed at the mean of its rows."""
    mass = rows.sum(axis=0)
    seen = np.flatnonzero(mass > 0)
    z, mass = log_odds[seen], mass[seen] / mass.sum()
    edge = np.diff(z, prepend=-np.inf) > 1e-9
    if np.count_nonzero(edge) > bins:
        edge[1:] &= np.diff(bin_numbers(z, mass, bins - 2, knee=1)) > 0
    first = np.flatnonzero(edge)
    share = np.add.reduceat(mass, first)
    centres = np.add.reduceat(mass * z, first) / share
    empty = _EMPTY_NODES[np.abs(_EMPTY_NODES[:, None] - centres).min(axis=1) > 1e-6]
    nodes = np.concatenate((centres, empty))
    order = np.argsort(nodes)
    return Grid(
        nodes=nodes[order],
        filled=order < len(centres),
        share=np.concatenate((share, np.zeros(len(empty))))[order],
        rows=np.add.reduceat(rows, seen[first], axis=1, dtype=float),
        errors=np.add.reduceat(errors, seen[first], axis=1, dtype=float),
    )


def interpolate(nodes: Floats, curves: Floats, at: Floats) -> Floats:
    """Read non-decreasing `curves` (..., nodes) at `at`: linear between nodes, flat outside."""
    place = np.interp(at, nodes, np.arange(len(nodes)))
    left = place.astype(int)
    values = np.diff(curves, append=curves[..., -1:]).take(left, axis=-1)
    values *= place - left
    values += curves.take(left, axis=-1)
    return np.maximum.accumulate(values, axis=-1, out=values)  # Rounding must not cause a dip.


def to_log_odds(chance: Floats, labels: Floats | float = np.inf) -> Floats:
    """Return log-odds that stop short of certainty, the more so when `labels` are few."""
    doubt = np.maximum(0.01 / (labels + 1), 1e-7)
    chance = doubt + (1 - 2 * doubt) * np.clip(chance, 0, 1)
    log_odds: Floats = np.log(chance / (1 - chance))
    return log_odds
