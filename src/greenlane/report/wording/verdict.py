"""The words for a policy's certificate. Saved policies hold these codes, so none is dropped."""

import shlex

import msgspec

from greenlane.policy.schema import OTHERS, Among, Evidence, Rule, Stage, StoredPolicy
from greenlane.record import Reason, reason
from greenlane.report.wording import Speaker
from greenlane.results.verdict import Segment, Verdict
from greenlane.stats.scales import Axis
from greenlane.words import if_backwards, setting

REFIT = "Find the cause, check rows from after it is mended, and fit again."
_FIT_FIRST = (
    "To save this rule, run `greenlane fit` with the same file, columns and limits, and "
    "`output=policy.json`. Then `greenlane apply` decides new rows with it."
)
_PROMISE = "With {confidence_level:setting} confidence, {promise}"
_LIMITS = {
    "accepted": "at most {max_error:setting} of accepted {noun}s{by} {fate}",
    "all": "at most {max_error:setting} of all {noun}s{by} {fate} and skip review",
    "errors": "at least {min_recall:setting} of the {error}s{by} are caught",
}
_REJECTS = "at least {min_precision:setting} of rejected {noun}s{by} {fate}"
_SCOPES = {"": ".", "_each": " in every segment.", "_overall": " over all segments together."}
_RECALL = "A recall of {min_recall:setting} cannot be proved yet"
_PRECISION = "Nothing is rejected, as a precision of {min_precision:setting} cannot be proved yet"
_BY_AMOUNT = "An amount that is blank, zero, or over "
_UNPROVED = "A {max_error:setting} limit cannot be proved yet"
_BY_COST = (
    "A {noun} is accepted when its chance of {mishap} is below {price:setting} (a review at "
    "{review_cost:,.10g} against {error_cost:,.10g})"
)
_HAVE = "{rows:count {noun}} have {errors:count {error}} ({rate:rate {errors} {rows}})"
_CLUSTERS = "each {cluster} fails independently of the others (one with over {largest:count row}"
_PROGRESS = "{checked:,} checks are done, and the plan was {total:,}"
_AGAIN = "`greenlane sample` with these worksheets as `checked`"

_STATEMENTS = {
    "as_worded": "{text}",  # By the release that saved the policy.
    "nothing": "",
    **{"proved" + scope: _PROMISE + end for scope, end in _SCOPES.items()},
    **{"rejects" + x: _PROMISE.replace("{promise}", _REJECTS) + end for x, end in _SCOPES.items()},
    **{f"rejects_too{x}": f"At the same time, {_REJECTS}{end}" for x, end in _SCOPES.items()},
    "by_amount": _BY_AMOUNT + "{largest:,.12g}, is reviewed.",
    "by_amount_each": _BY_AMOUNT + "its segment's largest (at most {largest:,.12g}), is reviewed.",
    "nonblank": "A {noun} with a blank in {names:names} is reviewed.",
    "required": "A document that lacks any of {names:names} is reviewed.",
    "by_row_cost": "A {noun} is accepted when its chance of {mishap} times its {cost_column!r} is "
    "below the {review_cost:,.10g} that a review costs.",
    "by_row_cost_too": "A {noun} is also reviewed when its chance of {mishap} times its "
    "{cost_column!r} reaches the {review_cost:,.10g} that a review costs.",
    "pool_only": "This covers the sampled pool only, where it accepts {accepted:,} of "
    "{rows:count {noun}}{0}. It is no promise about future {noun}s; for that, fit with "
    "`covers=future`.",
    "in_band": " in the band {band:band}",
    "reject_at": "Reject {beyond} {cut:score}",
    "reject_riskiest": "Reject the riskiest",
    "rejected": "{0}: {share:percent} of {noun}s, with {rate:percent} {error}s among the checked.",
    "catches": "The rule catches {share:percent} of the checked {error}s{of_amount}.",
    "filled_in": "Every {noun} goes to review: the top scores seem never to have been checked.",
    "sets": "Prediction sets hold the true class {set_coverage:setting} of the time, if the checks "
    "are true, and a row is accepted when its set is one class. This is no promise about accepted "
    "rows, which may be wrong far more often.",
    "by_cost": _BY_COST + ".",
    "by_cost_and_budget": _BY_COST + ", or to keep reviews within {review_budget:setting}.",
    "by_budget": "The riskiest {noun}s are reviewed, up to {review_budget:setting} of all.",
    "by_threshold": "A {noun} is accepted at a score of {threshold:score} or {side}.",
    "unpromised": "No error limit is promised.",
    "unpromised_accepting": "Nothing is promised about accepted {noun}s.",
    "none_qualifies": "No {noun} is known to qualify, so all go to review.",
    "declined": "Every {noun} goes to review: that costs least, or fits the review budget.",
    "unproved": _UNPROVED + ": {0}.",
    "unproved_in_segment": _UNPROVED + " in any segment. In {key:segment}, {0}.",
    "unproved_recall": _RECALL + ": {0}.",
    "unproved_recall_in_segment": _RECALL + " in any segment. In {key:segment}, {0}.",
    "unproved_precision": _PRECISION + ": {0}.",
    "unproved_precision_in_segment": _PRECISION + " in any segment. In {key:segment}, {0}.",
    "unproved_draw": _UNPROVED + " ({0}).",
    "unproved_anywhere": _UNPROVED + " in any segment.",
    "not_worth_asking": "Every row goes to review: under this limit, no model saves what it costs.",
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
    "few_weighted": "the weighted checks are worth {size:,.0f} even ones, and it takes {least:,}",
    "few_clusters": "it takes at least {least:,} checked documents ({cluster}) with no error at "
    "all, and there are {clusters:,}",
    "few_errors": "the checks hold {errors:count {error}}, and it takes {least:,} with none missed",
    "within_luck": "some thresholds reach it on the checks, but that could be luck",
    "out_of_reach": "no threshold reaches it, even on the checks",
    "no_limit": "no limit was given",
    "only_rejects": "the rule only rejects",
    "needs_errors": "needs {least:,}+ {error}s",
    "top_unchecked": "top scores seem unchecked",
    "review_is_better": "review is the better use of money or time",
    "too_few_labels": "too few checks",
    "too_many_errors": "too many errors",
    "needs_more_labels": "needs more checks",
    "needs_labels": "needs {least:,}+ checks",
    "needs_clusters": "needs {least:,}+ documents",
    "no_safe_route": "too many errors for so few checks",
    "few_vouch": "the checks that can vouch for it are worth {size:,.0f} independent ones, and it "
    "takes {least:,} with no error at all",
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
    "watch": "Decide new rows with `greenlane apply` and `spot_check=2%`. Check those that it "
    "marks{reviews}, write yes or no in a column {verdicts!r}, and give the whole file to "
    "`greenlane monitor`.",
    "check_top": "Check a random draw of the top scores (`greenlane sample`) and blank the rest, "
    "or state `all_checked=True` if every one really was checked.",
    "add_limit": "For a proved limit, add `max_error=2%`.",
    "add_limit_to_sets": "For a proved limit on accepted rows, add `max_error=2%`.",
    "check_more": "Check more rows: a probability that low takes many checks to support.",
    "drop_costs": "Drop the costs or the budget to accept all that the limit allows.",
    "over_budget": "{reviewed:percent} must be reviewed, which is over the budget of "
    "{review_budget:setting}: {0}.",
    "limit_first": "the limit comes first",
    "too_little_known": "too little is known about some rows",
    "stricter_threshold": "The given {threshold:score} is not proved, so a stricter one is used.",
    "segments_waiting": "{waiting:,} of {segments:count segment} accept nothing yet.",
    "tiny_clusters": "If the checked rows were drawn one by one from larger documents, fit with "
    "`cluster=none`, or those will be reviewed.",
    "labels_lacking": "Checks are lacking for {ranks:ranks}: draw some with `greenlane sample`.",
    "labels_may_lack": "If {ranks:ranks} occur, they need checks too: `greenlane sample` draws "
    "them.",
    "draw_some": "Check some: `greenlane sample` draws them.",
    "labels_may_help": "More checks may help: about {needed:,.0f} in all if the rate holds.",
    "do_not_refit": "Fitting again and again until it passes would void the promise, so settle on "
    "a number first. Or start a draw with `greenlane sample`, whose promise holds however many "
    "rounds you add.",
    "find_errors": "Check many more {noun}s, or promise `max_error`, which needs no {error}s.",
    "settle_first": "Fitting again and again until it passes would void the promise, so settle on "
    "a number first.",
    "add_recall": "For a proved limit, add `min_recall=90%`, or `max_error=2%` with `of=all`.",
    "one_row_per_cluster": "It takes one row from each document, which needs far fewer checks.",
    "cap_clusters": "Or leave the few largest documents to review, with `max_cluster_size`.",
    "many_labels_may_help": "Many more checks might let up to {most:percent} skip review, and "
    "`greenlane plan` projects that. A better score or a looser limit would do more.",
    "labels_will_not_help": "More checks are unlikely to help; a better score or a looser limit "
    "would.",
    "looser_limit": "These checks do prove a limit of {looser:setting}.",
    "fill_in": "Fill in the {missing:count drawn {noun}} with no verdict, which count as wrong "
    "until then.",
    "add_segments": f"Add the worksheets that hold the other segments, or draw again: {_AGAIN}.",
    "progress": _PROGRESS + ".",
    "pool_checked": "All of the pool is checked.",
    "thinned_pool_checked": "All of the pool that can be drawn is checked.",
    "another_round": f"{_PROGRESS}. Another round may accept more: {_AGAIN}.",
    "no_other_round": _PROGRESS + ", and another round is unlikely to accept more at this limit.",
    "cascade_needs_more": "More checks or a looser limit may help. `greenlane compare` shows what "
    "each model could accept alone.",
    "try_lane": "Or, if people can check part of each batch, start a lane, which keeps a limit on "
    "all {noun}s from its first batch: `{new_lane}`",
    "refit": REFIT,
    "watch_the_rest": "Meanwhile, keep checking the rows that are still accepted.",
}
TEMPLATES = _STATEMENTS | _OBSTACLES | _ASSUMPTIONS | _NEXT_STEPS


def _new_lane(policy: StoredPolicy, rule: Rule) -> str:
    """Return the command for a lane whose limit counts what this rule's does."""
    stage, columns = policy.stage, policy.stage.columns
    settings = {
        "max-error": [setting(rule.max_error or 0)],
        "confidence-level": [setting(rule.confidence_level)] * (rule.confidence_level != 0.95),
        "unit": ["cluster"] * (stage.unit == "cluster"),
        "amount": [rule.amount or ""],
        "by": stage.segment_columns if rule.promise == "each" else (),
        "scale": ["distance"] * (stage.scale == "distance"),
    }
    if not columns.fields:  # With a row for each document, these columns are not the file's.
        settings["cluster"] = columns.cluster
        stated = "score" not in columns.guessed and policy.cascade is None
        settings["score"] = [columns.score or ""] * stated
    flags = (f"--{name} {shlex.quote(x)}" for name, each in settings.items() for x in each if x)
    return " ".join(["greenlane lane new work.lane", *flags])


def _speaker(policy: StoredPolicy, **reworded: str) -> Speaker:
    stage, event, rule = policy.stage, policy.stage.axis.event, policy.rule or Rule()
    limits = [_LIMITS[rule.of]] * bool(rule.max_error) + [_LIMITS["errors"]] * bool(rule.min_recall)
    promise, templates = ", and ".join(limits[:: -1 if rule.segment_limits else 1]), TEMPLATES
    templates = templates | reworded
    if rule.segment_limits:
        promise = promise.replace("{max_error:setting}", "this share")
        templates = templates | dict.fromkeys(["proved", "proved_each"], _PROMISE + ": {each}.")
    return Speaker(
        {code: text.replace("{promise}", promise) for code, text in templates.items()},
        stage.axis,
        **msgspec.structs.asdict(rule),
        noun=stage.noun,
        by=f", counted by {rule.amount!r}," * bool(rule.amount),
        of_amount=f", counted by {rule.amount!r}" * bool(rule.amount),
        each=", ".join(
            f"{setting(limit)} for {'any other' if name == OTHERS else repr(name)}"
            for name, limit in (rule.segment_limits or {}).items()
        ),
        cluster=" and ".join(stage.columns.cluster),
        fate="have the event" if event else "are wrong",
        reviews=" and those that it sends to review" * bool(rule.min_recall),
        verdicts=stage.columns.outcome or stage.columns.correct or "correct",
        new_lane=_new_lane(policy, rule),
        mishap="the event" if event else "an error",
    )


def limit_name(among: Among, bound: float) -> str:
    if among in ("accepted", "all"):
        return f"{setting(bound)} limit" + " on all rows" * (among == "all")
    return f"{setting(round(1 - bound, 12))} {'recall' if among == 'errors' else 'precision'}"


def limit_names(rule: Rule) -> str:
    """
    >>> limit_names(Rule(max_error=0.02, of="all", min_recall=0.9))
    'a limit of 2% of all rows and a recall of 90%'
    """
    names = {"a recall of ": rule.min_recall, "a precision of ": rule.min_precision}
    found = [name + setting(share) for name, share in names.items() if share]
    if rule.max_error:
        each = (
            f"{setting(limit)} for {name!r}" for name, limit in (rule.segment_limits or {}).items()
        )
        limit = ", ".join(each) or setting(rule.max_error)
        found.insert(0, f"a limit of {limit}" + " of all rows" * (rule.of == "all"))
    return " and ".join(found)


def step_before_saving(policy: StoredPolicy, verdict: Verdict) -> str:
    """Return the next step for a rule that is in no file, and so cannot be applied or watched."""
    return _speaker(policy, watch=_FIT_FIRST).paragraph(verdict.reasons["next_step"])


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
        effect=speaker.paragraph(_effects(policy.stage, certificate.evidence)) or None,
        next_step=speaker.paragraph(reasons["next_step"]),
    )


def _effects(stage: Stage, seen: Evidence) -> list[Reason]:
    found, cuts = [], {segment.reject_threshold for segment in stage.segments}
    if seen.rejected_share:
        one = len(cuts) == 1 and stage.on_own_score
        beyond = "below" if stage.axis.sign > 0 else "above"
        lead = reason("reject_at" if one else "reject_riskiest", beyond=beyond, cut=cuts.pop())
        found.append(reason("rejected", lead, share=seen.rejected_share, rate=seen.precision))
    if seen.decided_share and seen.errors_caught is not None:
        found.append(reason("catches", share=seen.errors_caught))
    return found


def turn_round(axis: Axis) -> str:
    """Return the one next step for a score that runs backwards."""
    return "Check that the right columns were used, and which way the score runs. " + if_backwards(
        axis
    )


def runs_backwards(policy: StoredPolicy) -> bool:
    """Return whether the fit noted that the errors are at the score's safe end."""
    return any(note.endswith(if_backwards(policy.stage.axis)) for note in policy.notes)


def segments_of(policy: StoredPolicy) -> tuple[Segment, ...]:
    say = _speaker(policy).say
    return tuple(
        Segment(**msgspec.structs.asdict(each), why=say(each.reason) if each.reason else None)
        for each in (policy.cascade or policy.stage).segments
    )
