"""A two-sample test for a change in each of several shares."""

from typing import Any

import numpy as np
from scipy.special import ndtri

from greenlane.stats.arrays import Floats

_SIZEABLE = 0.15  # From 50% to 57.5%, from 20% to 26%, or from 2% to 4.6%.
_ALPHA = 0.001


def shifts(before: Floats, rows_before: Any, after: Floats, rows_after: Any) -> Floats:
    """Return the size of each change in a share, or 0 unless it is significant and sizeable.

    Formula: Cohen's h, the change in 2 arcsin(sqrt(share)), whose variance is about
    1 / rows_before + 1 / rows_after. Alpha is split among the shares (Bonferroni).

    >>> shifts(np.array([0.2, 0.2]), 5000, np.array([0.22, 0.4]), 5000).round(2).tolist()
    [0.0, 0.44]
    """
    size = 2 * np.abs(np.arcsin(np.sqrt(after)) - np.arcsin(np.sqrt(before)))
    rows = np.maximum(np.broadcast_arrays(rows_before, rows_after), 1e-9)
    noise = np.sqrt((1 / rows).sum(axis=0)) * -ndtri(_ALPHA / 2 / max(len(size), 1))
    # The transform overstates the evidence of a share near 0 or 1 by up to about a row.
    slack = 1 / np.sqrt(rows.min(axis=0))
    return np.where((size >= _SIZEABLE) & (size > noise + slack), size, 0.0)
