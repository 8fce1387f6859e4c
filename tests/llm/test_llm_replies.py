"""Replies in the shapes of the OpenAI, Gemini, Ollama and Anthropic libraries' models."""

import json
import math
import random
from itertools import pairwise

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane import llm
from greenlane.errors import InputError


def entry(text, chance, top=()):
    piece = {"token": "?", "bytes": list(text)} if isinstance(text, bytes) else {"token": text}
    rivals = [entry(*each) for each in dict(top).items()]
    return piece | {"logprob": math.log(chance), "top_logprobs": rivals}


def chat(text, *tokens, ending="stop", **message):
    logprobs = {"content": [entry(*token) for token in tokens]}
    choice = {"message": {"content": text, **message}, "logprobs": logprobs}
    return {"choices": [choice | {"finish_reason": ending}]}


def scored(*responses):
    return llm.token_scores(responses).select("predicted", pl.col("token_prob").round(9)).rows()


def fields(response):
    frame = llm.field_scores([response])
    return frame.select("field", "item", "predicted", pl.col("token_prob").round(9)).rows()


def batch_line(request, body):
    return {"custom_id": request, "response": {"status_code": 200, "body": body}, "error": None}


def gemini(ending="STOP"):
    chosen = [{"token": "B", "logProbability": math.log(0.5)}, {"token": "<eos>"}]
    top = [{"candidates": [chosen[0], {"token": "A", "logProbability": math.log(0.25)}]}, {}]
    candidate = {
        "content": {"parts": [{"text": "A?", "thought": True}, {"text": "B"}]},
        "logprobsResult": {"chosenCandidates": chosen, "topCandidates": top},
    }
    return {"candidates": [candidate | {"finishReason": ending}]}


def message(text, chance, phase):
    part = {"type": "output_text", "text": text, "logprobs": [entry(text, chance)]}
    return {"type": "message", "phase": phase, "content": [part]}


class SdkObject:
    def __init__(self, content):
        self.content = content

    def model_dump(self):
        return self.content


B = chat("B", ("B", 0.5))
DRAFT = [("<think>", 1), ("B", 0.99), ("?</", 1), ("think>", 1), ("\n\n", 0.9)]


@pytest.mark.parametrize(
    "response",
    [
        chat("B", *DRAFT, ("B", 0.5), ("<|im_end|>", 0.9)),
        chat("<think>B?</think>\n\nB", *DRAFT, ("B", 0.5)),
        chat("B", ("B", 0.99), (" then", 1), (" B", 0.5), ("[EOS]", 0.9)),
        chat("B", ("B", 0.5), ("\n\nBye", 0.9)),
        chat("B", ("\u2581B", 0.5), ("", 0.9)),
        {"logprobs": {"content": [entry("B", 0.5), entry("</s>", 0.9)]}},
        {"output": [message("A", 0.99, "commentary"), message("B", 0.5, "final_answer")]},
        {"response": "B", "done": True, "logprobs": [entry("B", 0.5)]},
        {"message": {"content": "B", "thinking": "A"}, "logprobs": [entry(x, 0.5) for x in "AB"]},
        gemini(),
        {"key": "a", "response": gemini()},
        batch_line("a", B),
        SdkObject(B),
        json.dumps(B),
    ],
)
def test_only_the_answers_own_tokens_count(response):
    assert scored(response) == [("B", 0.5)]


@pytest.mark.parametrize(
    "halves",
    [(b"\xc5", b"\x81"), ("\ufffd", "\ufffd"), ("", "Ł"), ("", ""), ("<0xC5>", "<0x81>"),
     (r"bytes:\xc5", r"\x81")],
)  # fmt: skip
def test_a_split_character(halves):
    word = [(half, 0.5) for half in halves] + [("eba", 0.8)]
    assert scored(chat("Łeba", *word)) == [("Łeba", 0.2)]
    tokens = [('{"a":"', 0.1), *word, ('","b":', 0.1), ("7", 0.3), ("}", 0.1)]
    assert fields(chat('{"a":"Łeba","b":7}', *tokens)) == [
        ("a", None, "Łeba", 0.2),
        ("b", None, "7", 0.3),
    ]


@pytest.mark.parametrize(
    "response",
    [
        chat("B", ("B", 0.99), ending="length"),
        chat("B", ("B", 0.99), ending="content_filter"),
        chat("B", ("C", 0.99)),
        chat("B", *DRAFT),
        chat("B", ("so", 1), (" B", 0.99), reasoning_content="so B"),
        gemini("MAX_TOKENS"),
        {"status": "incomplete", "output": [message("B", 0.99, None)]},
        {"response": "B", "done": False, "logprobs": [entry("B", 0.99)]},
        {"response": "B", "done_reason": "length", "logprobs": [entry("B", 0.99)]},
        {"response": "B", "logprobs": [{"token": "B", "logprob": None}]},
        {"stop_reason": "end_turn", "content": [{"type": "text", "text": "B"}]},
    ],
)
def test_an_answer_that_its_tokens_do_not_vouch_for_has_no_score(response):
    assert scored(response) == [("B", None)]


@pytest.mark.parametrize(
    "response",
    [
        None,
        math.nan,
        "",
        TimeoutError(),
        {"error": {"message": "rate limit"}},
        {"error": "model not found"},
        {"choices": []},
        {"promptFeedback": {"blockReason": "SAFETY"}},
        {"custom_id": "a", "response": None, "error": {"code": "batch_expired"}},
        {"custom_id": "a", "response": {"status_code": 500, "body": {}}},
        {"custom_id": "a", "result": {"type": "expired"}},
        chat(None, ("No", 0.9), refusal="No"),
        chat("<think>B", *DRAFT[:2], ending="length"),
    ],
)
def test_a_failed_reply_does_not_stop_the_batch(response):
    assert scored(response, B) == [(None, None), ("B", 0.5)]
    assert fields(response) == [(None, None, None, None)]


def test_any_cut_of_reasoning_and_answer_into_tokens():
    rng = random.Random(0)
    for _ in range(300):
        value = "".join(rng.choices('a1 é東"{', k=rng.randint(1, 6)))
        answer = json.dumps({"k": value}, ensure_ascii=False)
        head = f"<think>{answer}</think>".encode()
        stream = head + answer.encode() + b"<|end|>"
        cuts = [0, *sorted(rng.sample(range(1, len(stream)), 12)), len(stream)]
        spans = {span: rng.uniform(0.5, 1) for span in pairwise(cuts)}
        start, end = len(head) + len('{"k": "'), len(stream) - len('"}<|end|>')
        expected = math.prod(p for (a, b), p in spans.items() if a < end and b > start)
        tokens = [(stream[a:b], p) for (a, b), p in spans.items()]
        assert fields(chat(answer, *tokens)) == [("k", None, value, pytest.approx(expected))]


def test_of_two_json_answers_only_a_fenced_one_is_scored():
    def reply(*texts):
        return chat("".join(texts), *((text, 0.5) for text in texts))

    assert fields(reply('{"n": 1}? No: ', '{"n": 2}')) == [("n", None, "2", None)]
    assert fields(reply('{"n": 1}? No:\n```json\n', '{"n": 2}', "```")) == [("n", None, "2", 0.5)]


def test_the_arguments_of_a_tool_call_are_an_answer():
    tokens = [
        ('<tool_call>{"name":"f","arguments":{"n":', 0.1),
        ("2", 0.5),
        ("}}</tool_call>", 0.1),
    ]
    call = {"function": {"name": "f", "arguments": '{"n": 2}'}}
    assert fields(chat(None, *tokens, ending="tool_calls", tool_calls=[call])) == [
        ("n", None, "2", 0.5)
    ]


def test_inner_lists_are_numbered_straight_through():
    text = '{"a": [{"t": [1, 2], "x": "</think>"}, {"t": [3], "x": 0}]}'
    assert fields(chat(text, (text, 0.5))) == [
        ("a/t", 1, "1", 0.5),
        ("a/t", 2, "2", 0.5),
        ("a/x", 1, "</think>", 0.5),
        ("a/t", 3, "3", 0.5),
        ("a/x", 2, "0", 0.5),
    ]


def test_a_batch_file_is_named_by_its_ids(tmp_path):
    path = tmp_path / "output.jsonl"
    path.write_text("".join(json.dumps(batch_line(x, B)) + "\n\n" for x in "ba"), "utf-8-sig")
    for given in (path, str(path), [path], str(tmp_path / "*.jsonl")):
        assert llm.token_scores(given)["document"].to_list() == ["b", "a"]
    with path.open("rb") as file:
        assert llm.field_scores(file)["document"].to_list() == ["b", "a"]
    with pytest.raises(InputError, match="another order"):
        llm.field_scores(path, ["a", "b"])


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


def test_whole_responses_as_samples_and_as_stated_confidences():
    choices = [chat(x, ending=y)["choices"][0] for x, y in (("a", "stop"), ("a", "length"))]
    samples = [{"choices": choices}, [SdkObject(B), B]]
    assert llm.agreement(samples).select("predicted", "agreement").rows() == [("a", 0.5), ("B", 1)]
    replies = [chat("Confidence: 0.9", ending=x) for x in ("stop", "length")]
    np.testing.assert_equal(llm.stated_confidence(replies), [0.9, np.nan])


@pytest.mark.parametrize(
    ("call", "remedy"),
    [
        (lambda: llm.token_scores(B), "Put it in a list"),
        (lambda: llm.token_scores(SdkObject(B)), "Put it in a list"),
        (lambda: llm.token_scores(["Paris"]), "whole response"),
        (lambda: llm.token_scores([{"choices": [{"delta": {}}]}]), "stream"),
        (lambda: llm.token_scores("missing.jsonl"), "no file"),
        (lambda: llm.field_scores([B], "a"), "documents is one str"),
        (lambda: llm.stated_confidence(pl.DataFrame({"a": ["9%"]})), "one column"),
        (lambda: llm.stated_confidence(np.ones((2, 1))), "Flatten"),
        (lambda: llm.stated_confidence([1], out_of="10"), "pass 10"),
        (lambda: llm.agreement([["a"]], predicted="a"), "predicted is one str"),
        (lambda: llm.agreement([["a"]], key="lower"), "str.lower"),
        (lambda: llm.class_scores([B], "AB"), "classes is one str"),
        (lambda: llm.class_scores([B], ["b", "B"]), "different names"),
        (lambda: llm.class_scores([B], ["x", "y"]), "Spell the classes"),
        (lambda: llm.class_scores([B], ["A", "B"]), "Request them"),
        (lambda: llm.class_scores([B], ["A", "B"], field=["x"]), "one name"),
    ],
)
def test_a_mistaken_call_names_its_remedy(call, remedy):
    with pytest.raises(InputError, match=remedy):
        call()
