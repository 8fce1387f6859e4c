"""Wall time beside what a user would call instead, best of three, on the same arrays."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import cache

import numpy as np
import polars as pl
from mapie.risk_control import BinaryClassificationController
from scipy.special import expit, logit, softmax
from sklearn import metrics
from sklearn.calibration import _SigmoidCalibration, _TemperatureScaling, calibration_curve
from sklearn.isotonic import IsotonicRegression

import greenlane

ROLES = {"score": "score", "correct": "correct"}


def seconds(work: Callable[[], object]) -> float:
    times: list[float] = []
    while len(times) < 3 and sum(times) < 4:
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def run(options: Namespace) -> dict[str, bool]:
    rng = np.random.default_rng(options.seed)
    truth = rng.normal(3, 2.5, 5_000_000)
    s, y = expit(1.4 * truth), (rng.random(len(truth)) < expit(truth)).astype(np.int8)
    big, log_odds = pl.DataFrame({"score": s, "correct": y}), logit(s)
    label = rng.integers(1000, size=25_000)
    logits = 3 * rng.standard_normal((len(label), 1000), dtype=np.float32)
    logits[np.arange(len(label)), label] += rng.normal(13, 4, len(label)).astype(np.float32)
    isotonic = IsotonicRegression(out_of_bounds="clip").fit(s[:100_000], y[:100_000])

    @cache
    def policy():
        return greenlane.fit(big[:100_000], **ROLES, method="isotonic", max_error=0.02)

    def mapie(n):
        controller = BinaryClassificationController(
            lambda x: np.c_[1 - x, x], "precision", 0.98, 0.95
        )
        return controller.calibrate(s[:n], y[:n])

    def scikit_audit(n=None):
        calibration_curve(y[:n], s[:n], n_bins=20, strategy="uniform")
        scorers = (metrics.roc_auc_score, metrics.brier_score_loss, metrics.log_loss)
        return [scorer(y[:n], s[:n]) for scorer in scorers]

    singles = [{"score": x} for x in s[:5000].tolist()]
    named = [row | {"model_id": "v1"} for row in singles]
    versioned = greenlane.fit(big[:100_000], **ROLES, max_error=0.02, model_id="v1")
    truths = rng.integers(10, size=5000)
    chances = softmax(2 * rng.standard_normal((5000, 10)) + 6 * np.eye(10)[truths], axis=1)
    ten = pl.DataFrame(chances, schema=[f"p_{name}" for name in range(10)])
    classifier = greenlane.fit(ten.with_columns(label=truths), probs="p_*", max_error=0.05)
    tens = ten.to_dicts()

    rows = {  # name: (target ratio, greenlane, peer)
        "binary: isotonic fit, 5M rows": (
            20,
            lambda: greenlane.fit(big, **ROLES, method="isotonic"),
            lambda: IsotonicRegression().fit(s, y),
        ),
        "binary: automatic choice against one Platt fit, 5M rows": (
            25,
            lambda: greenlane.fit(big, **ROLES),
            lambda: _SigmoidCalibration().fit(log_odds, y),
        ),
        "binary: full audit against four metrics, 5M rows": (
            45,
            lambda: greenlane.audit(big, **ROLES).to_dict(),
            scikit_audit,
        ),
        "binary: certify against MAPIE, 500k rows": (
            50,
            lambda: greenlane.fit(big[:500_000], **ROLES, method="none", max_error=0.02),
            lambda: mapie(500_000),
        ),
        "binary: apply, 5M rows": (
            5,
            lambda: policy().apply(big.select("score")),
            lambda: isotonic.predict(s) >= 0.9,
        ),
        "binary: automatic choice against one Platt fit, 100k rows": (
            2,
            lambda: greenlane.fit(big[:100_000], **ROLES),
            lambda: _SigmoidCalibration().fit(log_odds[:100_000], y[:100_000]),
        ),
        "binary: full audit against four metrics, 100k rows": (
            2,
            lambda: greenlane.audit(big[:100_000], **ROLES).to_dict(),
            lambda: scikit_audit(100_000),
        ),
        "decide with model_id, against decide without": (
            0.67,
            lambda: list(map(versioned.decide, named)),
            lambda: list(map(policy().decide, singles)),
        ),
        "decide for 10 classes, against decide for one score": (
            0.067,
            lambda: list(map(classifier.decide, tens)),
            lambda: list(map(policy().decide, singles)),
        ),
        "binary: decide, one row at a time": (
            25,
            lambda: [policy().decide({"score": x}) for x in s[:5000].tolist()],
            lambda: [isotonic.predict([x]) >= 0.9 for x in s[:5000].tolist()],
        ),
        "classes: temperature, 25k x 1,000": (
            6,
            lambda: greenlane.fit(
                {"z": logits, "y": label}, logits="z", label="y", method="temperature"
            ),
            lambda: _TemperatureScaling().fit(logits, label),
        ),
    }
    targets = {}
    for name, (target, ours, peer) in rows.items():
        if options.only in name:
            mine, theirs = seconds(ours), seconds(peer)
            claim = f"{name}: {mine:.3f} s against {theirs:.3f} s, {theirs / mine:.3g}x ({target}x)"
            targets[claim] = theirs / mine >= target
    return targets
