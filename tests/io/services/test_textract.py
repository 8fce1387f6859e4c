import pytest

from greenlane import read
from greenlane.errors import InputError

from .samples import detected, expense, expense_field, fields, form, rows, word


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


def test_the_parts_of_a_textract_result_are_joined():
    blocks = form("A", word("x"))
    first = {"Blocks": blocks[:1], "NextToken": "t"}
    assert rows([first, {"Blocks": blocks[1:]}], "document", "predicted") == [("response", "x")]
    with pytest.raises(InputError, match="one part of a longer result"):
        read([first, {"Blocks": [{"BlockType": "PAGE", "Id": "p", "Page": 1}]}])


def test_a_partial_success_names_its_pages():
    job = {"JobStatus": "PARTIAL_SUCCESS", "Warnings": [{"Pages": [2]}], "Blocks": form("A")}
    with pytest.warns(UserWarning, match=r"PARTIAL_SUCCESS.*\[2\]"):
        assert read(job).height == 1
