"""What a calibration does to rows that it was not fitted on."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.classes.fitting import ClassMethod, fit_class_map
from greenlane.stats.classes.logits import chunks, softmax
from greenlane.stats.classes.metrics import ClassLosses, mean_scores, row_scores
from greenlane.stats.classes.rows import cluster_codes, training_weights
from greenlane.stats.folds import FOLDS, random_folds

_MOST_CELLS, _MOST_ROWS = 2_500_000, 50_000


@dataclass(frozen=True, slots=True, kw_only=True)
class ClassHeldOut:
    """Figures on `rows` held-out rows, of which `changed` got a different top class."""

    rows: int
    before: ClassLosses
    after: ClassLosses
    changed: int


def held_out_scores(
    logits: Floats,
    label: Ints,
    *,
    method: ClassMethod = "auto",
    weight: Floats | None = None,
    segment: Ints | None = None,
    cluster: Ints | None = None,
    keep_winner: bool = False,
    rng: np.random.Generator,
) -> ClassHeldOut | None:
    """Repeat `fit_class_map`, choices included, without the rows that it is then scored on.

    Small inputs get five folds. Large ones get one split of bounded size, which understates what
    per-class methods gain from all the rows. Returns None if the rows cannot be split.
    """
    usable = training_weights(label, weight) > 0
    # A temperature is settled by few rows; a number per class or segment needs all it can get.
    few = (method == "temperature" or keep_winner) and segment is None
    size = max(min(_MOST_CELLS // logits.shape[1], _MOST_ROWS), 1000)
    before, after, changed, tested = [], [], 0, []
    for train, test in _splits(usable, cluster, size, size if few else 4 * size, rng):
        fitted = fit_class_map(
            logits[train],
            label[train],
            method=method,
            weight=None if weight is None else weight[train],
            segment=None if segment is None else segment[train],
            cluster=None if cluster is None else cluster[train],
            keep_winner=keep_winner,
            rng=rng,
        )
        for part in chunks(len(test), logits.shape[1]):
            rows = test[part]
            raw = softmax(logits[rows].astype(np.float64))
            new = fitted.probabilities(logits[rows], None if segment is None else segment[rows])
            before.append(row_scores(raw, label[rows]))
            after.append(row_scores(new, label[rows]))
            changed += int(np.count_nonzero(raw.argmax(axis=1) != new.argmax(axis=1)))
        tested.append(test)
    if not tested:
        return None
    rows = np.concatenate(tested)
    old, calibrated = (
        mean_scores(np.hstack(parts), label[rows], None if weight is None else weight[rows])
        for parts in (before, after)
    )
    return ClassHeldOut(rows=len(rows), before=old, after=calibrated, changed=changed)


def _splits(
    usable: Bools, cluster: Ints | None, test_size: int, train_size: int, rng: np.random.Generator
) -> Iterator[tuple[Ints, Ints]]:
    def at_most(rows: Bools, size: int) -> Ints:
        index = np.flatnonzero(rows)
        return index if len(index) <= size else np.sort(rng.choice(index, size, replace=False))

    fold = random_folds(cluster_codes(cluster, len(usable)), rng)
    for number in range(FOLDS if len(usable) <= test_size else 1):
        train, test = usable & (fold != number), fold == number
        if train.any() and test.any():
            yield at_most(train, train_size), at_most(test, test_size)
