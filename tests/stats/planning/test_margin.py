from itertools import count

import numpy as np
import pytest
from scipy.stats import beta

from greenlane.stats.planning.margin import exact_checks


def reach(right, n):
    low = np.nan_to_num(beta.ppf(0.025, right, n - right + 1), nan=0)
    high = np.nan_to_num(beta.ppf(0.975, right + 1, n - right), nan=1)
    return np.maximum(right / n - low, high - right / n)


@pytest.mark.parametrize(
    ("rate", "margin"), [(0.831, 0.05), (0.5, 0.1), (0.99, 0.01), (0.02, 0.03), (0, 0.2)]
)
def test_exact_checks_are_the_fewest_within_the_margin(rate, margin):
    n = np.arange(1, 2_000)
    assert exact_checks(rate, margin, 0.95)[0] == n[reach(np.rint(rate * n), n) <= margin][0]


def test_the_worst_case_covers_every_count():
    fewest = next(n for n in count(1) if reach(np.arange(n + 1), n).max() <= 0.1)
    assert exact_checks(None, 0.1, 0.95)[0] == fewest
