"""The charts of an audit."""

from greenlane.report.plots import groups, tradeoff
from greenlane.report.plots.chart import Chart
from greenlane.report.plots.confusion import confusion
from greenlane.report.plots.reliability import reliability
from greenlane.results.audit import AuditFindings


def charts(audit: AuditFindings) -> dict[str, Chart]:
    limit = audit.policy.max_error if audit.policy else None
    limit = audit.proof.rule.rate_limit if audit.proof else limit
    chosen = audit.proof.threshold if audit.proof else None
    found = {
        "reliability": reliability(audit),
        "error_rate": tradeoff.error_rate(audit, limit, chosen),
    }
    if audit.errors:
        found["errors_caught"] = tradeoff.errors_caught(audit)
    if audit.segments:
        found["segments"] = groups.segments(audit)
    if audit.periods:
        found["periods"] = groups.periods(audit)
    if audit.classes and audit.classes.confusions:
        found["confusion"] = confusion(audit.classes)
    return found
