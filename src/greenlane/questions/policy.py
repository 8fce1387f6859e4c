"""The questions policy: a class policy for each question, in one file."""

import os
from collections.abc import Callable, Mapping
from typing import Any, ClassVar

import msgspec

from greenlane.arguments import vet_arguments
from greenlane.errors import InputError
from greenlane.io.files.write import write_atomic
from greenlane.policy.envelope import QUESTIONS, enveloped, laid_out
from greenlane.policy.schema import Fraction, check_model
from greenlane.policy.vectors import content_of
from greenlane.questions import features as heads
from greenlane.questions import shapes
from greenlane.questions.question import Question
from greenlane.tasks.policy import Policy
from greenlane.tasks.result import Result
from greenlane.words import listed

Decide = Callable[..., Mapping[str, Any]]
"""A model: `decide(text, questions)` returns `{"answers": {question: answer}}`."""


class Questions(Result, frozen=True, kw_only=True):
    """Calibrates typed answers. It is immutable, and safe between threads."""

    view: ClassVar[str] = "questions"
    text_module: ClassVar[str | None] = "greenlane.questions.text"

    model_id: str | None = None
    set_coverage: Fraction | None
    max_error: Fraction | None = None
    confidence_level: Fraction = 0.95
    vegaml: bool = False  # Probabilities, sets and abstention follow vegaml's rule.
    questions: dict[str, Question]

    @property
    def uncalibrated(self) -> tuple[str, ...]:
        """The questions whose probabilities stay raw."""
        return tuple(name for name, each in self.questions.items() if not each.calibrated)

    @vet_arguments()
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the policy as JSON. If that fails, an older file at `path` is left whole."""
        write_atomic(path, self.to_json())

    def to_json(self) -> bytes:
        """Return the saved file's content."""
        return laid_out(enveloped(QUESTIONS, self._content())) + b"\n"

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints: the saved file, and beside its content the members."""
        members = super().to_dict()
        for name, each in self.questions.items():
            members["questions"][name]["policy"] = each.policy and each.policy.to_dict()
        return enveloped(QUESTIONS, self._content()) | members

    def _content(self) -> dict[str, Any]:
        content = super().to_dict()
        for name, each in self.questions.items():
            content["questions"][name]["policy"] = each.policy and content_of(each.policy)
        return content

    def check_model(self, model_id: str | None) -> None:
        """Refuse answers from another model than the one that the policy was fitted for."""
        check_model(self.model_id, model_id)

    def policy(self, question: str | None = None) -> Policy:
        """Return a question's Policy, which reads columns `p_<option>`. One needs no naming."""
        fitted = [name for name, each in self.questions.items() if each.policy is not None]
        if question is None and len(fitted) == 1:
            question = fitted[0]
        if question not in fitted:
            lead = "No question is named" if question is None else f"{question!r} has no policy"
            remedy = "Fit again with more checks."
            if fitted:
                remedy = (
                    f"Choose among {listed(fitted)}, as in `question={fitted[0]}` when loading or "
                    "auditing. To apply them all, use `greenlane questions apply`."
                )
            raise InputError(f"{lead}. {remedy}")
        chosen = self.questions[question]
        if chosen.head is not None:
            raise InputError(
                f"Question {question!r} has a head, so its policy does not read the model's own "
                "probabilities. Use `greenlane questions audit`, with its features."
            )
        assert chosen.policy is not None
        return chosen.policy

    @vet_arguments()
    def apply(
        self, result: Mapping[str, Any], *, features: Any = None, skip_invalid: bool = False
    ) -> dict[str, Any]:
        """Return a copy of what the model answered for one text, calibrated.

        An answer that the policy cannot calibrate is marked `calibrated: False`, and abstains if
        there is an error limit. With `skip_invalid`, one that cannot be read abstains too;
        otherwise it is an error. `features` is the text's vector, if any question has a head.
        """
        return self._apply(result, features, skip_invalid, hold_raw=self.max_error is not None)

    def wrap(
        self, decide: Decide, *, features: Callable[[Any], Any] | None = None
    ) -> Callable[..., dict[str, Any]]:
        """Return `decide` with the policy built in. An answer that passes through abstains.

        Called with only a text, it asks the questions that the policy was fitted on.
        """
        with_head = [name for name, each in self.questions.items() if each.head is not None]
        if with_head and not callable(features):
            raise InputError(
                f"Question {with_head[0]!r} has a head. Give `features`, a function of the text."
            )

        def calibrated(
            text: Any, questions: Any = None, *more: Any, **named: Any
        ) -> dict[str, Any]:
            asked = self.asked(questions)
            vector = features(text) if features and any(q in asked for q in with_head) else None
            return self._apply(decide(text, asked, *more, **named), vector, False, hold_raw=True)

        return calibrated

    def asked(self, questions: Mapping[str, Any] | None = None) -> Mapping[str, Any]:
        """Return what to ask the model: the stored questions, or those given if they agree."""
        own = {name: each.definition for name, each in self.questions.items() if each.definition}
        if questions is None:
            if len(own) < len(self.questions):
                raise InputError(
                    "This policy does not hold the questions' wording. Ask the model with your "
                    "own, and apply the policy to its results."
                )
            return plain(own)
        for name in own.keys() & questions.keys():
            if questions[name] != own[name] and plain(questions[name]) != own[name]:
                raise InputError(
                    f"Question {name!r} is worded differently than when it was calibrated, which "
                    "changes its probabilities. Ask it as before, or fit again."
                )
        return questions

    def _apply(
        self, result: Mapping[str, Any], features: Any, skip_invalid: bool, *, hold_raw: bool
    ) -> dict[str, Any]:
        answers, raw = {}, "the answer is not calibrated" if hold_raw else None
        for name, answer in shapes.answers_of(result, "The result").items():
            question, where = self.questions.get(name), f"The answer to {name!r}"
            shapes.refuse_calibrated(answer, where)
            if question is None or question.policy is None:
                answers[name] = shapes.passed_through(answer, raw)
                continue
            try:
                reading = shapes.read(question, answer, where)
            except InputError:
                if not skip_invalid:
                    raise
                answers[name] = shapes.passed_through(answer, "the probabilities are unreadable")
                continue
            vector = heads.for_head(question, features, name, 1)
            answers[name] = shapes.calibrated(question, answer, reading, vector)
        return {**result, "answers": answers}

    def __repr__(self) -> str:
        return f"<Questions {listed(self.questions, 6)}>"


def plain(definition: Any) -> dict[str, Any]:
    """Return a copy that is the same as it would be once saved and loaded."""
    copy: dict[str, Any] = msgspec.json.decode(msgspec.json.encode(definition, enc_hook=str))
    return copy
