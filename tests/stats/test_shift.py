import numpy as np
import pytest

from greenlane.stats.shift import shifts


@pytest.mark.parametrize(("share", "before", "after"), [(0.3, 100, 100), (0.01, 5_000, 30)])
def test_a_share_that_has_not_moved_is_rarely_called_a_shift(share, before, after):
    rng = np.random.default_rng(8)
    old, new = (rng.binomial(n, share, (3_000, 1)) / n for n in (before, after))
    assert sum(shifts(a, before, b, after)[0] > 0 for a, b in zip(old, new, strict=True)) <= 9


def test_a_shift_must_be_sizeable_as_well_as_significant():
    sizes = shifts(np.array([0.3, 0.3]), 10**7, np.array([0.32, 0.4]), 10**7)
    assert (sizes > 0).tolist() == [False, True]
