import json
import math
import random
from itertools import pairwise

import pytest

from .samples import DRAFT, B, SdkObject, batch_line, chat, entry, fields, gemini, message, scored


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
