"""A probability for each class, from the tokens that a model could have written instead."""

import math
import re
from collections.abc import Iterable, Sequence

import polars as pl

from greenlane.errors import InputError
from greenlane.io.services.sdk import DAMAGE
from greenlane.io.values import name
from greenlane.llm.alignment import align
from greenlane.llm.arguments import as_column, read_replies
from greenlane.llm.json_values import json_values
from greenlane.llm.replies import Reply, Token
from greenlane.llm.scores import Responses, reply_frame
from greenlane.words import listed

_SYNTAX = " \t\r\n\"'`*:([{"
_ENDED = re.compile(r"""[.,:;!)\]}"'`*]*(\s*\Z|\n)|[.,:;!)\]}"'`*]+\s|["'][,}\]]""")


def class_scores(
    responses: Responses, classes: Iterable[object], *, field: str | None = None
) -> pl.DataFrame:
    """Return a row per response: its class as `predicted`, and `p_<class>` from `top_logprobs`.

    The probabilities are scaled to sum to 1, and `class_mass` is their sum before that. They are
    null if the answer is none of `classes`. `field` names the class's key in a JSON answer.
    """
    names = list(map(name, as_column(classes, "classes")))
    keys = list(map(_key, names))
    if len(set(filter(None, keys))) < max(len(keys), 2):
        raise InputError(
            f"classes must be two or more different names, not [{listed(names)}]. "
            'Give each once, as in ["yes", "no"].'
        )
    if not isinstance(field, str | None):
        raise InputError(f'field must be one name, not {field!r}. Pass one such as "category".')
    rows, answers, has_rivals = [], [], False
    for position, reply in enumerate(read_replies(responses)):
        answer, tokens = _answer(reply, field)
        chosen = _named(_key(answer), keys)
        # A limit of one token is the usual way to ask for a class, and cuts nothing off.
        is_whole = reply.ending in ("length", "max_tokens") and len(_candidates(answer, keys)) == 1
        masses = None
        if chosen is not None and (reply.finished or (is_whole and _key(answer) == keys[chosen])):
            try:
                masses = _class_probabilities(tokens, keys, chosen)
            except DAMAGE as error:
                raise InputError(
                    f"Response {position} has damaged top_logprobs ({error!r}). Leave it out."
                ) from None
        total = sum(masses or [])
        scores = (
            [*(x / total for x in masses), total]
            if masses and total > 0
            else [None] * (len(keys) + 1)
        )
        rows.append((answer or None if chosen is None else names[chosen], *scores, reply.request))
        answers += [answer] if reply.finished and chosen is None else []
        has_rivals |= not reply.finished or any(x.top for x in reply.tokens)
    if rows and len(answers) == len(rows):
        raise InputError(
            f"No answer is one of the classes {listed(names, 5)}: the first is "
            f"{listed(answers[:1])}. Spell the classes as the model does, and for JSON give the "
            'key as in field="category".'
        )
    if rows and not has_rivals:
        raise InputError("No response has top_logprobs. Request them, as with top_logprobs=20.")
    return reply_frame(rows, dict.fromkeys([*(f"p_{x}" for x in names), "class_mass"], pl.Float64))


def _answer(reply: Reply, field: str | None) -> tuple[str, list[Token]]:
    """Return the text that should name a class, and the tokens from its start onwards."""
    content = reply.answer.encode()
    text, start = reply.answer, len(content) - len(content.lstrip(_SYNTAX.encode()))
    if field is not None:
        values, is_clear = json_values(content)
        named = [value for value in values if value.field == field]
        if len(named) != 1 or not is_clear:
            return text, []
        text, start = named[0].text or "", named[0].start
    found = align(reply) if start < len(content) else None
    return text, reply.tokens[found.tokens(start, len(content)).start :] if found else []


def _key(text: str) -> str:
    return text.lstrip(_SYNTAX).casefold()


def _named(text: str, keys: Sequence[str]) -> int | None:
    """Return the longest class that `text` is, or starts with as in "b) paris" or "no, since"."""
    found = (
        x for x, key in enumerate(keys) if text.startswith(key) and _ENDED.match(text, len(key))
    )
    return max(found, key=lambda x: len(keys[x]), default=None)


def _candidates(said: str, keys: Sequence[str]) -> list[int]:
    """Return the classes that an answer which starts so could still be."""
    text = _key(said)
    named = _named(text, keys)
    return [x for x, key in enumerate(keys) if key.startswith(text)] or (
        [] if named is None else [named]
    )


def _class_probabilities(
    tokens: list[Token], keys: Sequence[str], chosen: int
) -> list[float] | None:
    """Follow the written tokens until one class is left, crediting each rival on the way.

    By the chain rule, a rival is worth its own probability times that of the tokens before it.
    Classes that no rival starts share what the list leaves over, each up to its last entry.
    """
    masses, path, said = [0.0] * len(keys), 1.0, b""
    for token in tokens:
        before = _candidates(said.decode(errors="ignore"), keys)
        if len(before) < 2 or chosen not in before:
            break
        if not token.top or math.isnan(token.logprob):
            return None
        options = [x for x in (token, *token.rivals()) if not math.isnan(x.logprob)]
        chances = [math.exp(option.logprob) for option in options]
        unlisted = set(before)
        for option, chance in zip(options, chances, strict=True):
            text = (said + option.piece).decode(errors="ignore")
            owners = _candidates(text, keys)
            if option is not token:  # What follows a rival is unknown, so a whole name wins.
                named = _named(_key(text), keys)
                owners = [] if not _key(text) else owners if named is None else [named]
                for owner in owners:
                    masses[owner] += path * chance / len(owners)
            unlisted -= set(owners)
        for owner in unlisted:
            masses[owner] += path * min(max(1 - sum(chances), 0) / len(unlisted), min(chances))
        path, said = path * chances[0], said + token.piece
    masses[chosen] += path
    return masses if tokens else None
