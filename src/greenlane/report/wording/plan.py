"""The words for a plan."""

from typing import Any

from greenlane.report.wording import Speaker, verdict
from greenlane.results.plan import PlanFindings
from greenlane.stats.scales import Axis

_COST = "Cost: {checks:,} x {seconds:g} s / 3,600 = {hours:,.2f} hours"
_TOO_FEW = (
    "They are too few to tell whether more would help: a proof takes {least:,} independent checks "
    "of the top scores"
)
_STATEMENTS = {
    "prove": "{checks:count check} with no error at all prove {limits}, with "
    "{level:setting} confidence.",
    "prove_errors": "{checks:,} errors (or events) among the checks, with none missed, prove "
    "{limits}, with {level:setting} confidence.",
    "prove_rejected": "{checks:count check} of rejected rows, with none rejected wrongly, prove "
    "{limits}, with {level:setting} confidence.",
    "measure": "{checks:count random check} will measure {0} to within {margin:setting} either "
    "way, with {level:setting} confidence.",
    "lane": "To keep a limit of {max_error:setting} on {rows:,} {noun}s in batches of {batch:,}, a "
    "lane would check about {checks:,} ({share:percent}).",
    "any_accuracy": "any accuracy",
    "accuracy": "an accuracy near {accuracy:percent}",
    "each_accuracy": "the accuracy of each of {segments:count segment}",
    "more_needed": "You have {checked:,}, so {more:,} more are needed.",
    "enough": "You have {checked:,}, which is enough.",
    "so_far": "{checked:count check} let {share:percent} skip review at {at}.",
    "no_errors_yet": "None of them is an error, so they say nothing about a recall.",
    "drawn_so_far": "{checked:count check} let {share:percent} of the pool skip review at "
    "{at}. {left:,} of the {total:,} planned checks are left.",
    "more_would_help": "About {checks:,} more would raise that to {share:percent}.",
    "too_few_to_tell": _TOO_FEW + ".",
    "too_few_to_tell_by_segment": _TOO_FEW + " in a segment.",
    "more_unlikely": "Even {checks:,} more are unlikely to help.",
    "nothing_to_add": "More checks have next to nothing to add.",
    "more_will_not_help": "If the rates stay as seen, more checks like these will not help; a "
    "better score or a looser limit would.",
}
_ARITHMETIC = {
    "hours": _COST + ".",
    "money": _COST + ", and at {hourly_rate:,.10g} an hour, {money:,.2f}.",
    "no_error": "At exactly {max_error:setting}, the chance of no error in {checks:count check} is "
    "{right:exact}^{checks} = {chance:.4g}, which is within {alpha:.6g}. In {fewer:,} it is "
    "{more:.4g}.",
    "rule_of_three": "Textbook: {factor:g} / {max_error:g}, rounded up to {textbook:,}.",
    "errors_allowed": "At {rate:setting}, {checks:,} checks hold {mean:,.1f} errors on average. "
    "One test would pass with up to {allowed:,}; `greenlane fit` tries many thresholds, and the "
    "chance shown allows for that.",
    "normal": "Textbook: {z:.5g}^2 x {right:.5g} x {wrong:.5g} / {margin:g}^2 = {exact:,.1f}, "
    "rounded up to {rounded:,}. It takes the interval to be even on both sides, and it is not.",
    "clopper_pearson": "Exact: {right:,} right of {checks:,} is {rate:.2%}, and its "
    "Clopper-Pearson interval runs from {low:.2%} to {high:.2%}.",
    "design_effect": "With these clusters or weights, {effect:.2f} checks are worth one "
    "independent check: {alone:,} x {effect:.2f} = {checks:,}.",
    "like_segment": "Each segment is worked out like {name!r}, and all are added.",
    "ceiling": "The widest thresholds under which the {checked:,} checks show less than "
    "{max_error:setting} wrong accept {ceiling:percent}. If the rates stay as seen, no number of "
    "checks proves more.",
    "ceiling_of_limits": "The widest thresholds under which the {checked:,} checks themselves are "
    "within the limits let {ceiling:percent} skip review. If the rates stay as seen, no number of "
    "checks proves more.",
    "simulated": "Each line is the median of {runs} simulations that add checks like yours and run "
    "the proof of `greenlane fit`. The range holds the middle 80%.",
    "lane_like_checks": "The simulated {noun}s are drawn from your checks.",
    "lane_binormal": "The simulated score ranks errors fairly well (AUROC {auroc:g}). Give some "
    "checked rows to plan for your own.",
    "lane_simulated": "A real lane was run on them, {runs} times for your volume. Its proof costs "
    "about the same however long it runs, so small lanes check much more.",
    "planned": "Planned: {total:,}. Done: {checked:,}.",
}
_NOTES = {
    "of_accepted_rows": "These are checks of rows that would be accepted, drawn at random. If half "
    "of all rows would be, a draw from all rows takes about twice as many. Rows of one document "
    "can count as little as one check, and each segment with its own promise needs this many and "
    "more.",
    "of_all_rows": "These are checks of all rows, drawn at random. Only an accepted error counts "
    "as one.",
    "of_errors_rows": "For a recall, only the errors (or events) among the checks count, and an "
    "'error' above is one that is missed. If one row in 50 is an error, check 50 times as many.",
    "of_rejected_rows": "These are checks of rows that would be rejected, and an 'error' above is "
    "one that is rejected wrongly. A draw from all rows takes many more.",
    "strictest": "This is for the strictest of the limits, which share the chance of being wrong.",
    "equal_amounts": "This takes the amounts to be equal. Uneven ones take several times as many.",
    "rate_over_limit": "An error rate of {rate:setting} is not below the limit, so more checks "
    "will not prove it. Accept fewer rows, or loosen the limit.",
    "rate_near_limit": "An error rate of {rate:setting} is so near the limit that an {chance:.0%} "
    "chance takes over {checks:,.0f} checks.",
    "example_rates": "The true error rates are examples. Give your own with `expected_error`.",
    "worst_case": "This is the worst case. An accuracy far from 50% takes fewer checks.",
    "effect_estimated": "The allowance for clusters or weights is an estimate. The bounds of "
    "`greenlane audit` assume less, and will be wider.",
    "few_checked": "Where under {few} rows were checked, the worst case is planned for.",
    "none_checked": "None of these rows counts as checked yet.",
    "projection": "This is a projection, not a promise. Settle on a number before checking: "
    "refitting until the result pleases voids the promise, unless the rows come from "
    "`greenlane sample`.",
    "lane_projection": "This is a projection for a steady model. If it gets worse, the lane keeps "
    "its limit by checking more.",
    "not_projected": "Only a finished, even draw from the whole pool can be projected, and this is "
    "none.",
    "as_plain_sample": "The projection takes these rows as a plain random sample, with more drawn "
    "the same way. Rounds of `greenlane sample` have a proof of their own, and can come out "
    "differently.",
}
TEMPLATES = verdict.TEMPLATES | _STATEMENTS | _ARITHMETIC | _NOTES


def plan_words(plan: PlanFindings) -> dict[str, Any]:
    facts = {"max_error": plan.max_error, "margin": plan.margin, "level": plan.confidence_level}
    noun = "record" if plan.unit == "cluster" else "row"
    limits = verdict.limit_names(plan.rule) if plan.rule else ""
    at = limits if " and " in limits else limits.removeprefix("a limit of ")
    speaker = Speaker(TEMPLATES, Axis(plan.scale), noun=noun, limits=limits, at=at, **facts)
    lines = {name: tuple(map(speaker.say, each)) for name, each in plan.reasons.items()}
    return {**lines, "statement": " ".join(lines["statement"])}
