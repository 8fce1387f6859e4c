"""Try a head on a question, without letting the labels that chose it also vouch for it."""

import numpy as np
from msgspec.structs import replace

from greenlane.io.class_scores import Logits
from greenlane.options import FitOptions
from greenlane.policy.classes import answer
from greenlane.policy.schema import Change
from greenlane.questions.question import Question
from greenlane.stats import classes as stats
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.tasks.fit.task import fit_checks, read_for_fit


def fit_with_head(
    question: Question,
    values: Floats,
    label: Ints,
    features: Floats,
    teaching: Bools,
    options: FitOptions,
    rng: np.random.Generator,
) -> Question:
    """Return the question with its policy, and with a head if that beats the model.

    The `teaching` rows fit the head, decide whether it is kept, and fit the calibration on its
    out-of-fold logits. The other rows then meet one finished model, so its sets and proof hold.
    """
    logits, taught = stats.log_probabilities(values[teaching]), label[teaching]
    tried = stats.fit_head(
        features[teaching], taught, classes=len(question.options), logits=logits, rng=rng
    )
    if tried is not None:
        losses = Change(before=tried.model_log_loss, after=tried.log_loss)
        question = replace(question, head_log_loss=losses)
        if tried.beats_model:
            question, logits = replace(question, head=tried.head), tried.out_of_fold
    inputs = question.inputs(values, features).copy()
    inputs[teaching] = stats.softmax(logits)
    checks, rule = read_for_fit(question.table(inputs, label), options)
    policy, _ = fit_checks(checks, rule, options, taught=teaching)
    classes, held_out = policy.stage.classes, policy.stage.held_out
    if question.head and classes and held_out:  # The gain is over the model, not over the head.
        own = values[~teaching] / values[~teaching].sum(axis=1, keepdims=True)
        before = stats.class_scores(own, label[~teaching], None)
        after = answer(classes, Logits.of(stats.log_probabilities(inputs[~teaching])), None)
        policy = policy.with_stage(
            held_out=replace(
                held_out,
                brier=replace(held_out.brier, before=before.brier),
                log_loss=replace(held_out.log_loss, before=before.log_loss),
            ),
            classes=replace(
                classes,
                accuracy=classes.accuracy and replace(classes.accuracy, before=before.accuracy),
                changed=int(np.count_nonzero(own.argmax(axis=1) != after.predicted)),
            ),
        )
    return replace(question, policy=policy)
