import numpy as np
import pytest

from greenlane.stats.dependence import design_effect, effective_weights


def test_weights_add_up_to_the_effective_number_of_rows():
    assert effective_weights(np.array([7.0, 7, 0])).tolist() == pytest.approx([1, 1, 0])
    assert effective_weights(np.array([1.0, 3])).sum() == pytest.approx(4**2 / 10)
    assert not effective_weights(np.zeros(3)).any()


@pytest.mark.parametrize("correlation", [0, 0.3, 1])
def test_the_design_effect_follows_kishs_formula(correlation):
    rng, cluster = np.random.default_rng(0), np.arange(50_000) // 5
    shared, own = rng.normal(size=10_000)[cluster], rng.normal(size=50_000)
    residual = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    assert design_effect(residual, cluster) == pytest.approx(1 + 4 * correlation, rel=0.05)
