"""The weights and clusters of labelled rows."""

import numpy as np

from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.dependence import effective_weights


def cluster_codes(cluster: Ints | None, rows: int) -> Ints:
    """Return codes from 0 without gaps. With no clusters, each row is its own."""
    return np.arange(rows) if cluster is None else np.unique(cluster, return_inverse=True)[1]


def training_weights(label: Ints, weight: Floats | None) -> Floats:
    """Return weights that sum to Kish's effective number of rows, and are 0 where `label` is -1."""
    return effective_weights((label >= 0) * (1.0 if weight is None else weight.astype(float)))
