import math

import pytest

from greenlane import llm
from greenlane.errors import InputError


def only_tokens(*tokens):
    content = [
        {
            "token": "?",
            "bytes": list(t if isinstance(t, bytes) else t.encode()),
            "logprob": math.log(p),
        }
        for t, p in tokens
    ]
    return {"choices": [{"logprobs": {"content": content}}]}


def test_token_scores_in_every_shape():
    tokens = [{"token": "a", "logprob": math.log(0.5)}, {"token": "b", "logprob": math.log(0.125)}]
    older = {"tokens": ["a", "b"], "token_logprobs": [token["logprob"] for token in tokens]}
    responses = [
        only_tokens(("a", 0.5), ("b", 0.125)),
        {"output": [{"type": "reasoning"}, {"type": "message", "content": [{"logprobs": tokens}]}]},
        {"choices": [{"logprobs": older}]},
    ]
    for row in llm.token_scores(responses).rows():
        assert row == pytest.approx(("ab", 0.0625, 0.25, 0.125, math.log(0.0625), 2))
    assert set(llm.token_scores([{"choices": [{"logprobs": None}]}]).row(0)) == {None}
    with pytest.raises(InputError, match="Response 0 is not"):
        llm.token_scores([{"text": "a"}])


def test_each_field_is_scored_by_its_own_tokens():
    response = only_tokens(
        ('```json\n{"who": "', 0.1), (b"Zo\xc3", 0.5), (b"\xab", 0.5), ('", "lines": [{"n":', 0.1),
        (" 1.50", 0.75), ('}, {"n": ', 0.1), ("null}", 0.5), ('], "a\\"}": ', 0.1), ('""', 0.2),
        ("}\n```", 0.1),
    )  # fmt: skip
    frame = llm.field_scores([response, only_tokens(('{"who": "Z', 0.5))], ["a", "cut short"])
    assert frame.select("document", "field", "item", "predicted").rows() == [
        ("a", "who", None, "Zoë"),
        ("a", "lines/n", 1, "1.50"),
        ("a", "lines/n", 2, None),
        ("a", 'a"}', None, ""),
        ("cut short", None, None, None),
    ]
    assert frame["token_prob"].to_list() == pytest.approx([0.25, 0.75, 0.5, 0.2, None])
