"""A policy's page, by itself or with an audit of the rows that it was fitted on."""

from msgspec.structs import replace

from greenlane.io.keys import segment_name
from greenlane.policy.schema import Rule, Stage, StoredPolicy
from greenlane.report.html import findings, headline, methods
from greenlane.report.html.sheet import Block, Headline, Pair, Section, Sheet, Text, Tile
from greenlane.report.html.terms import Nouns
from greenlane.report.html.transcript import for_analysts
from greenlane.report.plots import charts_of, tradeoff
from greenlane.report.wording.audit import summary_of
from greenlane.report.wording.verdict import segments_of, verdict_of
from greenlane.results.audit import AuditFindings, AuditProof, Cut
from greenlane.results.verdict import Segment
from greenlane.words import count, listed, percent

_GAPS = "Ranges of scores in which next to nothing was checked are always reviewed."
_CORRECTION = (
    "Correction",
    "Also called calibration: a rising curve, fitted to the checked rows, that turns each score "
    "into the rate really seen at that score. It is judged on rows that were kept out of the fit.",
)


def sheet(policy: StoredPolicy, audit: AuditFindings | None = None) -> Sheet:
    stage = policy.stage
    terms, rule = Nouns(stage.unit, stage.axis.event, stage.scale), policy.rule or Rule()
    calibration, rules = _calibration(policy, audit), _segments(policy, terms)
    sections = rules + calibration
    if audit is not None:
        audit = _as_proved_by(policy, rule, audit)
        chosen = stage.threshold if _on_own_score(stage) else None
        charts = charts_of(audit)
        charts["error_rate"] = tradeoff.error_rate(audit, rule.rate_limit, chosen)
        sections = [
            findings.thresholds(audit, chosen, terms),
            findings.ranking(audit, charts, terms),
            *(calibration or [findings.calibration(audit, charts["reliability"], terms)]),
            *rules,
            *findings.segments(replace(audit, proof=None), charts, terms),
            *findings.classes(audit, charts),
            *findings.examples(audit, terms),
        ]
    lines = methods.how_computed(
        stage.columns, terms, rule.confidence_level, rule=rule, audit=audit
    )
    model = "" if stage.model_id is None else f", for model {stage.model_id}"
    return Sheet(
        subject=f"Policy from {count(stage.labels, 'checked ' + terms.row)}{model}",
        headline=_headline(policy, rule, audit, terms),
        notes=[*policy.notes, *[_GAPS] * any(segment.gaps for segment in stage.segments)],
        sections=[
            *sections,
            methods.what_would_change(terms),
            methods.workings(lines + [_CORRECTION] * (stage.score_type == "calibrated")),
            for_analysts(policy),
        ],
    )


def _as_proved_by(policy: StoredPolicy, rule: Rule, audit: AuditFindings) -> AuditFindings:
    """Drop the audit's marks of proof, unless it ran the very test that the policy did."""
    stage = policy.stage
    same_test = (
        audit.proof is not None
        and audit.proof.rule == replace(rule, review_cost=None, error_cost=None, review_budget=None)
        and (rule.threshold, rule.set_coverage, stage.base_rate) == (None, None, None)
        and _on_own_score(stage)
        and stage.house_rules is None
        and (rule.promise == "overall" or len(stage.segments) == 1)
    )
    if same_test:
        return audit
    return replace(audit, curve=tuple(replace(cut, proved=None) for cut in audit.curve))


def _saved(policy: StoredPolicy, audit: AuditFindings) -> AuditProof | Cut | None:
    """Return the audit's prices for what the policy accepts, if it has them."""
    stage = policy.stage
    if (
        audit.proof
        and policy.certificate
        and audit.proof.verdict.evidence == policy.certificate.evidence
    ):
        return audit.proof
    gaps = any(segment.gaps for segment in stage.segments)
    sets = stage.classes and stage.classes.sets
    if (
        gaps
        or sets
        or stage.rejects
        or stage.rule_columns
        or stage.base_rate
        or not _on_own_score(stage)
    ):
        return None
    return next((cut for cut in audit.curve if cut.threshold == stage.threshold), None)


def _threshold(policy: StoredPolicy, rule: Rule, terms: Nouns) -> Tile:
    stage = policy.stage
    if not rule.has_threshold:
        return Tile("Threshold", "By sets", "accept when one class is left")
    if stage.row_cost and not rule.limits_accepting:
        return Tile("Threshold", "By cost", f"each {terms.row} has its own")
    cuts = [segment.threshold for segment in stage.segments]
    tile = headline.threshold_tile(cuts, stage.ranking is not None, terms)
    if stage.classes and stage.classes.ranked_by == "calibrated":
        return Tile(tile.label, tile.value, f"{tile.note}, once corrected")
    return tile


def _headline(
    policy: StoredPolicy, rule: Rule, audit: AuditFindings | None, terms: Nouns
) -> Headline:
    stage = policy.stage
    if stage.holds:
        return on_hold(policy, terms)
    if verdict := verdict_of(policy):
        saved = headline.savings(_saved(policy, audit), audit.costs, terms) if audit else []
        threshold = _threshold(policy, rule, terms)
        return headline.of_verdict(verdict, rule, threshold, saved, terms)
    calibrated = stage.score_type == "calibrated"
    return Headline(
        tone="plain" if calibrated else "wait",
        status="No error limit was set",
        title="Each score now has a probability" if calibrated else "The score is left as it is",
        statement=f"This policy does not decide which {terms.rows} skip review.",
        tiles=[Tile("Checked", f"{stage.labels:,}", terms.rows)],
        next_step="To decide as well, fit again with a limit, as in `max_error=2%`.",
    )


def on_hold(policy: StoredPolicy, terms: Nouns) -> Headline:
    """After an alarm, the verdict from the fit would be a false comfort."""
    stage = policy.stage
    names = [segment_name(key) for hold in stage.holds for key in hold.keys]
    everything = not all(hold.columns for hold in stage.holds)
    held = f"Every {terms.row} goes" if everything else f"Rows from {listed(names, 5)} go"
    return Headline(
        tone="bad",
        status="On hold",
        title=f"{'All' if everything else 'Some'} {terms.rows} are back in review",
        statement=f"{held} to review, whatever their scores.",
        tiles=[_threshold(policy, policy.rule or Rule(), terms)]
        * (not (everything or policy.cascade)),
        next_step="Check a fresh sample, and run `greenlane fit` on it.",
    )


def _calibration(policy: StoredPolicy, audit: AuditFindings | None) -> list[Section]:
    if not (charts := charts_of(policy)):
        return []
    blocks: list[Block] = [Text(summary_of(audit).calibration, strong=True)] if audit else []
    text = "The policy corrects each score to the rate that was really seen at that score."
    blocks += [Text(text), Pair(list(charts.values()))]
    return [Section("Does the score mean what it says?", blocks)]


def _segments(policy: StoredPolicy, terms: Nouns) -> list[Section]:
    stage = policy.stage
    if not (stage.is_segmented and policy.rule):
        return []

    def rule(segment: Segment) -> str:
        if segment.why:
            return f"{'accept none' if segment.regions else 'review all'}: {segment.why}"
        return "learnt" if stage.ranking else terms.score(segment.threshold)

    rows = [
        [
            segment_name(each.key),
            f"{each.labels:,}",
            f"{each.errors:,}",
            percent(each.evidence.decided_share if each.evidence else None),
            rule(each) if policy.rule.has_threshold else "-",
        ]
        for each in sorted(segments_of(policy), key=lambda each: -each.labels)
    ]
    header = ["Segment", "Checked", terms.errors.capitalize(), "Skip review", "Threshold"]
    table = findings.without_blanks(header, rows, "Largest first", ("Threshold",))
    return [Section("The rule for each segment", [table])]


def _on_own_score(stage: Stage) -> bool:
    """Return whether the thresholds refer to the score that an audit sees."""
    return stage.on_own_score and stage.decides_by != "sets"
