"""Calibrate the models that a cascade asks, and store each with its thresholds."""

from collections.abc import Mapping
from dataclasses import replace

import msgspec
import numpy as np

from greenlane.certify.proof import Proof, prove
from greenlane.checks.checks import Checks
from greenlane.checks.models import ModelChecks
from greenlane.checks.weighting import weigh
from greenlane.policy.schema import Rule, Stage, accepting
from greenlane.scoring.calibration import calibrate
from greenlane.scoring.cascade import CascadePlan, StageScorer
from greenlane.scoring.scorer import Scorer
from greenlane.stats.arrays import Bools, Floats
from greenlane.stats.rounding import shorten
from greenlane.stats.scales import Axis
from greenlane.tasks.cascade.routes import Routes
from greenlane.tasks.fit.stage import make_stage, stored_gaps

_FEWEST_REACHING = 30  # With fewer, a stage is calibrated on all rows.


def make_chain(
    checks: ModelChecks,
    own: Mapping[str, Checks],
    plan: CascadePlan,
    ranks: Floats,
    proof: Proof,
    routes: Routes,
) -> tuple[Stage, ...]:
    """Leave out a stage that accepts nothing, unless another depends on it. One always stays."""
    cuts, chain = routes.cuts.copy(), list[Stage]()
    if not checks.items.trusted.all():
        # Its gaps must stop rows in every segment that accepts any, and that takes a threshold.
        beyond = np.nextafter(ranks[0][np.isfinite(ranks[0])].max(), np.inf)
        cuts[0, np.isinf(cuts[0]) & np.isfinite(cuts).any(axis=0)] = beyond
    needed = set() if np.isfinite(cuts).any() else {plan.scorers[0].name}
    for at, scorer in reversed(list(enumerate(plan.scorers))):
        if scorer.name in needed or np.isfinite(cuts[at]).any():
            needed |= set(scorer.reads)
            scored = checks.checked & np.isfinite(ranks[at])
            reaching = scored & routes.reaches[at]
            rows = reaching if at and reaching.sum() >= _FEWEST_REACHING else scored
            stage = _calibrated(checks, scorer, ranks[at], rows)
            chain.insert(0, _with_rule(stage, own[scorer.name], proof, cuts[at], ranks[at][scored]))
    first = msgspec.structs.replace(chain[0], holds=checks.items.holds)
    return first, *(msgspec.structs.replace(x, shared_rule=first.shared_rule) for x in chain[1:])


def _calibrated(checks: ModelChecks, scorer: StageScorer, rank: Floats, which: Bools) -> Stage:
    """The rows that reach a later stage are the hard ones, so its probabilities are of those."""
    rows = checks.models[scorer.name].take(which)
    own = ranked = weigh(rows, all_checked=True, pooled=checks.items.pooled)
    if scorer.ranking:
        axis = Axis("logit", rows.axis.event, negated=rows.axis.falls)
        ranked = own.rescored(replace(rows, rank=rank[which], axis=axis))
    calibration = calibrate(
        ranked,
        "auto",
        min_labels=10,
        own=rows if scorer.ranking else None,
        rng=np.random.default_rng(0),
    )
    learnt = Scorer(checks=ranked, ranking=scorer.ranking)
    stage = make_stage(own, learnt, prove(ranked, Rule(), ()), calibration)[0]
    return msgspec.structs.replace(stage, name=scorer.name)


def _with_rule(stage: Stage, own: Checks, proof: Proof, cuts: Floats, ranks: Floats) -> Stage:
    segments, ranks = [], np.r_[-np.inf, np.unique(ranks)]
    for place, segment in enumerate(stage.segments):
        at = place if len(proof.groups) > 1 else 0
        group, cut = proof.groups[at], max(float(cuts[at]), float(ranks[1]))
        if np.isfinite(cut):  # A shorter number that accepts the same checked rows.
            below = float(ranks[np.searchsorted(ranks, cut) - 1])
            cut = shorten(cut, below, min(cut - below, ranks[-1] - ranks[1]) or 1e-9)
        segments.append(
            msgspec.structs.replace(
                segment,
                regions=accepting(stage.axis.flip(cut) if np.isfinite(cut) else None),
                gaps=stored_gaps(own.coverages[place].gaps(), stage.axis),
                largest_cluster=group.largest_cluster,
                alpha=round(group.limit.alpha, 15) if group.limit else None,
            )
        )
    return msgspec.structs.replace(stage, decides_by="regions", segments=tuple(segments))
