import json

import pytest

from greenlane import read
from greenlane.errors import InputError

from .samples import fields, rows, shard


def test_google_entities():
    amount = {"type": "line_item/amount", "mentionText": "5", "confidence": 0.5}
    line = {"type": "line_item", "mentionText": "Tea 5", "confidence": 1, "properties": [amount]}
    date = {"type_": "date", "mention_text": "May", "confidence": 0.75}
    assert fields({"document": {"entities": [date, line, line]}}) == [
        ("date", "May", 0.75, None),
        ("line_item/amount", "5", 0.5, 1),
        ("line_item/amount", "5", 0.5, 2),
    ]


def test_google_forms_and_classes():
    key = {"textAnchor": {"textSegments": [{"endIndex": "5"}]}, "confidence": 0.8}
    value = {
        "textAnchor": {"textSegments": [{"startIndex": "6", "endIndex": "10"}]},
        "confidence": 0.9,
    }
    document = {
        "text": "Café: Zoë\n",
        "pages": [{"formFields": [{"fieldName": key, "fieldValue": value}]}],
        "entities": [{"type": "bill", "confidence": 0.3}, {"type": "form", "confidence": 0.7}],
    }
    assert fields(document) == [("class", "form", 0.7, None), ("Café", "Zoë", 0.8, None)]


def test_google_typed_values():
    values = {
        "selected": {"booleanValue": True},
        "not_selected": {"boolean_value": False, "text": ""},
        "unsigned": {"signatureValue": False},
        "0": {"integerValue": 0},
        "-5.25": {"moneyValue": {"units": "-5", "nanos": -250_000_000}},
        "2024-05-01": {"dateValue": {"year": 2024, "month": 5, "day": 1}},
        "2024-05-01T09:00:00": {"datetimeValue": {"year": 2024, "month": 5, "day": 1, "hours": 9}},
        "1 Elm, Oslo": {"addressValue": {"addressLines": ["1 Elm"], "locality": "Oslo"}},
    }
    entities = [{"type": "a", "normalizedValue": value} for value in values.values()]
    assert read({"entities": entities})["predicted"].to_list() == list(values)


def test_google_inner_lists_and_confidences_on_a_parent():
    def group(name, confidence, *children):
        return {"type": name, "confidence": confidence, "properties": list(children)}

    leaf = {"type": "n", "mentionText": "1"}
    account = group("a", 1, group("t", 0.8, leaf), group("t", 1, leaf))
    assert rows({"entities": [account], "pages": [{}]}, "field", "item", "score") == [
        ("a/t/n", 1, 0.8),
        ("a/t/n", 2, None),
    ]


def test_google_splitter_without_text():
    entity = {"type": "bill", "textAnchor": {"textSegments": [{"endIndex": "3"}]}}
    entity |= {"pageAnchor": {"pageRefs": [{"page": "1"}]}}
    assert rows({"entities": [entity]}, "predicted", "page") == [("bill", 2)]


def test_google_shards_are_one_document(tmp_path):
    shards = [shard(1, "20"), shard(0, "10")]
    columns = "predicted", "item", "page"
    assert rows(shards, *columns) == [("10", 1, 1), ("20", 2, 2)]
    for name in "ab":
        for index, each in zip((1, 0), shards, strict=True):
            (tmp_path / f"{name}-{index}.json").write_text(json.dumps(each))
    assert rows(tmp_path, "document", "item") == [("a", 1), ("a", 2), ("b", 1), ("b", 2)]
    with pytest.raises(InputError, match="1 of the 2 shards"):
        read(tmp_path / "a-1.json")
