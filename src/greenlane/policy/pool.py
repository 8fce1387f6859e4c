"""Keep a promise that was proved for one pool from being used on other rows."""

from collections.abc import Iterable

import numpy as np

from greenlane import words
from greenlane.checks.rows import weakest_parts
from greenlane.errors import InputError
from greenlane.io.keys import read_clusters
from greenlane.io.table import Table
from greenlane.policy.router import Router
from greenlane.policy.schema import PolicyFile
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.bands import band_ranks
from greenlane.stats.tally import dense_codes

_SLACK = 1e-12  # The last digits of a computed score can vary with the batch.
_FOR_NEW_ROWS = "For new rows, fit on the worksheets again with `covers=future`."


def is_for_one_pool(policy: PolicyFile) -> bool:
    return policy.pool is not None and policy.verdict is not None and policy.verdict.proved


def refuse_unseen_rows(policy: PolicyFile, where: str) -> None:
    """Refuse a use that cannot tell whether its rows are the pool."""
    if is_for_one_pool(policy):
        raise InputError(
            f"The policy is proved for the sampled pool only, and {where} cannot tell whether "
            f"rows are that pool. Give `apply` the whole pool. {_FOR_NEW_ROWS}"
        )


def require_pool(router: Router, tables: Iterable[Table], score: str | None) -> None:
    """Refuse rows, in any order, unless as many reach each stored score as did in the pool."""
    policy, axis, name = router.policy, router.axis, ""
    assert policy.pool is not None
    floor, ceiling = band_ranks(policy.pool.band, axis)
    marks = [(None, floor, policy.pool.rows)] + [
        (place, axis.flip(edge), rows)
        for place, own in enumerate(policy.pool_counts)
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
        noun = "record" if policy.unit == "cluster" else "row"
        cause = f"it has {words.count(found[0, 0], noun)} to decide, not {wanted[0]:,}"
        raise InputError(
            f"The policy is proved for the sampled pool only, and {name} is not that pool: "
            f"{'its scores differ' if found[0, 0] == wanted[0] else cause}. Give the whole pool, "
            f"checked rows included. {_FOR_NEW_ROWS}"
        )


def _units(router: Router, table: Table, score: str | None) -> tuple[Floats, Ints]:
    """Return the rank and the segment of each row, or of each record that has an id."""
    policy = router.policy
    rank = router.axis.flip(router.trusting().read(table, score).values)
    place = router.segments_of(table) if policy.segment_columns else np.zeros(len(rank), np.intp)
    if policy.unit == "row":
        return rank, place
    ids, record = dense_codes(read_clusters(table, policy.columns.cluster) + 1, len(rank) + 1)
    weakest = weakest_parts(rank, record, len(ids))[ids > 0]
    return rank[weakest], place[weakest]
