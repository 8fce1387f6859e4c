"""Calibrate a model's answers to boolean, choice and ordered-score questions."""

import os
from collections.abc import Mapping
from typing import Any

from greenlane.arguments import vet_arguments
from greenlane.questions.auditing import QuestionsAudit, audit
from greenlane.questions.fitting import fit
from greenlane.questions.policy import Questions
from greenlane.questions.storage import from_json, load, recognises
from greenlane.questions.vegaml import to_vegaml

__all__ = [
    "Questions",
    "QuestionsAudit",
    "apply",
    "audit",
    "fit",
    "from_json",
    "load",
    "recognises",
    "to_vegaml",
]


@vet_arguments()
def apply(
    policy: Questions | str | os.PathLike[str],
    result: Mapping[str, Any],
    *,
    features: Any = None,
    skip_invalid: bool = False,
) -> dict[str, Any]:
    """Return `result` calibrated by a policy or its file; see `Questions.apply`."""
    saved = policy if isinstance(policy, Questions) else load(policy)
    return saved.apply(result, features=features, skip_invalid=skip_invalid)
