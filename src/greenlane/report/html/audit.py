"""An audit's page."""

import msgspec

from greenlane.report.html import findings, headline, methods, rule
from greenlane.report.html.sheet import Headline, Sheet
from greenlane.report.html.terms import Nouns
from greenlane.report.html.transcript import for_analysts
from greenlane.report.plots import charts_of
from greenlane.report.wording.verdict import step_before_saving
from greenlane.results.audit import AuditFindings
from greenlane.words import count


def sheet(audit: AuditFindings) -> Sheet:
    terms, charts = Nouns(audit.unit, audit.event_rate is not None, audit.scale), charts_of(audit)
    proof, top = audit.proof, _headline(audit, terms)
    broken = audit.policy is not None and audit.policy.status == "broken"
    lines = methods.how_computed(
        audit.columns,
        terms,
        audit.confidence_level,
        rule=proof.rule if proof else None,
        audit=audit,
    )
    return Sheet(
        subject=f"Audit of {count(audit.rows, 'checked ' + terms.row)}",
        headline=headline.backwards(top, audit.axis) if audit.ranking == "backwards" else top,
        notes=audit.notes,
        sections=[
            *rule.sections(audit.routing, broken=broken),
            # A slider over a saved policy's probabilities would offer them as thresholds.
            *([] if audit.policy else findings.thresholds(audit, audit.routing, terms)),
            findings.ranking(audit, charts, terms),
            findings.calibration(audit, charts["reliability"], terms),
            *findings.segments(audit, charts, terms),
            *findings.classes(audit, charts),
            *findings.examples(audit, terms),
            methods.what_would_change(terms),
            methods.workings(lines),
            for_analysts(
                msgspec.structs.replace(audit, confident_errors=(), form_only_examples=())
            ),
        ],
    )


def _headline(audit: AuditFindings, terms: Nouns) -> Headline:
    if audit.policy:
        return headline.of_check(audit.policy, audit.confidence_level, terms)
    if (proof := audit.proof) is None or audit.routing is None:
        return headline.of_score(audit, terms)
    tile = headline.threshold_tile(audit.routing.stage, terms)
    step = step_before_saving(audit.routing, proof.verdict)
    verdict = msgspec.structs.replace(proof.verdict, next_step=step)
    return headline.of_verdict(verdict, proof.rule, tile, terms, audit, proof)
