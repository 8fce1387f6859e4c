"""The words for a policy's certificate. Saved policies hold these codes, so none is dropped."""

import msgspec

from greenlane.policy.schema import Rule, StoredPolicy
from greenlane.report.wording import Speaker
from greenlane.results.verdict import Segment, Verdict

REFIT = "Find the cause, check rows from after it is mended, and fit again."
_PROMISE = "With {confidence_level:setting} confidence, {promise}"
_LIMITS = {
    "accepted": "at most {max_error:setting} of accepted {noun}s {fate}",
    "all": "at most {max_error:setting} of all {noun}s {fate} and skip review",
}
_UNPROVED = "A {max_error:setting} limit cannot be proved yet"
_BY_COST = (
    "A {noun} is accepted when its chance of {mishap} is below {price:setting} (a review at "
    "{review_cost:,.10g} against {error_cost:,.10g})"
)
_HAVE = "{rows:count {noun}} have {errors:count {error}} ({rate:rate {errors} {rows}})"
_CLUSTERS = "each {cluster} fails independently of the others (one with over {largest:count row}"
_PROGRESS = "{checked:,} of {total:,} planned checks are done"
_AGAIN = "`greenlane sample` with these worksheets as `checked`"

_STATEMENTS = {
    "as_worded": "{text}",  # By the release that saved the policy.
    "nothing": "",
    "proved": _PROMISE + ".",
    "proved_each": _PROMISE + " in every segment.",
    "proved_overall": _PROMISE + " over all segments together.",
    "pool_only": "This covers the sampled pool only, where it accepts {accepted:,} of "
    "{rows:count {noun}}{0}. It is no promise about future {noun}s; for that, fit with "
    "`covers=future`.",
    "in_band": " in the band {band:band}",
    "filled_in": "Every {noun} goes to review: the top scores seem never to have been checked.",
    "sets": "Prediction sets hold the true class {set_coverage:setting} of the time, if the labels "
    "are true, and a row is accepted when its set is one label. This is no promise about accepted "
    "rows, which may be wrong far more often.",
    "by_cost": _BY_COST + ".",
    "by_cost_and_budget": _BY_COST + ", or to keep reviews within {review_budget:setting}.",
    "by_budget": "The riskiest {noun}s are reviewed, up to {review_budget:setting} of all.",
    "by_threshold": "A {noun} is accepted at a score of {threshold:score} or {side}.",
    "unpromised": "No error limit is promised.",
    "none_qualifies": "No {noun} is known to qualify, so all go to review.",
    "declined": "Every {noun} goes to review: that costs least, or fits the review budget.",
    "unproved": _UNPROVED + ": {0}.",
    "unproved_in_segment": _UNPROVED + " in any segment. In {key:segment}, {0}.",
    "unproved_draw": _UNPROVED + " ({0}).",
    "unproved_anywhere": _UNPROVED + " in any segment.",
    "all_held": "Every row goes to review: checks showed that the error limit was broken.",
    "some_held": "Some rows are held for review after an alarm. The limit was proved with those "
    "rows included, so for the others it is watched but no longer proved.",
}
_OBSTACLES = {
    "no_labels": "no checked {noun} is eligible",
    "all_have": "all " + _HAVE,
    "best_have": "the best " + _HAVE,
    "even": "even {0}",
    "besides": "{0}; besides, {1}",
    "could_be_luck": "{0}, which could be luck",
    "few_rows": "only {size:,.0f} were checked, and it takes {least:,} with no error at all",
    "few_weighted": "the weighted labels are worth {size:,.0f} even ones, and it takes {least:,}",
    "few_clusters": "it takes at least {least:,} checked clusters ({cluster}) with no error at "
    "all, and there are {clusters:,}",
    "top_unchecked": "top scores seem unchecked",
    "review_is_better": "review is the better use of money or time",
    "too_few_labels": "too few labels",
    "too_many_errors": "too many errors",
    "needs_more_labels": "needs more labels",
    "needs_labels": "needs {least:,}+ labels",
    "needs_clusters": "needs {least:,}+ clusters",
    "only_looser": "only looser thresholds are proved",
    "verdicts_missing": "verdicts are missing",
    "too_few_checks": "too few checks",
    "needs_more_checks": "needs more checks",
}
_ASSUMPTIONS = {
    "true_verdicts": "the verdicts are true",
    "like_checks": "new {noun}s come from the same model and the same kind of input as the "
    "{labels:,} checked ones",
    "like_pool": "new {noun}s come from the same model and the same kind of input as the pool",
    "random": "those were picked at random",
    "base_rate": "the base rate given is the true one",
    "weights_follow_score": "those were drawn at random, with chances that go only by score and "
    "segment",
    "weights_bounded": "those were drawn at random, with no kind of {noun} weighing over "
    "{weight:.3g}",
    "independent_rows": "{noun}s fail independently",
    "independent_clusters": _CLUSTERS + " is reviewed)",
    "independent_clusters_by_segment": _CLUSTERS + " in a segment is reviewed)",
    "one_try": "the draw and the limit were not picked by trying several",
}
_NEXT_STEPS = {
    "watch": "Keep checking a few accepted rows at random, and give them to `greenlane monitor`.",
    "check_top": "Check a random draw of the top scores (`greenlane sample`) and blank the rest, "
    "or state `all_checked=True` if every one really was checked.",
    "add_limit": "For a proved limit, add `max_error=2%`.",
    "add_limit_to_sets": "For a proved limit on accepted rows, add `max_error=2%`.",
    "check_more": "Check more rows: a probability that low takes labels to support.",
    "drop_costs": "Drop the costs or the budget to accept all that the limit allows.",
    "over_budget": "{reviewed:percent} must be reviewed, which is over the budget of "
    "{review_budget:setting}: {0}.",
    "limit_first": "the limit comes first",
    "too_little_known": "too little is known about some rows",
    "stricter_threshold": "The given {threshold:score} is not proved, so a stricter one is used.",
    "segments_waiting": "{waiting:,} of {segments:count segment} still go to review in full.",
    "tiny_clusters": "If the checked rows were drawn one by one from larger clusters, fit with "
    "`cluster=none`, or those will be reviewed.",
    "labels_lacking": "Labels are lacking for {ranks:ranks}: draw some with `greenlane sample`.",
    "labels_may_lack": "If {ranks:ranks} occur, they need labels too: `greenlane sample` draws "
    "them.",
    "draw_some": "Check some: `greenlane sample` draws them.",
    "labels_may_help": "More labels may help: about {needed:,.0f} in all if the rate holds.",
    "do_not_refit": "Fitting again and again until it passes would void the promise, so settle on "
    "a number first. Or start a draw with `greenlane sample`, whose promise holds however many "
    "rounds you add.",
    "one_row_per_cluster": "It takes one row from each cluster, which needs far fewer checks.",
    "cap_clusters": "Or leave the few largest clusters to review, with `max_cluster_size`.",
    "many_labels_may_help": "Many more labels might let up to {most:percent} skip review, and "
    "`greenlane plan` projects that. A better score or a looser limit would do more.",
    "labels_will_not_help": "More labels are unlikely to help; a better score or a looser limit "
    "would.",
    "looser_limit": "These labels do prove a limit of {looser:setting}.",
    "fill_in": "Fill in the {missing:count drawn {noun}} with no verdict, which count as wrong "
    "until then.",
    "add_segments": f"Add the worksheets that hold the other segments, or draw again: {_AGAIN}.",
    "progress": _PROGRESS + ".",
    "pool_checked": "All of the pool is checked.",
    "thinned_pool_checked": "All of the pool that can be drawn is checked.",
    "another_round": f"{_PROGRESS}. Another round may accept more: {_AGAIN}.",
    "no_other_round": _PROGRESS + ", and another round is unlikely to accept more at this limit.",
    "refit": REFIT,
    "watch_the_rest": "Meanwhile, keep checking the rows that are still accepted.",
}
TEMPLATES = _STATEMENTS | _OBSTACLES | _ASSUMPTIONS | _NEXT_STEPS


def _speaker(policy: StoredPolicy) -> Speaker:
    stage, event, rule = policy.stage, policy.stage.axis.event, policy.rule or Rule()
    return Speaker(
        {code: text.replace("{promise}", _LIMITS[rule.of]) for code, text in TEMPLATES.items()},
        stage.axis,
        **msgspec.structs.asdict(rule),
        noun=stage.noun,
        cluster=" and ".join(stage.columns.cluster),
        fate="have the event" if event else "are wrong",
        mishap="the event" if event else "an error",
    )


def verdict_of(policy: StoredPolicy) -> Verdict | None:
    if (certificate := policy.certificate) is None:
        return None
    speaker, reasons = _speaker(policy), certificate.reasons
    clauses = [speaker.say(each) for each in reasons.get("assumes", ())]
    if len(clauses) > 1:
        clauses = [f"This assumes that {', that '.join(clauses[:-1])}, and that {clauses[-1]}."]
    return Verdict(
        **msgspec.structs.asdict(certificate),
        statement=speaker.paragraph(reasons["statement"]),
        assumes=clauses[0] if clauses else None,
        next_step=speaker.paragraph(reasons["next_step"]),
    )


def segments_of(policy: StoredPolicy) -> tuple[Segment, ...]:
    say = _speaker(policy).say
    return tuple(
        Segment(**msgspec.structs.asdict(each), why=say(each.reason) if each.reason else None)
        for each in policy.stage.segments
    )
