"""Choose each group's threshold under the rule, among the proved ones if there is a limit."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from greenlane.certify.proof import Group, Proof
from greenlane.checks.checks import Checks
from greenlane.policy.lookup import Lookup
from greenlane.policy.schema import Evidence, Rule
from greenlane.record import defined
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.costs import Options, within_budget
from greenlane.stats.rounding import shorten
from greenlane.stats.scales import RANGES, Axis
from greenlane.stats.tally import Tally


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


def choose(proof: Proof, risks: Risks) -> Floats:
    """Return each group's threshold as a rank; infinity accepts nothing."""
    checks, groups, rule = proof.checks, proof.groups, proof.rule
    price = rule.review_cost and rule.error_cost and rule.review_cost / rule.error_cost
    axis = checks.rows.axis
    if not rule.has_threshold:  # The prediction sets decide.
        return np.full(len(groups), RANGES[axis.scale][0])
    if rule.max_error is None and rule.threshold is not None:
        return np.full(len(groups), axis.flip(rule.threshold))
    if not price and rule.review_budget is None:
        return np.array([_widest(group, rule, axis) for group in groups])
    options = [_options(checks, group, rule, risks) for group in groups]
    chosen = np.full(len(groups), np.inf)
    if price and rule.max_error is None:
        chosen = _break_even(risks, price, len(groups))
    elif price:
        chosen = _picked([each.cheapest(price) for each in options], options, groups, axis)
    if rule.review_budget is not None:
        least = (1 - rule.review_budget) * checks.total
        if (
            sum(each.accepted(checks, cut) for each, cut in zip(groups, chosen, strict=True))
            < least
        ):
            chosen = np.minimum(
                chosen, _picked(within_budget(options, least), options, groups, axis)
            )
    return chosen


def _widest(group: Group, rule: Rule, axis: Axis) -> float:
    if group.proved is None or not group.proved.any():
        return np.inf
    level = int(group.proved.argmax())
    if level == 0 and rule.threshold is not None and _reaches(group, axis.flip(rule.threshold)):
        return axis.flip(rule.threshold)
    return _readable(group.labels, float(group.labels.edges[level]), axis)


def _reaches(group: Group, cut: float) -> bool:
    """Return whether the labels go down to `cut`, give or take the spacing of the lowest ten."""
    edges, rows = group.labels.edges, np.cumsum(group.labels.by_level(group.labels.rows))
    tenth = edges[min(int(np.searchsorted(rows, 10)), len(edges) - 1)]
    return group.reaches or bool(edges[0] - cut <= 3 * (tenth - edges[0]))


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


def _options(checks: Checks, group: Group, rule: Rule, risks: Risks) -> Options:
    part = checks.everything.take(group.lines)
    mass = group.eligible(checks)
    risk = risks.many(part.centers[part.level], 0 if part.segment is None else part.segment)
    known = ~np.isnan(risk)
    level_mass = part.by_level(mass)
    thresholds = part.edges[level_mass > 0]
    if rule.max_error is not None:
        thresholds = (
            group.labels.edges[group.proved] if group.proved is not None else thresholds[:0]
        )
    if not known.any() and (rule.review_cost or len(part.level) < len(checks.everything.level)):
        thresholds = thresholds[:0]  # Without a probability it can be neither priced nor compared.
    return Options.at(
        thresholds, part.edges, level_mass, part.by_level(mass * np.where(known, risk, 1))
    )


def _picked(
    picks: list[int], options: list[Options], groups: Sequence[Group], axis: Axis
) -> Floats:
    cuts = [float(each.thresholds[pick]) for each, pick in zip(options, picks, strict=True)]
    return np.array(
        [
            cut if group.proved is None else _readable(group.labels, cut, axis)
            for group, cut in zip(groups, cuts, strict=True)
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


def widest_share(proof: Proof) -> float:
    """Return the most that can be accepted under the limit, as a share of all rows."""
    cuts = [_widest(group, Rule(), proof.checks.rows.axis) for group in proof.groups]
    return evidence(proof, np.array(cuts))[0].accepted_share


def evidence(proof: Proof, cuts: Floats, *, gated: bool = True) -> tuple[Evidence, list[Evidence]]:
    """Return what the thresholds do on the checks: over all the groups, and in each."""
    checks, groups, lines = proof.checks, proof.groups, []
    keys = checks.rows.segment_keys if len(groups) == checks.segments else [None]
    for group, cut, key in zip(groups, cuts, keys, strict=True):
        labels = group.labels
        first = int(np.searchsorted(labels.edges, cut))
        top = labels.level >= first
        counts = checks.everything.rows[group.lines].sum(), labels.rows @ top, labels.errors @ top
        weighted = labels.error_mass[first:].sum(), labels.mass[first:].sum()
        in_use = group.accepted(checks, cut, gated=gated), checks.rows_in_use(group.lines, key)
        lines.append([*counts, *weighted, *in_use])
    overall = [*np.array(lines).sum(axis=0)[:-1], checks.rows_in_use(slice(None), None)]
    each = [
        Evidence(
            labels=round(labels),
            accepted=round(accepted),
            errors=round(errors),
            error_rate=defined(min(wrong / mass, 1) if mass else np.nan),
            accepted_share=min(passed / (total or 1), 1.0),
        )
        for labels, accepted, errors, wrong, mass, passed, total in np.array(
            [overall, *lines]
        ).tolist()
    ]
    return each[0], each[1:]
