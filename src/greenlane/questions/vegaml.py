"""vegaml's calibration.json: read it, write it, and fit within what it can express.

Its rule: keep each probability 1e-6 from 0 and 1, apply a temperature, put the options with
p >= 1 - qhat in the set, and abstain only if there are none.
"""

import math
from typing import Annotated, Any

import msgspec
import numpy as np
from msgspec import Meta
from scipy.special import log_softmax

from greenlane.arguments import kind, vet_arguments
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.roles import Columns
from greenlane.policy.schema import Classes, Count, Rule, Stage, StoredSegment, accepting
from greenlane.questions.policy import Questions
from greenlane.questions.question import Question, QuestionType, checked_options
from greenlane.stats import classes as stats
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.tasks.policy import Policy
from greenlane.words import listed

_FLOOR = 1e-6
_STEPS = 1e6  # qhat is rounded up to this many, so that rounding cannot drop a tied option.


class _Fitted(msgspec.Struct):
    type: QuestionType
    labels: tuple[str, ...]
    temperature: Annotated[float, Meta(ge=1e-6)]
    qhat: Annotated[float, Meta(ge=0, le=1)]
    examples: Count = 0


class _VegamlFile(msgspec.Struct):
    alpha: Annotated[float, Meta(gt=0, lt=1)]
    questions: dict[str, _Fitted]


def from_vegaml(content: dict[str, Any], name: str) -> Questions:
    try:
        file = msgspec.convert(content, _VegamlFile)
    except msgspec.MsgspecError as error:
        raise InputError(f"{name} is not a vegaml calibration ({error}). Restore it.") from None
    coverage, questions = round(1 - file.alpha, 12), {}
    for key, each in file.questions.items():
        question = Question.of(key, {"type": each.type, "criteria": each.labels})
        if {question.place(label) for label in checked_options(key, each.labels)} != set(
            range(len(question.options))
        ):
            raise InputError(
                f"{name} gives the {each.type} question {key!r} the labels {listed(each.labels)}, "
                f"not {listed(question.options)}. Restore it."
            )
        question = msgspec.structs.replace(question, labels=each.examples)
        questions[key] = _calibrated(question, each.temperature, each.qhat, coverage, None)
    return Questions(questions=questions, set_coverage=coverage, vegaml=True)


@vet_arguments(policy=kind(lambda x: isinstance(x, Questions), "what `questions.load` returned"))
def to_vegaml(policy: Questions) -> dict[str, Any]:
    """Return the content of a calibration.json under which vegaml answers as `policy` does."""
    if not policy.vegaml or policy.set_coverage is None:
        raise InputError(
            f"vegaml stores only a temperature and qhat, which cannot express {_beyond(policy)}. "
            "Fit again with `for_vegaml=True`."
        )
    questions: dict[str, Any] = {}
    report: dict[str, Any] = {}
    for name, each in policy.questions.items():
        report[name] = {"calibrated": each.calibrated, "examples": each.labels, "reason": each.why}
        if each.policy is None:
            continue
        classes = each.policy.stage.classes
        assert classes is not None
        assert classes.map is not None
        assert classes.sets is not None
        numbers = {
            "temperature": classes.map.temperature,
            "qhat": round(1 - classes.sets.thresholds[0][0], 15),
            "examples": each.labels,
        }
        questions[name] = {"type": each.type, "labels": list(each.options), **numbers}
        report[name] = {"calibrated": True, **numbers}
    return {"alpha": round(1 - policy.set_coverage, 12), "questions": questions, "report": report}


def _beyond(policy: Questions) -> str:
    parts = ["the `max_error` threshold"] if policy.max_error is not None else []
    for name, each in policy.questions.items():
        classes = each.policy.stage.classes if each.policy else None
        if each.head is not None:
            parts.append(f"the head of {name!r}")
        elif classes and classes.map:
            what = "noise share" if classes.map.keeps_winner else f"{classes.map.method} scaling"
            parts.append(f"the {what} of {name!r}")
    if policy.max_error is None:
        parts.insert(0, "abstaining on a set of several options")
    return ", or ".join(parts[:4])


def fit_question(
    question: Question,
    values: Floats,
    label: Ints,
    teaching: Bools,
    *,
    coverage: float,
    model_id: str | None,
    rng: np.random.Generator,
) -> Question:
    """Fit the temperature on the `teaching` rows, and qhat on the others."""
    logits = stats.log_probabilities(msgspec.structs.replace(question, floor=_FLOOR).inputs(values))
    temperature = _temperature(logits[teaching], label[teaching], rng)
    sets = stats.fit_sets(
        stats.softmax(logits[~teaching] / temperature), label[~teaching], coverage=coverage
    )
    qhat = min(math.ceil((1 - sets.thresholds[0][0] + 1e-9) * _STEPS) / _STEPS, 1.0)
    return _calibrated(question, temperature, qhat, coverage, model_id)


def _temperature(logits: Floats, label: Ints, rng: np.random.Generator) -> float:
    """Return the bare temperature closest to our own map, whose priors keep it off its limits."""
    from scipy.optimize import minimize_scalar

    target = stats.fit_class_map(logits, label, method="temperature", rng=rng).probabilities(logits)
    best = minimize_scalar(
        lambda log_t: -np.sum(target * log_softmax(logits / np.exp(log_t), axis=1)),
        bounds=(-7, 7),
        method="bounded",
    )
    return float(f"{math.exp(best.x):.5g}")


def _calibrated(
    question: Question, temperature: float, qhat: float, coverage: float, model_id: str | None
) -> Question:
    """A set is not empty when its top option reaches 1 - qhat, so that is the threshold."""
    cut, labels = 1 - qhat, question.labels
    notes = []
    if cut <= 1 / len(question.options):
        notes.append(f"With qhat {qhat:g} no set is ever empty, so it never abstains.")
    classes = Classes(
        kind="probs",
        names=tuple(map(cells.name, question.options)),
        columns=tuple(f"p_{option}" for option in question.options),
        map=stats.ClassMap(method="temperature", temperature=temperature, noise=0.0),
        calibrated=(True,),
        ranked_by="calibrated",
        sets=stats.SetRule(
            kind="smallest",
            coverage=coverage,
            thresholds=((cut,),),
            labels=((labels,),),
            needed=((0,),),
        ),
    )
    stage = Stage(
        model_id=model_id,
        columns=Columns(probs="p_*", label="label"),
        decides_by="regions",
        method="temperature",
        labels=labels,
        classes=classes,
        segments=(StoredSegment(labels=labels, regions=accepting(cut)),),
    )
    policy = Policy(
        rule=Rule(threshold=cut, set_coverage=coverage), notes=tuple(notes), chain=(stage,)
    )
    return msgspec.structs.replace(question, floor=_FLOOR, policy=policy)
