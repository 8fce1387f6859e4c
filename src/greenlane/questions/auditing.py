"""audit for typed questions: what a saved policy comes to on labels that it has not seen."""

import os
from typing import Any, ClassVar, Unpack

import numpy as np

from greenlane.arguments import vet_arguments
from greenlane.certify.rule import make_rule
from greenlane.errors import InputError
from greenlane.io.class_scores import Logits
from greenlane.options import LimitOptions
from greenlane.policy.classes import answer
from greenlane.policy.schema import Change
from greenlane.questions import features as heads
from greenlane.questions.examples import Labels, LabelSet, ModelAnswers
from greenlane.questions.policy import Questions
from greenlane.questions.question import ROLES, Question
from greenlane.questions.storage import load
from greenlane.record import Record, Span, span
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.classes import class_scores, log_probabilities, softmax
from greenlane.stats.intervals import interval
from greenlane.tasks.audit.task import Audit
from greenlane.tasks.audit.task import audit as audit_table
from greenlane.tasks.result import Result
from greenlane.words import listed


class QuestionAudit(Record, frozen=True, kw_only=True):
    """`before` is the model's own answers. The set figures are None if there are no sets."""

    log_loss: Change
    accuracy: Change
    set_coverage: float | None
    set_coverage_interval: Span | None
    set_size: float | None
    audit: Audit


class QuestionsAudit(Result, frozen=True, kw_only=True):
    view: ClassVar[str] = "questions"
    text_module: ClassVar[str | None] = "greenlane.questions.text"

    set_coverage: float | None  # What the policy aims at.
    max_error: float | None
    questions: dict[str, QuestionAudit]
    skipped: dict[str, str]  # The questions that were not judged, and why.

    @property
    def proved(self) -> bool:
        """Whether the error limit is proved for every question that was judged."""
        return all(each.audit.proved for each in self.questions.values())

    def __repr__(self) -> str:
        return self.to_text()


@vet_arguments()
def audit(
    labels: Labels,
    answers: ModelAnswers,
    *,
    policy: Questions | str | os.PathLike[str],
    features: Any = None,
    **options: Unpack[LimitOptions],
) -> QuestionsAudit:
    """Judge a questions policy, or vegaml's calibration.json, on examples that it has not seen.

    `labels`, `answers` and `features` are as for `fit`. `max_error` is the limit to hold the
    answers to, if not the policy's own.
    """
    saved = policy if isinstance(policy, Questions) else load(policy)
    rule = make_rule(options)
    limit, level = rule.max_error or saved.max_error, rule.confidence_level
    data = LabelSet.read(labels)
    labelled = {name for example in data.examples for name in example.labels}
    fitted = [name for name, each in saved.questions.items() if each.policy is not None]
    if not labelled.intersection(fitted):
        raise InputError(
            f"The labels are for {listed(sorted(labelled))}, but the policy calibrates "
            f"{listed(fitted) or 'nothing'}. Give labels for the same questions."
        )
    features = heads.computed(features, data.texts)
    results, judged = data.results(answers), {}
    for name in filter(labelled.__contains__, fitted):
        question, asked = saved.questions[name], data.questions[name]
        order = [asked.place(option) for option in question.options]
        if set(order) != set(range(len(asked.options))):
            raise InputError(
                f"Question {name!r} has the options {listed(asked.options)} in the labels, but "
                f"{listed(question.options)} in the policy. Fit again for the new options."
            )
        chosen, values, label = data.rows(name, results)
        vectors = heads.for_head(question, features, name, len(results))
        columns = np.array(order)
        judged[name] = _judge(
            question,
            values[:, columns],
            columns.argsort()[label],
            None if vectors is None else vectors[chosen],
            limit,
            level,
        )
    skipped = {
        name: "no checks" if name in fitted else "not calibrated"
        for name in (*saved.questions, *data.questions)
        if name not in judged
    }
    return QuestionsAudit(
        set_coverage=saved.set_coverage, max_error=limit, questions=judged, skipped=skipped
    )


def _judge(
    question: Question,
    values: Floats,
    label: Ints,
    features: Floats | None,
    limit: float | None,
    level: float,
) -> QuestionAudit:
    policy, inputs = question.policy, question.inputs(values, features)
    assert policy is not None
    assert policy.stage.classes is not None
    given = answer(policy.stage.classes, Logits.of(log_probabilities(inputs)), None)
    before = class_scores(softmax(log_probabilities(values)), label, None)
    after = class_scores(given.probabilities, label, None)
    coverage = ends = size = None
    if given.member is not None:
        hits = given.member[np.arange(len(label)), label].sum(keepdims=True).astype(float)
        low, high = interval(hits, np.array([float(len(label))]), level)
        coverage, ends = float(hits[0]) / len(label), span(low[0], high[0])
        size = float(given.member.sum(axis=1).mean())
    return QuestionAudit(
        log_loss=Change(before=before.log_loss, after=after.log_loss),
        accuracy=Change(before=before.accuracy, after=after.accuracy),
        set_coverage=coverage,
        set_coverage_interval=ends,
        set_size=size,
        audit=audit_table(
            question.table(inputs, label),
            policy=policy,
            max_error=limit,
            confidence_level=level,
            all_checked=True,
            **ROLES,
        ),
    )
