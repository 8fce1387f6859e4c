"""Put a calibration and a rule's thresholds together as a policy."""

import numpy as np

from greenlane.certify.sheet_verdict import pool_counts, sampled_pool
from greenlane.checks.weighting import Study
from greenlane.policy.lookup import Lookup
from greenlane.policy.policy import Policy
from greenlane.policy.schema import VERSION, Evidence, Gap, Parts, Rule, Segment, Verdict
from greenlane.result import defined
from greenlane.stats.arrays import Floats, sum_by
from greenlane.stats.bands import band_cuts
from greenlane.stats.scales import MAX_SCORE
from greenlane.stats.tally import RIGHT
from greenlane.tasks.fit.calibrating import Calibration
from greenlane.tasks.fit.choosing import Risks, choose, evidence
from greenlane.tasks.fit.deciding import Basis
from greenlane.tasks.fit.verdict import verdict, why_not

_RARE = 0.005  # Reviewing so few rows leaves the mix of segments as it was proved.


def assemble(
    found: Study,
    basis: Basis,
    calibration: Calibration,
    *,
    base_rate: float | None = None,
    whole_records: bool = False,
    parts: Parts | None = None,
) -> Policy:
    """Return the policy, not yet sealed. `found` is the study of the model's own score."""
    rule = basis.terms.rule
    segments, outcome = _apply_rule(basis, calibration, "record" if whole_records else "row")
    seen = sorted(found.rows.axis.flip(found.tally.edges[[0, -1]]).tolist())
    return Policy(
        format="greenlane-policy",
        version=VERSION,
        model_id=None,
        columns=found.rows.columns,
        scale=found.rows.axis.scale,
        unit="cluster" if whole_records else "row",
        method=calibration.method,
        base_rate=base_rate,
        labels=sum(calibration.labels),
        rule=rule if rule.decides else None,
        verdict=outcome,
        held_out=calibration.held_out,
        side_columns=basis.side_columns,
        notes=(*found.notes, *calibration.notes),
        labelled_range=(seen[0], seen[1]),
        parts=parts,
        ranking=basis.ranking,
        knots=calibration.knots,
        segments=segments,
        vectors=(),
        checksum="",
        profile=_profile(found),
        holds=found.holds if _gated(rule) else (),
        pool=sampled_pool(found.rows),
        pool_counts=pool_counts(found.rows),
        shared_rule=found.pooled and _unseen_share(found) > _RARE,
    )


def _unseen_share(found: Study) -> float:
    """Estimate the share of new rows in unseen segments, by those seen once (Good, 1953).

    A pooled proof counts such rows, so the rule must accept them too.
    """
    tally = found.everything
    if tally.segment is None:
        return 0.0
    units = sum_by(tally.segment, tally.rows + tally.unchecked)
    if tally.cluster is not None:
        pairs = np.unique(tally.cluster.astype(np.int64) * found.segments + tally.segment)
        units = np.bincount(pairs % found.segments) * 1.0
    return float(found.population @ (found.trusted & (units <= 1)[tally.segment]) / found.total)


def _profile(found: Study) -> tuple[tuple[float, float], ...]:
    tally = found.everything
    mass = tally.by_level(found.population)
    cuts = band_cuts(tally.edges, mass, 20)
    above = np.cumsum(mass[::-1])[::-1][np.searchsorted(tally.edges, cuts)] / mass.sum()
    return tuple(zip(map(found.rows.axis.flip, cuts), above.round(6).tolist(), strict=True))


def _gated(rule: Rule) -> bool:
    """Whether to review what the labels do not cover. A bare threshold claims nothing."""
    return rule.decides and (rule.threshold is None or rule.max_error is not None)


def _apply_rule(
    basis: Basis, calibration: Calibration, noun: str
) -> tuple[tuple[Segment, ...], Verdict | None]:
    found, rule, pools = basis.found, basis.terms.rule, basis.pools
    axis, outcome = found.rows.axis, None
    cuts: Floats = np.full(len(pools), np.inf)
    proofs: list[Evidence] = []
    gated, rows, longest = _gated(rule), found.rows, None
    if gated and rows.size is not None and sampled_pool(rows) is None:
        longest = int(rows.size[rows.verdict == RIGHT].max(initial=1))  # So checked throughout.
    if rule.decides:
        if found.filled_from is None or not gated:
            lookup = Lookup(calibration.knots, calibration.tables)
            # A budget only needs an order, and for that a raw score will do.
            reliable = np.array(calibration.reliable) | (rule.review_cost is None)
            cuts = choose(found, pools, rule, Risks(axis, lookup, reliable))
        overall, proofs = evidence(found, pools, cuts, gated=gated)
        outcome = verdict(basis, cuts, overall, noun)
    segments = []
    for place, key in enumerate(found.rows.segment_keys):
        pool = place if len(pools) > 1 else 0
        table, accepts = calibration.tables[place], bool(np.isfinite(cuts[pool]))
        gaps = found.coverages[place].gaps() if gated and accepts else []
        if gaps and np.isinf(gaps[0]).all():  # No labels at all.
            gaps, accepts = [], False
        segments.append(
            Segment(
                key=key,
                labels=calibration.labels[place],
                errors=calibration.errors[place],
                probabilities=table,
                threshold=axis.flip(float(cuts[pool])) if accepts else None,
                gaps=tuple(
                    Gap(start=axis.flip(max(start, -MAX_SCORE)), stop=defined(axis.flip(stop)))
                    for start, stop in gaps
                ),
                largest_cluster=longest or pools[pool].largest_cluster,
                evidence=proofs[pool] if len(proofs) == found.segments else None,
                why=why_not(basis, pools[pool], table is not None)
                if outcome and not accepts
                else None,
            )
        )
    return tuple(segments), outcome
