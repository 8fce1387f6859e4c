import json

import pytest

from greenlane import read

from .samples import azure, expense, expense_field, form, rows, word


def test_repeated_keys_come_in_reading_order():
    places = [
        ("4", (0.1, 0.1), 2),
        ("2", (0.6, 0.198), 1),
        ("3", (0.1, 0.3), 1),
        ("1", (0.1, 0.2), 1),
    ]
    blocks = [x for text, at, page in places for x in form("Yes", word(text), at=at, page=page)]
    assert read({"Blocks": blocks})["predicted"].to_list() == list("1234")


def test_a_printed_label_is_not_the_typed_field():
    summary = expense_field("TOTAL", "11"), expense_field("OTHER", "10", label="Total:")
    labels = [{"document": "a", "field": "TOTAL", "label": "11"}]
    with pytest.warns(UserWarning, match="1 row without a label"):
        frame = read({"a": {"ExpenseDocuments": [expense(*summary)]}}, labels=labels)
    assert frame.select("field", "label").rows() == [("TOTAL", "11"), ("Total (printed)", None)]
    pair = {"key": {"content": "TOTAL"}, "value": {"content": "10"}}
    response = azure({"Total": {"content": "11"}}, keyValuePairs=[pair])
    assert rows(response, "field") == [("Total",), ("TOTAL (printed)",)]


def test_a_doubtful_word_lowers_the_field_in_azure_and_google():
    words = [{"span": {"offset": x, "length": 2}, "confidence": p} for x, p in [(0, 0.1), (2, 0.3)]]
    field = {"content": "1O", "spans": [{"offset": 2, "length": 2}], "confidence": 0.99}
    assert rows(azure({"a": field}, pages=[{"words": words}]), "score") == [(0.3,)]
    anchored = {"textAnchor": {"textSegments": [{"endIndex": 2}]}}
    page = {"tokens": [{"layout": anchored | {"confidence": 0.3}}]}
    entity = anchored | {"type": "a", "confidence": 0.99}
    assert rows({"text": "1O", "pages": [page], "entities": [entity]}) == [("a", "1O", 0.3)]


def test_every_service_gives_the_same_box(tmp_path, command):
    polygon = [2, 5, 2.8, 5, 2.8, 5.2, 2, 5.2]
    page = {"pageNumber": 1, "width": 8, "height": 10}
    understood = {"type": "string", "valueString": "x", "source": "D(1,2,5,.4,.2);D(1,2.4,5,.4,.2)"}
    content = {"pages": [page], "fields": {"a": understood}}
    corners = {"vertices": [{"x": 200, "y": 500}, {"x": 280, "y": 520}]}
    entity = {
        "type": "a",
        "mentionText": "x",
        "pageAnchor": {"pageRefs": [{"boundingPoly": corners}]},
    }
    older = {"fields": {"a": {"text": "x", "page": 1, "boundingBox": polygon}}}
    responses = [
        {"Blocks": form("a", word("x"), at=(0.25, 0.5))},
        azure({"a": {"content": "x", "boundingRegions": [{"pageNumber": 1, "polygon": polygon}]}}),
        {"analyzeResult": {"readResults": [page], "documentResults": [older]}},
        {"id": "1", "status": "Succeeded", "result": {"contents": [content]}},
        {"entities": [entity], "pages": [{"dimension": {"width": 800, "height": 1000}}]},
    ]
    expected = [("x", 1, "0.2500 0.5000 0.3500 0.5200")] * 5
    assert rows(responses, "predicted", "page", "box") == expected
    (tmp_path / "all.json").write_text(json.dumps(responses))
    for name in ("fields.csv", "fields.xlsx"):
        command(f"read {tmp_path / 'all.json'} -o {tmp_path / name}")
        assert rows(tmp_path / name, "predicted", "page", "box") == expected
