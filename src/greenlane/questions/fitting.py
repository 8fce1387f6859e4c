"""fit for typed questions: a calibration, a prediction set and an abstain flag for each."""

import math
from collections.abc import Mapping
from typing import Any, Unpack

import msgspec
import numpy as np

from greenlane import words
from greenlane.arguments import settled, vet_arguments
from greenlane.certify.rule import make_rule
from greenlane.combinations import refuse_combinations
from greenlane.errors import InputError
from greenlane.options import FitOptions, QuestionOptions
from greenlane.policy.schema import Change
from greenlane.questions import features as heads
from greenlane.questions import vegaml
from greenlane.questions.examples import Labels, LabelSet, ModelAnswers
from greenlane.questions.head import fit_with_head
from greenlane.questions.policy import Questions, plain
from greenlane.questions.question import ROLES, Question
from greenlane.settings import Share
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.tasks.fit.task import fit as fit_table
from greenlane.words import listed

_KEPT_BACK, _KEPT_FOR_PROOF = 0.4, 0.5
_LEAST_FOR_HEAD, _LEAST_FOR_TEMPERATURE = 20, 5  # Labels to learn from, besides those kept back.


@vet_arguments()
def fit(
    labels: Labels,
    answers: ModelAnswers,
    *,
    set_coverage: Share | None = 0.9,
    features: Any = None,
    **options: Unpack[QuestionOptions],
) -> Questions:
    """Calibrate each typed question on labelled examples. Each has its own promise.

    Args:
        labels: A labels file or its content: `{"questions": ..., "examples": ...}`.
        answers: The model as `decide(text, questions)`, or its saved results in the order of the
            examples: a list, or a JSON or JSON Lines file.
        set_coverage: Prediction sets hold the true option this often. Without `max_error`, an
            answer abstains unless its set is one clear option.
        features: Try a head on these: a row per example, a mapping from question to such rows, or
            a function of the text.
    """
    # The settings are checked first, because asking the model may be slow or cost money.
    how = settled(
        {**options, **ROLES, "set_coverage": set_coverage, "all_checked": True}, FitOptions
    )
    for_vegaml = options["for_vegaml"]
    _check(how, with_features=features is not None, for_vegaml=for_vegaml)
    rule = make_rule(how)
    data = LabelSet.read(labels)
    features = heads.computed(features, data.texts)
    if isinstance(features, Mapping) and (strays := features.keys() - data.questions.keys()):
        raise InputError(
            f"`features` names {listed(strays)}, but the questions are {listed(data.questions)}."
        )
    vectors = {name: heads.matrix(features, name, len(data.examples)) for name in data.questions}
    results, questions = data.results(answers), {}
    for name, question in data.questions.items():
        chosen, values, label = data.rows(name, results)
        reworded = any(name in example.wording for example in data.examples)
        definition = None if reworded else plain(data.definitions[name])
        question = msgspec.structs.replace(question, definition=definition, labels=len(label))
        own = None if (rows := vectors[name]) is None else rows[chosen]
        questions[name] = _fit_question(question, values, label, own, how, for_vegaml)
    return Questions(
        questions=questions,
        set_coverage=rule.set_coverage,
        max_error=rule.max_error,
        confidence_level=rule.confidence_level,
        vegaml=for_vegaml,
        model_id=options["model_id"],
    )


def _check(options: FitOptions, *, with_features: bool, for_vegaml: bool) -> None:
    method, kind = options["method"], options["set_kind"]
    if options["set_coverage"] is None and options["max_error"] is None:
        raise InputError("Abstaining needs `set_coverage` or `max_error`. Give one, or both.")
    refuse_combinations(options, "classes")
    plain_method = method in ("auto", "temperature")
    clashes = {
        ("`for_vegaml=True`", for_vegaml): {
            "`max_error`": options["max_error"] is not None,
            "`features`": with_features,
            f"`method={method}`": not plain_method,
            f"`set_kind={kind}`": kind != "smallest",
        },
        ("`features`", with_features): {
            "`keep_winner=True`": options["keep_winner"],
            "`method=none`": method == "none",
        },
        ("`keep_winner=True`", options["keep_winner"]): {
            f"`method={method}`": not plain_method and method != "none"
        },
    }
    for (first, given), others in clashes.items():
        for second, also in others.items():
            if given and also:
                raise InputError(f"{first} and {second} cannot be used together. Drop one.")


def _fit_question(
    question: Question,
    values: Floats,
    label: Ints,
    features: Floats | None,
    options: Any,
    for_vegaml: bool,
) -> Question:
    rng, coverage = np.random.default_rng(options["seed"]), options["set_coverage"]
    for_sets = 0 if coverage is None else math.ceil(coverage / (1 - coverage) - 1e-9)
    least = max(options["min_labels"], for_vegaml * (for_sets + _LEAST_FOR_TEMPERATURE))
    if len(label) < least:
        return msgspec.structs.replace(question, why=f"needs {words.count(least, 'check')}")
    share = _KEPT_BACK if options["max_error"] is None else _KEPT_FOR_PROOF
    teaching: Bools = rng.permutation(len(label)) >= max(share * len(label), for_sets)
    if for_vegaml:
        return vegaml.fit_question(
            question,
            values,
            label,
            teaching,
            coverage=coverage,
            model_id=options["model_id"],
            rng=rng,
        )
    if features is not None and teaching.sum() >= _LEAST_FOR_HEAD:
        return fit_with_head(question, values, label, features, teaching, options, rng)
    policy = fit_table(question.table(values, label), **options)
    if features is not None:
        question = msgspec.structs.replace(question, head_log_loss=Change(before=None, after=None))
    return msgspec.structs.replace(question, policy=policy)
