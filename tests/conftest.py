"""Simulated data and a way to run commands, shared by the tests."""

from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax
from scipy.stats import binom

from greenlane.cli import run


@pytest.fixture
def scored():
    """Return a maker of rows whose true `risk` is known. A `stretch` above 1 is over-confident."""

    def make(rows=2000, *, seed=0, mean=3.0, spread=2.0, stretch=1.0):
        rng = np.random.default_rng(seed)
        truth = rng.normal(mean, spread, rows)
        correct = rng.random(rows) < expit(truth)
        columns = {"score": expit(stretch * truth), "correct": correct, "risk": expit(-truth)}
        return pl.DataFrame(columns)

    return make


@pytest.fixture
def classified():
    """Return a maker of a classifier's logits `z_<class>`, and the true `label`."""

    def make(rows=2000, *, seed=0, names="abcd", stretch=2.0, bias=0.0):
        rng = np.random.default_rng(seed)
        truth = rng.normal(0, 3, (rows, len(names)))
        label = (softmax(truth, axis=1).cumsum(axis=1) < rng.random((rows, 1))).sum(axis=1)
        logits = stretch * truth
        logits[:, 0] += bias
        columns = {f"z_{name}": logits[:, place] for place, name in enumerate(names)}
        return pl.DataFrame({**columns, "label": np.array(list(names))[label]})

    return make


@pytest.fixture
def allowed_breaks():
    """Return the most failures that a 5% failure rate exceeds only once in a thousand runs."""
    return lambda runs: int(binom.ppf(0.999, runs, 0.05))


@pytest.fixture
def command(capsys, tmp_path, monkeypatch):
    """Return a runner of command lines, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(line, *more):
        status = run([*line.split(), *map(str, more)])
        out, err = capsys.readouterr()
        return SimpleNamespace(status=status, out=out, err=err, text=" ".join(out.split()))

    return call


@pytest.fixture
def answered():
    """Return a maker of items that three models answered. Hard items are hard for all of them.

    `risk_NAME` is the true chance of an error. `junk` is often wrong, and its score is noise.
    """

    def make(rows=2000, *, seed=0):
        rng = np.random.default_rng(seed)
        ease, label, columns = rng.normal(size=rows), rng.integers(10, size=rows), {}
        for name, skill, spread in (("junk", 0.0, 0.0), ("small", 1.5, 2.0), ("large", 3.5, 2.0)):
            truth = skill + spread * (0.6 * ease + 0.8 * rng.normal(size=rows))
            correct = rng.random(rows) < expit(truth)
            columns |= {
                f"score_{name}": expit(truth) if spread else rng.random(rows),
                f"correct_{name}": correct,
                f"answer_{name}": (label + ~correct * rng.integers(1, 10, rows)) % 10,
                f"risk_{name}": expit(-truth),
            }
        return pl.DataFrame({**columns, "label": label, "kind": rng.choice(["a", "b"], rows)})

    return make
