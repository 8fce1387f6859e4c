"""Choose each pool's threshold under the rule, among the proved ones if there is a limit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenlane.checks.weighting import Study
from greenlane.checks.worksheets.reading import SheetRows
from greenlane.policy.lookup import Lookup
from greenlane.policy.schema import Evidence, Rule
from greenlane.result import defined
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.costs import Options, within_budget
from greenlane.stats.rounding import shorten
from greenlane.stats.scales import RANGES, Axis
from greenlane.stats.tally import Tally
from greenlane.tasks.fit.proving import Pool


@dataclass(frozen=True, slots=True)
class Risks:
    """The chance of an error that the policy will give. NaN where it is not to be relied on."""

    axis: Axis
    lookup: Lookup
    reliable: Bools  # Per segment: where there is no table, the score's own claim is taken.

    def many(self, rank: Floats, segment: Ints | int) -> Floats:
        chance = self.lookup.many(self.axis.flip(rank), segment)
        risk = chance if self.axis.event else 1 - chance
        return np.where(np.isnan(risk) & self.reliable[segment], self.axis.risk(rank), risk)


def choose(found: Study, pools: Sequence[Pool], rule: Rule, risks: Risks | None) -> Floats:
    """Return each pool's threshold as a rank; infinity accepts nothing."""
    price = rule.review_cost and rule.error_cost and rule.review_cost / rule.error_cost
    axis = found.rows.axis
    if not rule.has_threshold:  # The prediction sets decide.
        return np.zeros(len(pools))
    if rule.max_error is None and rule.threshold is not None:
        return np.full(len(pools), axis.flip(rule.threshold))
    if not price and rule.review_budget is None:
        return np.array([_widest(pool, rule, axis) for pool in pools])
    assert risks is not None
    options = [_options(found, pool, rule, risks) for pool in pools]
    chosen = np.full(len(pools), np.inf)
    if price and rule.max_error is None:
        chosen = _break_even(risks, price, len(pools))
    elif price:
        chosen = _picked([each.cheapest(price) for each in options], options, pools, axis)
    if rule.review_budget is not None:
        least = (1 - rule.review_budget) * found.total
        if sum(accepted_mass(found, p, cut) for p, cut in zip(pools, chosen, strict=True)) < least:
            chosen = np.minimum(
                chosen, _picked(within_budget(options, least), options, pools, axis)
            )
    return chosen


def _widest(pool: Pool, rule: Rule, axis: Axis) -> float:
    if pool.proved is None or not pool.proved.any():
        return np.inf
    level = int(pool.proved.argmax())
    if level == 0 and rule.threshold is not None and _reaches(pool, axis.flip(rule.threshold)):
        return axis.flip(rule.threshold)
    return _readable(pool.labels, float(pool.labels.edges[level]), axis)


def _reaches(pool: Pool, cut: float) -> bool:
    """Return whether the labels go down to `cut`, give or take the spacing of the lowest ten."""
    edges, rows = pool.labels.edges, np.cumsum(pool.labels.by_level(pool.labels.rows))
    tenth = edges[min(int(np.searchsorted(rows, 10)), len(edges) - 1)]
    return pool.reaches or bool(edges[0] - cut <= 3 * (tenth - edges[0]))


def _readable(tally: Tally, rank: float, axis: Axis) -> float:
    """Return a short number that accepts the same checked rows as `rank` does."""
    if np.isinf(rank) or not tally.is_exact:
        return rank
    below = int(np.searchsorted(tally.edges, rank)) - 1
    above = float(tally.edges[below]) if below >= 0 else -np.inf
    size = min(abs(rank), 1 - abs(rank)) if axis.is_probability else abs(rank)
    if len(tally.edges) > 1:
        size = min(size, float(tally.edges[-1] - tally.edges[0]))
    return shorten(rank, above, size / 10) if size > 0 else rank


def _options(found: Study, pool: Pool, rule: Rule, risks: Risks) -> Options:
    part = found.everything.take(pool.lines)
    mass = found.population[pool.lines] * found.trusted[pool.lines]
    mass = mass if pool.fits is None else mass * pool.fits
    risk = risks.many(part.centers[part.level], 0 if part.segment is None else part.segment)
    known = ~np.isnan(risk)
    level_mass = part.by_level(mass)
    thresholds = part.edges[level_mass > 0]
    if rule.max_error is not None:
        thresholds = pool.labels.edges[pool.proved] if pool.proved is not None else thresholds[:0]
    if not known.any() and (rule.review_cost or len(part.level) < len(found.everything.level)):
        thresholds = thresholds[:0]  # Without a probability it can be neither priced nor compared.
    return Options.at(
        thresholds, part.edges, level_mass, part.by_level(mass * np.where(known, risk, 1))
    )


def _picked(picks: list[int], options: list[Options], pools: Sequence[Pool], axis: Axis) -> Floats:
    cuts = [float(each.thresholds[pick]) for each, pick in zip(options, picks, strict=True)]
    return np.array(
        [
            cut if pool.proved is None else _readable(pool.labels, cut, axis)
            for pool, cut in zip(pools, cuts, strict=True)
        ]
    )


def _break_even(risks: Risks, price: float, segments: int) -> Floats:
    """Return each segment's lowest rank whose risk is below `price`, to the last bit."""
    ends = sorted(risks.axis.flip(end) for end in RANGES[risks.axis.scale])
    segment = np.arange(segments)
    low, high = np.full(segments, ends[0]), np.full(segments, ends[1])
    price *= 1 - 1e-12  # So that 1 - 0.9875 is not taken to be below 1.25%.
    nowhere, everywhere = ~(risks.many(high, segment) < price), risks.many(low, segment) < price
    for _ in range(130):
        middle = (low + high) / 2
        safe = risks.many(middle, segment) < price
        low, high = np.where(safe, low, middle), np.where(safe, middle, high)
    return np.select([nowhere, everywhere], [np.inf, ends[0]], high)


def accepted_mass(found: Study, pool: Pool, threshold: float, *, gated: bool = True) -> float:
    """Return the rows in use, checked or not, that the threshold accepts in this pool."""
    tally = found.everything
    accepted = tally.level[pool.lines] >= np.searchsorted(tally.edges, threshold)
    if gated:
        accepted &= found.trusted[pool.lines]
    if pool.fits is not None:
        accepted &= pool.fits
    return float(found.population[pool.lines] @ accepted)


def evidence(
    found: Study, pools: Sequence[Pool], cuts: Floats, *, gated: bool
) -> tuple[Evidence, list[Evidence]]:
    """Return the evidence over all the pools, and for each."""
    figures = np.zeros((len(pools), 7))
    for line, pool, cut in zip(figures, pools, cuts, strict=True):
        labels = pool.labels
        first = int(np.searchsorted(labels.edges, cut))
        top = labels.level >= first
        line[:3] = found.everything.rows[pool.lines].sum(), labels.rows @ top, labels.errors @ top
        line[3:5] = labels.error_mass[first:].sum(), labels.mass[first:].sum()
        line[5:] = accepted_mass(found, pool, cut, gated=gated), found.population[pool.lines].sum()
        if pool.drawn is not None:
            line[5] = pool.drawn.accepted(cut)
    overall = figures.sum(axis=0)
    overall[6] = found.total
    keys = found.rows.segment_keys
    figures[:, 6] += [found.unscored[key] for key in keys] if len(keys) == len(pools) else 0
    if isinstance(found.rows, SheetRows):  # Shares are of all rows, also those outside a band.
        figures[:, 6] = [found.rows.sheets.scored[key] for key in found.rows.segment_keys]
        overall[6] = found.rows.sheets.design.scored
    each = [
        Evidence(
            labels=round(labels),
            accepted=round(accepted),
            errors=round(errors),
            error_rate=defined(min(wrong / mass, 1) if mass else np.nan),
            accepted_share=min(passed / (total or 1), 1.0),
        )
        for labels, accepted, errors, wrong, mass, passed, total in [
            overall.tolist(),
            *figures.tolist(),
        ]
    ]
    return each[0], each[1:]
