"""Clusters, classes and side columns in large files give what the same rows give in memory."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit, softmax

import greenlane
from greenlane import InputError
from greenlane.checks import counted
from greenlane.checks.reading import read_rows
from greenlane.engines import file_counting
from greenlane.io.files import file_parts, streams
from greenlane.scoring import teaching_pool
from greenlane.stats import clusters

ROWS = 9000


@pytest.fixture(autouse=True)
def small_limits(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(counted, "MOST_HELD", 2000)
    monkeypatch.setattr(teaching_pool, "POOL_ROWS", 3000)
    monkeypatch.setattr(file_counting, "_FEW_LINES", 1500)


@pytest.fixture
def streamed(monkeypatch):
    """Return a function that makes a call with files cut into batches of about so many rows."""

    def run(call, batch=1500):
        with monkeypatch.context() as patch:
            patch.setattr(streams, "LARGE_BYTES", 0)
            patch.setattr(file_parts, "PART_ROWS", batch)
            patch.setattr(file_parts, "PART_BYTES", 90 * batch)
            patch.setattr(clusters, "PIECE", batch + 7)
            return call()

    return run


def invoices(rows=ROWS, seed=0):
    rng = np.random.default_rng(seed)
    invoice = np.repeat(np.arange(rows), rng.integers(1, 5, rows))[:rows]
    invoice[:60] = 0  # Too large to vouch for.
    truth, size, shop = rng.normal(3, 1.5, rows), rng.random(rows), rng.integers(4, size=rows)
    shared = rng.normal(0, 0.7, rows)[invoice]
    right = rng.random(rows) < expit(truth + shared + 2 - 4 * size + shop / 2)
    logits = 3 * rng.standard_normal((rows, 3))
    label = (logits + np.array([2, 0, -1]) + rng.gumbel(size=logits.shape)).argmax(axis=1)
    days = np.datetime64("2024-01-01") + np.arange(rows) * 100 // rows
    frame = {
        "score": expit(truth).round(2),
        "correct": right * 1,
        "invoice": [f"INV-{number:08}" for number in rng.permutation(rows)[invoice]],
        "size": size.round(3),
        "shop": np.array(list("abcd"))[shop],
        "page": rng.integers(1, 4, rows),
        "w": 1 + invoice % 2 * 2,
        "day": pl.Series(days).dt.strftime("%m/%d/%Y"),
        "truth": np.array(list("xyz"))[label],
    }
    probs = softmax(1.5 * logits, axis=1).round(2)
    return pl.DataFrame(frame | {f"p_{name}": probs[:, at] for at, name in enumerate("xyz")})


def blanked(frame, column, which):
    return frame.with_columns(pl.when(~pl.Series(which)).then(column).alias(column))


def partly_checked(frame):
    """Small invoices, and those of one shop, are checked less. Some rows have no score."""
    rng = np.random.default_rng(1)
    size = frame.select(pl.len().over("invoice")).to_series().to_numpy()
    chance = np.where(size > 2, 0.9, 0.5) * np.where(frame["shop"] == "a", 0.4, 1)
    unchecked = rng.random(len(frame)) > chance
    unchecked[:2000] = False
    frame = blanked(blanked(frame, "correct", unchecked), "truth", unchecked)
    unscored = rng.random(len(frame)) < 0.01
    return blanked(blanked(frame, "score", unscored), "p_x", unscored)


def faulty(frame):
    rows = np.arange(len(frame))
    return blanked(frame, "invoice", rows % 97 == 50).with_columns(
        pl.when(pl.Series(rows % 301 == 7)).then(7.0).otherwise(name).alias(name)
        for name in ("score", "p_y")
    )


def assert_close(got, wanted, path=""):
    if isinstance(wanted, dict):
        assert list(got) == list(wanted), path
        for name in wanted.keys() - {"checksum"}:
            assert_close(got[name], wanted[name], f"{path}/{name}")
    elif isinstance(wanted, list | tuple):
        assert len(got) == len(wanted), path
        for place, pair in enumerate(zip(got, wanted, strict=True)):
            assert_close(*pair, f"{path}/{place}")
    elif isinstance(wanted, float):
        assert abs(got - wanted) <= 1e-6 * max(1, abs(wanted)), path
    else:
        assert got == wanted, path


CLASSES = {"probs": "p_*", "label": "truth", "cluster": "none"}
CLUSTERS = {"cluster": "invoice"}
SIDE = {"using": ["size", "shop", "page"], "cluster": "none"}
SKIP = {"skip_invalid": True, "scale": "probability"}
CASES = {
    "clusters": (None, CLUSTERS),
    "clusters across segments": (None, CLUSTERS | {"by": "shop", "max_cluster_size": 2}),
    "clusters of two columns": (None, {"cluster": ["invoice", "page"], "of": "all"}),
    "weighted clusters in time": (None, CLUSTERS | {"weight": "w", "time": "day"}),
    "clusters checked unevenly": (partly_checked, CLUSTERS),
    "unnamed clusters": (faulty, CLUSTERS | SKIP),
    "recall": (faulty, CLUSTERS | SKIP | {"max_error": None, "min_recall": 0.5}),
    "pooled": (partly_checked, CLUSTERS | {"by": "shop", "promise": "overall"}),
    "side columns": (None, SIDE),
    "side columns checked unevenly": (partly_checked, SIDE),
    "side columns of clusters": (faulty, SIDE | CLUSTERS | SKIP | {"time": "day"}),
    "classes": (None, CLASSES),
    "classes by segment": (partly_checked, CLASSES | {"by": "shop"}),
    "classes with everything": (faulty, CLASSES | SIDE | CLUSTERS | {"skip_invalid": True}),
    "a limit for each class": (None, CLASSES | CLUSTERS | {"max_error": {"x": 0.1, "y": 0.4}}),
}


@pytest.mark.parametrize("task", [greenlane.fit, greenlane.audit], ids=["fit", "audit"])
@pytest.mark.parametrize("case", CASES)
def test_counted_rows_give_the_same(streamed, case, task):
    change, options = CASES[case]
    path = "in.csv" if task is greenlane.fit else "in.parquet"
    frame = change(invoices()) if change else invoices()
    getattr(frame, f"write_{path[3:]}")(path)
    options = {"max_error": 0.1} | options
    if "probs" not in options:
        options["correct"] = "correct"
    wanted = task(path, **options).to_dict()
    assert_close(streamed(lambda: task(path, **options).to_dict()), wanted)
    assert (wanted.get("proof") or wanted)["verdict"]["proved"]
    assert streamed(lambda: read_rows(path, options, traced=True)).count is not None
