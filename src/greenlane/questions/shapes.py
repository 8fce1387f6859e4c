"""Read an answer in vegaml's shape or System One's, and write it back in the same one."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from greenlane.errors import InputError
from greenlane.policy.reasons import Why
from greenlane.questions.question import Question
from greenlane.stats.arrays import Floats
from greenlane.words import listed

_FIELDS = ("probs", "probabilities", "noul")
_SUM_TOLERANCE = 0.1  # Servers round their probabilities, but not by this much.
_ROUNDING = 0.02


@dataclass(frozen=True, slots=True)
class GivenAnswer:
    """An answer's probabilities in the order of the options, and how it spelt them."""

    field: str
    values: Floats  # One row.
    keys: dict[int, Any]  # By the option's place, in the answer's own order.


def answers_of(result: Any, where: str) -> Mapping[str, Any]:
    answers = result.get("answers") if isinstance(result, Mapping) else None
    if not isinstance(answers, Mapping):
        raise InputError(
            f'{where} has no "answers": it is {listed([result])}. Give what the model returned, '
            'as in {"answers": {"question": {"probs": ...}}}.'
        )
    return answers


def refuse_calibrated(answer: Any, where: str) -> None:
    if isinstance(answer, Mapping) and answer.get("calibrated"):
        raise InputError(
            f"{where} is already calibrated, and calibrating twice would distort it. "
            "Give the model's own answer."
        )


def read(question: Question, answer: Any, where: str) -> GivenAnswer:
    fields = [f for f in _FIELDS if isinstance(answer, Mapping) and answer.get(f) is not None]
    if not fields:
        raise InputError(f"{where} has no probs, probabilities or noul: it is {listed([answer])}.")
    field, given = fields[0], answer[fields[0]]
    try:
        if field == "noul":
            pairs = {"false": 1 - float(given), "true": float(given)}
        else:
            items = given.items() if isinstance(given, Mapping) else _by_place(question, given)
            pairs = {key: float(value) for key, value in items}
    except (TypeError, ValueError):
        raise InputError(f"{where} has {field} {listed([given])}. Give numbers.") from None
    keys = {place: key for key in pairs if (place := question.place(key)) is not None}
    if not len(keys) == len(pairs) == len(question.options):
        raise InputError(
            f"{where} gives probabilities for {listed(pairs)}, but the options are "
            f"{listed(question.options)}. If the question has changed, fit again."
        )
    values = [pairs[keys[place]] for place in range(len(keys))]
    if not (all(0 <= p <= 1 + 1e-6 for p in values) and abs(sum(values) - 1) <= _SUM_TOLERANCE):
        raise InputError(
            f"{where} has {field} {listed([given])}. Give probabilities from 0 to 1 that sum to 1."
        )
    return GivenAnswer(field, np.minimum([values], 1.0), keys)


def _by_place(question: Question, values: Any) -> Any:
    fits = len(values) == len(question.options)
    return zip(question.options, values, strict=True) if fits else enumerate(values)


def calibrated(
    question: Question, answer: Mapping[str, Any], reading: GivenAnswer, features: Floats | None
) -> dict[str, Any]:
    """Return a new answer in which everything that follows from the probabilities follows them."""
    assert question.policy is not None
    routed = question.route(question.inputs(reading.values, features))
    assert routed.answers is not None
    chances, best = routed.answers.probabilities[0].tolist(), int(routed.answers.predicted[0])
    field, reason, new = reading.field, int(routed.reason[0]), dict(answer)

    def spelt(place: int, like: object) -> Any:
        """Name an option as the answer does: True or "True", 3 or "3"."""
        if isinstance(like, bool) and question.type == "boolean":
            return bool(place)
        if isinstance(like, int) and question.type == "score":
            return place
        own = isinstance(like, str) and like in question.options
        return question.options[place] if own else reading.keys[place]

    if field == "noul":
        new[field] = chances[1]
    elif isinstance(answer[field], Mapping):
        new[field] = {key: chances[place] for place, key in reading.keys.items()}
    else:
        new[field] = chances
    # System One's confidence is not the top probability, so it is left as the server gave it.
    full = field == "probs"
    derived: dict[str, Any] = {"confidence": chances[best]} if full else {}
    if question.type == "boolean" and (full or "boolean" in answer):
        derived["boolean"] = bool(best) if isinstance(answer.get("boolean"), bool) else chances[1]
    if question.type == "score":
        expected = _expected(chances)
        is_mean = not full and _is_mean(answer.get("score"), reading)
        levels = {"score": expected if is_mean else best, "expected_score": expected}
        derived |= {name: value for name, value in levels.items() if full or name in answer}
    if question.type == "choice" or "choice" in answer:
        derived["choice"] = spelt(best, answer.get("choice"))
    members = None
    if routed.answers.member is not None:
        like = next(iter(answer.get("prediction_set") or ()), True if field == "noul" else None)
        members = [
            spelt(place, like) for place in np.flatnonzero(routed.answers.member[0]).tolist()
        ]
    abstain = reason != Why.ACCEPTED
    return {
        **new,
        **derived,
        "probability": chances[best],
        "prediction_set": members,
        "abstain": abstain,
        "abstain_reason": question.policy.router.texts[reason] if abstain else None,
        "calibrated": question.calibrated,
    }


def _expected(chances: list[float]) -> float:
    return sum(level * chance for level, chance in enumerate(chances)) / sum(chances)


def _is_mean(score: object, reading: GivenAnswer) -> bool:
    """Tell a mean level from a winning one. JSON may write a mean of 2.0 as 2."""
    if isinstance(score, int):
        return abs(score - _expected(reading.values[0].tolist())) <= _ROUNDING
    return True


def passed_through(answer: Any, why: str | None) -> dict[str, Any]:
    """Return a raw answer marked as such. With a reason `why`, it abstains."""
    own = answer if isinstance(answer, Mapping) else {"answer": answer}
    held = {"abstain": True, "abstain_reason": why} if why else {}
    return {**own, **held, "calibrated": False}
