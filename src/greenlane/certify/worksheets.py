"""The scope of a proof from worksheets, and whether another round would help."""

import numpy as np

from greenlane.certify.proof import Group, Proof
from greenlane.checks.rows import Rows
from greenlane.checks.worksheets.draw import Draw
from greenlane.policy.schema import SampledPool
from greenlane.record import Reason, reason
from greenlane.stats.arrays import Floats

_MARKS = 8  # Scores of each segment by which a pool is recognised.


def sampled_pool(rows: Rows, *, proved: bool) -> SampledPool | None:
    """Return the pool that a promise is confined to, if it is."""
    if rows.draw is None or rows.draw.future:
        return None
    design, counts = rows.draw.design, []
    for checks in map(rows.draw.checks.__getitem__, rows.segment_keys):
        slices, row = np.unique(checks.slice, return_index=True)
        step = -(-len(slices) // _MARKS)
        edges, above = (
            rows.axis.flip(checks.edge[row[::step]]),
            checks.campaign.above[slices[::step]],
        )
        counts.append(tuple(zip(edges.tolist(), above.tolist(), strict=True)))
    return SampledPool(
        rows=design.rows,
        band=design.band,
        planned=design.total,
        proved=proved,
        counts=tuple(counts),
    )


def scope(draw: Draw, proof: Proof, cuts: Floats) -> list[Reason]:
    if draw.future:
        return []
    pairs = zip(proof.groups, cuts, strict=True)
    accepted = round(sum(group.accepted(proof.checks, cut) for group, cut in pairs))
    within = reason("in_band", band=draw.design.band) if draw.design.band else reason("nothing")
    return [reason("pool_only", within, accepted=accepted, rows=draw.design.rows)]


def assumptions(draw: Draw) -> list[Reason]:
    alone = reason("independent_rows")
    if draw.design.thinned:
        alone = reason("independent_clusters", largest=max(draw.stands_for.values()))
    return [reason("true_verdicts"), *[reason("like_pool"), alone] * draw.future, reason("one_try")]


def shortfall(group: Group) -> Reason:
    """Return why a segment of a draw proves nothing."""
    drawn, limit = group.drawn, group.limit
    assert drawn is not None
    assert limit is not None
    if drawn.proved.any():
        return reason("only_looser")
    if drawn.missing:
        return reason("verdicts_missing")
    if group.labels.rows.sum() < min(limit.fewest, drawn.pool_rows * (1 - limit.bound)):
        return reason("too_few_checks")
    return reason("needs_more_checks" if _could_widen(group) else "too_many_errors")


def next_steps(draw: Draw, proof: Proof) -> list[Reason]:
    design, groups = draw.design, proof.groups
    missing = sum(group.drawn.missing for group in groups if group.drawn)
    if len(groups) < design.segments:
        code = "add_segments"
    elif missing:
        code = "progress"
    elif draw.checked >= design.rows:
        code = "thinned_pool_checked" if design.thinned else "pool_checked"
    else:
        code = "another_round" if any(map(_could_widen, groups)) else "no_other_round"
    step = reason(code, checked=draw.checked, total=design.total)
    return [*[reason("fill_in", missing=missing)] * bool(missing), step]


def _could_widen(group: Group) -> bool:
    """Return whether a threshold clearly wider than those proved seems to keep the limit."""
    drawn, limit, labels = group.drawn, group.limit, group.labels
    if drawn is None or limit is None:
        return False
    mass, wrong = (np.cumsum(each[::-1])[::-1] for each in (labels.mass, labels.error_mass))
    level = np.searchsorted(labels.edges, drawn.edges)
    wider = drawn.accepted > drawn.accepted[drawn.proved].max(initial=0) + 0.02 * drawn.pool_rows
    return bool(np.any(wider & (wrong[level] < limit.bound * mass[level])))
