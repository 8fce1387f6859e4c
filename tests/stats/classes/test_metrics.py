import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from greenlane.stats.classes import class_counts, class_scores, confusions


@pytest.fixture(params=[False, True], ids=["plain", "weighted"])
def weight(request, rng):
    return rng.uniform(1, 9, 3000) if request.param else None


def test_scores_match_scikit_learn(draw, weight):
    logits, label = draw(3000, 40)
    p = softmax(logits, axis=1)
    ours = class_scores(p, label, weight)
    assert ours.log_loss == pytest.approx(metrics.log_loss(label, p, sample_weight=weight))
    assert ours.brier == pytest.approx(metrics.brier_score_loss(label, p, sample_weight=weight))
    accuracy = metrics.accuracy_score(label, p.argmax(axis=1), sample_weight=weight)
    assert ours.accuracy == pytest.approx(accuracy)


def test_an_unknown_class_is_wrong_but_has_no_log_loss():
    ours = class_scores(np.array([[0.0, 1.0], [0.0, 1.0]]), np.array([1, -1]))
    assert (ours.log_loss, ours.brier, ours.accuracy) == (0, 1, 0.5)
    assert np.isnan(class_scores(np.empty((0, 2)), np.empty(0, int)).brier)


def test_counts_give_the_precision_and_recall_of_scikit_learn(draw, rng, weight):
    logits, label = draw(3000, 5)
    label[::10] = -1
    predicted, accepted = logits.argmax(axis=1), rng.random(3000) < 0.7
    counts = class_counts(predicted, label, accepted, classes=5, weight=weight)

    def oracle(rows):
        return metrics.precision_recall_fscore_support(
            label[rows],
            predicted[rows],
            labels=range(5),
            average=None,
            sample_weight=None if weight is None else weight[rows],
        )

    right, answered = counts.right, counts.answered
    np.testing.assert_allclose(right / answered, oracle(accepted & (label >= 0))[0])
    np.testing.assert_allclose(right / (answered + counts.unknown), oracle(accepted)[0])
    predicted[~accepted] = -1  # An abstention is a miss.
    np.testing.assert_allclose(right / counts.total, oracle(slice(None))[1])
    np.testing.assert_allclose(counts.total, oracle(slice(None))[3])


def test_confusions_are_the_off_diagonal_of_the_matrix(draw, weight):
    logits, label = draw(3000, 30)
    label[::10] = -1
    predicted = logits.argmax(axis=1)
    pairs = confusions(predicted, label, np.ones(3000, bool), weight=weight)
    expected = metrics.confusion_matrix(label, predicted)
    np.fill_diagonal(expected, 0)
    dense, cell = np.zeros((31, 31)), (pairs.label + 1, pairs.predicted + 1)
    dense[cell] = pairs.rows
    np.testing.assert_array_equal(dense, expected)
    assert (
        np.diff(metrics.confusion_matrix(label, predicted, sample_weight=weight)[cell]) <= 0
    ).all()
    assert pairs.rows.sum() == (predicted != label).sum()
    assert not len(confusions(predicted, label, np.zeros(3000, bool)).rows)
