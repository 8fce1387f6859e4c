"""Choose which rows train the classifier and which judge it, and fit the policy on the latter."""

from dataclasses import dataclass
from typing import Any

import msgspec
import numpy as np

from greenlane import settings, words
from greenlane.certify.rule import make_rule
from greenlane.combinations import refuse_combinations
from greenlane.errors import InputError
from greenlane.io.class_scores import Kind
from greenlane.sklearn import models
from greenlane.sklearn.examples import Examples, class_columns, class_names, label_column, places
from greenlane.sklearn.per_class import PerClass, Predictions, fit_per_class
from greenlane.stats.arrays import Floats
from greenlane.stats.folds import FOLDS
from greenlane.tasks.fit.task import fit
from greenlane.tasks.policy import Policy
from greenlane.words import listed

PREFIXES = {"probs": "p_", "logits": "logit_"}
_HOLDOUT = 0.3


@dataclass(frozen=True, kw_only=True)
class Training:
    """One fit of a GreenlaneClassifier. `options` are those that `greenlane.fit` takes."""

    estimator: Any
    cv: Any
    holdout: settings.Share | None
    per_class: bool
    min_per_side: int
    seed: int
    options: dict[str, Any]

    def run(self, examples: Examples) -> tuple[Any, np.ndarray, Policy]:
        """Return the model to serve, its classes and its policy."""
        self._check()
        if not models.is_frozen(model := self.estimator):
            return self._train(examples)
        self._refuse(
            "a frozen classifier, which is already fitted",
            cv=self.cv is not None,
            holdout=self.holdout is not None,
            per_class=self.per_class,
        )
        classes, kind = np.asarray(model.classes_), models.kind_of(model)
        policy = self._policy(examples, models.scores(model, examples.X, classes, kind), classes)
        note = "The classifier came fitted. All this holds only if it never saw these rows."
        return model, classes, _noted(policy, [note])

    @property
    def _promises(self) -> bool:
        return self.options["max_error"] is not None or self.options["set_coverage"] is not None

    @property
    def _kind(self) -> Kind:
        return models.kind_of(self.estimator)

    def _check(self) -> None:
        """Refuse bad settings before any time is spent on training."""
        options = self.options
        models.kind_of(self.estimator)
        make_rule(options)
        refuse_combinations(options, "a single score" if self.per_class else "classes")
        settings.whole("min_per_side", self.min_per_side, 1)
        if not self.per_class and self.cv is not None:
            self._refuse(
                "`cv`, as it needs the served model to be judged on rows held out of its training",
                **{name: options[name] is not None for name in ("max_error", "set_coverage")},
                holdout=self.holdout is not None,
            )

    @staticmethod
    def _refuse(other: str, **given: bool) -> None:
        for name, is_given in given.items():
            if is_given:
                raise InputError(f"`{name}` cannot be used with {other}. Drop one.")

    def _train(self, examples: Examples) -> tuple[Any, np.ndarray, Policy]:
        classes, rng, held = np.unique(examples.y), np.random.default_rng(self.seed), None
        if len(classes) < 2:
            found = words.count(len(examples.y), "sample")
            raise InputError(f"y has {found} and no more than one class. Give at least two.")
        if self._promises or self.holdout is not None:
            share = settings.share("holdout", _HOLDOUT if self.holdout is None else self.holdout)
            examples, held = map(examples.take, examples.hold_out(share, rng))
        notes = self._notes(examples, held, classes)
        cv = FOLDS if self.cv is None else self.cv
        if self.per_class:
            each, rows, raw = fit_per_class(
                self.estimator,
                examples,
                classes,
                examples.folds(cv, rng),
                method=self.options["method"],
                min_per_side=self.min_per_side,
                seed=self.seed,
            )
            rows, raw = (rows, raw) if held is None else (held, each.scores(held.X))
            policy = self._winner_policy(rows, each.answers(raw), classes)
            return each, classes, _noted(policy, [*notes, self._per_class_note(each, classes)])

        def score(model: Any, X: Any) -> Floats:
            return models.scores(model, X, classes, self._kind)

        model = models.train(self.estimator, examples)
        if held is None:
            held, scores = models.out_of_fold(
                examples,
                examples.folds(cv, rng),
                lambda rows, X: score(models.train(self.estimator, rows), X),
            )
        else:
            scores = score(model, held.X)
        return model, classes, _noted(self._policy(held, scores, classes), notes)

    def _policy(self, rows: Examples, scores: Floats, classes: np.ndarray) -> Policy:
        names, prefix = class_names(classes), PREFIXES[self._kind]
        label = label_column(names, places(rows.y, classes))
        columns = class_columns(names, scores, prefix) | {"label": label}
        return self._fit(rows, columns, {self._kind: f"{prefix}*"})

    def _winner_policy(self, rows: Examples, answers: Predictions, classes: np.ndarray) -> Policy:
        columns = {
            "score": winner_score(answers, self.options["method"]),
            "correct": answers.predicted == places(rows.y, classes),
        }
        return self._fit(rows, columns, {"method": "none", "scale": "probability"})

    def _fit(self, rows: Examples, columns: dict[str, Any], more: dict[str, Any]) -> Policy:
        table, roles = rows.table(columns)
        named: dict[str, Any] = {
            name: name for name in ("score", "correct", "label") if name in columns
        }
        options: Any = self.options | {"seed": self.seed} | roles | named | more
        return fit(table, **options)

    def _notes(self, taught: Examples, held: Examples | None, classes: np.ndarray) -> list[str]:
        rows = words.count(len(taught.y), "row")
        notes = [
            f"The classifier was trained on all {rows}; the figures are of copies trained on folds."
            if held is None
            else f"The model served was trained on {rows} and judged on {len(held.y):,} others."
        ]
        if len(absent := classes[places(classes, np.unique(taught.y)) < 0]):
            notes.append(f"Class {listed(absent.tolist(), 6)} fell wholly among the rows held out.")
        if taught.weight is not None and not any("weight" in name for name in taught.params):
            notes.append("The classifier takes no sample_weight, so only the policy is weighted.")
        return notes

    def _per_class_note(self, model: PerClass, classes: np.ndarray) -> str:
        raw = classes[[policy is None for policy in model.policies]].tolist()
        note = (
            "The score is the winning class's own chance, calibrated beforehand for "
            f"{len(classes) - len(raw):,} of {len(classes):,} classes."
        )
        if raw and self.options["method"] != "none":
            note += (
                f" With under {self.min_per_side} examples on a side, {listed(raw, 6)} stayed raw; "
                "such answers score 0 here."
            )
        return note


def winner_score(answers: Predictions, method: str) -> Floats:
    """Rank raw answers last, so that none passes a threshold meant for calibrated ones."""
    return answers.chance if method == "none" else answers.chance * answers.calibrated


def _noted(policy: Policy, notes: list[str]) -> Policy:
    return msgspec.structs.replace(policy, notes=(*notes, *policy.notes))
