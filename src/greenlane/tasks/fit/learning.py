"""Learn a better confidence from side columns, keeping apart the labels that taught it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from greenlane.checks.weighting import Study
from greenlane.io.keys import Side
from greenlane.policy import ranking
from greenlane.policy.schema import Ranking
from greenlane.stats import folds
from greenlane.stats.arrays import Bools
from greenlane.stats.ranking import learn_ranking
from greenlane.stats.scales import Axis
from greenlane.stats.tally import UNCHECKED
from greenlane.tasks.units import Units

_MOST_TEACHERS = 200_000
_FEWEST_TEACHERS = 30


@dataclass(frozen=True, kw_only=True)
class Learnt:
    """A study in which no row's rank was learnt from its own label."""

    found: Study
    untaught: Bools  # Lines that had no part in the learning, and so can prove a limit.
    ranking: Ranking
    helps: bool


def learn(
    units: Units, found: Study, side: Sequence[Side], *, for_proof: bool, rng: np.random.Generator
) -> Learnt | None:
    """Return the learnt ranking, or None if there are too few labels to try."""
    parts = units.parts
    checked = parts.verdict != UNCHECKED
    unit = parts.units()
    place = rng.permutation(int(unit.max()) + 1)
    draw = ((place + 0.5) / len(place))[unit]
    period = (
        None if parts.period is None else folds.time_folds(parts.period, parts.cluster, checked)
    )
    teaching = draw < (folds.EARLY_SHARE if for_proof else 1) if period is None else period == 0
    if (surplus := np.count_nonzero(teaching & checked) / _MOST_TEACHERS) > 1:
        teaching &= draw < draw[teaching].max() / surplus
    teachers = np.flatnonzero(teaching & checked)
    teachers = teachers[np.argsort(unit[teachers], kind="stable")]
    fold = np.unique(place[unit[teachers]] % folds.FOLDS, return_inverse=True)[1]
    if len(teachers) < _FEWEST_TEACHERS or not fold.any():
        return None
    axis = parts.axis.standardised(np.sort(parts.rank[teachers]), np.ones(len(teachers)))
    log_odds = axis.log_odds(parts.rank)
    result = learn_ranking(
        log_odds[teachers],
        parts.wrong[teachers],
        [each.values[teachers] for each in side],
        weight=None if parts.weight is None else parts.weight[teachers],
        fold=fold,
        anchored=axis.anchored,
    )
    rank = result.model.log_odds(log_odds, [each.values for each in side])
    rank[teachers] = result.held_out
    learnt_axis = Axis("logit", axis.event, negated=axis.falls)
    rows = replace(found.rows, rank=units.reduce(rank), axis=learnt_axis)
    return Learnt(
        found=found.ranked_by(rows),
        untaught=units.reduce(1.0 - teaching) > 0,
        ranking=ranking.store(result.model, side, axis),
        helps=result.helps,
    )
