import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.linear_model import LogisticRegression

from greenlane.stats.classes import fit_head, head


@pytest.mark.parametrize("variance", [0.25, 64.0])
def test_on_a_silent_model_the_head_matches_scikit_learn(draw, rng, monkeypatch, variance):
    monkeypatch.setattr(head, "_VARIANCES", np.array([variance]))
    logits, label = draw(1000, 3)
    features, silent = 5 + np.c_[logits, rng.standard_normal((1000, 10))], np.zeros((1000, 3))
    fit = fit_head(features, label, classes=3, logits=silent, rng=rng)
    oracle = LogisticRegression(C=variance / features.var(axis=0).sum(), tol=1e-8, max_iter=1000)
    ours = softmax(fit.head.logits(features, silent), axis=1)
    np.testing.assert_allclose(
        ours, oracle.fit(features, label).predict_proba(features), atol=0.015
    )
    assert fit.beats_model


def test_a_head_wins_when_the_features_know_more(draw, rng):
    logits, label = draw(500, 3)
    model = logits + 3 * rng.standard_normal(logits.shape)
    fit = fit_head(logits, label, classes=3, logits=model, rng=rng)
    assert fit.beats_model
    assert np.abs(softmax(fit.head.logits(logits, model), 1) - softmax(logits, 1)).mean() < 0.04
    json.dumps(asdict(fit.head), allow_nan=False)


def test_a_head_cannot_win_by_calibration_alone(draw, rng):
    logits, label = draw(500, 3, np.array([1.5, 0, 0]))
    features = rng.standard_normal((500, 40))
    assert not fit_head(features, label, classes=3, logits=5 * logits, rng=rng).beats_model


def test_constant_features_do_not_win_and_too_few_rows_give_no_head(rng):
    label, logits = np.array([0, 1, 0, 0, 1, 0, 0, 1] * 4), np.zeros((32, 3))
    fit = fit_head(np.ones((32, 2)), label, classes=3, logits=logits, rng=rng)
    assert np.isfinite(fit.out_of_fold).all()
    assert not fit.beats_model
    assert fit_head(np.eye(4), label[:4], classes=3, logits=logits[:4], rng=rng) is None
