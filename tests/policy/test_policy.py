import json
import pickle
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import greenlane
from greenlane import InputError
from greenlane.policy.envelope import checksum


@pytest.fixture
def policy(scored):
    return greenlane.fit(scored(), max_error=0.05, model_id="v1")


def test_a_table_comes_back_in_its_own_kind(policy):
    columns = {"id": ["b", "a"], "score": [0.2, 0.99]}
    frame = pd.DataFrame(columns, index=[7, 3])
    kinds = [
        (frame, pd.DataFrame),
        (pa.table(columns), pa.Table),
        (pl.DataFrame(columns), pl.DataFrame),
        (columns, pl.DataFrame),
    ]
    for data, kind in kinds:
        routed = policy.apply(data)
        assert type(routed) is kind
        plain = pl.DataFrame(routed)
        assert plain.columns == ["id", "score", "probability", "score_type", "decision", "reason"]
        assert plain.select("id", "score", "decision").rows() == [
            ("b", 0.2, "review"),
            ("a", 0.99, "accept"),
        ]
    assert policy.apply(frame).index.tolist() == [7, 3]
    assert list(frame.columns) == ["id", "score"]
    assert policy.apply({"score": []}).height == 0


def test_a_missing_column_and_another_model_are_refused(policy, tmp_path):
    policy.save(tmp_path / "policy.json")
    with pytest.raises(InputError, match="no column 'score'"):
        policy.apply({"conf": [0.9]})
    assert policy.apply({"conf": [0.99]}, score="conf", model_id="v1")["decision"][0] == "accept"
    for attempt in (
        lambda: policy.apply({"score": [0.9]}, model_id="v2"),
        lambda: policy.apply({"score": [0.9], "model_id": ["v2"]}),
        lambda: policy.decide({"score": 0.9, "model_id": "v2"}),
        lambda: greenlane.load(tmp_path / "policy.json", model_id="v2"),
    ):
        with pytest.raises(InputError, match=r"'v1'.*'v2'"):
            attempt()


def edited(change):
    def edit(text):
        document = json.loads(text)
        change(document)
        return json.dumps(document)

    return edit


def resealed(change):
    def reseal(document):
        change(document["content"])
        document["checksum"] = checksum(document["content"])

    return edited(reseal)


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "damaged"),
        (lambda text: "", "damaged"),
        (lambda text: "[" * 100_000, "damaged"),
        (lambda text: '{"a": 1}', "not a greenlane policy"),
        (edited(lambda d: d["content"]["stages"][0]["segments"][0].update(regions=[])), "edited"),
        (resealed(lambda content: content.update(surprise=1)), "surprise"),
        (resealed(lambda content: content["stages"][0].pop("knots")), "knot"),
        (
            resealed(lambda content: content["stages"][0]["segments"][0].update(regions=[])),
            "test vectors",
        ),
        (edited(lambda d: d.update(version=99, surprise=1)), "newer.*Upgrade"),
    ],
)
def test_a_damaged_policy_is_refused(policy, tmp_path, damage, message):
    path = tmp_path / "policy.json"
    path.write_text(damage(policy.to_json().decode()))
    with pytest.raises(InputError, match=message):
        greenlane.load(path)


def test_an_enormous_file_is_refused_unread(tmp_path):
    with (tmp_path / "policy.json").open("wb") as file:
        file.truncate(10**9)
    with pytest.raises(InputError, match="too large"):
        greenlane.load(tmp_path / "policy.json")


def test_reformatting_is_not_editing(policy, tmp_path):
    path = tmp_path / "policy.json"
    path.write_text(
        json.dumps(policy.to_dict(), indent=4, sort_keys=True), "utf-8-sig", newline="\r\n"
    )
    assert greenlane.load(path) == policy == pickle.loads(pickle.dumps(policy))


def test_threads_share_one_policy(policy, tmp_path):
    policy.save(tmp_path / "policy.json")
    fresh, scores = (
        greenlane.load(tmp_path / "policy.json"),
        np.random.default_rng(0).random((8, 40_000)),
    )

    def work(each, batch):
        return each.apply({"score": batch})["probability"].to_list(), each.decide(
            {"score": batch[0]}
        )

    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(work, [fresh] * 8, scores)) == [
            work(policy, batch) for batch in scores
        ]
