from datetime import UTC, datetime

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from greenlane.errors import InputError
from greenlane.io.cells import flags, names, numbers, times
from greenlane.io.sources import open_table

NOON = datetime(2024, 3, 1, 12, tzinfo=UTC)
DATA = {"score": [0.5, 0.25], "ok": [True, None], "who": [None, "b"], "at": [NOON, None]}
ADDED = {
    "probability": pl.Series([0.5, None]),
    "decision": pl.Series(["review", "accept"], dtype=pl.Enum(["accept", "review"])),
    "set": pl.Series([["a"], ["b"]]),
}
KINDS = [
    dict,
    pl.DataFrame,
    pl.LazyFrame,
    pa.table,
    pd.DataFrame,
    lambda data: pd.DataFrame(data).convert_dtypes(),
    lambda data: pd.DataFrame(data).convert_dtypes(dtype_backend="pyarrow"),
    lambda data: pd.DataFrame(data).astype(object),
    lambda data: pd.DataFrame(data).astype({"who": "category"}),
    lambda data: pl.DataFrame(data).to_dicts(),
]


@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_reads_the_same(kind):
    table = open_table(kind(DATA)).take(np.array([1, 0]))
    assert numbers(table, " Score").values.tolist() == [0.25, 0.5]
    assert flags(table, "ok").values.tolist() == [-1, 1]
    assert names(table, "ok")[1] == ["", "true"]
    assert names(table, "who")[1] == ["", "b"]
    assert times(table, "at").values.tolist() == [None, NOON.replace(tzinfo=None)]
    assert table.where(0) == "row 2"


def test_pandas_comes_back_with_its_index_and_odd_columns():
    frame = pd.DataFrame({"score": [0.5, 0.25], 3: [object(), {1}]}, index=["x", "x"])
    table = open_table(frame)
    assert np.shares_memory(numbers(table, "score").values, frame["score"].to_numpy())
    routed = table.with_columns(ADDED)
    pd.testing.assert_frame_equal(routed[["score", 3]], frame)
    assert routed["decision"].tolist() == ["review", "accept"]
    assert routed["set"].tolist() == [["a"], ["b"]]
    assert list(frame.columns) == ["score", 3]


def test_arrow_comes_back_as_arrow():
    routed = open_table(pa.table(DATA)).with_columns(ADDED)
    assert routed.select(list(DATA)).equals(pa.table(DATA))
    assert routed["decision"].to_pylist() == ["review", "accept"]


def test_a_matrix_is_untouched():
    logits = np.arange(6.0).reshape(2, 3)
    table = open_table({"logits": logits, "label": [0, 2]})
    assert table.matrix("logits") is logits
    assert table.matrix("label") is None
    assert table.take(np.array([1])).matrix("logits").tolist() == [[3, 4, 5]]
    assert table.with_columns({}).row(1) == ([3, 4, 5], 2)


def test_mixed_values():
    table = open_table({"x": [1, "0", True, None, np.float32(1), 2**70]})
    cells = flags(table, "x")
    assert (cells.values.tolist(), cells.invalid.tolist()) == ([1, 0, 1, -1, 1, -1], [5])


@pytest.mark.parametrize(
    ("data", "message"),
    [({"a": [1], "b": [1, 2]}, "differ in length"), ({"a": 1}, "Give a list"), (7, "this int")],
)
def test_not_a_table(data, message):
    with pytest.raises(InputError, match=message):
        open_table(data)
