import numpy as np

from greenlane.stats.rounding import roundest, shorten


def test_rounded_numbers_stay_in_their_range():
    rng = np.random.default_rng(4)
    for low, width in zip(rng.normal(0, 5, 500), 10 ** rng.uniform(-15, 2, 500), strict=True):
        high = max(low + width, np.nextafter(low, np.inf))
        assert low < roundest(low, high) <= high
        assert low < shorten(high, low, 0.01) <= high
