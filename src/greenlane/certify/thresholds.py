"""Choose each group's threshold under the rule, among the proved ones if there is a limit."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from greenlane.certify.proof import Group, Proof
from greenlane.checks.checks import Checks
from greenlane.policy.lookup import Lookup
from greenlane.policy.schema import Evidence, Rule
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.costs import Options, within_budget
from greenlane.stats.rounding import roundest, shorten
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


def choose_rejects(proof: Proof) -> tuple[Floats, Proof]:
    """Return the rank below which each group rejects, and the proof for accepting from there up.

    All proved thresholds hold at once, so any pair will do. Rejecting goes as far as it can while
    some threshold for accepting is left.
    """
    rejects, groups, axis = np.full(len(proof.groups), -np.inf), [], proof.checks.rows.axis
    if proof.rejection is None:
        return rejects, proof
    given = np.inf if proof.rule.threshold is None else axis.flip(proof.rule.threshold)
    for at, (group, low) in enumerate(zip(proof.groups, proof.rejection.groups, strict=True)):
        strictest = (
            min(group.labels.edges[group.proved].max(), given) if group.proves_some else given
        )
        ranks = -low.labels.edges[low.proved] if low.proves_some else np.empty(0)
        if len(ranks := ranks[ranks < strictest]):
            rejects[at] = min(_just_above(proof.checks, ranks.max()), strictest)
        if group.proved is not None:
            group = replace(group, proved=group.proved & (group.labels.edges >= rejects[at]))
        groups.append(group)
    return rejects, replace(proof, groups=groups)


def _just_above(checks: Checks, rank: float) -> float:
    """Return a short number that parts the level at `rank` from the next.

    Where the top level of a grid ends is not known, so nothing is rejected then.
    """
    tally, rows = checks.everything, checks.rows
    if rows.top is not None:  # Nothing is known of a part of a band.
        return float(rows.top[rows.rank == rank].max())
    following = int(np.searchsorted(tally.edges, rank, "right"))
    if following == len(tally.edges):
        return float(np.nextafter(rank, np.inf)) if tally.is_exact else -np.inf
    stop = float(tally.edges[following])
    halfway = rank + (stop - rank) / 2
    return roundest(rank, halfway) if tally.is_exact and halfway > rank else stop


def choose(proof: Proof, risks: Risks, rejected: float = 0.0) -> Floats:
    """Return each group's threshold as a rank; infinity accepts nothing.

    `rejected` is the share of rows that needs no part of a review budget.
    """
    checks, groups, rule = proof.checks, proof.groups, proof.rule
    price = rule.review_cost and rule.error_cost and rule.review_cost / rule.error_cost
    axis = checks.rows.axis
    if not rule.has_threshold:  # The prediction sets decide.
        return np.full(len(groups), RANGES[axis.scale][0])
    if not rule.limits_accepting and rule.threshold is not None:
        return np.full(len(groups), axis.flip(rule.threshold))
    if not price and rule.review_budget is None:
        widest = np.array([_widest(group, rule, axis) for group in groups])
        if rule.cost_column is None:
            return widest
        priced = _break_even(risks, 2.0, len(groups))  # Wherever a row has a probability.
        return np.maximum(priced, widest) if rule.limits_accepting else priced
    options = [_options(checks, group, rule, risks) for group in groups]
    chosen = np.full(len(groups), np.inf)
    if price and not rule.limits_accepting:
        chosen = _break_even(risks, price, len(groups))
    elif price:
        chosen = _picked([each.cheapest(price) for each in options], options, groups, axis)
    if rule.review_budget is not None:
        least = (1 - rule.review_budget - rejected) * checks.total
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
    if rule.limits_accepting:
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
    """Return the most that can skip review under the limits, as a share of all rows."""
    rejects, proof = choose_rejects(proof)
    cuts = [_widest(group, Rule(), proof.checks.rows.axis) for group in proof.groups]
    return evidence(proof, np.array(cuts), rejects)[0].decided_share


def evidence(
    proof: Proof, cuts: Floats, rejects: Floats | None = None, *, gated: bool = True
) -> tuple[Evidence, list[Evidence]]:
    """Return what the thresholds do on the checks: over all the groups, and in each."""
    checks, groups, lines = proof.checks, proof.groups, []
    keys = checks.rows.segment_keys if len(groups) == checks.segments else [None]
    for at, (group, cut, key) in enumerate(zip(groups, cuts, keys, strict=True)):
        labels, reject = group.labels, -np.inf if rejects is None else rejects[at]
        first = int(np.searchsorted(labels.edges, cut))
        top = labels.level >= first
        counts = checks.everything.rows[group.lines].sum(), labels.rows @ top, labels.errors @ top
        weighted = labels.error_mass[first:].sum(), labels.mass[first:].sum()
        in_use = group.accepted(checks, cut, gated=gated), checks.rows_in_use(group.lines, key)
        lines.append([*counts, *weighted, *_both_ends(checks, group, cut, reject, gated), *in_use])
    overall = [*np.array(lines).sum(axis=0)[:-1], checks.rows_in_use(slice(None), None)]
    each = [_evidence(*line) for line in np.array([overall, *lines]).tolist()]
    return each[0], each[1:]


def _both_ends(checks: Checks, group: Group, cut: float, reject: float, gated: bool) -> list[float]:
    """Return the wrong mass that is accepted, in all and rejected; then all that is rejected."""
    part, amount = checks.everything.take(group.lines), checks.rows.amount
    size = part.weighted(
        np.ones(len(part.rows)) if amount is None else np.nan_to_num(amount[group.lines], posinf=0)
    )
    wrong, rows = size * part.errors * checks.error_weight, group.eligible(checks, gated=gated)
    first, last = np.searchsorted(part.edges, [cut, reject]).tolist()
    found = [wrong @ ((rows > 0) & (part.level >= first)), wrong.sum()]
    if not last:
        return [*found, 0, 0, 0]
    low = (rows > 0) & (part.level < last)
    return [*found, wrong @ low, (wrong + size * (part.rows - part.errors)) @ low, rows @ low]


def _evidence(*sums: float) -> Evidence:
    labels, accepted, errors, wrong, mass, missed, every, hits, low, rejected, passed, total = sums

    def share(part: float, whole: float) -> float | None:
        return min(max(part / whole, 0.0), 1.0) if whole else None

    return Evidence(
        labels=round(labels),
        accepted=round(accepted),
        errors=round(errors),
        error_rate=share(wrong, mass),
        accepted_share=min(passed / (total or 1), 1.0),
        errors_caught=share(every - missed, every),
        rejected_share=share(rejected, total) or 0.0,
        precision=share(hits, low),
    )
