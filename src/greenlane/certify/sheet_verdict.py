"""Say what worksheets prove about their pool, and whether another round would help."""

from collections.abc import Sequence

import numpy as np

from greenlane import words
from greenlane.checks.rows import Rows
from greenlane.checks.worksheets.reading import SheetRows, Sheets, band_name
from greenlane.policy.schema import SampledPool
from greenlane.stats.proof import rows_needed
from greenlane.tasks.fit.proving import Pool

_MARKS = 8
_AGAIN = "`greenlane sample` with these worksheets as `checked`"


def sampled_pool(rows: Rows) -> SampledPool | None:
    if not isinstance(rows, SheetRows) or rows.sheets.future:
        return None
    design = rows.sheets.design
    return SampledPool(rows=design.rows, band=design.band, planned=design.total)


def pool_counts(rows: Rows) -> tuple[tuple[tuple[float, int], ...], ...]:
    """Return a few scores of each segment, with the pool's rows that reach them."""
    if not isinstance(rows, SheetRows) or rows.sheets.future:
        return ()
    counts = []
    for checks in map(rows.sheets.checks.__getitem__, rows.segment_keys):
        slices, row = np.unique(checks.slice, return_index=True)
        step = -(-len(slices) // _MARKS)
        edges, above = (
            rows.axis.flip(checks.edge[row[::step]]),
            checks.campaign.above[slices[::step]],
        )
        counts.append(tuple(zip(edges.tolist(), above.tolist(), strict=True)))
    return tuple(counts)


def pool_promise(sheets: Sheets, promise: str, accepted: int) -> tuple[str, str]:
    """Return the promise with its scope, and what it assumes."""
    design, noun = sheets.design, sheets.design.noun
    untried = "that the draw and the limit were not picked by trying several."
    if sheets.future:
        alone = f"{noun}s fail independently"
        if design.thinned:
            alone = (
                f"each {' and '.join(design.roles['cluster'])} fails independently of the others "
                f"(one with over {words.count(max(sheets.stands_for.values()), 'row')} is reviewed)"
            )
        return promise, (
            f"This assumes that the verdicts are true, that new {noun}s come from the same model "
            f"and the same kind of input as the pool, that {alone}, and {untried}"
        )
    within = f" in the band {band_name(design)}" if design.band else ""
    return (
        f"{promise} This covers the sampled pool only, where it accepts {accepted:,} of "
        f"{words.count(design.rows, noun)}{within}. It is no promise about future {noun}s; "
        "for that, fit with `covers=future`.",
        f"This assumes that the verdicts are true, and {untried}",
    )


def shortfall(pool: Pool, max_error: float) -> str:
    """Return, in a few words, why a pool proves nothing."""
    assert pool.drawn is not None
    if pool.drawn.proof.proved.any():
        return "only looser thresholds are proved"
    if pool.drawn.proof.missing:
        return "verdicts are missing"
    least = min(rows_needed(max_error, pool.budget), pool.drawn.proof.pool_rows * (1 - max_error))
    if pool.labels.rows.sum() < least:
        return "too few checks"
    return "needs more checks" if _could_widen(pool, max_error) else "too many errors"


def next_steps(sheets: Sheets, pools: Sequence[Pool], max_error: float) -> list[str]:
    design, steps = sheets.design, []
    if missing := sum(pool.drawn.proof.missing for pool in pools if pool.drawn):
        steps.append(
            f"Fill in the {words.count(missing, 'drawn ' + design.noun)} with no verdict, which "
            "count as wrong until then."
        )
    done = f"{sheets.checked:,} of {design.total:,} planned checks are done"
    if len(pools) < design.segments:
        steps.append(f"Add the worksheets that hold the other segments, or draw again: {_AGAIN}.")
    elif missing:
        steps.append(f"{done}.")
    elif sheets.checked >= design.rows:
        steps.append(f"All of the pool{' that can be drawn' * design.thinned} is checked.")
    elif any(_could_widen(pool, max_error) for pool in pools):
        steps.append(f"{done}. Another round may accept more: {_AGAIN}.")
    else:
        steps.append(f"{done}, and another round is unlikely to accept more at this limit.")
    return steps


def _could_widen(pool: Pool, max_error: float) -> bool:
    """Return whether a threshold clearly wider than those proved seems to keep the limit."""
    assert pool.drawn is not None
    proof, labels = pool.drawn.proof, pool.labels
    mass, wrong = (np.cumsum(each[::-1])[::-1] for each in (labels.mass, labels.error_mass))
    level = np.searchsorted(labels.edges, proof.edges)
    wider = proof.accepted > proof.accepted[proof.proved].max(initial=0) + 0.02 * proof.pool_rows
    return bool(np.any(wider & (wrong[level] < max_error * mass[level])))
