import numpy as np

from greenlane.stats.counting import count_rows
from greenlane.stats.grid import Levels
from greenlane.stats.planning import projection


def tally_of(right, **keys):
    rank = np.arange(len(right), dtype=float)
    return count_rows(Levels.exact(rank), rank, right.astype(np.int8), **keys)


def test_imagined_clusters_are_whole_and_new():
    rng = np.random.default_rng(2)
    cluster = np.repeat(np.arange(100), 4)
    labels = projection.banded(tally_of(cluster % 10 > 0, cluster=cluster))
    grown = projection.with_more(labels, 3, rng)
    assert np.bincount(grown.cluster, grown.rows).tolist() == [4] * 400
    assert 20 < np.sum(np.bincount(grown.cluster, grown.errors) == 4) < 70


def test_a_clean_record_is_not_taken_to_last():
    rng, labels = np.random.default_rng(3), projection.banded(tally_of(np.ones(200)))
    errors = [projection.with_more(labels, 10, rng).errors.sum() for _ in range(300)]
    assert 1 < np.mean(errors) < 10
