import json

import pytest

from greenlane import read
from greenlane.errors import InputError


def fields(response):
    return read(response).select("field", "predicted", "score", "item").rows()


def detected(text, confidence):
    return {"Text": text, "Confidence": confidence}


def block(id_, kind, links=None, **more):
    relationships = [{"Type": link, "Ids": ids} for link, ids in (links or {}).items()]
    return {"Id": id_, "BlockType": kind, "Relationships": relationships, **more}


def test_textract_expense():
    city = {"Type": detected("CITY", 99.9), "ValueDetection": detected("Oslo", 100)}
    other = {
        "Type": detected("OTHER", 70),
        "LabelDetection": detected("Cashier:", 88),
        "ValueDetection": detected("Ann", 80),
    }
    price = {"Type": detected("PRICE", 90), "ValueDetection": detected("$5", 95)}
    expense = {
        "SummaryFields": [city | {"GroupProperties": [{"Types": ["VENDOR"], "Id": "1"}]}, other],
        "LineItemGroups": [{"LineItems": [{"LineItemExpenseFields": [price]}] * 2}],
    }
    assert fields({"ExpenseDocuments": [expense]}) == [
        ("VENDOR/CITY", "Oslo", 0.999, None),
        ("Cashier", "Ann", 0.8, None),
        ("LINE_ITEM/PRICE", "$5", 0.9, 1),
        ("LINE_ITEM/PRICE", "$5", 0.9, 2),
    ]


def test_textract_forms_and_queries():
    blocks = [
        block(
            "k",
            "KEY_VALUE_SET",
            {"VALUE": ["v"], "CHILD": ["w"]},
            EntityTypes=["KEY"],
            Confidence=80,
        ),
        block("v", "KEY_VALUE_SET", {"CHILD": ["s"]}, EntityTypes=["VALUE"], Confidence=90),
        block("w", "WORD", Text="Paid:"),
        block("s", "SELECTION_ELEMENT", SelectionStatus="NOT_SELECTED"),
        block("q", "QUERY", {"ANSWER": ["a"]}, Query={"Text": "Who?", "Alias": "payer"}),
        block("a", "QUERY_RESULT", Text="Ann", Confidence=97),
        block("u", "QUERY", Query={"Text": "When?"}),
    ]
    assert fields({"Blocks": blocks}) == [
        ("Paid", "not_selected", 0.8, None),
        ("payer", "Ann", 0.97, None),
        ("When?", None, None, None),
    ]


def test_documents_are_named_after_their_files(tmp_path):
    field = {"Type": {"Text": "FIRST_NAME"}, "ValueDetection": detected("ANN", 99)}
    for folder, count in (("a", 1), ("b", 2)):
        (tmp_path / folder).mkdir()
        response = {"IdentityDocuments": [{"IdentityDocumentFields": [field]}] * count}
        (tmp_path / folder / "id.json").write_text(json.dumps(response, indent=1))
    assert read(tmp_path / "a" / "id.json").row(0)[:4] == ("id", "FIRST_NAME", "ANN", 0.99)
    assert read(tmp_path / "*" / "id.json")["document"].to_list() == ["a/id", "b/id#1", "b/id#2"]


def test_azure():
    amount = {"type": "currency", "content": "$5", "confidence": 0.9}
    line = {"type": "object", "valueObject": {"Amount": amount}, "confidence": 0.5}
    document = {
        "fields": {
            "Items": {"type": "array", "valueArray": [line]},
            "Signed": {"type": "signature", "valueSignature": "unsigned"},
        }
    }
    pair = {"key": {"content": "Paid:"}, "value": {"content": ":selected:"}, "confidence": 0.7}
    result = {"modelId": "m", "pages": [], "documents": [document], "keyValuePairs": [pair]}
    expected = [
        ("Items/Amount", "$5", 0.9, 1),
        ("Signed", "unsigned", None, None),
        ("Paid", "selected", 0.7, None),
    ]
    assert fields({"status": "succeeded", "analyzeResult": result}) == fields(result) == expected


def test_azure_version_2():
    found = {"Total": {"type": "number", "text": "$5", "confidence": 0.9}, "Tip": None}
    assert fields({"analyzeResult": {"documentResults": [{"fields": found}]}}) == [
        ("Total", "$5", 0.9, None),
        ("Tip", None, None, None),
    ]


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


def test_mailwoman():
    number = {"tag": "house_number", "value": "1", "start": 0, "confidence": 0.5}
    street = {"tag": "street", "value": "Elm", "start": 2, "confidence": 0.9, "children": [number]}
    rows = read([{"tree": {"raw": "1 Elm", "roots": [street]}}]).rows()
    assert [row[:4] for row in rows] == [
        ("1 Elm", "house_number", "1", 0.5),
        ("1 Elm", "street", "Elm", 0.9),
    ]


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
