"""Scores whose stated log-odds run far beyond 40, against the simulated truth."""

import numpy as np
import pytest
from scipy.special import expit, softmax

import greenlane

SCORES = {
    "huge margins": ("logit", lambda z: 1e6 * z),
    "shifted logits": ("logit", lambda z: 90 + 5 * z),
    "summed log-probabilities": ("logprob", lambda z: 20 * z - 400),
    "log-probabilities next to 0": ("logprob", lambda z: -np.exp(-300 - 20 * z)),
    "tiny probabilities": ("probability", lambda z: np.exp(20 * z - 300)),
}
each_score = pytest.mark.parametrize(("scale", "stated"), SCORES.values(), ids=SCORES)


def simulate(rows=3000, side=0.0):
    rng = np.random.default_rng(0)
    z, x = rng.normal(0, 2, rows), rng.normal(size=rows)
    return z, x, rng.random(rows) < expit(z + side * x)


def miss(policy, rows, truth):
    return np.sqrt(np.mean((policy.apply(rows)["probability"].to_numpy() - truth) ** 2))


@each_score
@pytest.mark.parametrize("role", ["correct", "outcome"])
@pytest.mark.parametrize("settings", [{}, {"method": "platt"}, {"method": "isotonic"}, {"by": "g"}])
def test_calibration_follows_the_truth(scale, stated, role, settings):
    z, x, hit = simulate()
    rows = {"score": stated(z), role: hit, "g": x > 0}
    policy = greenlane.fit(rows, scale=scale, **settings)
    assert miss(policy, rows, expit(z)) < 0.04
    assert policy.held_out.brier.after == pytest.approx(np.mean((expit(z) - hit) ** 2), abs=0.005)


@each_score
def test_a_learnt_ranking_keeps_what_the_score_knows(scale, stated, tmp_path):
    z, x, hit = simulate(side=1.5)
    rows = {"score": stated(z), "correct": hit, "x": x}
    greenlane.fit(rows, scale=scale, using="x").save(tmp_path / "policy.json")
    assert miss(greenlane.load(tmp_path / "policy.json"), rows, expit(z + 1.5 * x)) < 0.05


def test_honest_logits_with_far_tails_keep_their_steep_middle():
    z = np.random.default_rng(1).normal(0, 40, 1000)
    hit = np.random.default_rng(2).random(1000) < 0.01 + 0.98 * expit(z)
    near = np.array([-3.0, 3.0])
    policy = greenlane.fit({"score": z, "correct": hit}, scale="logit")
    assert miss(policy, {"score": near}, expit(near)) < 0.08


@pytest.mark.parametrize("role", ["correct", "outcome"])
def test_the_grid_for_large_tables_tells_tiny_probabilities_apart(role):
    z, _, hit = simulate(130_000)
    rows = {"score": expit(np.where(z < 0, 40 * z, z)), role: hit}
    assert miss(greenlane.fit(rows), rows, expit(z)) < 0.015


@pytest.mark.parametrize(("kind", "size"), [("logits", 1e3), ("logits", 1e7), ("probs", 60)])
@pytest.mark.parametrize("method", ["auto", "temperature"])
def test_classes_with_huge_margins(kind, size, method, tmp_path):
    rng = np.random.default_rng(3)
    z = rng.normal(0, 2, (3000, 3))
    label = (z + rng.gumbel(size=z.shape)).argmax(axis=1)
    rows = {"z": size * z if kind == "logits" else softmax(size * z, axis=1), "label": label}
    greenlane.fit(rows, **{kind: "z"}, method=method, max_error=0.1).save(tmp_path / "policy.json")
    policy = greenlane.load(tmp_path / "policy.json")
    assert miss(policy, rows, softmax(z, axis=1).max(axis=1)) < 0.04
    assert policy.verdict.evidence.accepted_share > 0.3
