"""A better confidence, learnt from the score and side columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints, as_vector
from greenlane.stats.dependence import effective_weights
from greenlane.stats.ranking.backfit import backfit
from greenlane.stats.ranking.blocks import category_block, common_codes, curve_block
from greenlane.stats.ranking.model import Column, RankingModel, slots

__all__ = ["LearntRanking", "RankingModel", "learn_ranking"]

_CLIP = 6.0  # Keeps a score of exactly 0 or 1 from dominating a category's slope.


@dataclass(frozen=True, slots=True, kw_only=True)
class LearntRanking:
    """A model fitted to all rows, with the evidence from rows that each fold's model never saw."""

    model: RankingModel
    held_out: Floats  # Out-of-fold log-odds of no error.
    helps: bool  # It beats a like model of the score alone by more than chance.


def learn_ranking(
    log_odds: Floats,
    wrong: Bools,
    columns: Sequence[Column],
    *,
    weight: Floats | None,
    fold: Ints,
    anchored: bool,
) -> LearntRanking:
    """Fit an additive logistic model of "no error" to the score's log-odds and `columns`.

    An integer column is categorical and a float column numeric. `fold` numbers the rows' folds
    from 0; no label has any effect on the held-out values of its own fold. With `anchored`, the
    score's curve is shrunk towards what the score claims, and otherwise towards a constant.
    """
    mass = np.ones(len(wrong)) if weight is None else effective_weights(weight)
    # The last fit leaves out a fold that does not exist, and so uses every row.
    training = mass[:, None] * (fold[:, None] != np.arange(int(fold.max()) + 2))
    own = np.arange(len(fold)), fold
    errors = wrong.astype(float)

    knots, base = curve_block(log_odds, level=4.0)
    claimed = np.append(2 * np.arcsinh(knots / 2), 0.0) * anchored
    clipped = np.clip(log_odds, -_CLIP, _CLIP)
    scale = 0.5 / max(float(clipped.std()), 0.1)
    blocks, categories, curves = [base], [], []
    for index, column in enumerate(columns):
        if column.dtype.kind == "f":
            column_knots, block = curve_block(column, level=1.0)
            curves.append((index, len(blocks), column_knots))
            blocks.append(block)
        elif size := len(codes := common_codes(column)):
            slot = slots(codes, column)
            # Centring z within each code makes the slope nearly orthogonal to the shift.
            centres = np.bincount(slot, clipped) / np.bincount(slot)
            categories.append((index, len(blocks), codes, centres[:size]))
            blocks.append(category_block(slot, size, np.ones(len(slot))))
            blocks.append(category_block(slot, size, scale * (clipped - centres[slot])))

    fits, fitted = backfit(blocks, claimed, errors, training)
    alone = backfit([base], claimed, errors, training[:, :-1])[1]
    tables = [fit[:, -1] for fit in fits]
    model = RankingModel(
        knots=as_vector(knots),
        values=as_vector(tables[0][:-1]),
        clip=_CLIP,
        categories={
            index: (
                codes,
                as_vector(tables[at] - scale * tables[at + 1] * centres),
                as_vector(scale * tables[at + 1]),
            )
            for index, at, codes, centres in categories
            if tables[at].any() or tables[at + 1].any()
        },
        numbers={
            index: (as_vector(column_knots), as_vector(tables[at][:-1]), float(tables[at][-1]))
            for index, at, column_knots in curves
            if tables[at].any()
        },
    )
    has_terms = bool(model.categories or model.numbers)
    helps = has_terms and _beats(fitted[own], alone[own], wrong, mass, fold)
    return LearntRanking(model=model, held_out=fitted[own], helps=helps)


def _beats(ours: Floats, theirs: Floats, wrong: Bools, mass: Floats, fold: Ints) -> bool:
    """Return whether `ours` has the lower log loss by a one-sided paired test at 5%.

    The standard error is taken over rows and also over folds, which keep clusters whole: with
    dependent rows the first is too small.
    """
    sign = np.where(wrong, 1.0, -1.0)
    loss = mass * np.logaddexp(0, sign * theirs)
    gain = loss - mass * np.logaddexp(0, sign * ours)
    total = gain.sum()
    residual = gain - mass * total / mass.sum()
    by_fold = np.bincount(fold, residual)
    folds = np.count_nonzero(np.bincount(fold))
    return bool(
        folds > 1
        and total > 1e-3 * loss.sum()
        and total > 1.645 * np.linalg.norm(residual)
        and total > 1.645 * np.linalg.norm(by_fold) * np.sqrt(folds / (folds - 1))
    )
