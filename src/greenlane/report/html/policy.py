"""A policy's page, by itself or with an audit of the rows that it was fitted on."""

from msgspec.structs import replace

from greenlane.io.keys import segment_name
from greenlane.policy.schema import Rule, StoredPolicy
from greenlane.report.html import findings, headline, methods
from greenlane.report.html.rule import sections as rule_sections
from greenlane.report.html.sheet import Block, Headline, Pair, Section, Sheet, Text, Tile
from greenlane.report.html.terms import Nouns
from greenlane.report.html.transcript import for_analysts
from greenlane.report.plots import charts_of, tradeoff
from greenlane.report.wording.audit import summary_of
from greenlane.report.wording.rule import by_hand, rules_of
from greenlane.report.wording.verdict import runs_backwards, verdict_of
from greenlane.results.audit import AuditFindings, AuditProof, Cut
from greenlane.words import count, listed

_CORRECTION = (
    "Correction",
    "Also called calibration: a rising curve, fitted to the checked rows, that turns each score "
    "into the rate really seen at that score. It is judged on rows that were kept out of the fit.",
)


def sheet(policy: StoredPolicy, audit: AuditFindings | None = None) -> Sheet:
    stage = policy.stage
    terms, rule = Nouns(stage.unit, stage.axis.event, stage.scale), policy.rule or Rule()
    calibration, saved = _calibration(policy, audit), None
    sections = calibration
    if audit is not None:
        audit, saved = _as_ruled_by(policy, audit)
        ruled = policy if policy.rule else None
        sliders = findings.thresholds(audit, ruled, terms) if saved or not ruled else []
        charts = charts_of(audit)
        chosen = stage.threshold if sliders else None
        charts["error_rate"] = tradeoff.error_rate(audit, rule.rate_limit, chosen)
        sections = [
            *(sliders if not stage.holds else []),
            findings.ranking(audit, charts, terms),
            *(calibration or [findings.calibration(audit, charts["reliability"], terms)]),
            *findings.segments(audit, charts, terms),
            *findings.classes(audit, charts),
            *findings.examples(audit, terms),
        ]
    lines = methods.how_computed(
        stage.columns, terms, rule.confidence_level, rule=rule, audit=audit
    )
    top = _headline(policy, audit, saved, terms)
    backwards = audit.ranking == "backwards" if audit else runs_backwards(policy)
    model = "" if stage.model_id is None else f", for model {stage.model_id}"
    return Sheet(
        subject=f"Policy from {count(stage.labels, 'checked ' + terms.row)}{model}",
        headline=headline.backwards(top, stage.axis) if backwards else top,
        notes=policy.notes,
        sections=[
            *rule_sections(policy),
            *sections,
            methods.what_would_change(terms),
            methods.workings(lines + [_CORRECTION] * (stage.score_type == "calibrated")),
            for_analysts(policy),
        ],
    )


def _as_ruled_by(
    policy: StoredPolicy, audit: AuditFindings
) -> tuple[AuditFindings, AuditProof | Cut | None]:
    """Return what of the audit holds for this policy, and its prices for what the policy does."""
    stage, other = policy.stage, audit.routing
    if audit.proof and other and other.rule == policy.rule and rules_of(other) == rules_of(policy):
        return audit, audit.proof
    # It was made for another rule, so its proof is not this one's. Its counts may still be.
    curve = tuple(replace(cut, proved=None) for cut in audit.curve)
    plain = by_hand(stage) and not audit.policy and all(map(_score_alone, [policy, other]))
    own = (cut for cut in curve if plain and cut.threshold == stage.threshold)
    return replace(audit, curve=curve, curves={}), next(own, None)


def _score_alone(policy: StoredPolicy | None) -> bool:
    if policy is None:
        return True
    stage = policy.stage
    capped = not stage.rows_stand_alone and any(each.largest_cluster for each in stage.segments)
    return not (capped or stage.rejects or stage.rule_columns or stage.base_rate)


def _headline(
    policy: StoredPolicy, audit: AuditFindings | None, saved: AuditProof | Cut | None, terms: Nouns
) -> Headline:
    stage = policy.stage
    if stage.holds:
        return on_hold(policy, terms)
    if verdict := verdict_of(policy):
        tile = headline.threshold_tile(stage, terms)
        return headline.of_verdict(verdict, policy.rule or Rule(), tile, terms, audit, saved)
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
        tiles=[headline.threshold_tile(stage, terms)] * (not (everything or policy.cascade)),
        next_step="Check a fresh sample, and run `greenlane fit` on it.",
    )


def _calibration(policy: StoredPolicy, audit: AuditFindings | None) -> list[Section]:
    if not (charts := charts_of(policy)):
        return []
    blocks: list[Block] = [Text(summary_of(audit).calibration, strong=True)] if audit else []
    text = "The policy corrects each score to the rate that was really seen at that score."
    blocks += [Text(text), Pair(list(charts.values()))]
    return [Section("Does the score mean what it says?", blocks)]
