"""A policy inside other programs: loaded, stored and sent as they expect."""

import io
import pickle

import pandas as pd
import pytest
import skops.io
from fastapi.encoders import jsonable_encoder
from sklearn.datasets import make_classification
from sklearn.linear_model import LogisticRegression

import greenlane
from greenlane.sklearn import GreenlaneClassifier


@pytest.fixture
def policy(scored):
    return greenlane.fit(scored(), max_error=0.05)


@pytest.mark.parametrize(
    "form", [bytes, bytes.decode, io.BytesIO, lambda saved: io.StringIO(saved.decode())]
)
def test_a_policy_loads_from_its_content(form, policy):
    assert greenlane.load(form(policy.to_json())).to_json() == policy.to_json()
    with pytest.raises(greenlane.InputError, match="checksum does not match"):
        greenlane.load(form(policy.to_json().replace(b"0.05", b"0.01")))


def test_pickle_and_skops_keep_a_policy_and_a_classifier(policy):
    features, classes = make_classification(1500, random_state=0)
    model = GreenlaneClassifier(LogisticRegression(), max_error=0.1).fit(features, classes)
    stored = skops.io.dumps([policy, model])
    trusted = skops.io.get_untrusted_types(data=stored)
    assert [name.rpartition(".")[2] for name in trusted] == ["GreenlaneClassifier", "Policy"]
    for same, again in (
        skops.io.loads(stored, trusted),
        pickle.loads(pickle.dumps([policy, model])),
    ):
        assert same.to_json() == policy.to_json()
        assert again.decide(features).equals(model.decide(features))


def test_decisions_are_objects_and_lists_of_results_are_frames(policy, scored):
    decisions = [policy.decide({"score": score}) for score in (0.2, 0.9999)]
    assert jsonable_encoder(decisions[0])["decision"] == "review"
    for frame in (pd.DataFrame(decisions), greenlane.to_frame(decisions)):
        assert list(frame["decision"]) == ["review", "accept"]
    rows = scored().with_row_index().with_columns(half=scored()["score"] > 0.9)
    report = greenlane.audit(rows, by="half")
    assert greenlane.to_frame(report.bands)["rows"].sum() == 2000
    assert greenlane.to_frame(report.segments).height == 2
    with pytest.raises(greenlane.InputError, match="a list or dict of results"):
        greenlane.to_frame(report)
