"""Judge a way of training on grouped folds, with and without calibration."""

from collections.abc import Mapping
from dataclasses import fields, replace
from typing import Any, Unpack

import msgspec
import numpy as np
from sklearn.base import clone
from sklearn.pipeline import Pipeline

from greenlane import words
from greenlane.arguments import vet_arguments
from greenlane.certify.rule import make_rule
from greenlane.checks.classes import gather_classes
from greenlane.checks.weighting import weigh
from greenlane.options import EvaluateOptions
from greenlane.sklearn.classifier import GreenlaneClassifier
from greenlane.sklearn.examples import Examples, class_columns, class_names, label_column, places
from greenlane.sklearn.per_class import Predictions
from greenlane.stats.arrays import Bools, Ints
from greenlane.stats.folds import FOLDS
from greenlane.tasks.audit.classes import class_report
from greenlane.tasks.audit.task import Audit, audit
from greenlane.tasks.policy import Policy
from greenlane.tasks.policy_check import check_decisions


class Evaluation(Audit, frozen=True, kw_only=True):
    """The audit of the calibrated answers. `raw` is that of the same models without calibration."""

    raw: Audit


@vet_arguments()
def evaluate(
    estimator: Any,
    X: Any,
    y: Any,
    *,
    groups: Any = None,
    sample_weight: Any = None,
    params: Mapping[str, Any] | None = None,
    cv: Any = FOLDS,
    **options: Unpack[EvaluateOptions],
) -> Evaluation:
    """Train throwaway copies of `estimator` on folds, and audit their answers on the rest.

    This estimates what the way of training is worth. It proves nothing about any one model.

    Args:
        estimator: Any classifier. It is left untouched. A GreenlaneClassifier is judged with its
            own settings and decisions.
        X: Whatever the classifier takes.
        y: The true classes. A row whose class its fold never trained on counts as wrong.
        groups: Rows that share their fate, such as a thread. No split parts them.
        sample_weight: How many rows in use each row stands for.
        params: More for the classifier's `fit`.
        cv: A number of folds, a splitter or a list of splits. A row counts once.
    """
    examples, seed = Examples.read(X, y, groups, sample_weight), options["seed"]
    examples = replace(examples, params=dict(params or {}))
    cut = make_rule(options).threshold
    splits, template = examples.folds(cv, np.random.default_rng(seed)), _wrapped(estimator, seed)
    calibrated, raw, labels, decisions = [], [], [], []
    classes = np.unique(examples.y)
    for train, test in splits:
        taught, held = examples.take(train), examples.take(test)
        given = {"sample_weight": taught.weight, **taught.params}
        model = clone(template).fit(taught.X, taught.y, taught.groups, **given)
        classes = np.union1d(classes, model.classes_)  # A frozen classifier may know more than y.
        scores, own = model._scores(held.X), model.classes_
        calibrated.append(_widened(model._calibrated(scores), places(own, classes), len(classes)))
        raw.append(_widened(model._raw(scores), places(own, classes), len(classes)))
        labels.append(np.where(places(held.y, own) < 0, -1, places(held.y, classes)))
        if model.policy_.rule is not None:
            decisions += model._decisions(scores, held.groups)["decision"]
    rows = examples.take(np.concatenate([test for _, test in splits]))

    def judge(parts: list[Predictions], policy: Policy | None) -> Audit:
        answers, label, names = _joined(parts), np.concatenate(labels), class_names(classes)
        table, roles = rows.table({"score": answers.chance, "correct": answers.predicted == label})
        report = audit(
            table,
            score="score",
            correct="correct",
            scale="probability",
            all_checked=True,
            **options,
            **roles,
        )
        accepted = answers.chance >= (cut or 0)
        decided = np.array(decisions) == "accept" if policy else accepted
        columns = class_columns(names, answers.probabilities, "p_") | {
            "label": label_column(names, label),
            "accepted": decided if cut is None else accepted,
            "decided": decided,
        }
        return _by_class(report, rows, columns, policy, cut)

    after, before = judge(calibrated, model.policy_ if decisions else None), judge(raw, None)
    notes = (_comparison(before, after, len(splits), groups is not None), *after.notes)
    notes += _raw_note(np.concatenate([each.calibrated for each in calibrated]))
    after = msgspec.structs.replace(after, notes=notes)
    return Evaluation(**msgspec.structs.asdict(after), raw=before)


def _wrapped(estimator: Any, seed: int) -> GreenlaneClassifier:
    """Return an unfitted meta-estimator, with any steps that lead up to it moved inside it."""
    copy = clone(estimator)
    if isinstance(copy, GreenlaneClassifier):
        return copy
    if isinstance(copy, Pipeline) and isinstance(last := copy[-1], GreenlaneClassifier):
        last.estimator = Pipeline([*copy.steps[:-1], (copy.steps[-1][0], last._base())])
        return last
    return GreenlaneClassifier(copy, random_state=seed)


def _widened(answers: Predictions, columns: Ints, width: int) -> Predictions:
    wide = np.zeros((len(answers.chance), width))
    wide[:, columns] = answers.probabilities
    return replace(answers, probabilities=wide, predicted=columns[answers.predicted])


def _joined(parts: list[Predictions]) -> Predictions:
    names = (field.name for field in fields(Predictions))
    return Predictions(
        **{name: np.concatenate([getattr(p, name) for p in parts]) for name in names}
    )


def _by_class(
    report: Audit, rows: Examples, columns: dict[str, Any], policy: Policy | None, cut: float | None
) -> Audit:
    table, roles = rows.table(columns)
    wanted: Any = {"probs": "p_*", "label": "label", **roles}
    checks, level = weigh(gather_classes(table, wanted), all_checked=True), report.confidence_level
    outputs, accepted = checks.rows.classes, table["accepted"][checks.rows.positions]
    assert outputs is not None
    return msgspec.structs.replace(
        report,
        notes=tuple(dict.fromkeys([*report.notes, *checks.rows.notes])),
        classes=class_report(outputs, checks, accepted, cut, level),
        # No limit is passed: each fold has its own policy, so there is no one promise to prove.
        policy=check_decisions(policy.stage, checks, table["decided"], None, level)
        if policy
        else None,
    )


def _comparison(before: Audit, after: Audit, folds: int, grouped: bool) -> str:
    return (
        f"From {folds} folds of {'whole groups' if grouped else 'single rows'}. Without "
        f"calibration (.raw), {words.percent(before.accuracy)} are right and Brier is "
        f"{before.brier:.3f}; with it, {words.percent(after.accuracy)} and {after.brier:.3f}."
    )


def _raw_note(calibrated: Bools) -> tuple[str, ...]:
    raw = int(np.count_nonzero(~calibrated))
    note = f"{words.count(raw, 'answer')} kept a raw score, which the sweep takes at its word."
    return (note,) if raw else ()
