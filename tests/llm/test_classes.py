import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import llm

from .samples import chat, gemini


def test_class_probabilities_add_up_spellings():
    top = {"Yes": 0.5, " yes": 0.1, "No": 0.2, "Not": 0.15}
    replies = [
        chat("Yes.", ("Yes", 0.5, top), (".", 0.9)),
        chat("Yes", ("Yes", 0.5, top), ending="length"),
        chat("Not", ("Not", 0.15, top)),
        None,
    ]
    frame = llm.class_scores(replies, ["yes", "no"])
    assert frame.columns == ["predicted", "p_yes", "p_no", "class_mass"]
    assert frame.row(0) == frame.row(1) == pytest.approx(("yes", 0.75, 0.25, 0.8))
    assert frame.rows()[2:] == [("Not", None, None, None), (None,) * 4]
    assert llm.class_scores([gemini()], list("AB")).row(0)[1:3] == pytest.approx((1 / 3, 2 / 3))


def test_an_unlisted_class_gets_what_is_left_over():
    frame = llm.class_scores([chat("A", ("A", 0.8, {"A": 0.8}))], list("ABC"))
    assert frame.row(0) == pytest.approx(("A", 0.8, 0.1, 0.1, 1))


def test_classes_that_share_their_first_token_follow_the_chain_rule():
    tokens = [
        ('{"kind": "', 0.1),
        ("refund", 0.8, {"refund": 0.8, "log": 0.2}),
        ("_full", 0.75, {"_full": 0.75, "_part": 0.25}),
        ('"}', 0.1),
    ]
    reply = chat('{"kind": "refund_full"}', *tokens)
    frame = llm.class_scores([reply], ["refund_full", "refund_partial", "login"], field="kind")
    assert frame.row(0) == pytest.approx(("refund_full", 0.6, 0.2, 0.2, 1))
    one = chat("1", ("1", 0.8, {"1": 0.8, "2": 0.2}), ("</s>", 0.75, {"</s>": 0.75, "0": 0.25}))
    assert llm.class_scores([one], [1, 2, 10]).row(0) == pytest.approx(("1", 0.6, 0.2, 0.2, 1))


def test_class_probabilities_go_into_an_audit():
    chances = np.linspace(0.55, 0.95, 100).tolist()
    replies = [chat("A", ("A", p, {"A": p, "B": 1 - p})) for p in chances]
    rows = llm.class_scores(replies, ["A", "B"]).with_columns(label=pl.Series(list("AAAB" * 25)))
    assert greenlane.audit(rows, probs="p_*", label="label").accuracy == 0.75
