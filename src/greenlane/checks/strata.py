"""Notice checking that is uneven by the size of a document, by time or by a category."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from greenlane import words
from greenlane.checks.rows import Rows
from greenlane.io.keys import Key, segment_name
from greenlane.policy.schema import Hold
from greenlane.stats.arrays import Bools, Floats, Ints, sum_by
from greenlane.stats.clusters import cluster_sums, line_maxima
from greenlane.stats.coverage import FEW_LABELS, strata_differ
from greenlane.stats.tally import UNCHECKED
from greenlane.words import listed


@dataclass(frozen=True, kw_only=True)
class Evened:
    """Weights that make the checked rows stand for all, less the `held` ones that nothing does."""

    weight: Floats
    held: Bools
    holds: tuple[Hold, ...]
    notes: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class _Strata:
    what: str
    codes: Ints
    keys: Sequence[Key] = ()
    columns: tuple[str, ...] = ()  # For a category, whose rows a policy can hold back.


def has_strata(rows: Rows) -> bool:
    return bool(rows.side) or any(
        key is not None for key in (rows.clusters, rows.size, rows.period)
    )


def _strata(rows: Rows, count: Floats, by_segment: bool) -> Iterator[_Strata]:
    if (
        by_segment
        and rows.segment is not None
        and len(rows.segment_keys[0]) == len(rows.columns.by)
    ):
        yield _Strata("segment", rows.segment, rows.segment_keys, rows.columns.by)
    cluster = rows.clusters
    size = rows.size if cluster is None else line_maxima(cluster, cluster_sums(cluster, count))
    if size is not None:
        yield _Strata("the size of the document", (2 * np.log2(size)).astype(np.intp))
    if rows.period is not None:
        yield _Strata("time", rows.period, [(name,) for name in rows.period_names])
    for side in rows.side:
        if side.names is not None:
            keys = [(name,) for name in side.names]
            yield _Strata(repr(side.column), side.values.astype(np.intp), keys, (side.column,))


def even_out(
    rows: Rows, weight: Floats | None, trusted: Bools, *, by_segment: bool
) -> Evened | None:
    """Adjust `weight` for each kind of stratum in turn. Return None if none calls for it."""
    count = (np.ones(len(rows.rank)) if rows.count is None else rows.count) * 1.0
    checked, held = rows.verdict != UNCHECKED, np.zeros(len(count), bool)
    if weight is None:
        weight = np.full(len(count), count @ trusted / max(count @ (trusted & checked), 1))
    holds, notes = [], []
    for strata in _strata(rows, count, by_segment):
        counted = count * (trusted & ~held)
        # Strata in which under five labels are expected are taken together.
        expected = sum_by(strata.codes, counted / np.maximum(weight, 1))
        merged = np.where(expected >= 5, np.arange(len(expected)) + 1, 0)
        codes = merged[strata.codes]
        if not strata_differ(codes, counted, checked, weight, rows.clusters):
            continue
        total, labels, stood = (
            sum_by(codes, counted * each) for each in (1, checked, checked * weight)
        )
        weight = weight * np.where(stood > 0, total / np.maximum(stood, 1e-300), 1)[codes]
        note = f"The share of rows checked differs by {strata.what}, and is allowed for."
        thin = (labels < (FEW_LABELS if strata.columns else 1)) & (stood < total / 3)
        if strata.keys and thin.any():
            keys = tuple(strata.keys[code] for code in np.flatnonzero(thin[merged]).tolist())
            names = map(segment_name, keys)
            fate = "they go to review" if strata.columns else "no figure speaks for them"
            share = words.percent(total @ thin / count.sum())
            note += f" {share} of rows ({listed(names, 4)}) have next to no checks, so {fate}."
            if strata.columns:
                holds.append(Hold(columns=strata.columns, keys=keys))
                held |= thin[codes]
        notes.append(note)
    if not notes:
        return None
    weight = np.where(held, 1.0, weight)
    return Evened(weight=weight, held=held, holds=tuple(holds), notes=tuple(notes))
