"""Seal a policy against damage, and refuse a file that is damaged, edited or too new."""

import hashlib
import math
import os
from pathlib import Path
from typing import Any

import msgspec
import numpy as np

from greenlane.arguments import vet_arguments
from greenlane.errors import InputError
from greenlane.io.sources import open_table
from greenlane.policy.mailwoman import from_mailwoman
from greenlane.policy.policy import Policy
from greenlane.policy.schema import VERSION, Classes, Vector
from greenlane.result import Record

MAX_BYTES = 200_000_000
MAX_CELLS = 20_000_000


class _Header(msgspec.Struct):
    format: Any = None
    version: Any = None


def checksum(saved: Record) -> str:
    """Return the digest of all the other fields, however the file is laid out."""
    content = msgspec.json.encode(msgspec.structs.replace(saved, checksum=""), order="sorted")
    return hashlib.sha256(content).hexdigest()


def _answers(policy: Policy, rows: list[dict[str, Any]]) -> tuple[Vector, ...]:
    table = open_table({column: [row.get(column) for row in rows] for column in rows[0]})
    routed = policy.router.route(table, policy.router.trusting().read(table))
    return tuple(
        Vector(
            row=row,
            probability=None if np.isnan(probability) else probability,
            decision=None if policy.rule is None else "review" if reason else "accept",
        )
        for row, probability, reason in zip(
            rows, routed.probability.tolist(), routed.reason.tolist(), strict=True
        )
    )


def _made_up_rows(policy: Policy) -> list[dict[str, Any]]:
    """Return rows across the scale and on both sides of the threshold, in two segments."""
    scores = policy.axis.flip(policy.axis.rank(np.array([-1.0, 0.5, 2.0, 5.0]))).round(4).tolist()
    side: dict[str, Any] = {
        column: "other" * hold.any_spelling for hold in policy.holds for column in hold.columns
    }
    if policy.ranking:
        side |= {term.column: next(iter(term.names), "") for term in policy.ranking.categories}
        side |= {term.column: term.knots[0] for term in policy.ranking.numbers}
    if policy.parts:
        side |= dict(zip(policy.parts.columns, policy.parts.keys[0], strict=True))
    rows: list[dict[str, Any]] = []
    scores = scores if policy.classes is None else [0.3, 0.9]
    for segment in {s.key: s for s in (policy.segments[0], policy.segments[-1])}.values():
        key = dict(zip(policy.segment_columns, segment.key, strict=True))
        plain = not (policy.ranking or policy.classes) and segment.threshold is not None
        edge = [segment.threshold] if plain else []
        for score in (*scores, *edge, *([] if policy.classes else [None])):
            percent = score is not None and policy.scale == "percent"
            cluster: dict[str, Any] = dict.fromkeys(policy.columns.cluster, str(len(rows)))
            value = round(100 * score, 13) if percent and score else score
            own = (
                _class_cells(policy.classes, score)
                if policy.classes and score
                else {policy.columns.score or "": value}
            )
            rows.append(cluster | side | key | own)
    return rows


def _class_cells(classes: Classes, lead: float) -> dict[str, Any]:
    """Return cells that favour one class by `lead`, in the shape that the policy reads."""
    values = [round((1 - lead) / len(classes.names), 6)] * len(classes.names)
    values[-1] += lead
    values = [round(math.log(v) if classes.kind == "logits" else v, 4) for v in values]
    if len(classes.columns) > 1:
        return dict(zip(classes.columns, values, strict=True))
    named = dict(zip(classes.names, values, strict=True))
    return {classes.columns[0]: named if classes.by_name else values}


def seal(policy: Policy) -> Policy:
    """Return the policy with its test vectors and checksum."""
    policy = msgspec.structs.replace(policy, vectors=_answers(policy, _made_up_rows(policy)))
    return msgspec.structs.replace(policy, checksum=checksum(policy))


@vet_arguments()
def load(
    path: str | os.PathLike[str], *, model_id: str | None = None, question: str | None = None
) -> Policy:
    """Open a saved policy, a Mailwoman table, or one `question` of a questions or vegaml file.

    With `model_id`, refuse a policy that was fitted for another model.
    """
    content = read_bytes(path)
    if b'"greenlane-policy"' not in content[:100] or question is not None:
        from greenlane import questions

        if questions.recognises(content):
            saved = questions.from_json(content, str(path))
            saved.check_model(model_id)
            return saved.policy(question)
    if question is not None:
        raise InputError(f"{path} holds no questions, so `question` does not apply.")
    policy = from_json(content, str(path))
    policy.check_model(model_id)
    return policy


def read_bytes(path: str | os.PathLike[str]) -> bytes:
    try:
        with Path(path).expanduser().open("rb") as file:
            oversized = os.fstat(file.fileno()).st_size > MAX_BYTES
            content = b"" if oversized else file.read(MAX_BYTES + 1)
    except OSError as error:
        raise InputError(
            f"Cannot read the policy {path}: {error.strerror}. Check the path; "
            "`greenlane fit FILE -o policy.json` makes a policy."
        ) from None
    if oversized or len(content) > MAX_BYTES:
        raise InputError(f"{path} is over {MAX_BYTES // 10**6} MB, far too large for a policy.")
    return content.removeprefix(b"\xef\xbb\xbf")


def from_json(content: bytes, name: str) -> Policy:
    try:
        header = msgspec.json.decode(content, type=_Header)
        if header.format != "greenlane-policy":
            if (foreign := from_mailwoman(msgspec.json.decode(content))) is None:
                raise ValueError("it does not name the format")
            return seal(foreign)
        if isinstance(header.version, int) and header.version > VERSION:
            raise InputError(
                f"{name} has policy format version {header.version}, which is newer than this "
                f"greenlane reads ({VERSION}). Upgrade greenlane."
            )
        policy = msgspec.json.decode(content, type=Policy)
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise _damaged(name, str(error)) from None
    if (flaw := _flaw(policy)) is not None:
        raise _damaged(name, flaw)
    return policy


def _damaged(name: str, flaw: str) -> InputError:
    return InputError(
        f"{name} is damaged or is not a greenlane policy ({flaw}). Restore it, or fit again."
    )


def _flaw(policy: Policy) -> str | None:
    if policy.checksum != checksum(policy):
        return "its checksum does not match, so it was edited after it was fitted"
    tables = [s.probabilities for s in policy.segments if s.probabilities is not None]
    widest = max([len(policy.knots), *(2 * len(s.gaps) for s in policy.segments)])
    if not policy.segments or not policy.vectors or widest * len(policy.segments) > MAX_CELLS:
        return "it has no segments, no test vectors or too many knots"
    if any(len(table) != len(policy.knots) or not table for table in tables):
        return "a table does not have one probability per knot"
    slope = -1 if policy.axis.falls else 1
    if np.any(np.diff(policy.knots) <= 0) or (tables and np.any(slope * np.diff(tables) < 0)):
        return "a table does not rise"
    try:
        answers = _answers(policy, [vector.row for vector in policy.vectors])
    except (ValueError, IndexError):
        return "its test vectors cannot be applied"
    for stored, computed in zip(policy.vectors, answers, strict=True):
        gap = abs((stored.probability or -1) - (computed.probability or -1))
        if stored.decision != computed.decision or gap > 1e-9:
            return "it does not give the answers of its own test vectors"
    return None
