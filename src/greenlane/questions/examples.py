"""Labelled examples, paired with what the model answered for them."""

import json
import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from greenlane import words
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.progress import counted
from greenlane.questions import shapes
from greenlane.questions.policy import Decide
from greenlane.questions.question import Question
from greenlane.stats.arrays import Floats, Ints
from greenlane.words import listed

Labels = Mapping[str, Any] | str | os.PathLike[str]
ModelAnswers = Iterable[Mapping[str, Any] | None] | Decide | str | os.PathLike[str]


@dataclass(frozen=True, kw_only=True)
class Labelled:
    text: Any
    labels: dict[str, int]  # By question: the place of the true option.
    wording: Mapping[str, Any]  # Questions that are put differently for this text.


@dataclass(frozen=True, kw_only=True)
class LabelSet:
    definitions: Mapping[str, Any]
    questions: dict[str, Question]
    examples: list[Labelled]

    @classmethod
    def read(cls, labels: Labels) -> "LabelSet":
        content: Any = labels
        if isinstance(labels, str | os.PathLike):
            content = next(iter(json_values(labels)), None)
        if not (
            isinstance(content, Mapping)
            and isinstance(content.get("questions"), Mapping)
            and isinstance(content.get("examples"), list | tuple)
            and content["questions"]
        ):
            raise InputError(
                'The labels need "questions", a map of definitions, and "examples", a list of '
                "[text, {question: label}]."
            )
        questions = {name: Question.of(name, each) for name, each in content["questions"].items()}
        examples = [_example(each, n, questions) for n, each in enumerate(content["examples"], 1)]
        if not any(example.labels for example in examples):
            raise InputError("No example has a label. Give some as [text, {question: label}].")
        return cls(definitions=content["questions"], questions=questions, examples=examples)

    @property
    def texts(self) -> list[Any]:
        return [example.text for example in self.examples]

    def results(self, answers: ModelAnswers) -> list[Any]:
        """Return the model's result for each example: saved, or asked for if it has a label."""
        if callable(answers):
            return [
                answers(each.text, {**self.definitions, **each.wording}) if each.labels else None
                for each in counted(self.examples, "asking the model", "text")
            ]
        saved = json_values(answers) if isinstance(answers, str | os.PathLike) else list(answers)
        if len(saved) != len(self.examples):
            raise InputError(
                f"There are {words.count(len(saved), 'saved result')} for "
                f"{words.count(len(self.examples), 'example')}. Give one each, in the same order."
            )
        for number, (result, text) in enumerate(zip(saved, self.texts, strict=True), 1):
            if isinstance(result, Mapping) and result.get("text", text) != text:
                raise InputError(
                    f"Result {number} is for the text {listed([result['text']])}, but example "
                    f"{number} is {listed([text])}. Put them in the same order."
                )
        return saved

    def rows(self, name: str, results: list[Any]) -> tuple[Ints, Floats, Ints]:
        """Return which examples have a label for a question, their probabilities and the labels."""
        question = self.questions[name]
        chosen = [at for at, example in enumerate(self.examples) if name in example.labels]
        values = np.empty((len(chosen), len(question.options)))
        for row, at in enumerate(chosen):
            answer = shapes.answers_of(results[at], f"Result {at + 1}").get(name)
            where = f"The answer to {name!r} in result {at + 1}"
            shapes.refuse_calibrated(answer, where)
            values[row] = shapes.read(question, answer, where).values[0]
        label = [self.examples[at].labels[name] for at in chosen]
        return np.array(chosen, np.intp), values, np.array(label, np.intp)


def _example(given: Any, number: int, questions: Mapping[str, Question]) -> Labelled:
    if not (
        isinstance(given, list | tuple)
        and len(given) in (2, 3)
        and all(isinstance(part, Mapping) for part in given[1:])
    ):
        raise InputError(
            f"Example {number} is {listed([given])}. Write it as [text, {{question: label}}]."
        )
    labels = {}
    for name, label in given[1].items():
        if name not in questions:
            raise InputError(
                f"Example {number} has a label for {name!r}, but the questions are "
                f"{listed(questions)}. Correct it, or define that question."
            )
        if (place := questions[name].place(label)) is not None:
            labels[name] = place
        elif cells.name(label):
            raise InputError(
                f"Example {number} labels {name!r} as {listed([label])}. Use one of "
                f"{listed(questions[name].options)}, or null if it was not checked."
            )
    return Labelled(text=given[0], labels=labels, wording=given[2] if len(given) > 2 else {})


def json_values(path: str | os.PathLike[str]) -> list[Any]:
    """Return the lines of a JSON Lines file, the entries of a JSON array, or one JSON value."""
    try:
        text = Path(path).expanduser().read_text("utf-8-sig")
        first, end = json.JSONDecoder().raw_decode(text.lstrip())
        if not text.lstrip()[end:].strip():
            return first if isinstance(first, list) else [first]
        return [_line(line, n, path) for n, line in enumerate(text.split("\n"), 1) if line.strip()]
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}. Check the path.") from None
    except (json.JSONDecodeError, UnicodeError, RecursionError) as error:
        raise InputError(f"{path} is not valid JSON in UTF-8 ({error}). Correct it.") from None


def _line(line: str, number: int, path: object) -> Any:
    try:
        return json.loads(line)
    except json.JSONDecodeError as error:
        raise InputError(
            f"{path}, line {number}: not valid JSON ({error.msg}). Write one value to a line."
        ) from None
