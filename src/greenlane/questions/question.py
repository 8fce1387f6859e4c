"""One typed question: its options, and how the probabilities of an answer become a decision."""

from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Annotated, Any, Literal, get_args

import numpy as np
from msgspec import Meta

from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.class_scores import Logits
from greenlane.io.roles import Roles
from greenlane.io.sources import open_table
from greenlane.io.table import Table
from greenlane.io.values import title_key
from greenlane.policy.classes import own_scores
from greenlane.policy.router import Routed
from greenlane.policy.schema import Change, Count
from greenlane.record import Record
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.classes import Head, log_probabilities, softmax
from greenlane.tasks.policy import Policy
from greenlane.words import listed

QuestionType = Literal["boolean", "choice", "score"]
ROLES: Roles = {"probs": "p_*", "label": "label"}


class Question(Record, frozen=True, kw_only=True, dict=True):
    """What is saved for a question. Without a `policy` its answers pass through, for `why`."""

    type: QuestionType
    options: tuple[str, ...]
    definition: dict[str, Any] | None = None  # As it was put to the model, if always the same.
    labels: Count = 0
    floor: Annotated[float, Meta(ge=0, lt=0.5)] = 0.0  # Probabilities are first kept this far in.
    head: Head | None = None
    head_log_loss: Change | None = None  # Out of fold, without and with a head, if one was tried.
    policy: Policy | None = None
    why: str | None = None

    @classmethod
    def of(cls, name: str, definition: Any) -> "Question":
        """Read a question as a labels file defines it."""
        kind = definition.get("type") if isinstance(definition, Mapping) else None
        if kind not in (*get_args(QuestionType), "noul"):
            raise InputError(f"Question {name!r} has type {kind!r}. Use boolean, choice or score.")
        if kind in ("boolean", "noul"):
            return cls(type="boolean", options=("false", "true"))
        criteria = definition.get("criteria")
        if not isinstance(criteria, Mapping | list | tuple):
            raise InputError(f"Question {name!r} needs `criteria`: a list or map of its options.")
        options = range(len(criteria)) if kind == "score" else criteria
        return cls(type=kind, options=checked_options(name, tuple(map(str, options))))

    @property
    def calibrated(self) -> bool:
        return self.policy is not None and self.policy.score_type == "calibrated"

    @cached_property
    def _places(self) -> dict[str, int]:
        return {_key(option): place for place, option in enumerate(self.options)}

    def place(self, value: object) -> int | None:
        """Return which option a label or a key names: True, "True" and "true" are one."""
        place = self._places.get(value) if isinstance(value, str) else None
        return self._places.get(_key(value)) if place is None else place

    def inputs(self, probabilities: Floats, features: Floats | None = None) -> Floats:
        """Return the probabilities that the policy reads: the model's own, or its head's."""
        if self.floor:
            probabilities = probabilities.clip(self.floor, 1 - self.floor)
        if self.head is None or features is None:
            return probabilities
        return softmax(self.head.logits(features, log_probabilities(probabilities)))

    def route(self, inputs: Floats) -> Routed:
        """Apply the policy to one row, without the cost of building a table for it."""
        assert self.policy is not None
        return self.policy.router.route(
            _one_row(), own_scores(Logits.of(log_probabilities(inputs)))
        )

    def table(self, inputs: Floats, label: Ints) -> dict[str, Any]:
        """Return rows in the columns that `ROLES` names."""
        columns = {f"p_{option}": inputs[:, place] for place, option in enumerate(self.options)}
        return {**columns, "label": np.array(self.options)[label]}


def checked_options(name: str, options: Sequence[str]) -> tuple[str, ...]:
    if len(options) < 2 or len(set(map(_key, options)) - {""}) < len(options):
        raise InputError(
            f"Question {name!r} has the options {listed(options) or 'none'}. Give at least two, "
            "which differ in more than case or spacing."
        )
    return tuple(options)


def _key(value: object) -> str:
    return title_key(cells.name(value))


@cache
def _one_row() -> Table:
    return open_table({"row": [0]})
