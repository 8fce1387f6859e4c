"""The words for a comparison of models."""

from greenlane.report.wording import Speaker
from greenlane.results.comparison import ComparisonFindings
from greenlane.stats.scales import Axis

TEMPLATES = {
    "against": "Against {first}, {model} {0} and {1}.",
    "against_with_limit": "Against {first}, {model} {0}, {1} and {2}.",
    "accuracy_higher": "is more accurate",
    "accuracy_lower": "is less accurate",
    "accuracy_unclear": "is not clearly more or less accurate",
    "auroc_higher": "ranks its errors better",
    "auroc_lower": "ranks its errors worse",
    "auroc_unclear": "does not clearly rank better or worse",
    "accepted_share_higher": "can accept more",
    "accepted_share_lower": "can accept less",
    "accepted_share_unclear": "cannot clearly accept more or less",
}


def statement_of(findings: ComparisonFindings) -> str:
    return Speaker(TEMPLATES, Axis()).paragraph(findings.reasons["statement"])
