"""fit for classifiers: calibrate every class, then decide on the answer that is finally given.

Labels that taught a map cannot also vouch for it. So prediction sets, and any proof about
calibrated answers, rest on rows that the map has not seen. A map that keeps the winner leaves
another way: rank by the model's own confidence, which no label shaped, and prove on every row.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, cast

import msgspec
import numpy as np

from greenlane import words
from greenlane.checks.classes import ClassRows, verdicts
from greenlane.checks.weighting import Study
from greenlane.io.class_scores import UNKNOWN, Logits
from greenlane.policy.classes import Answers, answer
from greenlane.policy.policy import Policy
from greenlane.policy.schema import Change, Classes, HeldOut
from greenlane.result import defined
from greenlane.stats import classes as stats
from greenlane.stats import folds
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.proof import rows_needed
from greenlane.stats.tally import UNCHECKED, dense_codes
from greenlane.tasks.fit.assemble import assemble
from greenlane.tasks.fit.calibrating import calibrate, split_kind, thin_notes
from greenlane.tasks.fit.deciding import Basis, widest_share
from greenlane.tasks.fit.proving import Terms, pools
from greenlane.words import listed

_MOST_ROWS = 250_000  # That teach a map, or test it: more would change neither.
_SET_SHARE = 0.4  # Of the labels, kept back for prediction sets.


@dataclass(frozen=True, kw_only=True)
class ClassFit:
    """One fit of a classifier. Masks and indexes refer to the rows of `found`."""

    data: ClassRows
    found: Study
    terms: Terms
    method: str
    keep_winner: bool
    set_kind: stats.SetKind
    min_labels: int
    seed: int
    describe: bool = True  # Work out held-out figures, which can take several more fits.

    def fit(self) -> tuple[Policy, Basis]:
        rule, rng = self.terms.rule, np.random.default_rng(self.seed)
        basis, classes, teaching = self._choose()
        if rule.set_coverage is not None:
            classes, basis = self._with_sets(classes, basis, teaching)
        # With classes that the model lacks, its top probability overstates being right.
        strangers = bool(np.any(self._label[self._checked] == UNKNOWN)) and self.method != "none"
        top = calibrate(
            basis.found,
            "auto" if strangers else "none",
            min_labels=self.min_labels,
            shift=0,
            own=None,
            rng=rng,
        )
        classes, held_out = self._held_out(classes, teaching)
        top = replace(
            top,
            method=classes.map.method if classes.map else "none",
            held_out=held_out,
            notes=self._notes(classes, top.labels),
            reliable=[each or self.method == "none" for each in classes.calibrated],
        )
        return msgspec.structs.replace(assemble(self.found, basis, top), classes=classes), basis

    @cached_property
    def _checked(self) -> Bools:
        return np.asarray(self.found.rows.verdict != UNCHECKED)

    @cached_property
    def _label(self) -> Ints:
        return self.data.label[self.found.rows.positions]

    @cached_property
    def _draw(self) -> Floats:
        """Spread the checked clusters evenly over 0 to 1 at random, the same in any row order."""
        units = self.found.rows.units(self._label)[self._checked]
        used, unit = dense_codes(units, int(units.max()) + 1)
        draw: Floats = np.full(len(self._checked), np.inf)
        draw[self._checked] = np.random.default_rng(self.seed).permutation(len(used))[unit] + 0.5
        return np.asarray(draw / len(used))

    def _teaching(self, share: float) -> Bools:
        """Return about `share` of the checked rows, in whole clusters."""
        return self._draw < min(share, _MOST_ROWS / np.count_nonzero(self._checked))

    def _arrays(self, mask: Bools) -> dict[str, Any]:
        """Return those rows' arrays, in an order that does not depend on the table's."""
        rows, weight = self.found.rows, self.found.row_weights()
        chosen = np.flatnonzero(mask)
        chosen = chosen[np.lexsort([self._label[chosen], rows.rank[chosen], self._draw[chosen]])]
        keys = {"weight": weight, "segment": rows.segment, "cluster": rows.cluster}
        return {
            "logits": self.data.logits[rows.positions[chosen]],
            "label": self._label[chosen],
            **{name: None if values is None else values[chosen] for name, values in keys.items()},
        }

    def _calibration(self, teaching: Bools, *, keep_winner: bool) -> Classes:
        data, rows = self.data, self.found.rows
        known = teaching & (self._label != UNKNOWN)
        segment = np.zeros(len(known), int) if rows.segment is None else rows.segment
        enough = (
            np.bincount(segment[self._checked], minlength=self.found.segments) >= self.min_labels
        )
        enough &= self.method != "none" and bool(known.any())
        class_map = None
        if enough.any():
            class_map = stats.fit_class_map(
                **self._arrays(teaching),
                method=cast("stats.ClassMethod", self.method),
                keep_winner=keep_winner,
                rng=np.random.default_rng(self.seed),
            )
        seen = np.bincount(
            self._label[self._checked & (self._label >= 0)], minlength=len(data.names)
        )
        return Classes(
            kind=data.kind,
            names=data.names,
            columns=data.columns,
            map=class_map,
            sums_to_one=data.sums_to_one,
            by_name=data.by_name,
            wide=data.wide,
            calibrated=tuple(enough.tolist()),
            ranked_by="model",
            sets=None,
            unlabelled=tuple(
                name for name, count in zip(data.names, seen, strict=True) if not count
            ),
            accuracy=None,
            changed=None,
        )

    def _answers(self, classes: Classes) -> Answers:
        rows = self.found.rows
        logits = self.data.logits if rows.position is None else self.data.logits[rows.position]
        return answer(classes, Logits.of(logits), rows.segment)

    def _on_answers(
        self, classes: Classes, teaching: Bools, terms: Terms
    ) -> tuple[Basis, Classes, Bools]:
        """Rank by the calibrated probability of the calibrated answer."""
        answers = self._answers(classes)
        verdict = np.where(self._checked, verdicts(answers.predicted, self._label), UNCHECKED)
        rows = replace(self.found.rows, rank=answers.confidence, verdict=verdict.astype(np.int8))
        found = self.found.ranked_by(rows, cuts=[terms.rule.threshold or 0])
        usable = None if terms.rule.max_error is None else ~teaching
        basis = Basis(found=found, pools=pools(found, terms, usable), terms=terms)
        return basis, msgspec.structs.replace(classes, ranked_by="calibrated"), teaching

    def _choose(self) -> tuple[Basis, Classes, Bools]:
        """Return what the rule acts on, the calibration, and the rows that taught it."""
        found, terms, rule = self.found, self.terms, self.terms.rule
        labels, share = int(self._checked.sum()), self._teaching_share()
        keeps = self.keep_winner or self.method in ("temperature", "none")
        priced = rule.review_cost is not None or rule.threshold is not None
        if rule.max_error is None:
            teaching = self._teaching(share)
            classes = self._calibration(teaching, keep_winner=self.keep_winner)
            unknown = np.any(self._label[self._checked] == UNKNOWN)
            if classes.map and (priced or unknown or rule.review_budget or rule.set_coverage):
                return self._on_answers(classes, teaching, terms)
            return Basis(found=found, pools=pools(found, terms), terms=terms), classes, teaching
        # Holding labels back for a map that may change answers pays only when there are plenty.
        plenty = labels >= max(
            10 * len(self.data.names), 4 * rows_needed(rule.max_error, terms.budget)
        )
        raw = self.method == "none" or labels < self.min_labels
        own = raw or (not (priced or self.data.saturates) and (keeps or self.method == "auto"))
        other = not raw and (not own or (plenty and not keeps))
        terms = replace(terms, budget=terms.budget / (own + other))
        if other:
            teaching = self._teaching(min(share, folds.EARLY_SHARE))
            classes = self._calibration(teaching, keep_winner=self.keep_winner)
            rival = self._on_answers(classes, teaching, terms)
            if not own:
                return rival
        basis = Basis(found=found, pools=pools(found, terms), terms=terms)
        if other:
            lead = widest_share(rival[0]) - widest_share(basis)
            if lead > 0 or (lead == 0 and classes.map and not classes.map.keeps_winner):
                return rival
        teaching = self._teaching(share)
        return basis, self._calibration(teaching, keep_winner=not raw), teaching

    def _teaching_share(self) -> float:
        """Leave the sets their share, and at least the labels that they need."""
        coverage, units = self.terms.rule.set_coverage, round(0.5 / self._draw.min())
        if coverage is None:
            return 1.0
        if self.method == "none" or self._checked.sum() < self.min_labels:
            return 0.0
        needed = np.ceil(coverage / (1 - coverage) - 1e-9)
        share = min(1 - _SET_SHARE, 1 - needed / units) if needed <= units else 1.0
        return share if share * self._checked.sum() >= self.min_labels / 2 - 1e-9 else 0.0

    def _with_sets(self, classes: Classes, basis: Basis, teaching: Bools) -> tuple[Classes, Basis]:
        rows, weight, held = self.found.rows, self.found.row_weights(), self._checked & ~teaching
        answers = self._answers(classes)
        # Unchecked and teaching rows stay, with no weight, so that every segment gets a line.
        sets = stats.fit_sets(
            answers.probabilities,
            self._label.clip(min=UNKNOWN),
            coverage=self.terms.rule.set_coverage or 0,
            kind=self.set_kind,
            weight=held * (1.0 if weight is None else weight),
            segment=rows.segment,
            cluster=rows.cluster,
            max_weight=None if weight is None else float(weight[self._checked].max()),
        )
        classes = msgspec.structs.replace(classes, sets=sets)
        if not self.terms.rule.has_threshold:
            member, was_empty = sets.sets(answers.probabilities, rows.segment)
            sure = ~was_empty & (np.count_nonzero(member, axis=1) == 1)
            found = self.found.ranked_by(basis.found.rows)
            found = replace(found, trusted=found.trusted & sure)
            basis = replace(
                basis, found=found, pools=pools(found, basis.terms, held if held.any() else None)
            )
        return classes, basis

    def _held_out(self, classes: Classes, teaching: Bools) -> tuple[Classes, HeldOut | None]:
        if classes.map is None or not self.describe:
            return classes, None
        rows = self.found.rows
        keeps = self.keep_winner or (
            classes.ranked_by == "model" and self.terms.rule.max_error is not None
        )
        period = (
            None
            if rows.period is None
            else folds.time_folds(rows.period, rows.cluster, self._checked)
        )
        figures: stats.ClassHeldOut | None
        if period is not None:
            late = self._checked & (period > 0)
            figures = self._test(self._calibration(self._checked & ~late, keep_winner=keeps), late)
        elif (held := self._checked & ~teaching).any():
            figures = self._test(classes, held)
        else:
            figures = stats.held_out_scores(
                **self._arrays(self._checked),
                method=cast("stats.ClassMethod", self.method),
                keep_winner=keeps,
                rng=np.random.default_rng(self.seed),
            )
        if figures is None:
            return classes, None
        brier, log_loss, accuracy = (
            Change(
                before=defined(getattr(figures.before, name)),
                after=defined(getattr(figures.after, name)),
            )
            for name in ("brier", "log_loss", "accuracy")
        )
        split = split_kind(self.found, by_time=period is not None)
        held_out = HeldOut(rows=figures.rows, split=split, brier=brier, log_loss=log_loss, bands=())
        return msgspec.structs.replace(
            classes, accuracy=accuracy, changed=figures.changed
        ), held_out

    def _test(self, classes: Classes, mask: Bools) -> stats.ClassHeldOut:
        last = self._draw[mask].max()
        arrays = self._arrays(
            mask & (self._draw >= last - _MOST_ROWS / np.count_nonzero(self._checked))
        )
        logits, label = arrays["logits"], arrays["label"]
        after = answer(classes, Logits.of(logits), arrays["segment"])
        return stats.ClassHeldOut(
            rows=len(label),
            before=stats.class_scores(stats.softmax(logits), label, arrays["weight"]),
            after=stats.class_scores(after.probabilities, label, arrays["weight"]),
            changed=int(np.count_nonzero(after.predicted != logits.argmax(axis=1))),
        )

    def _notes(self, classes: Classes, labels: list[int]) -> tuple[str, ...]:
        notes = [] if self.method == "none" else thin_notes(np.array(labels), self.min_labels)
        if not notes and classes.map is None and self.method != "none":
            notes.append("The probabilities stay raw: the prediction sets need all of the labels.")
        if classes.unlabelled:
            notes.append(
                f"No checked row is of class {listed(classes.unlabelled, 6)}, so there is no "
                "evidence of how well that is recognised."
            )
        if classes.sets is not None:
            have, need = list(chain(*classes.sets.labels)), list(chain(*classes.sets.needed))
            short = [(n, most) for n, most in zip(have, need, strict=True) if most and n < most]
            scope = (
                ""
                if len(have) == 1
                else f" for {len(short):,} of {len(have):,} segments or classes"
            )
            if short:
                notes.append(
                    f"Sets cannot leave a class out{scope}: {words.setting(classes.sets.coverage)} "
                    f"coverage needs {words.count(short[0][1], 'label')} set aside for them."
                )
            if None in need:
                notes.append(
                    "The model lacks so many true classes that no set can reach the coverage."
                )
        return tuple(notes)
