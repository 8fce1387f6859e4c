"""A comparison of models as text."""

from collections.abc import Mapping

from greenlane.report.text.common import SHOWN_SEGMENTS, figure
from greenlane.report.text.page import Page
from greenlane.report.wording.comparison import statement_of
from greenlane.results.comparison import ComparisonFindings, ModelFigures, Paired
from greenlane.words import count, percent, setting


def write(findings: ComparisonFindings, page: Page) -> None:
    page.say(statement_of(findings), style="strong")
    _table(f"On {count(findings.rows, 'item')}", findings.models, page)
    page.gap()
    page.say(
        f"Differences are from {next(iter(findings.models))}, paired by item, each with its own "
        f"{setting(findings.confidence_level)} interval. AUROC says how well a score ranks that "
        "model's own errors, however many they are."
    )
    if findings.max_error is None:
        page.say("To compare the share that can be accepted, add `max_error=2%`.")
    else:
        page.say(
            f"Acceptable is the most that keeps errors within {setting(findings.max_error)} of "
            f"{findings.of} rows in these checks, and is an estimate. Proved is what `greenlane "
            "fit` would accept."
        )
    segments = list(findings.segments.items())
    for name, each in segments if page.detail else segments[:SHOWN_SEGMENTS]:
        _table(f"{name} ({each.rows:,})", each.models, page)
    if not page.detail and len(segments) > SHOWN_SEGMENTS:
        page.say(f"... and {count(len(segments) - SHOWN_SEGMENTS, 'more segment')} (`detail`).")
    page.gap()
    page.notes(findings.notes)


def _table(title: str, models: Mapping[str, ModelFigures], page: Page) -> None:
    rows = []
    for label, field in (
        ("Accuracy", "accuracy"),
        ("AUROC", "auroc"),
        ("Acceptable", "accepted_share"),
    ):
        for place, (name, each) in enumerate(models.items()):
            if paired := getattr(each, field):
                rows.append([label * (not place), name, *_cells(paired, share=field != "auroc")])
    for place, (name, each) in enumerate(models.items()):
        if each.proved_share is not None:
            rows.append(["Proved" * (not place), name, percent(each.proved_share), "", ""])
    page.gap()
    page.table([title, "Model", "Value", "Difference", "Interval"], rows, (0, 1))


def _cells(paired: Paired, *, share: bool) -> list[str]:
    def signed(x: float) -> str:
        return f"{100 * x:+.1f}" if share else f"{x:+.3f}"

    value = (percent if share else figure)(paired.value)
    if paired.difference is None or paired.interval is None:
        return [value, "", ""]
    gap = signed(paired.difference) + " points" * share
    return [value, gap, " to ".join(map(signed, paired.interval))]
