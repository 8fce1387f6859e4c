import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import log_loss

from greenlane.stats.classes import held_out_scores


def test_held_out_figures_show_a_real_gain(draw, rng):
    logits, label = draw(1000, 4, np.array([2.0, 0, 0, 0]))
    result = held_out_scores(logits, label, rng=rng)
    assert result.rows == 1000
    assert result.before.log_loss == pytest.approx(log_loss(label, softmax(logits, axis=1)))
    assert result.after.accuracy > result.before.accuracy
    assert result.changed > 100
    assert held_out_scores(logits, label, keep_winner=True, rng=rng).changed == 0


def test_held_out_figures_keep_clusters_whole(rng):
    index = np.repeat(np.arange(30), 20)
    logits, label = rng.standard_normal((30, 10))[index], rng.integers(10, size=30)[index]
    leaky = held_out_scores(logits, label, method="vector", rng=rng)
    honest = held_out_scores(logits, label, method="vector", cluster=index, rng=rng)
    assert leaky.after.log_loss < np.log(10) - 0.05 < honest.after.log_loss
    assert held_out_scores(logits, label, cluster=0 * index, rng=rng) is None


def test_held_out_figures_use_a_bounded_part_of_a_large_input(draw, rng):
    logits, label = draw(300_000, 2)
    assert held_out_scores(logits, label, method="temperature", rng=rng).rows == 50_000
