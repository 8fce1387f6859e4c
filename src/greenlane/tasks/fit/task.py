"""fit: what the score really means, and what may skip review."""

from dataclasses import replace
from typing import Literal, Unpack, cast, get_args

import msgspec
import numpy as np

from greenlane import settings
from greenlane.arguments import vet_arguments
from greenlane.checks.classes import ClassRows, gather_classes, has_classes
from greenlane.checks.columns import gather
from greenlane.checks.screening import hidden_clusters, screen
from greenlane.checks.weighting import Study, study, without_filled_rows
from greenlane.checks.worksheets.reading import SheetRows
from greenlane.checks.worksheets.roles import as_drawn
from greenlane.errors import InputError
from greenlane.io.roles import Roles
from greenlane.io.table import Data
from greenlane.policy.policy import Policy
from greenlane.policy.schema import Rule
from greenlane.policy.storage import seal
from greenlane.settings import Share
from greenlane.stats.calibration.tables import Method
from greenlane.stats.classes import ClassMethod, SetKind
from greenlane.stats.scales import Axis
from greenlane.tasks.fit.assemble import assemble
from greenlane.tasks.fit.calibrating import base_rate_shift, calibrate
from greenlane.tasks.fit.classes import ClassFit
from greenlane.tasks.fit.deciding import Basis, make_rule, make_terms, settle
from greenlane.tasks.fit.proving import Terms
from greenlane.tasks.units import Units, units_of


@vet_arguments()
def fit(
    data: Data,
    *,
    method: Method | ClassMethod = "auto",
    max_error: Share | None = None,
    confidence_level: Share = 0.95,
    promise: Literal["each", "overall"] = "each",
    review_cost: float | None = None,
    error_cost: float | None = None,
    review_budget: Share | None = None,
    threshold: Share | None = None,
    unit: Literal["row", "cluster"] = "row",
    covers: Literal["future", "pool"] | None = None,
    set_coverage: Share | None = None,
    set_kind: SetKind = "smallest",
    keep_winner: bool = False,
    base_rate: Share | None = None,
    all_checked: bool = False,
    max_cluster_size: int | None = None,
    min_labels: int = 10,
    model_id: str | None = None,
    seed: int = 0,
    **roles: Unpack[Roles],
) -> Policy:
    """Calibrate a score on checked rows and, given a rule, decide what may skip review.

    Args:
        data: A path, a pandas, Polars or Arrow table, or a dict of arrays. Worksheets from
            `sample` are recognised.
        method: How to calibrate.
        max_error: Promise that at most this share of accepted rows is wrong.
        confidence_level: How sure the promise is.
        promise: With `by`, promise the limit in each segment, or only over all of them.
        review_cost: What one review costs. With `error_cost`, the cheaper choice is made.
        error_cost: What one error that is let through costs.
        review_budget: The share of rows that can be reviewed.
        threshold: Accept at this score and safer ones.
        unit: Accept single rows, or whole clusters.
        covers: For worksheets, promise future rows or their pool only. The default is as drawn.
        set_coverage: For classes, give prediction sets that hold the true class this often.
        set_kind: The smallest sets, adaptive ones, or sets that cover each class.
        keep_winner: For classes, never change which class wins.
        base_rate: The true share of right answers (with `outcome`, of events), if the checked
            rows have another.
        all_checked: State that every row with a label really was checked, and no blank was.
        max_cluster_size: The most rows in a cluster that the promise must cover.
        min_labels: With fewer labels than this, a score stays raw.
        model_id: A name for the model, to be checked when the policy is used.
        seed: For the random folds.
        roles: The columns, such as `score` and `correct`; see `Roles`.

    Returns:
        A policy. If nothing can be accepted, it reviews everything and says why.
    """
    data, roles = as_drawn(data, roles)
    data_rows = gather_classes(data, roles) if has_classes(roles) else None
    if data_rows is not None:
        _refuse("a single score", unit=unit != "row", base_rate=base_rate is not None)
        rows = data_rows.rows
    else:
        _refuse(
            "classes (`probs` or `logits`)",
            set_coverage=set_coverage is not None,
            keep_winner=keep_winner,
            method=method in ("vector", "matrix"),
        )
        whole = bool(roles.get("using")) or unit == "cluster" or promise != "each"
        rows = gather(data, roles, cuts=lambda axis: _cuts(threshold, axis), whole=whole)
    if set_coverage is None and set_kind != "smallest":
        raise InputError("`set_kind` needs `set_coverage`.")
    rule = make_rule(
        rows.axis.scale,
        segmented=bool(rows.columns.by),
        event=rows.axis.event,
        max_error=max_error,
        confidence_level=confidence_level,
        promise=promise,
        review_cost=review_cost,
        error_cost=error_cost,
        review_budget=review_budget,
        threshold=threshold,
        set_coverage=set_coverage,
    )
    policy, _ = fit_rows(
        units_of(rows, unit, covers),
        rule,
        classes=data_rows,
        method=method,
        keep_winner=keep_winner,
        set_kind=set_kind,
        base_rate=settings.share("base_rate", base_rate),
        all_checked=all_checked,
        max_cluster_size=max_cluster_size,
        min_labels=settings.whole("min_labels", min_labels, 1),
        model_id=None if model_id is None else str(model_id),
        seed=settings.whole("seed", seed),
    )
    return seal(policy)


def fit_rows(
    units: Units,
    rule: Rule,
    *,
    classes: ClassRows | None = None,
    found: Study | None = None,
    describe: bool = True,
    method: str = "auto",
    keep_winner: bool = False,
    set_kind: SetKind = "smallest",
    base_rate: float | None = None,
    all_checked: bool = False,
    max_cluster_size: int | None = None,
    min_labels: int = 10,
    model_id: str | None = None,
    seed: int = 0,
) -> tuple[Policy, Basis]:
    """Return the policy, not yet sealed, and what it rests on. `found` saves studying it again."""
    rows = units.rows
    model_id = screen(units.parts, all_checked=all_checked, model_id=model_id)
    if isinstance(rows, SheetRows):
        # A proof from worksheets is about the answers and scores that the model itself gave.
        own_answers = classes is not None and rule.max_error is not None
        keep_winner = keep_winner or own_answers
        rows.sheets.refuse(
            base_rate=base_rate is not None,
            review_cost=own_answers and rule.review_cost is not None,
            threshold=own_answers and rule.threshold is not None,
        )
    terms = make_terms(rows, rule, max_cluster_size)
    cuts = [] if rule.threshold is None else [rows.axis.flip(rule.threshold)]
    found = found or study(rows, cuts=cuts, all_checked=all_checked, pooled=rule.promise != "each")
    found = without_filled_rows(found)
    if classes is None:
        method = settings.choice("method", method, get_args(Method))
        policy, basis = _fit_score(
            units, found, terms, cast("Method", method), base_rate, min_labels, seed
        )
    else:
        policy, basis = ClassFit(
            data=classes,
            found=found,
            terms=terms,
            method=settings.choice("method", method, ("none", *get_args(ClassMethod))),
            keep_winner=keep_winner,
            set_kind=settings.choice("set_kind", set_kind, get_args(SetKind)),
            min_labels=min_labels,
            seed=seed,
            describe=describe,
        ).fit()
    proved = policy.verdict is not None and policy.verdict.proved and policy.covers == "future"
    if proved and (doubt := hidden_clusters(units.parts)):
        raise InputError(doubt[1])
    return msgspec.structs.replace(policy, model_id=model_id), basis


def _refuse(meant_for: str, **given: bool) -> None:
    for name, is_given in given.items():
        if is_given:
            raise InputError(f"That `{name}` is only for {meant_for}. Leave it out.")


def _cuts(threshold: Share | None, axis: Axis) -> list[float]:
    if threshold is None:
        return []
    return [axis.flip(settings.cut("threshold", threshold, axis.scale, event=axis.event))]


def _fit_score(
    units: Units,
    found: Study,
    terms: Terms,
    method: Method,
    base_rate: float | None,
    min_labels: int,
    seed: int,
) -> tuple[Policy, Basis]:
    if terms.rule.review_cost and method == "none" and not found.rows.axis.makes_claim:
        raise InputError("A rule by cost needs a probability; `method=none` leaves a raw score.")
    rng = np.random.default_rng(seed)
    if shift := base_rate_shift(found, base_rate):
        tally, terms = found.everything, replace(terms, error_weight=float(np.exp(-shift)))
        population = tally.weighted(tally.rows + tally.errors * (terms.error_weight - 1))
        found = replace(found, population=population)
    basis = settle(units, found, terms, rng)
    own = found.rows if basis.ranking else None
    policy = assemble(
        found,
        basis,
        calibrate(basis.found, method, min_labels=min_labels, shift=shift, own=own, rng=rng),
        base_rate=base_rate,
        whole_records=units.record is not None,
        parts=units.kinds,
    )
    return policy, basis
