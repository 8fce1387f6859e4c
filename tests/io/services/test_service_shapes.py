"""Responses of our own, in the shapes that the vendors' SDK models declare."""

import json
from datetime import date

import numpy as np
import polars as pl
import pytest

from greenlane import read
from greenlane.errors import InputError


def rows(response, *columns):
    return read(response).select(columns or ("field", "predicted", "score")).rows()


def geometry(left, top):
    return {"BoundingBox": {"Left": left, "Top": top, "Width": 0.1, "Height": 0.02}}


def form(name, *children, at=(0.5, 0.5), page=1):
    """Return the blocks of one key and its value."""
    id_ = f"{name}{at}{page}"
    inner = [child | {"Id": f"{id_}{n}"} for n, child in enumerate(children)]
    pair = {"BlockType": "KEY_VALUE_SET", "Confidence": 96, "Page": page}
    links = [{"Type": "VALUE", "Ids": [f"{id_}v"]}, {"Type": "CHILD", "Ids": [f"{id_}w"]}]
    holds = [{"Type": "CHILD", "Ids": [child["Id"] for child in inner]}]
    return [
        pair | {"Id": id_, "EntityTypes": ["KEY"], "Relationships": links},
        pair | {"Id": f"{id_}v", "Relationships": holds, "Geometry": geometry(*at)},
        word(name) | {"Id": f"{id_}w"},
        *inner,
    ]


def word(text, confidence=99):
    return {"BlockType": "WORD", "Text": text, "Confidence": confidence}


def expense_field(kind, text, page=1, *, typed=99, value=99, label=None):
    field = {"Type": {"Text": kind, "Confidence": typed}, "PageNumber": page}
    field |= {"LabelDetection": {"Text": label, "Confidence": 80}} if label else {}
    return field | {"ValueDetection": {"Text": text, "Confidence": value}}


def expense(*summary, lines=()):
    items = [{"LineItemExpenseFields": [field]} for field in lines]
    return {"SummaryFields": list(summary), "LineItemGroups": [{"LineItems": items}]}


def azure(fields, **result):
    page = {"pageNumber": 1, "width": 8, "height": 10}
    return {"modelId": "m", "pages": [page], "documents": [{"fields": fields}]} | result


def shard(index, text):
    anchor = {"textSegments": [{"endIndex": str(len(text))}]}
    amount = {"type": "amount", "textAnchor": anchor, "pageAnchor": {"pageRefs": [{}]}}
    return {
        "text": text,
        "pages": [{"pageNumber": index + 1}],
        "entities": [{"type": "line", "properties": [amount]}],
        "shardInfo": {"shardIndex": str(index), "shardCount": "2"},
    }


def test_textract_signatures_and_doubtful_words():
    signature = {"BlockType": "SIGNATURE", "Confidence": 40}
    blocks = [*form("A", signature), *form("B"), *form("C", signature, word("Ann"))]
    blocks += [*form("D", word("1O0", 20)), signature | {"Id": "alone"}]
    assert rows({"Blocks": blocks}) == [
        ("A", "signed", 0.4),
        ("B", None, 0.96),
        ("C", "Ann", 0.96),
        ("D", "1O0", 0.2),
        ("(signature)", "signed", 0.4),
    ]


def test_repeated_keys_come_in_reading_order():
    places = [
        ("4", (0.1, 0.1), 2),
        ("2", (0.6, 0.198), 1),
        ("3", (0.1, 0.3), 1),
        ("1", (0.1, 0.2), 1),
    ]
    blocks = [x for text, at, page in places for x in form("Yes", word(text), at=at, page=page)]
    assert read({"Blocks": blocks})["predicted"].to_list() == list("1234")


def test_unrated_line_items_keep_their_ranking():
    lines = [
        expense_field("PRICE", "1", typed=70, value=99),
        expense_field("OTHER", "2", typed=70, value=95, label="Code"),
    ]
    assert rows({"ExpenseDocuments": [expense(lines=lines)]}, "score") == [(0.99,), (0.95,)]


@pytest.mark.parametrize(
    ("first", "second", "documents"),
    [
        ({"INVOICE_RECEIPT_ID": "1"}, {"TOTAL": "5"}, 1),
        ({"INVOICE_RECEIPT_ID": "#1", "TOTAL": "2"}, {"INVOICE_RECEIPT_ID": "1", "TOTAL": "5"}, 1),
        ({"INVOICE_RECEIPT_ID": "1"}, {"INVOICE_RECEIPT_ID": "2"}, 2),
        ({"TOTAL": "2"}, {"TOTAL": "5"}, 2),
    ],
)
def test_the_pages_of_one_invoice_are_one_document(first, second, documents):
    pages = [
        expense(
            *(expense_field(*pair, page) for pair in summary.items()),
            lines=[expense_field("PRICE", "1", page)],
        )
        for page, summary in enumerate([first, second], 1)
    ]
    frame = read({"ExpenseDocuments": pages})
    assert frame["document"].n_unique() == documents
    assert frame["item"].drop_nulls().to_list() == ([1, 2] if documents == 1 else [1, 1])


def test_a_printed_label_is_not_the_typed_field():
    summary = expense_field("TOTAL", "11"), expense_field("OTHER", "10", label="Total:")
    labels = [{"document": "a", "field": "TOTAL", "label": "11"}]
    with pytest.warns(UserWarning, match="1 row without a label"):
        frame = read({"a": {"ExpenseDocuments": [expense(*summary)]}}, labels=labels)
    assert frame.select("field", "label").rows() == [("TOTAL", "11"), ("Total (printed)", None)]
    pair = {"key": {"content": "TOTAL"}, "value": {"content": "10"}}
    response = azure({"Total": {"content": "11"}}, keyValuePairs=[pair])
    assert rows(response, "field") == [("Total",), ("TOTAL (printed)",)]


def test_the_parts_of_a_textract_result_are_joined():
    blocks = form("A", word("x"))
    first = {"Blocks": blocks[:1], "NextToken": "t"}
    assert rows([first, {"Blocks": blocks[1:]}], "document", "predicted") == [("response", "x")]
    with pytest.raises(InputError, match="one part of a longer result"):
        read([first, {"Blocks": [{"BlockType": "PAGE", "Id": "p", "Page": 1}]}])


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


def test_a_partial_success_names_its_pages():
    job = {"JobStatus": "PARTIAL_SUCCESS", "Warnings": [{"Pages": [2]}], "Blocks": form("A")}
    with pytest.warns(UserWarning, match=r"PARTIAL_SUCCESS.*\[2\]"):
        assert read(job).height == 1


@pytest.mark.parametrize(
    "row", [{"JobStatus": "FAILED", "score": 0.5}, {"id": 1, "status": "failed", "error": "x"}]
)
def test_a_row_with_a_status_is_no_job(row):
    assert read([row]).to_dicts() == [row]


@pytest.mark.parametrize(
    ("kind", "rest", "sdk", "text"),
    [
        ("selectionMark", "unselected", "unselected", "not_selected"),
        ("signature", "signed", "signed", "signed"),
        ("number", 0, 0.0, "0"),
        ("boolean", False, False, "False"),
        ("date", "2024-05-01", date(2024, 5, 1), "2024-05-01"),
        ("phoneNumber", "+4712", "+4712", "+4712"),
        ("currency", {"amount": 5.5}, {"amount": 5.5, "symbol": None}, "5.5"),
        ("address", {"streetAddress": "1 Elm"}, {"street_address": "1 Elm"}, "1 Elm"),
        ("selectionGroup", ["A", "B"], ["A", "B"], "A, B"),
    ],
)
def test_azure_typed_values(kind, rest, sdk, text):
    wire = {"type": kind, f"value{kind[0].upper()}{kind[1:]}": rest}
    saved = {"value_type": kind, "value": sdk, "content": None}
    assert rows(azure({"a": wire, "b": saved}), "predicted") == [(text,), (text,)]


def test_azure_inner_lists_and_confidences_on_a_parent():
    def account(*amounts):
        listed = {"type": "array", "valueArray": [{"content": x} for x in amounts]}
        return {"type": "object", "valueObject": {"T": listed}, "confidence": 0.8}

    accounts = {"type": "array", "valueArray": [account("1", "2"), account("3", None)]}
    assert rows(azure({"A": accounts}), "field", "item", "score") == [
        ("A/T", 1, 0.8),
        ("A/T", 2, 0.8),
        ("A/T", 3, 0.8),
        ("A/T", 4, None),
    ]


def test_a_doubtful_word_lowers_the_field_in_azure_and_google():
    words = [{"span": {"offset": x, "length": 2}, "confidence": p} for x, p in [(0, 0.1), (2, 0.3)]]
    field = {"content": "1O", "spans": [{"offset": 2, "length": 2}], "confidence": 0.99}
    assert rows(azure({"a": field}, pages=[{"words": words}]), "score") == [(0.3,)]
    anchored = {"textAnchor": {"textSegments": [{"endIndex": 2}]}}
    page = {"tokens": [{"layout": anchored | {"confidence": 0.3}}]}
    entity = anchored | {"type": "a", "confidence": 0.99}
    assert rows({"text": "1O", "pages": [page], "entities": [entity]}) == [("a", "1O", 0.3)]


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
