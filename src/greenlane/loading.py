"""Open a saved file of any kind."""

import os
from typing import TYPE_CHECKING

from greenlane.arguments import vet_arguments
from greenlane.errors import InputError
from greenlane.policy.envelope import POLICY, read_saved
from greenlane.tasks.policy import Policy, policy_from

if TYPE_CHECKING:
    from greenlane.questions import Questions


@vet_arguments()
def load(
    path: str | os.PathLike[str], *, model_id: str | None = None, question: str | None = None
) -> Policy:
    """Open a saved policy, a Mailwoman table, or one `question` of a questions or vegaml file.

    With `model_id`, refuse a policy that was fitted for another model.
    """
    saved = load_any(path)
    saved.check_model(model_id)
    if not isinstance(saved, Policy):
        return saved.policy(question)
    if question is not None:
        raise InputError(f"{path} holds no questions, so `question` does not apply.")
    return saved


def load_any(path: str | os.PathLike[str]) -> "Policy | Questions":
    if (document := read_saved(path)).format != POLICY:
        from greenlane.questions.storage import holds_questions, questions_from

        if holds_questions(document):
            return questions_from(document)
    return policy_from(document)
