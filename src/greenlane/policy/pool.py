"""Keep a promise that was proved for one pool from being used on other rows."""

from collections.abc import Iterable

import numpy as np

from greenlane import words
from greenlane.errors import InputError
from greenlane.io.keys import read_clusters
from greenlane.io.table import Table
from greenlane.policy.router import Router
from greenlane.policy.schema import Stage
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.bands import band_ranks
from greenlane.stats.records import Records

_SLACK = 1e-12  # The last digits of a computed score can vary with the batch.
_FOR_NEW_ROWS = "For new rows, fit on the worksheets again with `covers=future`."


def is_for_one_pool(stage: Stage) -> bool:
    return stage.pool is not None and stage.pool.proved


def refuse_unseen_rows(stage: Stage, where: str) -> None:
    """Refuse a use that cannot tell whether its rows are the pool."""
    if is_for_one_pool(stage):
        raise InputError(
            f"The policy is proved for the sampled pool only, and {where} cannot tell whether "
            f"rows are that pool. Give `apply` the whole pool. {_FOR_NEW_ROWS}"
        )


def require_pool(router: Router, tables: Iterable[Table], score: str | None) -> None:
    """Refuse rows, in any order, unless as many reach each stored score as did in the pool."""
    stage, axis, name = router.stage, router.axis, ""
    assert stage.pool is not None
    floor, ceiling = band_ranks(stage.pool.band, axis)
    marks = [(None, floor, stage.pool.rows)] + [
        (place, axis.flip(edge), rows)
        for place, own in enumerate(stage.pool.counts)
        for edge, rows in own
    ]
    found = np.zeros((len(marks), 2), np.int64)
    for table in tables:
        rank, place = _units(router, table, score)
        inside, name = (rank >= floor) & (rank < ceiling), table.name
        order = np.lexsort([rank[inside], place[inside]])
        rank, place = rank[inside][order], place[inside][order]
        for line, (segment, edge, _) in zip(found, marks, strict=True):
            if segment is None:
                line += len(rank)
            else:
                own = rank[slice(*np.searchsorted(place, [segment, segment + 1]))]
                line += len(own) - np.searchsorted(own, edge + np.array([1, -1]) * _SLACK)
    wanted = np.array([rows for _, _, rows in marks])
    if np.any((wanted < found[:, 0]) | (wanted > found[:, 1])):
        cause = f"it has {words.count(found[0, 0], stage.noun)} to decide, not {wanted[0]:,}"
        raise InputError(
            f"The policy is proved for the sampled pool only, and {name} is not that pool: "
            f"{'its scores differ' if found[0, 0] == wanted[0] else cause}. Give the whole pool, "
            f"checked rows included. {_FOR_NEW_ROWS}"
        )


def _units(router: Router, table: Table, score: str | None) -> tuple[Floats, Ints]:
    """Return the rank and the segment of each row, or of each record that has an id."""
    stage = router.stage
    rank = router.axis.flip(router.trusting().read(table, score).values)
    place = router.segments_of(table) if stage.segment_columns else np.zeros(len(rank), np.intp)
    if stage.unit == "row":
        return rank, place
    records = Records.of(read_clusters(table, stage.columns.cluster))
    weakest = records.weakest(rank)[records.named]
    return rank[weakest], place[weakest]
