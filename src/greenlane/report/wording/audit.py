"""The words for an audit's two verdicts."""

from greenlane.report.wording import Speaker
from greenlane.report.wording.verdict import limit_name
from greenlane.results.audit import AuditFindings, PolicyCheck, Summary
from greenlane.words import if_backwards, percent

TEMPLATES = {
    "no_errors": "Cannot tell: there are no {error}s to rank.",
    "only_errors": "Cannot tell: there is nothing but {error}s. A blank means not checked.",
    "too_few": "Cannot tell yet: {rows:count label} are too few.",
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
    "too_few_for_gap": "Cannot tell yet: there are too few labels to rule out a large gap.",
    "plausible": "Yes, as far as these labels show.",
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


def limit_lines(check: PolicyCheck) -> list[str]:
    """Say how each limit fares, the worst first and no more than a screen holds."""
    lines, order = [], ("broken", "undecided", "proved")
    for each in sorted(check.limits, key=lambda each: order.index(each.status))[:8]:
        where = "" if each.segment is None else f" in {each.segment!r}"
        seen = f"{percent(each.rate)} here, and at most {percent(each.upper)}"
        if each.among in ("errors", "rejected"):
            rate = None if each.rate is None else 1 - each.rate
            seen = f"{percent(rate)} here, and at least {percent(1 - each.upper)}"
        lines.append(f"The {limit_name(each.among, each.bound)}{where} is {each.status}: {seen}.")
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
