"""An audit's page."""

import msgspec

from greenlane.report.html import findings, headline, methods
from greenlane.report.html.sheet import Headline, Sheet
from greenlane.report.html.terms import Nouns
from greenlane.report.html.transcript import for_analysts
from greenlane.report.plots import charts_of
from greenlane.results.audit import AuditFindings
from greenlane.words import count


def sheet(audit: AuditFindings) -> Sheet:
    terms, charts = Nouns(audit.unit, audit.event_rate is not None, audit.scale), charts_of(audit)
    proof = audit.proof
    lines = methods.how_computed(
        audit.columns,
        terms,
        audit.confidence_level,
        rule=proof.rule if proof else None,
        audit=audit,
    )
    return Sheet(
        subject=f"Audit of {count(audit.rows, 'checked ' + terms.row)}",
        headline=_headline(audit, terms),
        notes=audit.notes,
        sections=[
            findings.thresholds(audit, proof.threshold if proof else None, terms),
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
    if (proof := audit.proof) is None:
        return headline.of_score(audit, terms)
    cuts = list(proof.thresholds.values()) or [proof.threshold]
    learnt = bool(audit.side_columns and audit.side_columns.used)
    return headline.of_verdict(
        proof.verdict,
        proof.rule,
        headline.threshold_tile(cuts, learnt, terms),
        headline.savings(proof, audit.costs, terms),
        terms,
    )
