"""Reduce each server's response to its answer, its tokens and how it ended."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any, NamedTuple

from greenlane.io.services.sdk import DAMAGE, Json, get, plain
from greenlane.io.values import is_null

END_OF_REASONING = (
    r"</(?:think|thinking|reasoning|thought)>|\[/THINK\]|<\|channel\|>final.{0,40}?<\|message\|>"
)
STOP_TOKENS = r"(?:<(?:\||\uff5c)[^<>\s]{1,40}>|</s>|<eos>|<end_of_turn>)"

_OPEN_REASONING = re.compile(r"<(?:think|thinking|reasoning|thought)>|\[THINK\]")
# Any other reason, such as a limit or a filter, leaves the answer unfinished. Gemini's STOP is 1.
_FINISHED = re.compile(
    r"|1|stop(_sequence)?|eos(_token)?|end_turn|completed?|tool_(calls|use)|function_call"
)
_ESCAPED = re.compile(r"(?:bytes:(.*\\x.*)|((?:\\x[0-9a-f]{2})+)|<0x([0-9A-F]{2})>)", re.DOTALL)


class Token(NamedTuple):
    """A generated token, with the likeliest ones in its place as the server gave them."""

    piece: bytes
    logprob: float  # NaN if the server gave none.
    top: Any = None

    def rivals(self) -> list["Token"]:
        """Return the listed tokens other than this one."""
        if isinstance(self.top, Mapping):
            listed = [_token({"token": text, "logprob": each}) for text, each in self.top.items()]
        else:
            listed = list(map(_token, self.top or []))
        own = [x for x in listed if x.piece == self.piece][:1]
        return [token for token in listed if not any(token is x for x in own)]


class Reply(NamedTuple):
    """One choice of a response."""

    answer: str
    tokens: list[Token]  # They may include reasoning and stop tokens.
    ending: str = ""  # The server's reason for stopping, in lower case.
    reasoning: str = ""
    request: str | None = None  # Its id in a batch.

    @property
    def finished(self) -> bool:
        return bool(_FINISHED.fullmatch(self.ending))


_FAILED = Reply("", [], "failed")


def without_reasoning(text: str) -> str:
    """Return a message without the reasoning and stop tokens that some servers leave in it."""
    if "<" not in text and "[" not in text:
        return text
    with suppress(ValueError, RecursionError):  # A tag inside a JSON string is data.
        json.loads(text)
        return text
    start = 0
    for end in re.finditer(END_OF_REASONING, text):
        opening = _OPEN_REASONING.search(text, start, end.start())
        if opening and text[start : opening.start()].strip():  # It follows the answer.
            break
        start = end.end()
    answer = re.sub(rf"(?:{STOP_TOKENS}\s*){{1,8}}\Z", "", text[start:])
    return "" if _OPEN_REASONING.match(answer.lstrip()) else answer.strip() if start else answer


def finished_answers(value: object) -> list[str] | None:
    """Return each choice's answer, blank if it is unfinished, or None if this is no response."""
    if not isinstance(value, str | int | float | list | tuple):
        with suppress(*DAMAGE):
            if found := choices(value):
                return [reply.answer if reply.finished else "" for reply in found]
    return None


def choices(response: Any) -> list[Reply] | None:
    """Return at least one reply, or None if the response has no known shape."""
    if is_null(response) or isinstance(response, BaseException):
        return [_FAILED]
    if not isinstance(response := plain(response), Mapping):
        return None
    inner = response.get("response") or response.get("result")
    request = response.get("custom_id", response.get("key"))
    if isinstance(inner, Mapping):  # A line of a batch's output.
        succeeded = inner.get("status_code", 200) == 200 and not response.get("error")
        succeeded &= inner.get("type", "succeeded") == "succeeded"
        found = choices(inner.get("body", inner.get("message", inner)) if succeeded else None)
    else:
        found = _choices(response)
    if found is None:
        return None
    found = found or [_FAILED]
    if request is None:
        return found
    return [x._replace(request=str(request).encode(errors="replace").decode()) for x in found]


def _choices(response: Json) -> list[Reply] | None:
    if response.get("error") or response.get("object") == "error":
        return []
    if "choices" in response:
        return list(map(_choice, response["choices"] or []))
    if "candidates" in response or get(response, "promptFeedback"):
        return list(map(_candidate, response.get("candidates") or []))
    if isinstance(response.get("output"), list):
        return [_output(response)]
    if "stop_reason" in response and isinstance(blocks := response.get("content"), list):
        calls = [json.dumps(x["input"], ensure_ascii=False) for x in blocks if "input" in x]
        return [_reply(_text(blocks) or "".join(calls[:1]), [], response["stop_reason"])]
    is_message = isinstance(response.get("message"), Mapping)
    if is_message or response.keys() & {"logprobs", "finish_reason", "done"}:
        return [_choice(response)]  # One choice, or Ollama's reply.
    return [] if response.keys() >= {"request", "status"} else None  # A failure in Vertex's batch.


def _choice(choice: Json) -> Reply:
    if "delta" in choice and not choice.get("message"):
        raise ValueError("it is one chunk of a stream")
    logprobs = choice.get("logprobs") or []
    if isinstance(logprobs, Mapping) and logprobs.get("token_logprobs"):  # The Completions API.
        texts, values = logprobs["tokens"], logprobs["token_logprobs"]
        rows = zip(texts, values, logprobs.get("top_logprobs") or [None] * len(texts), strict=True)
        logprobs = [{"token": x, "logprob": p, "top_logprobs": top} for x, p, top in rows]
    elif isinstance(logprobs, Mapping):
        logprobs = logprobs.get("content") or []
    text = choice.get("text", choice.get("response"))
    if message := choice.get("message"):
        call = (message.get("tool_calls") or [{}])[0].get("function")
        given = get(call or message.get("function_call"), "arguments") or ""
        arguments = given if isinstance(given, str) else json.dumps(given, ensure_ascii=False)
        text = _text(message.get("content")) or arguments
    keys = ("reasoning_content", "reasoning", "thinking")
    reasoning = next(filter(None, map((message or choice).get, keys)), "")
    ending = choice.get("finish_reason") or choice.get("done_reason")
    ending = "unfinished" if choice.get("done") is False else ending
    return _reply(text, list(map(_token, logprobs)), ending, str(reasoning))


def _output(response: Json) -> Reply:
    """Read the Responses API, where messages before the last are commentary."""
    items = [item for item in response["output"] if item.get("phase") != "commentary"]
    messages = [item for item in items if item.get("type") == "message"]
    last = (messages or [item for item in items if "arguments" in item] or [{}])[-1]
    parts = last.get("content") or []
    tokens = [_token(token) for part in parts for token in part.get("logprobs") or []]
    text = _text(parts) if any("text" in part for part in parts) else last.get("arguments")
    endings = (each.get("status") for each in (response, last))
    return _reply(text, tokens, next((x for x in endings if x != "completed" and x), ""))


def _candidate(candidate: Json) -> Reply:
    """Read Gemini, whose JSON leaves out a log-probability of 0."""

    def entry(token: Json) -> Json:
        return {"token": token.get("token") or "", "logprob": get(token, "logProbability") or 0}

    chosen = get(candidate, "logprobsResult", "chosenCandidates") or []
    tops = get(candidate, "logprobsResult", "topCandidates") or []
    tops = tops if len(tops) == len(chosen) else [{}] * len(chosen)
    tokens = [
        _token({**entry(token), "top_logprobs": list(map(entry, top.get("candidates") or []))})
        for token, top in zip(chosen, tops, strict=True)
    ]
    parts = get(candidate, "content", "parts") or []
    said, thought = (_text([x for x in parts if bool(x.get("thought")) == on]) for on in (0, 1))
    calls = [get(part, "functionCall", "args") for part in parts]
    said = said or next((json.dumps(call, ensure_ascii=False) for call in calls if call), "")
    return _reply(said, tokens, get(candidate, "finishReason"), thought)


def _text(content: str | list[Json] | None) -> str:
    if isinstance(content, str):
        return content
    parts = (part for part in content or [] if part.get("type") in (None, "text", "output_text"))
    return "".join(part.get("text") or "" for part in parts)


def _reply(text: str | None, tokens: list[Token], ending: object, reasoning: str = "") -> Reply:
    """Return the reply. If its `text` was not saved, it is put together from the tokens."""
    content = b"".join(x.piece for x in tokens) if text is None else text.encode(errors="replace")
    ending = str(getattr(ending, "value", ending) or "").lower()
    return Reply(without_reasoning(content.decode(errors="replace")), tokens, ending, reasoning)


def _token(token: Json) -> Token:
    # A character can be split between tokens, and then only bytes are exact.
    if piece := token.get("bytes"):
        piece = bytes(piece)
    elif escaped := _ESCAPED.fullmatch(token["token"]):
        text = escaped[1] or escaped[2] or rf"\x{escaped[3]}"
        piece = text.encode().decode("unicode_escape").encode("latin-1")
    else:
        piece = token["token"].encode(errors="replace")
    logprob = math.nan if token["logprob"] is None else min(float(token["logprob"]), 0.0)
    return Token(piece, logprob, token.get("top_logprobs"))
