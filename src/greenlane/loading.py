"""Open a saved file of any kind."""

from typing import TYPE_CHECKING

from greenlane.arguments import vet_arguments
from greenlane.errors import InputError
from greenlane.policy.envelope import POLICY, SAVED, Saved, read_saved
from greenlane.tasks.policy import Policy, policy_from

if TYPE_CHECKING:
    from greenlane.questions import Questions


@vet_arguments(path=SAVED)
def load(path: Saved, *, model_id: str | None = None, question: str | None = None) -> Policy:
    """Open a saved policy, a Mailwoman table, or one `question` of a questions or vegaml file.

    `path` may also be the file's text or bytes, or an open file. With `model_id`, refuse a
    policy that was fitted for another model.
    """
    saved = load_any(path)
    saved.check_model(model_id)
    if not isinstance(saved, Policy):
        return saved.policy(question)
    if question is not None:
        raise InputError("This policy holds no questions, so `question` does not apply.")
    return saved


def load_any(path: Saved) -> "Policy | Questions":
    if (document := read_saved(path)).format != POLICY:
        from greenlane.questions.storage import holds_questions, questions_from

        if holds_questions(document):
            return questions_from(document)
    return policy_from(document)
