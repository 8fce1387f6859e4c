import json

import numpy as np
import polars as pl
import pytest

from greenlane import read
from greenlane.errors import InputError

from .samples import azure, detected, rows, shard


def test_documents_are_named_after_their_files(tmp_path):
    field = {"Type": {"Text": "FIRST_NAME"}, "ValueDetection": detected("ANN", 99)}
    for folder, count in (("a", 1), ("b", 2)):
        (tmp_path / folder).mkdir()
        response = {"IdentityDocuments": [{"IdentityDocumentFields": [field]}] * count}
        (tmp_path / folder / "id.json").write_text(json.dumps(response, indent=1))
    assert read(tmp_path / "a" / "id.json").row(0)[:4] == ("id", "FIRST_NAME", "ANN", 0.99)
    assert read(tmp_path / "*" / "id.json")["document"].to_list() == ["a/id", "b/id#1", "b/id#2"]


@pytest.mark.parametrize(
    ("response", "message"),
    [
        ({"status": "running", "createdDateTime": "", "lastUpdatedDateTime": ""}, "'running'"),
        ({"Blocks": [], "NextToken": "x"}, "one part of a longer result"),
        ({"raw": "x", "roots": [{"value": "x"}]}, "'tag' is missing"),
        ({"raw": "x", "roots": [{"tag": "t", "value": "x", "confidence": 9}]}, "out of range"),
    ],
)
def test_an_incomplete_response_is_refused(response, message):
    with pytest.raises(InputError, match=message):
        read(response)


def test_a_table_with_similar_names_is_not_a_response():
    rows = [{"text": "x", "pages": [], "entities": [], "score": 0.5}]
    assert read(rows).columns == list(rows[0])


@pytest.mark.parametrize(
    ("response", "cause"),
    [
        ({"JobStatus": "FAILED", "StatusMessage": "bad pdf"}, r"FAILED \(bad pdf\)"),
        ({"JobStatus": "IN_PROGRESS", "AnalyzeDocumentModelVersion": "1.0"}, "IN_PROGRESS"),
        ({"id": "1", "status": "Running", "result": {"contents": []}}, "Running"),
        ({"status": "failed", "error": {"message": "corrupt"}}, "corrupt"),
        ({"error": {"code": 429, "message": "quota"}}, "quota"),
        (shard(1, "x"), "1 of the 2 shards"),
    ],
)
def test_a_job_without_a_whole_result_is_named(response, cause):
    with pytest.raises(InputError, match=cause):
        read(response)


@pytest.mark.parametrize(
    "row", [{"JobStatus": "FAILED", "score": 0.5}, {"id": 1, "status": "failed", "error": "x"}]
)
def test_a_row_with_a_status_is_no_job(row):
    assert read([row]).to_dicts() == [row]


@pytest.mark.parametrize("method", ["as_dict", "to_dict"])
def test_sdk_objects(method):
    result = type("Result", (), {method: lambda self: azure({"a": {"content": "x"}})})()
    assert rows(result) == rows([result]) == rows(x for x in [result]) == [("a", "x", None)]
    assert rows({"one": result, "two": result}, "document") == [("one",), ("two",)]
    assert read(pl.DataFrame({"a": [1]})).columns == ["a"]


@pytest.mark.parametrize(
    ("data", "remedy"),
    [
        (json.dumps(azure({})), "json.loads"),
        (json.dumps(azure({}), indent=2).encode(), "json.loads"),
        (type("Poller", (), {"result": lambda self: None})(), r"\.result\(\)"),
        ([None, azure({})], "response 1 is not"),
    ],
)
def test_a_mistaken_call_names_its_remedy(data, remedy):
    with pytest.raises(InputError, match=remedy):
        read(data)


def test_columns_named_as_a_service_names_its_members_are_a_table():
    names = ["doc_type", "status", "JobStatus", "result", "error", "fields", "pages", "text"]
    assert read(dict.fromkeys(names, np.arange(3))).columns == names
