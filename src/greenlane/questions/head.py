"""Try a head on a question, without letting the labels that chose it also vouch for it."""

from dataclasses import replace
from typing import Any

import msgspec
import numpy as np

from greenlane.policy.policy import Policy
from greenlane.policy.schema import Change, HeldOut
from greenlane.policy.storage import seal
from greenlane.questions.question import ROLES, Question
from greenlane.stats import classes as stats
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.tasks.fit.task import fit

_ROUNDING = 1 - 1e-12


def fit_with_head(
    question: Question,
    values: Floats,
    label: Ints,
    features: Floats,
    teaching: Bools,
    options: dict[str, Any],
    rng: np.random.Generator,
) -> Question:
    """`options` are those of `greenlane.fit`.

    The `teaching` rows fit the head, decide whether it is kept, and fit the calibration on its
    out-of-fold logits. The other rows then meet one finished model, so its sets and proof hold.
    """
    logits, taught = stats.log_probabilities(values[teaching]), label[teaching]
    tried = stats.fit_head(
        features[teaching], taught, classes=len(question.options), logits=logits, rng=rng
    )
    if tried is not None:
        losses = Change(before=tried.model_log_loss, after=tried.log_loss)
        question = msgspec.structs.replace(question, head_log_loss=losses)
        if tried.beats_model:
            question, logits = msgspec.structs.replace(question, head=tried.head), tried.out_of_fold
    class_map = stats.fit_class_map(logits, taught, method=options["method"], rng=rng)
    own, label = values[~teaching], label[~teaching]
    inputs = question.inputs(own, features[~teaching])
    chances = class_map.probabilities(stats.log_probabilities(inputs))
    table = question.table(chances, label)
    as_given: dict[str, Any] = {**options, **ROLES, "method": "none", "min_labels": 1}
    policy = fit(table, **as_given)
    before, after = (
        stats.class_scores(p / p.sum(axis=1, keepdims=True), label, None) for p in (own, chances)
    )
    changes = {
        name: Change(before=getattr(before, name), after=getattr(after, name))
        for name in ("brier", "log_loss", "accuracy")
    }
    changed = int(np.count_nonzero(own.argmax(axis=1) != chances.argmax(axis=1)))
    return msgspec.structs.replace(question, policy=_behind(class_map, policy, changes, changed))


def _behind(
    class_map: stats.ClassMap, policy: Policy, changes: dict[str, Change], changed: int
) -> Policy:
    """Put a map in front of a policy that was fitted on the map's output."""
    assert policy.classes is not None
    # The fit saw that output through a logarithm and back, which must not part a tie from its cut.
    sets, (segment,) = policy.classes.sets, policy.segments
    if sets is not None:
        sets = replace(sets, thresholds=(tuple(t * _ROUNDING for t in sets.thresholds[0]),))
    segment = msgspec.structs.replace(segment, gaps=())  # They were of the mapped scores.
    if segment.threshold is not None and segment.threshold != round(segment.threshold, 9):
        segment = msgspec.structs.replace(segment, threshold=segment.threshold * _ROUNDING)
    classes = msgspec.structs.replace(
        policy.classes,
        map=class_map,
        calibrated=(True,),
        ranked_by="calibrated",
        sets=sets,
        accuracy=changes["accuracy"],
        changed=changed,
    )
    held_out = HeldOut(
        rows=policy.labels,
        split="rows",
        brier=changes["brier"],
        log_loss=changes["log_loss"],
        bands=(),
    )
    return seal(
        msgspec.structs.replace(
            policy, method=class_map.method, classes=classes, segments=(segment,), held_out=held_out
        )
    )
