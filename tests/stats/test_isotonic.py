import numpy as np
import pytest
from sklearn.isotonic import IsotonicRegression

from greenlane.stats.isotonic import isotonic


@pytest.mark.parametrize("shape", ["noise", "labels", "falling", "late plunge", "one"])
def test_isotonic_matches_scikit_learn(shape):
    rng, ramp = np.random.default_rng(0), np.linspace(0, 1, 3000)
    values = {
        "noise": rng.normal(ramp),
        "labels": (rng.random(3000) < ramp) * 1.0,
        "falling": -ramp,
        "late plunge": np.append(ramp, -900),  # Pools one value per pass, so needs the stack.
        "one": np.ones(1),
    }[shape]
    weights = rng.uniform(0.1, 5, len(values))
    expected = IsotonicRegression().fit_transform(
        np.arange(len(values)), values, sample_weight=weights
    )
    np.testing.assert_allclose(isotonic(values, weights), expected, atol=1e-10)
