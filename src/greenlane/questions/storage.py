"""Open a questions policy, or vegaml's calibration, and refuse a file that is damaged."""

import os

import msgspec

from greenlane.arguments import vet_arguments
from greenlane.errors import InputError
from greenlane.policy import storage
from greenlane.questions.policy import VERSION, Questions
from greenlane.questions.vegaml import from_vegaml


class _Header(msgspec.Struct):
    format: str = ""
    version: int = 0
    alpha: float | None = None


@vet_arguments()
def load(path: str | os.PathLike[str], *, model_id: str | None = None) -> Questions:
    """Open a saved questions policy or a vegaml calibration.json.

    With `model_id`, refuse one that was fitted for another model.
    """
    policy = from_json(storage.read_bytes(path), str(path))
    policy.check_model(model_id)
    return policy


def recognises(content: bytes) -> bool:
    """Return whether `content` is meant as a questions policy or a vegaml calibration."""
    try:
        header = msgspec.json.decode(content, type=_Header)
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return False
    return header.format == "greenlane-questions" or _is_vegaml(header)


def from_json(content: bytes, name: str) -> Questions:
    """Return the policy in `content`. Messages call the file `name`."""
    try:
        header = msgspec.json.decode(content, type=_Header)
        if _is_vegaml(header):
            return from_vegaml(content, name)
        if header.format == "greenlane-policy":
            raise InputError(
                f"{name} is a policy for a table, not for typed questions. Give it to "
                "`greenlane apply`, or make one for questions with `greenlane questions fit`."
            )
        if header.format != "greenlane-questions":
            raise ValueError("it does not name the format")
        if header.version > VERSION:
            raise InputError(
                f"{name} has questions format version {header.version}, which is newer than this "
                f"greenlane reads ({VERSION}). Upgrade greenlane."
            )
        policy = msgspec.json.decode(content, type=Questions)
        _check(policy, name)
    except InputError:
        raise
    except (ValueError, RecursionError, msgspec.MsgspecError) as error:
        raise InputError(
            f"{name} is damaged or is not a questions policy ({error}). Restore it, or fit again."
        ) from None
    return policy


def _is_vegaml(header: _Header) -> bool:
    return not header.format and header.alpha is not None


def _check(policy: Questions, name: str) -> None:
    if policy.checksum != policy.sealed().checksum:
        raise ValueError("its checksum does not match, so it was edited after it was fitted")
    for key, question in policy.questions.items():
        if question.policy is None:
            continue
        storage.from_json(msgspec.json.encode(question.policy), f"Question {key!r} of {name}")
        classes = question.policy.classes
        widths = {len(row) for row in question.head.weights} if question.head else set()
        if classes is None or widths | {len(classes.names)} != {len(question.options)}:
            raise ValueError(f"question {key!r} does not have one class per option")
