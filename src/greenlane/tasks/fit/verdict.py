"""Say what came of a rule: the promise and what it assumes, or why not and what to do next."""

import math

import numpy as np

from greenlane import words
from greenlane.certify import sheet_verdict as worksheet_verdict
from greenlane.checks.weighting import describe_range
from greenlane.checks.worksheets.reading import SheetRows, Sheets
from greenlane.io.keys import segment_name
from greenlane.policy.schema import Evidence, Rule, Verdict
from greenlane.stats.arrays import Floats
from greenlane.stats.planning import prospects
from greenlane.stats.proof import rows_needed
from greenlane.stats.scales import Axis
from greenlane.tasks.fit.deciding import Basis
from greenlane.tasks.fit.outlook import WORTHWHILE, outlook
from greenlane.tasks.fit.proving import Pool, share_budget

_DRAW = (
    "Fitting again and again until it passes would void the promise, so settle on a number first. "
    "Or start a draw with `greenlane sample`, whose promise holds however many rounds you add."
)
_WATCH = "Keep checking a few accepted rows at random, and give them to `greenlane monitor`."


def verdict(basis: Basis, cuts: Floats, evidence: Evidence, noun: str) -> Verdict:
    """`noun` is what gets accepted: a row or a record."""
    rule, found = basis.terms.rule, basis.found
    accepts = bool(np.isfinite(cuts).any())
    if isinstance(found.rows, SheetRows) and rule.max_error is not None:
        return _of_sheets(basis, found.rows.sheets, cuts, evidence, noun)
    limit = needed = assumes = None
    if found.filled_from is not None and not accepts:
        statement = f"Every {noun} goes to review: the top scores seem never to have been checked."
        step = (
            "Check a random draw of the top scores (`greenlane sample`) and blank the rest, or "
            "state `all_checked=True` if every one really was checked."
        )
    elif not rule.has_threshold:
        statement = (
            f"Prediction sets hold the true class {words.setting(rule.set_coverage or 0)} of the "
            "time, if the labels are true, and a row is accepted when its set is one label. This "
            "is no promise about accepted rows, which may be wrong far more often."
        )
        step = "For a proved limit on accepted rows, add `max_error=2%`."
    elif rule.max_error is None:
        statement, step = _unpromised(rule, accepts, noun, found.rows.axis)
        step = " ".join([*_caveats(basis, cuts, evidence), step]) if accepts else step
    elif accepts:
        statement, assumes = _promise(basis, noun), _assumptions(basis, evidence, noun)
        step = " ".join([*_caveats(basis, cuts, evidence), *_lacking(basis), _WATCH])
    elif any(pool.proved is not None and pool.proved.any() for pool in basis.pools):
        statement, step = _declined(noun)
    else:
        limit = _provable_limit(basis)
        hopes = [
            outlook(found, pool).ceiling(rule.max_error) if len(pool.labels.edges) else 0.0
            for pool in basis.pools
        ]
        place = max(range(len(hopes)), key=lambda at: (hopes[at], basis.pools[at].units))
        why, step, needed = _obstacle(basis, basis.pools[place], sum(hopes), noun)
        name = segment_name(found.rows.segment_keys[place])
        where = f" in any segment. In {name!r}, " if len(basis.pools) > 1 else ": "
        statement = f"A {words.setting(rule.max_error)} limit cannot be proved yet{where}{why}."
        if limit is not None:
            step += f" These labels do prove a limit of {words.setting(limit)}."
        step = " ".join([*_lacking(basis), step])
    return Verdict(
        proved=accepts and rule.max_error is not None,
        statement=statement,
        assumes=assumes,
        next_step=step,
        evidence=evidence,
        provable_limit=limit,
        labels_needed=needed,
        largest_weight=_largest_weight(basis),
    )


def _declined(noun: str) -> tuple[str, str]:
    return (
        f"Every {noun} goes to review: that costs least, or fits the review budget.",
        "Drop the costs or the budget to accept all that the limit allows.",
    )


def _of_sheets(basis: Basis, sheets: Sheets, cuts: Floats, seen: Evidence, noun: str) -> Verdict:
    limit, pools = basis.terms.rule.max_error or 0, basis.pools
    accepted = sum(p.drawn.accepted(cut) for p, cut in zip(pools, cuts, strict=True) if p.drawn)
    assumes, step = None, " ".join(worksheet_verdict.next_steps(sheets, pools, limit))
    if accepted:
        statement, assumes = worksheet_verdict.pool_promise(sheets, _promise(basis, noun), accepted)
        step = " ".join([*_caveats(basis, cuts, seen), step, *[_WATCH] * sheets.future])
    elif any(pool.proved is not None and pool.proved.any() for pool in pools):
        statement, step = _declined(noun)
    else:
        why = f" ({why_not(basis, pools[0], True)})" if len(pools) == 1 else " in any segment"
        statement = f"A {words.setting(limit)} limit cannot be proved yet{why}."
    return Verdict(
        proved=accepted > 0,
        statement=statement,
        assumes=assumes,
        next_step=step,
        evidence=seen,
        provable_limit=None,  # Each limit that is tried has its own chance of being wrong.
        labels_needed=None,
        largest_weight=None,
    )


def why_not(basis: Basis, pool: Pool, calibrated: bool) -> str:
    """Return, in a few words, why a segment accepts nothing."""
    rule, labels = basis.terms.rule, pool.labels
    if basis.found.filled_from is not None:
        return "top scores seem unchecked"
    if rule.max_error is None or (pool.proved is not None and pool.proved.any()):
        return "review is the better use of money or time" if calibrated else "too few labels"
    if pool.drawn is not None:
        return worksheet_verdict.shortfall(pool, rule.max_error)
    mass, errors = np.cumsum(labels.mass[::-1]), np.cumsum(labels.error_mass[::-1])
    hopeful = (errors < rule.max_error * mass) & (mass >= 0.1 * labels.mass.sum())
    if not hopeful.any() and (pool.budget or labels.errors.sum() >= 5):
        return "too many errors"
    if pool.budget:
        return "needs more labels"
    least = rows_needed(rule.max_error, basis.terms.budget / (basis.tested + 1))
    if pool.largest_cluster is None or not pool.units:
        return f"needs {least:,}+ labels"
    clusters = labels.rows.sum() if labels.cluster is None else labels.cluster.max() + 1
    return f"needs {math.ceil(least * clusters / pool.units):,}+ clusters"


def _promise(basis: Basis, noun: str) -> str:
    rule = basis.terms.rule
    assert rule.max_error is not None
    fate = "have the event" if basis.found.rows.axis.event else "are wrong"
    scope = ""
    if basis.found.segments > 1:
        scope = " in every segment" if rule.promise == "each" else " over all segments together"
    return (
        f"With {words.setting(rule.confidence_level)} confidence, at most "
        f"{words.setting(rule.max_error)} of accepted {noun}s {fate}{scope}."
    )


def _largest_weight(basis: Basis) -> float | None:
    weight = basis.found.everything.weight
    return None if weight is None else float(weight[basis.found.trusted].max(initial=0))


def _assumptions(basis: Basis, evidence: Evidence, noun: str) -> str:
    rows = basis.found.rows
    parts = [
        "the verdicts are true",
        f"new {noun}s come from the same model and the same kind of input as the "
        f"{evidence.labels:,} checked ones",
    ]
    weight = _largest_weight(basis)
    if basis.terms.error_weight != 1:
        parts.append("the base rate given is the true one")
    elif weight is not None and basis.found.everything.max_weight is None:
        parts.append("those were drawn at random, with chances that go only by score and segment")
    elif weight is not None:
        parts.append(
            f"those were drawn at random, with no kind of {noun} weighing over {weight:.3g}"
        )
    else:
        parts.append("those were picked at random")
    sizes = [pool.largest_cluster for pool in basis.pools if pool.largest_cluster]
    if sizes:
        within = " in a segment" if len(basis.pools) > 1 else ""
        parts.append(
            f"each {' and '.join(rows.columns.cluster)} fails independently of the others "
            f"(one with over {words.count(max(sizes), 'row')}{within} is reviewed)"
        )
    return f"This assumes that {', that '.join(parts[:-1])}, and that {parts[-1]}."


def _caveats(basis: Basis, cuts: Floats, evidence: Evidence) -> list[str]:
    rule, steps = basis.terms.rule, []
    if rule.review_budget is not None and 1 - evidence.accepted_share > rule.review_budget + 1e-9:
        cause = "the limit comes first" if rule.max_error else "too little is known about some rows"
        steps.append(
            f"{words.percent(1 - evidence.accepted_share)} must be reviewed, which is over the "
            f"budget of {words.setting(rule.review_budget)}: {cause}."
        )
    if rule.threshold is not None and np.any(cuts > basis.found.rows.axis.flip(rule.threshold)):
        given = words.on_scale(rule.threshold, basis.found.rows.axis.scale)
        steps.append(f"The given {given} is not proved, so a stricter one is used.")
    if waiting := int(np.isinf(cuts).sum()):
        steps.append(
            f"{waiting:,} of {words.count(len(cuts), 'segment')} still go to review in full."
        )
    if (
        len(basis.pools) == 1
        and (basis.pools[0].largest_cluster or 3) <= 2
        and not basis.pools[0].drawn
    ):
        steps.append(
            "If the checked rows were drawn one by one from larger clusters, fit with "
            "`cluster=none`, or those will be reviewed."
        )
    return steps


def _lacking(basis: Basis) -> list[str]:
    """Point to a range with no labels, if it holds rows or lies where many scores may."""
    found = basis.found
    gaps = found.coverages[0].gaps() if found.segments == 1 else []
    if found.trusted.all():
        ceiling = np.array([gaps[-1][0] if gaps and basis.ranking is None else np.nan])
        if not found.rows.axis.risk(ceiling)[0] >= 0.01 - 1e-9:
            return []
    unseen = describe_range(found, *gaps[-1]) if gaps else "some scores"
    if found.trusted.all():
        return [f"If {unseen} occur, they need labels too: `greenlane sample` draws them."]
    return [f"Labels are lacking for {unseen}: draw some with `greenlane sample`."]


def _unpromised(rule: Rule, accepts: bool, noun: str, axis: Axis) -> tuple[str, str]:
    event = axis.event
    if rule.review_cost and rule.error_cost:
        aim = (
            f"A {noun} is accepted when its chance of {'the event' if event else 'an error'} is "
            f"below {words.setting(min(rule.review_cost / rule.error_cost, 1))} (a review at "
            f"{rule.review_cost:,.10g} against {rule.error_cost:,.10g})"
        )
        if rule.review_budget is not None:
            aim += f", or to keep reviews within {words.setting(rule.review_budget)}"
    elif rule.review_budget is not None:
        aim = f"The riskiest {noun}s are reviewed, up to {words.setting(rule.review_budget)} of all"
    else:
        given = words.on_scale(rule.threshold, axis.scale)
        aim = f"A {noun} is accepted at a score of {given} or {axis.side}"
    if not accepts:
        return f"{aim}. No {noun} is known to qualify, so all go to review.", (
            "Check more rows: a probability that low takes labels to support."
        )
    return f"{aim}. No error limit is promised.", "For a proved limit, add `max_error=2%`."


def _provable_limit(basis: Basis) -> float | None:
    terms = basis.terms
    units = np.array([pool.units for pool in basis.pools])

    def proves(limit: float) -> bool:
        budgets = share_budget(units, limit, terms.budget)
        largest = np.argsort(-units)[:20].tolist()
        return any(budgets[i] and basis.pools[i].test(limit, budgets[i]).any() for i in largest)

    return prospects.provable_limit(proves, terms.rule.max_error or 0)


def _obstacle(basis: Basis, pool: Pool, most: float, noun: str) -> tuple[str, str, int | None]:
    """Return why this pool proves nothing, the next step, and the labels that it would take.

    `most` is the share that all pools together might come to accept.
    """
    limit, labels = basis.terms.rule.max_error or 0, pool.labels
    if not len(labels.edges):
        return f"no checked {noun} is eligible", "Check some: `greenlane sample` draws them.", None
    draw = _DRAW
    budget = pool.budget or basis.terms.budget
    best = prospects.prospect(labels, limit, budget)
    rows, least = float(labels.rows.sum()), rows_needed(limit, budget)
    top = f"{'all' if best.rows == rows else 'the best'} {words.count(best.rows, noun)}"
    error = "event" if basis.found.rows.axis.event else "error"
    rate = words.rate(best.error_rate, best.errors, best.rows)
    seen = f"{words.count(best.errors, error)} ({rate})"
    few = f"only {rows:,.0f} were checked, and it takes {least:,} with no error at all"
    if labels.cluster is not None:
        clusters = int(labels.cluster.max()) + 1
        few = (
            f"it takes at least {math.ceil(least * clusters / pool.units):,} checked clusters "
            f"({', '.join(basis.found.rows.columns.cluster)}) with no error at all, "
            f"and there are {clusters:,}"
        )
        draw += " It takes one row from each cluster, which needs far fewer checks."
        if pool.units < clusters / 3:
            draw += " Or leave the few largest clusters to review, with `max_cluster_size`."
    elif pool.units < rows:
        few = f"the weighted labels are worth {pool.units:,.0f} even ones, and it takes {least:,}"
    if best.labels_needed is None:
        why = f"{'even ' * (best.rows < rows)}{top} have {seen}" + (
            f"; besides, {few}" if pool.units < least else ""
        )
        step = "More labels are unlikely to help; a better score or a looser limit would."
        if most >= WORTHWHILE:
            step = (
                f"Many more labels might let up to {words.percent(most)} skip review, and "
                "`greenlane plan` projects that. A better score or a looser limit would do more."
            )
        return why, step, None
    why = few if pool.units < least else f"{top} have {seen}, which could be luck"
    step = f"More labels may help: about {best.labels_needed:,.0f} in all if the rate holds. {draw}"
    return why, step, int(best.labels_needed)
