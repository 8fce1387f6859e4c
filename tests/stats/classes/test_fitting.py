import json
from dataclasses import asdict

import numpy as np
import pytest
from scipy.optimize import minimize
from scipy.special import expit, logit, softmax
from sklearn.isotonic import IsotonicRegression
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

from greenlane.errors import InputError
from greenlane.stats.classes import fit_class_map, log_probabilities, temperature

METHODS = ["auto", "temperature", "vector", "matrix", "platt", "isotonic"]


def mix(q, noise):
    return (1 - noise) * q / q.sum(axis=-1, keepdims=True) + noise / q.shape[-1]


def test_temperature_and_noise_match_a_general_optimiser(draw, rng):
    logits, label = draw(1500, 5)
    label[:90] = rng.integers(5, size=90)
    logits *= 2.5

    def objective(x):
        noise, df = expit(x[1]), temperature.PRIOR_DF
        p = mix(softmax(logits * np.exp(x[0]), axis=1), noise)
        prior = temperature.NOISY_ROWS * np.log(noise) + temperature.CLEAN_ROWS * np.log1p(-noise)
        prior -= (df + 1) / 2 * np.log(df + (x[0] / temperature.PRIOR_SCALE) ** 2)
        return -np.log(p[np.arange(len(label)), label]).sum() - prior

    best = minimize(objective, [-1, -3], method="Nelder-Mead").x
    fitted = fit_class_map(logits, label, method="temperature", rng=rng)
    assert fitted.temperature == pytest.approx(np.exp(-best[0]), rel=2e-3)
    assert fitted.noise == pytest.approx(expit(best[1]), rel=0.02)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("scale", [0.01, 1, 300])
def test_logits_on_any_scale_are_rescued(draw, rng, scale, dtype):
    logits, label = draw(4000, 6)
    fitted = fit_class_map((scale * logits).astype(dtype), label, method="temperature", rng=rng)
    assert fitted.temperature == pytest.approx(scale, rel=0.08)


@pytest.mark.parametrize("method", ["auto", "vector", "matrix"])
def test_a_class_bias_is_corrected(draw, rng, method):
    shift = np.array([2.0, 0, 0, -1])
    (logits, label), (new, truth) = draw(3000, 4, shift), draw(10_000, 4, shift)
    fitted = fit_class_map(2 * logits, label, method=method, rng=rng)
    best = log_loss(truth, softmax(new + shift, axis=1))
    assert log_loss(truth, fitted.probabilities(2 * new)) < best + 0.01
    assert log_loss(truth, softmax(new, axis=1)) > best + 0.2


@pytest.mark.parametrize("method", ["platt", "isotonic"])
def test_per_class_curves_match_scikit_learn_given_many_labels(draw, rng, method):
    logits, label = draw(20_000, 3, np.array([2.0, 0, -1]))
    before = fit_class_map(logits, label, method="temperature", rng=rng).probabilities(logits)

    def one_class(c):
        x, y = logit(before[:, [c]]), label == c
        if method == "isotonic":
            return IsotonicRegression().fit(x, y).predict(x)
        return LogisticRegression(C=1e6).fit(x, y).predict_proba(x)[:, 1]

    expected = mix(np.column_stack([one_class(c) for c in range(3)]), 0)
    ours = fit_class_map(logits, label, method=method, rng=rng).probabilities(logits)
    assert np.abs(ours - expected).mean() < 0.01 < 0.1 < np.abs(before - expected).mean()


def test_auto_finds_cross_terms_only_where_they_exist(draw, rng):
    logits, label = draw(3000, 5)
    assert fit_class_map(logits, label, rng=rng).method == "temperature"
    logits[:, 0] += logits[:, 1]
    assert fit_class_map(logits, label, rng=rng).method == "matrix"


def test_keep_winner_never_changes_the_answer(draw, rng):
    logits, label = draw(1000, 4, np.array([2.0, 0, 0, 0]))
    segment = np.arange(1000) % 3
    fitted = fit_class_map(logits, label, segment=segment, keep_winner=True, rng=rng)
    assert fitted.keeps_winner
    assert (fitted.probabilities(logits, segment).argmax(1) == logits.argmax(1)).all()


@pytest.mark.parametrize("method", METHODS)
def test_a_class_with_no_labels_fits_and_stays_possible(draw, rng, method):
    logits, label = draw(60, 3, np.array([0, 0, -99]))
    p = fit_class_map(logits, label, method=method, rng=rng).probabilities(logits)
    assert p.min() > 0
    np.testing.assert_allclose(p.sum(axis=1), 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rows", [1, 10])
def test_separable_rows_give_no_certainty(rng, method, rows):
    label = np.arange(rows) % 2
    logits = 2.0 * np.eye(2)[label]
    fitted = fit_class_map(logits, label, method=method, rng=rng)
    assert 0.3 < fitted.temperature <= 1
    assert fitted.probabilities(logits).max() < 0.99
    extreme = fitted.probabilities(np.array([[1e30, -np.inf]])).astype(np.float32)
    assert 0 < extreme.min() < extreme.max() < 1


@pytest.mark.parametrize("method", ["auto", "temperature", "vector"])
def test_a_few_certain_mistakes_do_not_drive_the_fit(draw, rng, method):
    logits, label = draw(2000, 3)
    logits[:20] = log_probabilities(np.eye(3)[(label[:20] + 1) % 3])
    fitted = fit_class_map(logits, label, method=method, rng=rng)
    probe = np.array([[0.8, 0.1, 0.1], [0.05, 0.9, 0.05]])
    np.testing.assert_allclose(fitted.probabilities(np.log(probe)), probe, atol=0.05)


def test_unknown_classes_and_zero_weights_are_left_out(draw, rng):
    logits, label = draw(600, 3)
    kept = np.arange(600) < 400
    fits = [
        fit_class_map(logits[kept], label[kept], method="vector", rng=rng),
        fit_class_map(logits, np.where(kept, label, -1), method="vector", rng=rng),
        fit_class_map(logits, label, method="vector", weight=7.0 * kept, rng=rng),
    ]
    for other in fits[1:]:
        np.testing.assert_allclose(other.probabilities(logits), fits[0].probabilities(logits), 1e-3)


def test_weights_undo_a_biased_sample(draw, rng):
    logits, label = draw(12_000, 3)
    chance = np.where(label == 0, 0.2, 1.0)
    picked = rng.random(len(label)) < chance
    fitted = fit_class_map(logits[picked], label[picked], weight=1 / chance[picked], rng=rng)
    assert fitted.probabilities(logits)[:, 0].mean() == pytest.approx(1 / 3, abs=0.02)


def test_copies_within_a_cluster_add_no_evidence(draw, rng):
    logits, label = draw(60, 4)
    index = np.repeat(np.arange(60), 20)
    once = fit_class_map(logits, label, method="matrix", rng=rng).probabilities(logits)

    def distance(cluster):
        fitted = fit_class_map(
            logits[index], label[index], method="matrix", cluster=cluster, rng=rng
        )
        return np.abs(fitted.probabilities(logits) - once).max()

    assert distance(index) < 0.02 < 0.1 < distance(None)


def test_large_segments_get_their_own_temperature_and_small_ones_borrow(draw, rng):
    logits, label = draw(6002, 5)
    segment = np.r_[np.arange(6000) % 3, 4, 4]
    scale = np.array([0.5, 1, 4, 1, 1])
    fitted = fit_class_map(logits * scale[segment, None], label, segment=segment, rng=rng)
    np.testing.assert_allclose(fitted.segment_temperature[:3], scale[:3], rtol=0.1)
    assert fitted.segment_temperature[3] == pytest.approx(fitted.temperature)
    assert 0.4 < fitted.segment_temperature[4] < 4
    for unseen in (-1, 9):
        np.testing.assert_array_equal(
            fitted.probabilities(logits[:1], np.array([unseen])), fitted.probabilities(logits[:1])
        )


def test_a_useless_segment_does_not_spoil_a_good_one(draw, rng):
    logits, label = draw(4000, 5)
    segment = np.arange(4000) % 2
    label[1::2] = rng.integers(5, size=2000)
    p = fit_class_map(logits, label, segment=segment, rng=rng).probabilities(logits, segment)
    assert np.abs(p[::2] - softmax(logits[::2], axis=1)).mean() < 0.01
    assert np.abs(p[1::2] - 0.2).mean() < 0.02


def test_segments_that_are_alike_stay_together(draw, rng):
    logits, label = draw(4000, 5)
    fitted = fit_class_map(logits, label, segment=np.arange(4000) % 200, rng=rng)
    assert np.log(fitted.segment_temperature).std() < 0.05
    assert not fitted.segment_intercept


@pytest.mark.parametrize("method", METHODS)
def test_the_json_form_can_be_applied_from_its_description(draw, rng, method):
    segment = np.arange(800) % 2
    logits, label = draw(800, 3, np.eye(3)[segment] * 2)
    fitted = fit_class_map(logits, label, method=method, segment=segment, rng=rng)
    stored = json.loads(json.dumps(asdict(fitted), allow_nan=False))
    assert bool(stored["segment_intercept"]) == (method in ("auto", "vector", "matrix"))
    for z, s, expected in zip(
        logits[:20], segment, fitted.probabilities(logits, segment), strict=False
    ):
        p = mix(np.exp((z - z.max()) / stored["segment_temperature"][s]), stored["noise"])
        if stored["slope"]:
            t = np.log(p)
            cross = t @ stored["cross"] if stored["cross"] else 0
            shift = np.add(stored["intercept"], stored["segment_intercept"][s])
            p = mix(np.exp(t * stored["slope"] + shift + cross), 1e-6)
        if stored["curves"]:
            pairs = zip(logit(p), stored["curves"], strict=True)
            p = mix(expit([np.interp(x, stored["knots"], curve) for x, curve in pairs]), 1e-6)
        np.testing.assert_allclose(p, expected, rtol=1e-9)
    assert np.isnan(fitted.probabilities(np.array([[np.nan, 0, 1]]))).all()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"method": "vector", "keep_winner": True}, "can change the winning class"),
        ({"logits": np.array([[0, 1], [np.nan, 0]])}, "Row 1 has a missing"),
        ({"logits": np.array([[np.inf, 1], [1, 0]])}, "Row 0 has a missing or infinite"),
    ],
)
def test_bad_input_is_named(rng, change, message):
    with pytest.raises(InputError, match=message):
        fit_class_map(**{"logits": np.eye(2), "label": np.arange(2), "rng": rng} | change)
