"""Every engine and dialect routes a cascade as `apply` does in memory."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import greenlane

STAGES = {
    "small": {"cost": 1, "predicted": "answer_small"},
    "it's large": {"cost": 15, "score": "score_large", "predicted": "answer_large"},
}
ADDED = ["probability", "score_type", "decision", "reason", "stage", "next_stage"]


@pytest.fixture
def served(answered):
    """Return a cascade with segments, clusters and a learnt stage, and rows for every reason."""
    rows = answered(9000).drop("^correct_.*$").with_columns(doc=np.arange(9000) // 2)
    rows = rows.with_columns(kind=pl.when(pl.col("doc") < 5).then(pl.lit("rare")).otherwise("kind"))
    roles = {"by": "kind", "cluster": "doc"}
    policy = greenlane.cascade(rows, STAGES, review_cost=100, max_error=0.03, of="all", **roles)
    assert policy.chain[1].ranking.categories[-1].equals == "answer_small"
    n = pl.int_range(pl.len())
    return policy, rows.head(400).with_columns(
        pl.when(n % 7 > 0).then("score_large"),
        pl.when(n % 11 > 0).then("score_small"),
        pl.when(n % 5 > 0).then("answer_small"),
        pl.when(n % 13 > 0).then("kind"),
        pl.when(n % 9 > 0).then("doc"),
        n=n,
    )


def test_every_route_agrees(route, served):
    policy, rows = served
    expected = policy.apply(rows).select(ADDED)
    assert expected["reason"].n_unique() == 7
    assert_frame_equal(route(policy, rows).sort("n").select(ADDED), expected, abs_tol=1e-9)


def test_a_lazy_frame_may_lack_a_later_stage(engines, engine, served):
    policy, rows = served[0], served[1].drop("score_large", "answer_large")
    found = engines.collect(policy.apply(engines.lazy(engine, rows))).sort("n")
    assert_frame_equal(found.select(ADDED), policy.apply(rows).select(ADDED), abs_tol=1e-9)


def test_one_row_at_a_time_and_a_file_in_batches_agree(served, command, monkeypatch):
    policy, rows = served
    policy.save("p.json")
    rows.write_parquet("new.parquet")
    monkeypatch.setattr("greenlane.io.files.streams.LARGE_BYTES", 0)
    assert command("apply p.json new.parquet -o out.parquet").status == 0
    written = pl.read_parquet("out.parquet").select(ADDED)
    assert_frame_equal(written, policy.apply(rows).select(ADDED), check_dtypes=False)
    for row in policy.apply(rows.drop_nulls("doc")).iter_rows(named=True):
        decision = policy.decide(row).to_dict()
        assert [decision[name] for name in ADDED] == pytest.approx([row[name] for name in ADDED])
