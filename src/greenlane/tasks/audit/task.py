"""audit: does the score rank errors, is it a probability, and what would each threshold do?"""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, Unpack

import msgspec
import numpy as np

from greenlane import settings
from greenlane.arguments import vet_arguments
from greenlane.checks.classes import ClassRows, gather_classes, has_classes
from greenlane.checks.columns import gather
from greenlane.checks.rows import Rows
from greenlane.checks.screening import hidden_clusters, screen
from greenlane.checks.weighting import Study, study
from greenlane.checks.worksheets.roles import as_drawn
from greenlane.errors import InputError
from greenlane.io.keys import segment_name
from greenlane.io.roles import Roles, several
from greenlane.io.table import Data
from greenlane.policy.policy import Policy
from greenlane.policy.schema import Rule
from greenlane.policy.storage import load
from greenlane.results.audit import Audit, ClassReport, Costs, Cut, Figures, Proof, Rival
from greenlane.settings import Share
from greenlane.stats.arrays import Floats, Ints, sum_by
from greenlane.stats.metrics import LOG_LOSS_CLIP
from greenlane.stats.scales import Axis
from greenlane.stats.tally import Tally
from greenlane.tasks import policy_check
from greenlane.tasks.audit.classes import class_report
from greenlane.tasks.audit.comparison import compare_scores
from greenlane.tasks.audit.examples import confident_errors, form_only_examples
from greenlane.tasks.audit.figures import Layout, figures, price, sweep
from greenlane.tasks.audit.layout import Wishes
from greenlane.tasks.audit.summary import summarise
from greenlane.tasks.fit.deciding import Basis, make_rule, make_terms
from greenlane.tasks.fit.task import fit_rows
from greenlane.tasks.units import units_of


@vet_arguments()
def audit(
    data: Data,
    *,
    max_error: Share | None = None,
    confidence_level: Share = 0.95,
    promise: Literal["each", "overall"] = "each",
    bands: int | Sequence[Share] | None = None,
    thresholds: Sequence[Share] | None = None,
    threshold: Share | None = None,
    seconds: float | None = None,
    hourly_rate: float | None = None,
    review_cost: float | None = None,
    error_cost: float | None = None,
    policy: Policy | str | os.PathLike[str] | None = None,
    unit: Literal["row", "cluster"] | None = None,
    covers: Literal["future", "pool"] | None = None,
    all_checked: bool = False,
    max_cluster_size: int | None = None,
    show_rows: bool = False,
    seed: int = 0,
    **roles: Unpack[Roles],
) -> Audit:
    """Measure what a score is worth on checked rows.

    Args:
        data: A path, a pandas, Polars or Arrow table, a dict of arrays, or a table of band counts.
        max_error: Also say what can be proved at this limit.
        confidence_level: For every interval, bound and proof.
        promise: With `by`, prove the limit in each segment, or only over all of them.
        bands: A number of bands of similar size, or their edges.
        thresholds: The thresholds to compare.
        threshold: One threshold, at which `max_error` is judged and classes get their precision
            and recall.
        seconds: How long one review takes.
        hourly_rate: What an hour of review costs.
        review_cost: What one review costs, in place of `hourly_rate`.
        error_cost: What one error that is let through costs.
        policy: Audit this policy's probabilities and decisions, on rows that it has not seen.
        unit: Judge single rows (the default), or whole clusters.
        covers: For worksheets, prove the limit for future rows or for their pool only.
        all_checked: State that every row with a label really was checked.
        max_cluster_size: The most rows in a cluster that a proof must cover.
        show_rows: Include the values of the most confident errors.
        seed: For the random folds of `using`.
        roles: The columns, such as `score` and `correct`; see `Roles`. Several `score` columns
            are compared, and the first is audited.
    """
    if policy is None:  # A policy finds the header by its own score, and refuses worksheets.
        data, roles = as_drawn(data, roles)
    first, *rivals = several(roles.get("score")) or (None,)
    roles["score"] = first
    if threshold is not None and thresholds is not None:
        raise InputError("Give `threshold` or `thresholds`, not both.")
    wished = partial(
        Wishes.read, bands=bands, thresholds=thresholds if threshold is None else [threshold]
    )
    saved = policy if policy is None or isinstance(policy, Policy) else load(policy)
    whole = (
        bool(roles.get("using") or rivals or show_rows) or unit == "cluster" or promise != "each"
    )
    rows, judged, classes = _read(data, roles, saved, unit, lambda axis: wished(axis).cuts, whole)
    # One threshold is judged as `fit` would judge it. Under a policy it is only shown.
    judged_at = threshold if max_error is not None and not saved else None
    rule = make_rule(
        rows.axis.scale,
        segmented=bool(rows.columns.by),
        max_error=max_error,
        confidence_level=confidence_level,
        promise=promise,
        threshold=judged_at,
        event=rows.axis.event,
    )
    level, wishes = rule.confidence_level, wished(rows.axis).suited_to(rows)
    units = units_of(rows, saved.unit if saved else unit or "row", covers)
    screen(units.parts, all_checked=all_checked)
    # Under a policy the scores are its probabilities, on which no office draws a line.
    pooled = (saved.rule.promise if saved and saved.rule else rule.promise) == "overall"
    studied = partial(
        study, cuts=wishes.cuts, all_checked=all_checked or bool(saved), pooled=pooled
    )
    worst, settled = studied(units.rows), units.rows.settled()
    found = worst if settled is units.rows else studied(settled)
    doubted = bool(
        saved and judged and not all_checked and policy_check.seems_filled_in(saved, judged)
    )
    notes = (*found.notes, policy_check.FILLED_IN) if doubted else found.notes

    fitted = basis = checked = None
    if saved and judged and saved.rule:
        limit = rule.max_error or saved.rule.max_error
        checked = policy_check.check(
            saved, found, judged.accepted, limit, level, worst, doubted=doubted
        )
    elif rule.max_error is not None or rows.side:
        if judged_at is not None:  # It cuts the model's own score.
            units = replace(units, parts=replace(units.parts, side=()))
        fitted, basis = fit_rows(
            units,
            rule,
            classes=classes if judged_at is None else None,
            found=worst,
            describe=False,
            method="auto" if classes and judged_at is None else "none",
            all_checked=all_checked,
            max_cluster_size=max_cluster_size,
            seed=settings.whole("seed", seed),
        )
    else:
        make_terms(units.rows, rule, max_cluster_size)  # Refuses what does not go together.
    if not fitted and (doubt := hidden_clusters(units.parts)):
        if checked and checked.status in ("proved", "broken"):
            raise InputError(doubt[1])
        notes = (*notes, doubt[1])
    if fitted and not _on_own_score(fitted):
        basis = None
    proved = fitted.threshold if fitted and basis else None

    costs = _costs(found, seconds, hourly_rate, review_cost, error_cost)
    layout, curve = wishes.layout(found, level, costs, proved)
    overall = figures(found.tally, layout)
    marked = partial(_marked, layout=layout, basis=basis, worst=None if worst is found else worst)
    overall = msgspec.structs.replace(overall, sweep=marked(overall.sweep))
    whole_records, inner = units.record is not None, replace(layout, covered=1.0)
    parts = studied(units.parts.settled(), all_checked=True) if whole_records else None
    return Audit(
        **msgspec.structs.asdict(overall),
        summary=summarise(overall, rows.axis),
        columns=rows.columns,
        scale=rows.axis.scale,
        unit="cluster" if whole_records else "row",
        confidence_level=level,
        log_loss_clip=LOG_LOSS_CLIP,
        unchecked=round(found.everything.unchecked.sum()),
        skipped=rows.skipped,
        form_only=None if rows.form_only is None else len(rows.form_only),
        form_errors=None if rows.form_errors is None else len(rows.form_errors),
        notes=notes,
        costs=costs,
        sweep_given=wishes.thresholds is not None,
        curve=marked(sweep(found.tally, layout, curve)),
        proof=_proof(fitted, rule, costs),
        policy=checked,
        # With whole records, a `by` that varies within them can only describe their parts.
        segments=_segments(parts if parts and units.kinds else found, inner, layout.covered),
        periods=_each(
            found.tally, found.tally.period, dict.fromkeys(rows.period_names, inner), layout.covered
        ),
        parts=figures(parts.tally, replace(inner, costs=None)) if parts else None,
        classes=_by_class(
            classes, found, wishes, judged if checked else None, fitted, level, roles
        ),
        side_columns=fitted.side_columns if fitted else None,
        comparison=_comparison(rows, rivals, roles, level, whole_records or bool(saved)),
        confident_errors=confident_errors(rows) if show_rows else (),
        form_only_examples=form_only_examples(rows) if show_rows else (),
    )


def _read(
    data: Data,
    roles: Roles,
    saved: Policy | None,
    unit: str | None,
    cuts: Callable[[Axis], Sequence[float]],
    whole: bool,
) -> tuple[Rows, policy_check.Judged | None, ClassRows | None]:
    if saved is not None:
        if unit not in (None, saved.unit):
            raise InputError("`unit` is settled by the `policy`. Leave it out.")
        judged = policy_check.judge(saved, data, roles)
        return judged.rows, judged, judged.classes
    if not has_classes(roles):
        return gather(data, roles, cuts=cuts, whole=whole), None, None
    if unit == "cluster":
        raise InputError("`unit=cluster` is only for a single score. Leave it out.")
    classes = gather_classes(data, roles)
    return classes.rows, None, classes


def _by_class(
    classes: ClassRows | None,
    found: Study,
    wishes: Wishes,
    judged: policy_check.Judged | None,
    fitted: Policy | None,
    level: float,
    roles: Roles,
) -> ClassReport | None:
    """Accept at the one threshold given, else as the policy or the proof does, else every row."""
    if classes is None:
        return None
    rows, threshold = found.rows, None
    accepted = np.ones(len(rows.rank), bool)
    if wishes.thresholds is not None and len(wishes.thresholds) == 1:
        threshold = float(wishes.thresholds[0])
        accepted = rows.rank >= threshold
    elif judged is not None:
        accepted = judged.accepted[rows.positions]
    elif fitted and fitted.verdict and fitted.verdict.proved and _on_own_score(fitted):
        cuts = np.array([np.inf if s.threshold is None else s.threshold for s in fitted.segments])
        threshold = fitted.threshold
        accepted = rows.rank >= cuts[0 if rows.segment is None else rows.segment]
    elif fitted and fitted.verdict and fitted.verdict.proved:
        judged = policy_check.judge(fitted, rows.table, roles)
        assert judged.classes is not None
        classes, accepted = judged.classes, judged.accepted[rows.positions]
    return class_report(classes, found, accepted, threshold, level)


def _comparison(
    rows: Rows, rivals: Sequence[str | None], roles: Roles, level: float, blocked: bool
) -> tuple[Rival, ...]:
    if not rivals:
        return ()
    if blocked:
        raise InputError(
            "Several `score` columns cannot be compared with `policy` or `unit=cluster`."
        )
    skip = bool(roles.get("skip_invalid"))
    return compare_scores(rows, several(rivals), roles.get("scale"), level, skip_invalid=skip)


def _costs(
    found: Study,
    seconds: float | None,
    hourly_rate: float | None,
    review_cost: float | None,
    error_cost: float | None,
) -> Costs | None:
    seconds, rate = settings.amount("seconds", seconds), settings.amount("hourly_rate", hourly_rate)
    review, error = (
        settings.amount("review_cost", review_cost),
        settings.amount("error_cost", error_cost),
    )
    if rate is not None:
        if seconds is None:
            raise InputError(
                "`hourly_rate` needs the time that one review takes, as in `seconds=30`."
            )
        if review is not None:
            raise InputError("`hourly_rate` and `review_cost` both price a review. Drop one.")
        review = seconds * rate / 3600
    if seconds is None and review is None and error is None:
        return None
    return Costs(rows=found.total, seconds=seconds, review_cost=review, error_cost=error)


def _segments(found: Study, layout: Layout, covered: float) -> dict[str, Figures]:
    keys, segment = found.rows.segment_keys, found.everything.segment
    if segment is None:
        return {}
    scored = sum_by(segment, found.population, len(keys)).tolist()
    layouts = {
        segment_name(key): replace(layout, covered=rows / (rows + found.unscored[key] or 1))
        for key, rows in zip(keys, scored, strict=True)
    }
    segments = _each(found.tally, found.tally.segment, layouts, covered)
    return dict(sorted(segments.items(), key=lambda item: (item[1].accuracy, -item[1].rows)))


def _each(
    tally: Tally, key: Ints | None, layouts: Mapping[str, Layout], covered: float
) -> dict[str, Figures]:
    if key is None:
        return {}
    parts = zip(layouts.items(), tally.split(key, len(layouts)), strict=True)
    unit = covered / float(tally.mass.sum())
    return {
        name: figures(
            part.checked(), own, part.weighted(part.rows).sum().item() * unit / own.covered
        )
        for (name, own), part in parts
        if len(part.rows)
    }


def _on_own_score(fitted: Policy) -> bool:
    """Return whether the policy's thresholds cut the score that is audited."""
    return not (fitted.ranking or (fitted.classes and fitted.classes.ranked_by == "calibrated"))


def _marked(
    cuts: Sequence[Cut], layout: Layout, basis: Basis | None, worst: Study | None
) -> tuple[Cut, ...]:
    """Mark the thresholds that are proved, where one threshold serves all rows.

    `worst` counts the doubtful rows as errors, as a bound must.
    """
    ranks: Floats = layout.axis.flip(np.array([cut.threshold for cut in cuts]))
    if worst is not None:
        bounds = sweep(worst.tally, layout, np.sort(ranks))
        cuts = [
            msgspec.structs.replace(cut, error_upper=bound.error_upper)
            for cut, bound in zip(cuts, bounds, strict=True)
        ]
    if basis is None or basis.terms.rule.max_error is None or len(basis.pools) > 1:
        return tuple(cuts)
    pool, given = basis.pools[0], basis.terms.rule.threshold
    proved = np.zeros(len(pool.labels.edges) + 1, bool)
    if pool.proved is not None and basis.found.filled_from is None:
        proved[:-1] = pool.proved
    marks = proved[np.searchsorted(pool.labels.edges, ranks)]
    marks &= ranks >= (-np.inf if given is None else layout.axis.flip(given))
    return tuple(
        msgspec.structs.replace(c, proved=mark)
        for c, mark in zip(cuts, marks.tolist(), strict=True)
    )


def _proof(fitted: Policy | None, rule: Rule, costs: Costs | None) -> Proof | None:
    if fitted is None or fitted.verdict is None or rule.max_error is None:
        return None
    seen = fitted.verdict.evidence
    let_through = seen.accepted_share * (seen.error_rate or 0)
    priced = price(costs, 1 - seen.accepted_share, let_through) if costs else {}
    return Proof(
        max_error=rule.max_error,
        proved=fitted.proved,
        threshold=fitted.threshold if _on_own_score(fitted) else None,
        thresholds={
            segment_name(s.key): s.threshold
            for s in fitted.segments
            if s.key and _on_own_score(fitted)
        },
        verdict=fitted.verdict,
        hours_saved=priced.get("hours_saved"),
        money_saved=priced.get("money_saved"),
    )
