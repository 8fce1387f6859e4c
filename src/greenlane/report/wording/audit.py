"""The words for an audit's two verdicts."""

from greenlane.report.wording import Speaker
from greenlane.report.wording.verdict import limit_name
from greenlane.results.audit import AuditFindings, Band, PolicyCheck, Summary
from greenlane.words import count, if_backwards, money, on_scale, percent, score, score_range

TEMPLATES = {
    "no_errors": "Cannot tell: there are no {error}s to rank.",
    "only_errors": "Cannot tell: there is nothing but {error}s. A blank means not checked.",
    "too_few": "Cannot tell yet: {rows:count check} are too few.",
    "backwards": "No, it runs backwards: the {error}s are where the score says they are not. "
    "{remedy}",
    "none": "No. Reviewing the {end} scores finds no more {error}s than picking at random.",
    "strong": "Yes, very well.",
    "good": "Yes.",
    "weak": "Only a little.",
    "quarter_catches": "Reviewing the {end} quarter catches {caught:percent} of the {error}s.",
    "share_catches": "Reviewing the {end} {share:percent} catches {caught:percent} of the "
    "{error}s.",
    "no_claim": "It makes no claim: a raw score is not a probability. `greenlane fit` gives it "
    "one.",
    "average": "On average it says {says:percent}, and {0}.",
    "seen": "{seen:percent} are right",
    "too_few_for_gap": "Cannot tell yet: there are too few checks to rule out a large gap.",
    "plausible": "Yes, as far as these checks show.",
    "too high": "is over-confident",
    "too low": "is under-confident",
    "mixed": "is too high in some bands and too low in others",
    "off_by": "No, it {0} by {gap:points} points.",
    "off_in_band": "No, it {0}. From {band:band}, {1}.",
    "off_in_band_claiming": "No, it {0}. From {band:band}, it says {says:percent} and {1}.",
}
_OF_EVENTS = {
    "seen": "the event came in {seen:percent}",
    "too high": "overstates the risk",
    "too low": "understates the risk",
}
_SHOWN_LIMITS, _SHOWN_BROKEN = 8, 5
CORRECTED = (
    "These figures are about the policy's corrected probabilities. Those are not the scores in the "
    "file, and none of them is a threshold."
)


def band_name(band: Band, audit: AuditFindings) -> str:
    if audit.is_corrected:  # Written so that it cannot be taken for a score.
        return f"{percent(band.low)} to {percent(band.high)} likely"
    return score_range(band.low, band.high, audit.scale)


def judged(audit: AuditFindings) -> str:
    """Name the number whose ranking and calibration the audit measured."""
    return "the policy's probability" if audit.is_corrected else "the score"


def step_after_check(check: PolicyCheck, noun: str) -> str:
    if check.status is None:
        return "To test it against a limit, add `max_error=2%`."
    if check.status == "broken":
        return f"Go back to reviewing these {noun}s, and run `greenlane fit` on fresh checks."
    return f"Keep checking accepted {noun}s at random, and give them to `greenlane monitor`."


def broken_in(check: PolicyCheck) -> str:
    names = [name for name, each in check.segments.items() if each.status == "broken"]
    rest = len(names) - _SHOWN_BROKEN
    return ", ".join(names[:_SHOWN_BROKEN]) + f" and {rest:,} more" * (rest > 0)


def loss_of(saved: float | None, audit: AuditFindings) -> str:
    """Return what to do about a rule that loses money, or nothing if it does not."""
    if not (saved and saved < 0 and (costs := audit.costs)):
        return ""
    text = f"This rule loses {money(-saved)}, as its errors cost more than the reviews it saves. "
    curves = list(audit.curves.values()) or [audit.curve]
    marked = any(cut.proved is not None for curve in curves for cut in curve)
    gains = (
        [x for x in curve if x.proved is not False and (x.money_saved or 0) > 0] for curve in curves
    )
    best = [max(cuts, key=lambda cut: cut.money_saved or 0) for cuts in gains if cuts]
    kind = "proved threshold" if marked else "threshold"
    if not best:
        return text + f"No {kind} that was tried saves money, so reviewing everything is cheaper."
    where = f"{on_scale(best[0].threshold, audit.scale)} and {audit.axis.side}"
    some = 0 < len(audit.curves) < len(audit.segments)
    each = f"each of the {len(audit.curves)} largest segments" if some else "each segment"
    where = f"in {each} together" if audit.curves else f"is {where}, which"
    return text + (
        f"The best {kind} {where} saves {money(sum(cut.money_saved or 0 for cut in best))}. "
        f"To choose by money, give `greenlane fit` also "
        f"`review_cost={score(costs.review_cost, 4)}` and "
        f"`error_cost={score(costs.error_cost, 4)}`."
    )


def limit_lines(check: PolicyCheck) -> list[str]:
    """Say how each limit fares, the worst first and no more than a screen holds."""
    lines, order = [], ("broken", "undecided", "proved")
    limits = sorted(check.limits, key=lambda each: order.index(each.status))
    for each in limits[:_SHOWN_LIMITS]:
        where = "" if each.segment is None else f" in {each.segment!r}"
        seen = f"{percent(each.rate)} here, and at most {percent(each.upper)}"
        if each.among in ("errors", "rejected"):
            rate = None if each.rate is None else 1 - each.rate
            seen = f"{percent(rate)} here, and at least {percent(1 - each.upper)}"
        lines.append(f"The {limit_name(each.among, each.bound)}{where} is {each.status}: {seen}.")
    if rest := [each.status for each in limits[_SHOWN_LIMITS:]]:
        counts = ", ".join(f"{rest.count(name):,} {name}" for name in order if name in rest)
        lines.append(f"That leaves {count(len(rest), 'limit')}: {counts}.")
    return lines


def summary_of(audit: AuditFindings) -> Summary:
    axis = audit.axis
    speaker = Speaker(
        TEMPLATES | _OF_EVENTS if axis.event else TEMPLATES,
        axis,
        end="lowest" if axis.sign > 0 else "highest",
        remedy=if_backwards(axis),
    )
    return Summary(**{name: speaker.paragraph(each) for name, each in audit.reasons.items()})
