"""Group rows into whole records, each ranked by its weakest part."""

from dataclasses import replace

import numpy as np

from greenlane import words
from greenlane.checks.rows import Rows, greatest, weakest_parts
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG, dense_codes


def scored_throughout(rows: Rows) -> Rows:
    """Set aside the records that have a part with no score, since those are reviewed.

    An error with no score is different. It may be a field that the model missed, for which a new
    record has no row to send it to review. Such a record stays, and is wrong.
    """
    unscored = rows.unscored
    if unscored is None or rows.cluster is None or unscored.cluster is None:
        return rows
    missed = np.isin(rows.cluster, unscored.cluster[unscored.wrong])
    reviewed = np.isin(rows.cluster, unscored.cluster) & ~missed
    aside = unscored.take(~np.isin(unscored.cluster, rows.cluster[missed]))
    if missed.any():
        rows = rows.noted(
            f"{words.count(len(np.unique(rows.cluster[missed])), 'record')} with an error that has "
            "no score count as wrong: the model may have missed that field. If new records have "
            "such rows too, give them the lowest score."
        )
    missed = missed if rows.misses_part is None else missed | rows.misses_part
    return replace(rows.take(~reviewed), misses_part=missed[~reviewed], unscored=aside)


def as_records(rows: Rows) -> tuple[Rows, Ints]:
    """Return one row per cluster, and each part's place among them.

    A record is wrong if any part is wrong or missing, and right if every part was checked and
    right. One that was begun and left with no error found is doubtful.
    """
    assert rows.cluster is not None
    used, record = dense_codes(rows.cluster, int(rows.cluster.max(initial=0)) + 1)

    def any_part(which: Bools) -> Bools:
        return np.bincount(record, which, len(used)) > 0

    known = rows.known_wrong
    wrong = any_part(known if rows.misses_part is None else known | rows.misses_part)
    begun, right = any_part(rows.verdict != UNCHECKED), ~any_part(rows.verdict != RIGHT)
    records = replace(
        rows.take(weakest_parts(rows.rank, record, len(used))),
        verdict=np.select([wrong, right, begun], [WRONG, RIGHT, WRONG], UNCHECKED).astype(np.int8),
        doubtful=begun & ~wrong & ~right,
        cluster=None,
        size=np.bincount(record).astype(float),
        side=(),
        weight=None if rows.weight is None else greatest(rows.weight, record, len(used)),
        period=None if rows.period is None else greatest(rows.period, record, len(used)),
    )
    return records, record
