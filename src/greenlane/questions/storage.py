"""Open a questions policy, or vegaml's calibration, and refuse a file that is damaged."""

from typing import Any

import msgspec

from greenlane.arguments import vet_arguments
from greenlane.errors import InputError
from greenlane.policy.envelope import (
    POLICY,
    QUESTIONS,
    SAVED,
    Saved,
    SavedFile,
    parse_saved,
    read_saved,
    refusing_damage,
)
from greenlane.policy.vectors import restored
from greenlane.questions.policy import Questions
from greenlane.questions.vegaml import from_vegaml
from greenlane.tasks.policy import Policy


@vet_arguments(path=SAVED)
def load(path: Saved, *, model_id: str | None = None) -> Questions:
    """Open a saved questions policy or a vegaml calibration.json.

    `path` may also be the file's text or bytes, or an open file. With `model_id`, refuse a
    policy that was fitted for another model.
    """
    policy = questions_from(read_saved(path))
    policy.check_model(model_id)
    return policy


def from_json(content: bytes, name: str) -> Questions:
    """Return the policy in `content`. Messages call the file `name`."""
    return questions_from(parse_saved(content, name))


def recognises(content: bytes) -> bool:
    """Return whether `content` is meant as a questions policy or a vegaml calibration."""
    try:
        saved = msgspec.json.decode(content, type=dict[str, Any])
    except (ValueError, RecursionError, msgspec.MsgspecError):
        return False
    return holds_questions(SavedFile("", saved.get("format"), saved))


def holds_questions(document: SavedFile) -> bool:
    return document.format == QUESTIONS or (not document.format and "alpha" in document.content)


def questions_from(document: SavedFile) -> Questions:
    name, content = document.name, document.content
    if document.format == POLICY:
        raise InputError(
            f"{name} is a policy for a table, not for typed questions. Give it to "
            "`greenlane apply`, or make one for questions with `greenlane questions fit`."
        )
    with refusing_damage(name):
        if not holds_questions(document):
            raise ValueError("it does not name the format")
        if document.format is None:
            return from_vegaml(content, name)
        for question in content["questions"].values():
            question["policy"] = question["policy"] and restored(question["policy"], Policy)
        saved = msgspec.convert(content, Questions)
        for key, each in saved.questions.items():
            classes = each.policy.stage.classes if each.policy else None
            widths = {len(row) for row in each.head.weights} if each.head else set()
            if each.policy and widths | {len(classes.names if classes else ())} != {
                len(each.options)
            }:
                raise ValueError(f"question {key!r} does not have one class per option")
        return saved
