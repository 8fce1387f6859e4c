from datetime import date

import pytest

from .samples import azure, fields, rows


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
