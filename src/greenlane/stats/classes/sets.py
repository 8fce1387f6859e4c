"""Prediction sets by split conformal prediction.

The argument for the coverage is in docs/classes.md.
"""

from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, Matrix, as_matrix, sum_by
from greenlane.stats.classes.logits import chunks
from greenlane.stats.classes.rows import cluster_codes

SetKind = Literal["smallest", "adaptive", "per_class"]

_SLACK = 1 + 1e-10  # (1 - 0.9) * 10 falls just short of 1 in floating point.


@dataclass(frozen=True, slots=True, kw_only=True)
class SetRule:
    """A class is in a row's set when its plausibility is at least the threshold.

    The tables have a line per segment (one line with no segments), and a column per class for
    `per_class`, else one column. `labels` counts the rows, or clusters, behind each threshold.
    `needed` is how many such it takes to leave any class out: below that the threshold is 0, and
    every class is in. It is None where unknown classes alone use up the misses allowed, so that
    not even full sets reach the coverage.
    """

    kind: SetKind
    coverage: float
    thresholds: Matrix
    labels: tuple[tuple[int, ...], ...]
    needed: tuple[tuple[int | None, ...], ...]

    def sets(self, probabilities: Floats, segment: Ints | None = None) -> tuple[Bools, Bools]:
        """Return (rows, classes) membership, and which rows were empty before padding.

        An empty set is padded with the most probable class. A segment not seen at fit (-1 or past
        the end) and a row with a NaN get every class.
        """
        line = np.zeros(len(probabilities), np.intp) if segment is None else segment
        line = np.where(line < len(self.thresholds), line, np.intp(-1))
        table = np.array([*self.thresholds, (0.0,) * len(self.thresholds[0])])
        member = np.empty(probabilities.shape, np.bool_)
        for rows in chunks(*probabilities.shape):
            plausible = _plausibility(probabilities[rows], self.kind)
            member[rows] = plausible >= table[line[rows]]
            member[rows] |= np.isnan(probabilities[rows]).any(axis=1, keepdims=True)
        empty: Bools = np.count_nonzero(member, axis=1) == 0
        member[empty, probabilities[empty].argmax(axis=1)] = True
        return member, empty


def fit_sets(
    probabilities: Floats,
    label: Ints,
    *,
    coverage: float,
    kind: SetKind = "smallest",
    weight: Floats | None = None,
    segment: Ints | None = None,
    cluster: Ints | None = None,
    max_weight: float | None = None,
) -> SetRule:
    """Return the strictest thresholds whose sets hold the true class with chance `coverage`.

    Formula: the highest threshold with missed + B <= (1 - coverage) * (total + B), where `missed`
    and `total` are weights of rows and B is the most that one row, or cluster, can weigh. With
    plain rows this is the usual rank, ceil((n + 1) * coverage). A label of -1 is always missed,
    except by `per_class`, which promises nothing for it.
    Assumptions: the rows, or clusters, are exchangeable with new ones and played no part in
    producing `probabilities`; none weighs more than B. B is the heaviest seen in the segment,
    or `max_weight` if that is more. A cluster weighs the sum of its rows.
    """
    rows, classes = probabilities.shape
    own = np.empty(rows)
    for part in chunks(rows, classes):
        plausible = _plausibility(probabilities[part], kind)
        own[part] = plausible[np.arange(len(plausible)), label[part]]
    own[(label < 0) | np.isnan(own)] = -1
    weight = np.ones(rows) if weight is None else np.asarray(weight, np.float64)
    unit = cluster_codes(cluster, rows)
    line = np.zeros(rows, np.intp) if segment is None else segment.astype(np.intp)
    lines, columns = int(line.max(initial=0)) + 1, classes if kind == "per_class" else 1
    cell = line * columns + (label if kind == "per_class" else 0)
    used = np.flatnonzero((weight > 0) & ((label >= 0) | (kind != "per_class")))
    order = used[np.lexsort((own[used], cell[used]))]
    groups = np.split(order, np.searchsorted(cell[order], np.arange(1, lines * columns)))

    thresholds, labels, needed = np.zeros((lines, columns)), [], []
    for at in range(lines):
        members = groups[at * columns : (at + 1) * columns]
        units = [sum_by(cluster_codes(unit[g], len(g)), weight[g]) for g in members]
        heaviest = max(max_weight or 0.0, *(float(u.max(initial=0)) for u in units))
        thresholds[at] = [_threshold(own[g], weight[g], heaviest, coverage) for g in members]
        labels.append(tuple(map(len, units)))
        needed.append(
            tuple(
                _needed(u, float(weight[g] @ (own[g] < 0)), heaviest, coverage)
                for g, u in zip(members, units, strict=True)
            )
        )
    return SetRule(
        kind=kind,
        coverage=coverage,
        thresholds=as_matrix(thresholds),
        labels=tuple(labels),
        needed=tuple(needed),
    )


def _plausibility(probabilities: Floats, kind: SetKind) -> Floats:
    """Return a score of at least 0 for each class, higher for a more believable one.

    For `adaptive` it is the total probability of the classes no more probable than this one. That
    is 1 for every top class, so these score 1 + their probability: the tie would otherwise hide
    which answers are doubtful.
    """
    p = probabilities.astype(np.float64, copy=False)
    if kind != "adaptive":
        return p
    order = np.argsort(p, axis=1)
    rising = np.take_along_axis(p, order, axis=1)
    mass = rising.cumsum(axis=1)
    mass[:, -1] = 1 + rising[:, -1]
    # Tied classes all take the last one's total, so that column order cannot matter.
    mass[:, :-1][rising[:, :-1] == rising[:, 1:]] = np.inf
    mass = np.minimum.accumulate(mass[:, ::-1], axis=1)[:, ::-1]
    out = np.empty_like(p)
    np.put_along_axis(out, order, mass, axis=1)
    return out


def _threshold(rising: Floats, weight: Floats, heaviest: float, coverage: float) -> float:
    """Return the score of the first row that cannot be missed too, or 0 for every class."""
    allowed = (1 - coverage) * _SLACK * (weight.sum() + heaviest) - heaviest
    if allowed < 0 or not len(rising):
        return 0.0
    missed = np.searchsorted(weight.cumsum(), allowed, side="right")
    return max(float(rising[min(missed, len(rising) - 1)]), 0.0)


def _needed(units: Floats, unknown: float, heaviest: float, coverage: float) -> int | None:
    """Return how many units like those seen it takes before any class can be left out."""
    spare = 1 - coverage - (unknown / units.sum() if len(units) else 0)
    if spare <= _SLACK - 1:
        return None
    ratio = heaviest / units.mean() if len(units) else 1
    return ceil(ratio * coverage / spare / _SLACK)
