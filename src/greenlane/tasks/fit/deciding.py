"""Settle which ranking a rule acts on, the score's own or a learnt one, and prove what it can."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from greenlane import settings
from greenlane.checks.rows import Rows
from greenlane.checks.weighting import Study
from greenlane.checks.worksheets.reading import SheetRows
from greenlane.errors import InputError
from greenlane.policy.schema import Change, Ranking, Rule, SideColumns
from greenlane.result import defined
from greenlane.stats.metrics import auroc_terms
from greenlane.stats.scales import Scale
from greenlane.tasks.fit.choosing import choose, evidence
from greenlane.tasks.fit.learning import learn
from greenlane.tasks.fit.proving import Pool, Terms, pools
from greenlane.tasks.units import Units, by_columns


@dataclass(frozen=True, kw_only=True)
class Basis:
    """The study that thresholds and calibration refer to, and its pools."""

    found: Study
    pools: Sequence[Pool]
    terms: Terms
    ranking: Ranking | None = None
    side_columns: SideColumns | None = None

    @cached_property
    def tested(self) -> int:
        """The pools that had enough labels to be given a share of the budget."""
        return sum(bool(pool.budget) for pool in self.pools)


def make_rule(
    scale: Scale,
    *,
    segmented: bool,
    event: bool = False,
    max_error: settings.Share | None = None,
    confidence_level: settings.Share = 0.95,
    promise: str = "each",
    review_cost: float | None = None,
    error_cost: float | None = None,
    review_budget: settings.Share | None = None,
    threshold: settings.Share | None = None,
    set_coverage: settings.Share | None = None,
) -> Rule:
    """Return the rule that these settings ask for, or say which of them do not go together."""
    overall = settings.choice("promise", promise, ("each", "overall")) == "overall"
    rule = Rule(
        max_error=settings.share("max_error", max_error),
        confidence_level=settings.share("confidence_level", confidence_level),
        promise="overall" if overall else "each",
        review_cost=settings.amount("review_cost", review_cost),
        error_cost=settings.amount("error_cost", error_cost),
        review_budget=settings.share("review_budget", review_budget, ends=True),
        threshold=None
        if threshold is None
        else settings.cut("threshold", threshold, scale, event=event),
        set_coverage=settings.share("set_coverage", set_coverage),
    )
    if rule.confidence_level < 0.5:
        raise InputError(
            f"`confidence_level={confidence_level}` is below one half, which proves nothing. "
            "For the usual level, type `confidence_level=95%`."
        )
    if (review_cost is None) != (error_cost is None):
        raise InputError("A rule by cost needs both `review_cost` and `error_cost`.")
    if threshold is not None and (review_cost is not None or review_budget is not None):
        other = "review_budget" if review_cost is None else "review_cost"
        raise InputError(f"`threshold` and `{other}` both set the threshold. Drop one.")
    if overall and (max_error is None or not segmented):
        raise InputError(
            "`promise=overall` pools the segments' promise. It needs `by` and `max_error`."
        )
    return rule


def make_terms(rows: Rows, rule: Rule, max_cluster_size: int | None) -> Terms:
    if isinstance(rows, SheetRows):
        if rows.sheets.design.band and rule.threshold is not None and rule.max_error is None:
            raise InputError(
                "`threshold` alone would accept rows outside the worksheets' band, of which they "
                "say nothing. Add `max_error`."
            )
        rows.sheets.refuse(
            promise=rule.promise == "overall",
            max_cluster_size=max_cluster_size is not None,
            set_coverage=rule.set_coverage is not None,
            review_budget=rule.review_budget is not None and rows.sheets.design.band is not None,
        )
    if max_cluster_size is not None:
        max_cluster_size = settings.whole("max_cluster_size", max_cluster_size, 1)
        if rows.cluster is None or rule.max_error is None:
            raise InputError("`max_cluster_size` needs `cluster` and `max_error`, with `unit=row`.")
    if rule.threshold is not None:
        rows.refuse_inside_band("threshold", rule.threshold)
    return Terms(rule=rule, budget=1 - rule.confidence_level, max_cluster_size=max_cluster_size)


def settle(units: Units, found: Study, terms: Terms, rng: np.random.Generator) -> Basis:
    """Use side columns if they help. Both rankings are tried, so each gets half of the budget."""
    rule, parts = terms.rule, units.parts
    if parts.side and rule.threshold is not None:
        raise InputError(
            "`threshold` cuts the model's own score, which `using` replaces. Drop one."
        )
    side = list(parts.side)
    if side or (rule.threshold is None and (rule.promise == "overall" or units.kinds)):
        side += [each for each in by_columns(parts) if each.column not in parts.columns.using]
    if side and parts.count is not None:
        raise InputError(
            f"`{'using' if parts.side else 'promise=overall'}` learns from the rows themselves. "
            "Load the checked rows into memory first."
        )
    proving = rule.max_error is not None
    learnt = learn(units, found, side, for_proof=proving, rng=rng) if side else None
    if learnt is None:
        unused = side and _compare([each.column for each in side], found, None, None, used=False)
        return Basis(
            found=found, pools=pools(found, terms), terms=terms, side_columns=unused or None
        )
    terms = replace(terms, budget=terms.budget / 2)
    own = Basis(found=found, pools=pools(found, terms), terms=terms)
    other = Basis(
        found=learnt.found,
        pools=pools(learnt.found, terms, learnt.untaught if proving else None),
        terms=terms,
        ranking=learnt.ranking,
    )
    shares = (widest_share(own), widest_share(other)) if proving else None
    used = learnt.helps and (shares is None or shares[1] >= shares[0])
    figures = _compare([each.column for each in side], found, learnt.found, shares, used=used)
    return replace(other if used else own, side_columns=figures)


def widest_share(basis: Basis) -> float:
    widest = choose(basis.found, basis.pools, Rule(max_error=basis.terms.rule.max_error), None)
    return evidence(basis.found, basis.pools, widest, gated=True)[0].accepted_share


def _compare(
    columns: list[str],
    own: Study,
    learnt: Study | None,
    shares: tuple[float, float] | None,
    *,
    used: bool,
) -> SideColumns:
    before, after = (
        defined(auroc_terms(each.tally)[0]) if each else None for each in (own, learnt)
    )
    return SideColumns(
        columns=tuple(columns),
        used=used,
        auroc=Change(before=before, after=after),
        accepted_share=shares and Change(before=shares[0], after=shares[1]),
    )
