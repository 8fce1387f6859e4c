"""An engine's group-by gives the tally, the audit and the policy of the same rows in memory."""

from datetime import datetime

import numpy as np
import polars as pl
import pytest
from scipy.special import logit

import greenlane
from greenlane.checks.columns import gather
from greenlane.engines.batches import batches
from greenlane.stats.grid import Levels
from greenlane.stats.scales import Axis


def checked(rows=3000):
    rng = np.random.default_rng(8)
    p = rng.beta(6, 1, rows)
    right = rng.random(rows) < p
    hours = rng.integers(0, 24 * 100, rows).astype("m8[h]")
    return pl.DataFrame(
        {
            "s": p,
            "ok": right,
            "word": np.where(right, rng.choice(["Y", "yes", "1.0", ""], rows), "wrong"),
            "sh.op": rng.choice(["a", " a", "b", ""], rows),
            "doc": rng.integers(0, rows // 4, rows),
            "w": rng.choice([1.0, 2.5], rows),
            "when": np.datetime64(datetime(2024, 1, 1), "us") + hours,
            "answer": np.where(right, rng.choice(["x", "X"], rows), "y"),
            "truth": "x",
        }
    )


def lines(data, roles, cuts=()):
    rows = gather(data, roles, cuts=lambda axis: cuts)
    tally = rows.tally(cuts).merged()
    keys = (tally.segment, tally.period, tally.cluster, tally.weight)
    arrays = (tally.edges[tally.level], tally.centers[tally.level], tally.rows, tally.errors)
    found = [x.tolist() for x in (*arrays, tally.unchecked, *keys) if x is not None]
    return found, list(rows.segment_keys), list(rows.period_names), rows.axis, rows.skipped


@pytest.mark.parametrize(
    "roles",
    [
        {"correct": "word", "by": "sh.op"},
        {"outcome": "ok", "weight": "w", "cluster": "doc"},
        {"predicted": "answer", "label": "truth", "match": "text", "time": "when"},
    ],
    ids=["segments", "weights and clusters", "labels and times"],
)
def test_roles(engines, engine, roles):
    frame, roles = checked().with_columns(pl.col("s").round(2)), {"score": "s", **roles}
    frame[[3, 4], "s"] = [None, np.nan]
    lazy = engines.lazy(engine, frame)
    assert gather(lazy, roles).count.sum() == 2998
    assert lines(lazy, roles) == lines(frame, roles)
    got, wanted = greenlane.audit(lazy, **roles), greenlane.audit(frame, **roles)
    assert (got.rows, got.notes, got.form_only) == (wanted.rows, wanted.notes, wanted.form_only)
    assert got.brier == pytest.approx(wanted.brier, abs=1e-12)


@pytest.mark.parametrize(
    ("scale", "event", "dtype"),
    [
        ("probability", False, pl.Float64),
        ("probability", True, pl.Float32),
        ("percent", False, pl.Float64),
        ("logit", True, pl.Float64),
    ],
    ids=str,
)
def test_many_scores_fall_on_the_same_side_of_every_edge(engines, engine, scale, event, dtype):
    axis, frame = Axis(scale, event), checked(130_000).select("s", "ok")
    edges = axis.flip(np.r_[Levels.grid(axis).edges, axis.flip(0.912345)])
    scores = np.r_[
        logit(frame["s"].to_numpy()) if scale == "logit" else frame["s"],
        edges,
        np.nextafter(edges, np.inf),
        np.nextafter(edges, -np.inf),
        [np.nan, np.inf, -np.inf, -0.0, 7.0],
    ] * (100 if scale == "percent" else 1)
    frame = pl.DataFrame(
        {"s": pl.Series(scores).cast(dtype), "ok": np.resize(frame["ok"], len(scores))}
    )
    roles = {"score": "s", "outcome" if event else "correct": "ok", "scale": scale}
    roles["skip_invalid"], cuts = True, [axis.flip(0.912345)]
    lazy = engines.lazy(engine, frame)
    assert len(gather(lazy, roles).rank) < frame.height / 2 or scale == "logit"
    assert lines(lazy, roles, cuts) == lines(frame, roles, cuts)


@pytest.mark.parametrize("rows", [3000, 130_000])
def test_the_policy_is_the_same(engines, engine, rows):
    frame = checked(rows).select("ok", "sh.op", score=pl.col("s") * 100)
    got, wanted = (
        greenlane.fit(data, by="sh.op", max_error=0.05)
        for data in (engines.lazy(engine, frame), frame)
    )
    assert wanted.scale == "percent"
    assert wanted.verdict.proved
    assert (got.knots, got.segments, got.verdict) == (wanted.knots, wanted.segments, wanted.verdict)
    assert got.held_out.brier.after == pytest.approx(wanted.held_out.brier.after, abs=1e-12)


@pytest.mark.parametrize("shrink", [1, 200, 20_000], ids=["weeks", "hours", "minutes"])
def test_periods_are_in_utc(engines, engine, shrink):
    start = pl.lit(datetime(2024, 1, 1))
    moment = (start + (pl.col("when") - start) / shrink).dt.replace_time_zone("UTC")
    frame = checked().select("ok", score=0.9, time=moment.dt.convert_time_zone("Asia/Kolkata"))
    assert len(gather(engines.lazy(engine, frame), {}).rank) <= 2 * 16
    assert lines(engines.lazy(engine, frame), {}) == lines(frame, {})


def test_scores_as_text(engines, engine):
    frame = pl.DataFrame({"score": ["95%", "0.95", "0,5", "NA", None] * 4, "ok": [1, 0, 1, 1] * 5})
    assert lines(engines.lazy(engine, frame), {}) == lines(frame, {})


def test_side_columns_are_fetched(engines, engine):
    roles = {"score": "s", "using": "sh.op", "max_error": 0.1}
    frame = checked().select("s", "ok", "sh.op")
    got = greenlane.fit(engines.lazy(engine, frame), **roles)
    assert got.side_columns == greenlane.fit(frame, **roles).side_columns


def test_faults_name_the_column_the_value_and_the_number_of_rows(engines, engine):
    frame = pl.DataFrame({"score": [0.9] * 1500 + [0.8] * 3, "ok": ["yes"] * 1500 + ["maybe"] * 3})
    with pytest.raises(greenlane.InputError, match=r"column 'ok': 'maybe' is .*\(2 more rows too"):
        greenlane.audit(engines.lazy(engine, frame))
    frame = frame.with_columns(score=pl.col("score").replace(0.8, 97.0), ok=1)
    with pytest.raises(greenlane.InputError, match=r"97.0 is not a probability .*\(2 more rows"):
        greenlane.audit(engines.lazy(engine, frame))
    with pytest.raises(greenlane.InputError, match="has no rows"):
        greenlane.audit(engines.lazy(engine, frame).limit(0))


def test_rows_in_batches(engines, engine, monkeypatch):
    monkeypatch.setattr("greenlane.io.files.file_parts.PART_ROWS", 1000)
    frame = checked().select("s", "when", "sh.op")
    found = [table.frame() for table in batches(engines.lazy(engine, frame), {})]
    assert len(found) >= 3
    assert pl.concat(found).sort("s")["sh.op"].equals(frame.sort("s")["sh.op"])


@pytest.mark.servers
def test_spark_has_two_executors_and_needs_no_python_on_them(engines, spark):
    assert spark.sparkContext._jsc.sc().getExecutorMemoryStatus().size() == 3  # With the driver.
    frame = checked().select("s", "ok")
    routed = greenlane.fit(frame, score="s", max_error=0.1).apply(engines.lazy("spark", frame))
    assert "Python" not in routed._jdf.queryExecution().executedPlan().toString()


def test_hidden_clusters_are_found_among_checks_far_down_a_lazy_frame(engines, engine):
    rng = np.random.default_rng(0)
    lot = np.arange(6000) // 30
    wrong = rng.random(6000) < np.where(rng.random(200) < 0.05, 0.6, 0.002)[lot]
    marks = np.where(np.arange(6000) < 2000, "", np.where(wrong, "no", "yes"))
    rows = pl.DataFrame({"score": rng.random(6000), "correct": marks, "lot": lot})
    with pytest.raises(greenlane.InputError, match="cluster=lot"):
        greenlane.fit(engines.lazy(engine, rows), max_error=0.1)
