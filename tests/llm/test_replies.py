import math

import pytest

from .samples import DRAFT, B, chat, fields, scored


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
