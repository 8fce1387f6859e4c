"""audit: does the score rank errors, is it a probability, and what would each threshold do?"""

import os
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Unpack

import msgspec
import numpy as np

from greenlane.arguments import pick, settled, vet_arguments
from greenlane.certify.proof import Proof
from greenlane.certify.rule import make_rule
from greenlane.checks.checks import Checks
from greenlane.checks.reading import read_rows, vet_rows
from greenlane.checks.screening import hidden_clusters
from greenlane.checks.weighting import weigh
from greenlane.errors import InputError
from greenlane.io.keys import segment_name
from greenlane.io.roles import Roles, several
from greenlane.io.table import Data
from greenlane.options import AuditOptions, FitOptions
from greenlane.policy.house_rules import read_amounts
from greenlane.policy.schema import Rule
from greenlane.report.wording.audit import summary_of
from greenlane.results.audit import (
    AuditFindings,
    AuditProof,
    ClassReport,
    Costs,
    Cut,
    Figures,
    Summary,
)
from greenlane.stats.arrays import Floats, Ints, sum_by
from greenlane.stats.metrics import LOG_LOSS_CLIP
from greenlane.stats.tally import Tally
from greenlane.tasks.audit.classes import class_report
from greenlane.tasks.audit.comparison import compare_scores
from greenlane.tasks.audit.examples import confident_errors, form_only_examples
from greenlane.tasks.audit.figures import Layout, figures, price, sweep
from greenlane.tasks.audit.layout import RequestedCuts
from greenlane.tasks.audit.limits import with_limits
from greenlane.tasks.audit.reasons import audit_reasons
from greenlane.tasks.fit.task import fit_checks
from greenlane.tasks.policy import Policy, as_policy
from greenlane.tasks.policy_check import FILLED_IN, Judged, check_decisions, judge, seems_filled_in
from greenlane.tasks.result import Result


class Audit(AuditFindings, Result, frozen=True, kw_only=True):
    """Whether a score ranks errors, whether it is a probability, and what each threshold does."""

    summary: Summary

    def __repr__(self) -> str:
        return self.to_text()


@vet_arguments()
def audit(
    data: Data,
    *,
    policy: Policy | str | os.PathLike[str] | None = None,
    **options: Unpack[AuditOptions],
) -> Audit:
    """Measure what a score is worth on checked rows and, given a limit, what can be proved.

    Several `score` columns are compared, and the first is audited. At one `threshold`, the limit
    is judged and classes get their precision and recall.

    Args:
        data: A path, a pandas, Polars or Arrow table, a dict of arrays, or a table of band counts.
        policy: Audit this policy's probabilities and decisions, on rows that it has not seen.
    """
    options["score"], *rivals = several(options["score"]) or (None,)
    threshold, saved = options["threshold"], None if policy is None else as_policy(policy)
    if threshold is not None and options["thresholds"] is not None:
        raise InputError("Give `threshold` or `thresholds`, not both.")
    requested = partial(
        RequestedCuts.read,
        bands=options["bands"],
        thresholds=options["thresholds"] if threshold is None else [threshold],
    )
    # Costs are only shown. One threshold is judged as `fit` would judge it, but not under a policy.
    judged_at = threshold if (options["max_error"] or options["min_recall"]) and not saved else None
    asked = {**options, "threshold": None, "review_cost": None, "error_cost": None}
    if saved:
        judged = _judge(saved, data, options, rivals)
        rows = vet_rows(judged.rows, asked | {"unit": saved.stage.unit, "scale": None}, "a policy")
    else:
        whole = bool(rivals or options["show_rows"]) or isinstance(options["error_cost"], str)
        judged, rows = None, read_rows(data, asked, cuts=lambda x: requested(x).cuts, whole=whole)
    rule, cuts = (
        make_rule(asked | {"threshold": judged_at}, rows),
        requested(rows.axis).suited_to(rows),
    )
    level, notes = rule.confidence_level, list[str]()
    weighed = partial(
        weigh,
        cuts=cuts.cuts,
        # Under a policy the scores are its probabilities, on which no office draws a line.
        all_checked=options["all_checked"] or bool(saved),
        pooled=saved.stage.pooled if saved and saved.rule else rule.promise == "overall",
    )
    worst, sure = weighed(rows), rows.settled()
    checks = worst if sure is rows else weighed(sure)
    if doubted := bool(
        saved and judged and not options["all_checked"] and seems_filled_in(saved.stage, judged)
    ):
        notes.append(FILLED_IN)

    fitted = proof = tried = None
    if saved and judged and saved.rule:
        held = msgspec.structs.replace(
            rule if rule.has_limit else saved.rule, confidence_level=level
        )
        held = msgspec.structs.replace(held, amount=held.amount or saved.rule.amount)
        tried = check_decisions(
            saved.stage, checks, judged.accepted, held.rate_limit, level, worst, doubted=doubted
        )
        tried = with_limits(tried, saved.stage, held, worst, judged, doubted=doubted)
    elif rule.has_limit or rows.parts.side:
        fitted, proof = _fit(worst, rule, options)
    if not fitted and (doubt := hidden_clusters(rows.parts)):
        if tried and tried.status in ("proved", "broken"):
            raise InputError(doubt[1])
        notes.append(doubt[1])
    own_score = fitted is not None and fitted.stage.on_own_score

    costs = _costs(checks, options)
    if isinstance(options["error_cost"], str):
        notes.append("Each error is priced here at the mean `error_cost` of the checked errors.")
    layout, curve = cuts.layout(
        checks, level, costs, fitted.threshold if fitted and own_score else None
    )
    overall = figures(checks.tally, layout)
    marked = partial(
        _marked,
        layout=layout,
        proof=proof if own_score else None,
        worst=None if worst is checks else worst,
    )
    inner, parts = replace(layout, covered=1.0), rows.parts
    of_parts = weighed(parts.settled(), all_checked=True) if rows.records else None
    # With whole records, a `by` that varies within them can only describe their parts.
    segmented = of_parts if of_parts and rows.record_parts and rows.record_parts.kinds else checks
    findings = AuditFindings(
        **msgspec.structs.asdict(msgspec.structs.replace(overall, sweep=marked(overall.sweep))),
        reasons=audit_reasons(overall),
        columns=rows.columns,
        scale=rows.axis.scale,
        unit="cluster" if rows.records else "row",
        confidence_level=level,
        log_loss_clip=LOG_LOSS_CLIP,
        unchecked=round(checks.everything.unchecked.sum()),
        skipped=rows.skipped,
        form_only=None if rows.form_only is None else len(rows.form_only),
        form_errors=None if rows.form_errors is None else len(rows.form_errors),
        notes=(*checks.notes, *notes),
        costs=costs,
        sweep_given=cuts.thresholds is not None,
        curve=marked(sweep(checks.tally, layout, curve)),
        proof=_proof(fitted, costs),
        policy=tried,
        segments=_segments(segmented, inner, layout.covered),
        periods=_each(
            checks.tally,
            checks.tally.period,
            dict.fromkeys(rows.period_names, inner),
            layout.covered,
        ),
        parts=figures(of_parts.tally, replace(inner, costs=None)) if of_parts else None,
        classes=_by_class(
            of_parts or checks, cuts, judged if tried else None, fitted, level, options
        ),
        side_columns=fitted.stage.side_columns if fitted else None,
        comparison=compare_scores(rows, several(rivals), options, level) if rivals else (),
        confident_errors=confident_errors(parts) if options["show_rows"] else (),
        form_only_examples=form_only_examples(parts) if options["show_rows"] else (),
    )
    return Audit(**msgspec.structs.asdict(findings), summary=summary_of(findings))


def _judge(policy: Policy, data: Data, options: AuditOptions, rivals: Sequence[object]) -> Judged:
    if options["unit"] not in (None, policy.stage.unit):
        raise InputError("`unit` is settled by the `policy`. Leave it out.")
    if rivals:
        raise InputError(
            "A `policy` reads one `score` column, so others cannot be compared with it."
        )
    return judge(policy.router, data, pick(options, Roles))


def _fit(checks: Checks, rule: Rule, options: AuditOptions) -> tuple[Policy, Proof]:
    """Fit as `fit` does, but calibrate only where the answers depend on it."""
    rows = checks.rows
    if rule.threshold is not None:  # It cuts the model's own score.
        parts = rows.record_parts and replace(rows.record_parts, rows=replace(rows.parts, side=()))
        checks = replace(checks, rows=replace(rows, side=(), classes=None, record_parts=parts))
    how = {"method": "auto" if checks.rows.classes else "none", "seed": options["seed"]}
    return fit_checks(checks, rule, settled(how, FitOptions), describe=False)


def _by_class(
    checks: Checks,
    cuts: RequestedCuts,
    judged: Judged | None,
    fitted: Policy | None,
    level: float,
    options: AuditOptions,
) -> ClassReport | None:
    """Accept at the one threshold given, else as the policy or the proof does, else every row."""
    rows, outputs, threshold = checks.rows, checks.rows.classes, None
    if outputs is None:
        return None
    accepted, proved = (
        np.ones(len(rows.rank), bool),
        fitted and fitted.verdict and fitted.verdict.proved,
    )
    if cuts.thresholds is not None and len(cuts.thresholds) == 1:
        threshold = float(cuts.thresholds[0])
        accepted = rows.rank >= threshold
    elif judged is not None:
        accepted = judged.accepted[rows.positions]
    elif fitted and proved and fitted.stage.on_own_score and not (rows.records or rows.apart):
        least = np.array(
            [np.inf if s.threshold is None else s.threshold for s in fitted.stage.segments]
        )
        threshold = fitted.threshold
        accepted = rows.rank >= least[0 if rows.segment is None else rows.segment]
    elif fitted and proved:
        roles = pick(options, Roles) | {"labels": None, "using": None}
        judged = judge(fitted.router, rows.table, roles)
        outputs, accepted = judged.rows.classes or outputs, judged.accepted[rows.positions]
    return class_report(outputs, checks, accepted, threshold, level)


def _costs(checks: Checks, options: AuditOptions) -> Costs | None:
    seconds, rate, review = options["seconds"], options["hourly_rate"], options["review_cost"]
    if rate is not None:
        if seconds is None:
            raise InputError(
                "`hourly_rate` needs the time that one review takes, as in `seconds=30`."
            )
        if review is not None:
            raise InputError("`hourly_rate` and `review_cost` both price a review. Drop one.")
        review = seconds * rate / 3600
    if isinstance(cost := options["error_cost"], str):
        cost = _mean_cost(checks, cost)
    if seconds is None and review is None and cost is None:
        return None
    return Costs(rows=checks.total, seconds=seconds, review_cost=review, error_cost=cost)


def _mean_cost(checks: Checks, column: str) -> float | None:
    """Return what the checked errors cost on average."""
    rows, weight = checks.rows, checks.row_weights()
    cost = read_amounts(rows.table, rows.table.column(column).name)[0][rows.positions]
    mass = (rows.wrong & np.isfinite(cost)) * (1.0 if weight is None else weight)
    return float(mass @ np.nan_to_num(cost, posinf=0) / mass.sum()) if mass.any() else None


def _segments(checks: Checks, layout: Layout, covered: float) -> dict[str, Figures]:
    keys, segment = checks.rows.segment_keys, checks.everything.segment
    if segment is None:
        return {}
    scored = sum_by(segment, checks.population, len(keys)).tolist()
    layouts = {
        segment_name(key): replace(layout, covered=rows / (rows + checks.unscored[key] or 1))
        for key, rows in zip(keys, scored, strict=True)
    }
    segments = _each(checks.tally, checks.tally.segment, layouts, covered)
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


def _marked(
    cuts: Sequence[Cut], layout: Layout, proof: Proof | None, worst: Checks | None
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
    if proof is None or proof.limit is None or len(proof.groups) > 1:
        return tuple(cuts)
    group, given = proof.groups[0], proof.rule.threshold
    proved = np.zeros(len(group.labels.edges) + 1, bool)
    if group.proved is not None and proof.checks.filled_from is None:
        proved[:-1] = group.proved
    marks = proved[np.searchsorted(group.labels.edges, ranks)]
    marks &= ranks >= (-np.inf if given is None else layout.axis.flip(given))
    return tuple(
        msgspec.structs.replace(c, proved=mark)
        for c, mark in zip(cuts, marks.tolist(), strict=True)
    )


def _proof(fitted: Policy | None, costs: Costs | None) -> AuditProof | None:
    if fitted is None or fitted.verdict is None or not (fitted.rule and fitted.rule.has_limit):
        return None
    seen = fitted.verdict.evidence
    let_through = seen.accepted_share * (seen.error_rate or 0)
    priced = price(costs, 1 - seen.decided_share, let_through) if costs else {}
    return AuditProof(
        max_error=fitted.rule.max_error,
        rule=fitted.rule,
        proved=fitted.proved,
        threshold=fitted.threshold if fitted.stage.on_own_score else None,
        thresholds={
            segment_name(s.key): s.threshold
            for s in fitted.stage.segments
            if s.key and fitted.stage.on_own_score
        },
        verdict=fitted.verdict,
        hours_saved=priced.get("hours_saved"),
        money_saved=priced.get("money_saved"),
    )
