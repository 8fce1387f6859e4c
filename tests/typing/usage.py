"""What a user's type checker must conclude. Under --strict, an ignore that hides nothing fails."""

from pathlib import Path
from typing import Literal, assert_type

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa

import greenlane
from greenlane.sklearn import GreenlaneClassifier, evaluate


def tables_come_back_in_their_kind(
    policy: greenlane.Policy,
    lane: greenlane.Lane,
    pandas: pd.DataFrame,
    arrow: pa.Table,
    relation: duckdb.DuckDBPyRelation,
) -> None:
    assert_type(policy.apply(pandas), pd.DataFrame)
    assert_type(policy.apply(arrow), pa.Table)
    assert_type(policy.apply(relation), duckdb.DuckDBPyRelation)
    assert_type(policy.apply(pl.LazyFrame()), pl.LazyFrame)
    assert_type(policy.apply(pl.DataFrame()), pl.DataFrame)
    assert_type(policy.apply("new.csv"), pl.DataFrame)
    assert_type(policy.apply([Path("new.csv")]), pl.DataFrame)
    assert_type(policy.apply({"score": [0.5]}), pl.DataFrame)
    assert_type(policy.apply([{"score": 0.5}]), pl.DataFrame)

    assert_type(greenlane.sample(pandas, size=9), pd.DataFrame)
    assert_type(greenlane.sample(arrow, size=9), pa.Table)
    assert_type(greenlane.sample(relation, size=9), pl.DataFrame)
    assert_type(greenlane.sample(pl.LazyFrame(), size=9), pl.DataFrame)
    assert_type(greenlane.sample("pool.csv", size=9), pl.DataFrame)

    assert_type(lane.run(pandas, lambda rows: rows["right"]), pd.DataFrame)
    assert_type(lane.run(arrow, lambda rows: rows["right"]), pa.Table)
    assert_type(lane.run("batch.csv", lambda rows: rows["right"]), pl.DataFrame)


def results_are_known(policy: greenlane.Policy, model: GreenlaneClassifier) -> None:
    assert_type(policy.decide({}).decision, Literal["accept", "review", "reject"] | None)
    assert_type(policy.stage.columns.by, tuple[str, ...])
    assert_type(greenlane.audit("checked.csv").bands[0].rows, int)
    assert_type(greenlane.monitor(policy, "may.csv").hold(policy), greenlane.Policy)
    assert_type(greenlane.load(b""), greenlane.Policy)
    assert_type(greenlane.to_frame(greenlane.audit("checked.csv").segments), pl.DataFrame)
    assert_type(greenlane.llm.agreement([["a"]]), pl.DataFrame)
    assert_type(model.policy_, greenlane.Policy)
    with greenlane.Lane("work.lane") as lane:
        assert_type(lane, greenlane.Lane)


def slips_are_errors(policy: greenlane.Policy, lane: greenlane.Lane) -> None:
    greenlane.fit("checked.csv", max_eror=0.02)  # type: ignore[call-arg]
    greenlane.fit("checked.csv", method="isotonik")  # type: ignore[arg-type]
    greenlane.audit("checked.csv", scores="x")  # type: ignore[call-arg]
    greenlane.plan(margins=0.05)  # type: ignore[call-arg]
    greenlane.sample("pool.csv", size=9, bye="x")  # type: ignore[call-overload]
    greenlane.monitor(policy, "may.csv", bye="x")  # type: ignore[call-arg]
    greenlane.compare("answers.csv", bye="x")  # type: ignore[call-arg]
    greenlane.cascade("answers.csv", {}, bye="x")  # type: ignore[call-arg]
    greenlane.Lane(max_eror=0.02)  # type: ignore[call-arg]
    greenlane.questions.fit("labels.json", "answers.jsonl", max_eror=0.1)  # type: ignore[call-arg]
    evaluate(None, [], [], treshold=0.9)  # type: ignore[call-arg]
    lane.record("checks.xlsx", cheker="x")  # type: ignore[call-arg]
    policy.apply("new.csv", spot_checks=0.02)  # type: ignore[call-overload]
    print(greenlane.fitt)  # type: ignore[attr-defined]
    print(policy.treshold)  # type: ignore[attr-defined]
    print(policy.decide({}).decision == "accepted")  # type: ignore[comparison-overlap]
