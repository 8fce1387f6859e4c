"""Score an answer, or each value of a JSON answer, by the probabilities of its own tokens."""

import math
import os
from collections.abc import Iterable
from typing import Any

import polars as pl

from greenlane.errors import InputError
from greenlane.io.values import name
from greenlane.llm.alignment import align
from greenlane.llm.arguments import as_column, read_replies
from greenlane.llm.json_values import json_values
from greenlane.llm.replies import Token

Responses = Iterable[Any] | str | os.PathLike[str]

_SCORES = {
    "token_prob": pl.Float64,
    "mean_token_prob": pl.Float64,
    "min_token_prob": pl.Float64,
    "logprob": pl.Float64,
    "tokens": pl.Int64,
}


def token_scores(responses: Responses) -> pl.DataFrame:
    """Return a row per response: its message as `predicted`, and that text's token probabilities.

    `token_prob` is their product, `mean_token_prob` their geometric mean, and `min_token_prob` the
    lowest. They are null for a reply that failed, was cut off or has no log-probabilities.
    `responses` is a list, or the path of a file of them. A batch adds its ids as `document`.
    """
    rows = []
    for reply in read_replies(responses):
        answer, tokens = reply.answer.encode(), reply.tokens if reply.finished else []
        if tokens and b"".join(token.piece for token in tokens) != answer:
            tokens = tokens[found.tokens(0, len(answer))] if (found := align(reply)) else []
        rows.append((reply.answer or None, *_summary(tokens if answer else []), reply.request))
    return reply_frame(rows, _SCORES)


def reply_frame(rows: list[tuple[Any, ...]], scores: dict[str, Any]) -> pl.DataFrame:
    """Return rows of an answer, its scores and its id in a batch, which is dropped if unknown."""
    schema = {"predicted": pl.String, **scores, "document": pl.String}
    frame = pl.DataFrame(rows, schema=schema, orient="row")
    return frame if frame["document"].count() else frame.drop("document")


def field_scores(responses: Responses, documents: Iterable[object] | None = None) -> pl.DataFrame:
    """Return a row per value in each response's JSON answer, scored by that value's own tokens.

    `documents` names the responses; by default they have their ids in a batch, or are numbered
    from 0. A response that holds no complete JSON gives one row with no field and no scores, so
    that it is sent to review.
    """
    replies = list(read_replies(responses))
    labels = [reply.request or str(position) for position, reply in enumerate(replies)]
    if documents is not None:
        given = list(map(name, as_column(documents, "documents")))
        if len(given) != len(replies):
            raise InputError(f"{len(given)} documents for {len(replies)} responses. Give one each.")
        if given != labels and set(given) == {reply.request for reply in replies}:
            raise InputError(
                "The batch came back in another order than `documents`. "
                "Leave that out, and each row is named by its own id."
            )
        labels = given
    rows: list[tuple[object, ...]] = []
    for document, reply in zip(labels, replies, strict=True):
        values, is_clear = json_values(reply.answer.encode())
        found = align(reply) if reply.finished and is_clear else None
        for field, item, text, start, end in values:
            tokens = reply.tokens[found.tokens(start, end)] if found else []
            rows.append((document, field, item, text, *_summary(tokens)))
        if not values:
            rows.append((document, None, None, None, *_summary([])))
    schema = {"document": pl.String, "field": pl.String, "item": pl.Int64, "predicted": pl.String}
    return pl.DataFrame(rows, schema=schema | _SCORES, orient="row")


def _summary(tokens: list[Token]) -> tuple[float | None, ...]:
    logprobs = [token.logprob for token in tokens]
    if not logprobs or math.isnan(total := sum(logprobs)):
        return (None,) * len(_SCORES)
    count = len(logprobs)
    return math.exp(total), math.exp(total / count), math.exp(min(logprobs)), total, count
