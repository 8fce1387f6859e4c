"""The sections that an audit's figures fill, on its own page or on a policy's."""

from collections.abc import Mapping, Sequence

from greenlane.io.keys import segment_name
from greenlane.policy.schema import StoredPolicy
from greenlane.report.html.sheet import Block, Pair, Section, TableBlock, Text
from greenlane.report.html.slider import slider
from greenlane.report.html.terms import Nouns
from greenlane.report.plots.chart import Chart
from greenlane.report.plots.groups import error_range, worst_first
from greenlane.report.text.common import WEIGHTED, any_weighted, between
from greenlane.report.wording.audit import CORRECTED, band_name, judged, summary_of
from greenlane.report.wording.rule import by_hand
from greenlane.results.audit import AuditFindings, Example
from greenlane.words import count, percent, score


def thresholds(audit: AuditFindings, policy: StoredPolicy | None, terms: Nouns) -> list[Section]:
    """Return sliders that start at the policy's rule, or none if the audit has no stop for it."""
    curves, own = (
        audit.curves or {"": audit.curve},
        {"": policy.stage.threshold if policy else None},
    )
    if not policy and audit.sweep_given and len(audit.sweep) == 1:
        own = {"": audit.sweep[0].threshold}
    elif audit.curves and policy:
        own = {segment_name(each.key): each.threshold for each in policy.stage.segments}
    elif policy and len({each.threshold for each in policy.stage.segments}) > 1:
        return []
    stops = ((own[name], [None, *(cut.threshold for cut in cuts)]) for name, cuts in curves.items())
    if policy and not (by_hand(policy.stage) and all(cut in known for cut, known in stops)):
        return []
    cuts = [cut for curve in curves.values() for cut in curve]
    text = (
        f"A looser threshold saves more work and lets more {terms.errors} through. This is what "
        f"each would have done to the {count(audit.rows, 'checked ' + terms.row)}"
        f"{', with the rest of the rule as it is' * bool(policy)}."
    )
    marks = {cut.proved for cut in cuts}
    if True in marks:
        text += (
            " Only those marked as proved carry the promise. A stricter threshold can be unproved: "
            f"it accepts fewer checked {terms.rows}, and those may be too few to rule out bad luck."
        )
    elif False in marks:
        text += " None of them is proved."
    if policy and policy.stage.amount:
        text += f" Rates are counted by “{policy.stage.amount}”."
    elif any_weighted((cut.error_rate, cut.errors, cut.accepted) for cut in cuts):
        text += f" {WEIGHTED}"
    if audit.segments and not policy:
        text += " One threshold can hide a bad segment. With `max_error`, each gets its own."
    if len(curves) < len(own):
        text += f" The {len(curves)} segments with the most checks are shown."
    if audit.costs is None:
        text += " To see hours and money, add `seconds` and `hourly_rate`."
    sliders = [
        slider(curve, own[name], terms, ruled=policy is not None, segment=name)
        for name, curve in curves.items()
    ]
    return [Section("Try another threshold", [Text(text), *sliders])]


def ranking(audit: AuditFindings, charts: Mapping[str, Chart], terms: Nouns) -> Section:
    blocks: list[Block] = [Text(summary_of(audit).ranking, strong=True)]
    if audit.invented and audit.invented.rows:
        blocks.append(
            Text(
                f"In {audit.invented.rows:,} of the {count(audit.errors, 'error')}, the model gave "
                "a value where there was none to find."
            )
        )
    plots = [charts[kind] for kind in ("errors_caught", "error_rate") if kind in charts]
    return Section(f"Does {judged(audit)} point to the {terms.errors}?", [*blocks, Pair(plots)])


def calibration(audit: AuditFindings, chart: Chart, terms: Nouns) -> Section:
    rows = [
        [
            band_name(b, audit),
            f"{b.rows:,}",
            percent(b.claimed),
            percent(b.observed),
            b.verdict or "-",
        ]
        for b in audit.bands[:: -terms.axis.sign]
    ]
    header = [
        "Probability" if audit.is_corrected else "Scores",
        "Checked",
        "Says",
        "Events" if terms.event else "Right",
        "It is" if audit.is_corrected else "Score is",
    ]
    title = f"Each group of {'probabilities' if audit.is_corrected else 'scores'}"
    table = without_blanks(header, rows, title, words=header[-1:])
    return Section(
        f"Does {judged(audit)} mean what it says?",
        [
            Text(summary_of(audit).calibration, strong=True),
            *[Text(CORRECTED)] * audit.is_corrected,
            Pair([chart, table]),
        ],
    )


def segments(audit: AuditFindings, charts: Mapping[str, Chart], terms: Nouns) -> list[Section]:
    """Return the sections on segments and periods, where there are any."""
    sections = []
    if audit.segments:
        rows = [
            [
                name,
                f"{each.rows:,}",
                percent(1 - each.accuracy),
                between(error_range(each)),
            ]
            for name, each in ((name, audit.segments[name]) for name in worst_first(audit))
        ]
        header = ["Segment", "Checked", terms.wrong, f"{terms.wrong}, likely"]
        table = without_blanks(header, rows, "Each segment, worst first")
        text = Text(f"Rows are grouped into segments by “{'” and “'.join(audit.columns.by)}”.")
        blocks: list[Block] = [text, Pair([charts["segments"], table])]
        sections.append(Section(f"Where are the {terms.errors}?", blocks))
    if audit.periods:
        sections.append(Section("Has it changed over time?", [Pair([charts["periods"]])]))
    return sections


def classes(audit: AuditFindings, charts: Mapping[str, Chart]) -> list[Section]:
    if audit.classes is None:
        return []
    seen = [item for item in audit.classes.per_class.items() if item[1].support or item[1].accepted]
    seen.sort(key=lambda item: 2 if item[1].precision is None else item[1].precision)
    rows = [
        [name, f"{each.accepted:,}", percent(each.precision), percent(each.recall)]
        for name, each in seen
    ]
    header = ["Class", "Accepted", "Right", "Found"]
    table = TableBlock(header=header, rows=rows, title="Each class, worst first")
    cut = audit.classes.threshold
    text = (
        f"This is with {percent(audit.classes.accepted_share)} of rows accepted"
        f"{'' if cut is None else f', at {score(cut)} and above'}. “Right” is how often an "
        "accepted answer of that class was right (precision). “Found” is the share of the class's "
        "rows that were accepted with the right answer (recall)."
    )
    blocks: list[Block] = [charts["confusion"], table] if "confusion" in charts else [table]
    return [Section("Which classes go wrong?", [Text(text), Pair(blocks)])]


def examples(audit: AuditFindings, terms: Nouns) -> list[Section]:
    title = "The events that looked safest" if terms.event else "The most confident errors"
    sections = []
    if audit.confident_errors:
        text = "A threshold is least likely to stop these. Make sure that each check was right."
        sections.append(Section(title, [Text(text), _values(audit.confident_errors)]))
    elif audit.errors and audit.bounds is None:  # Band counts have no rows to show.
        text = "Row values are left out, so that this report can be passed on. To list them, "
        sections.append(Section(title, [Text(text + "add `show_rows=True`.")]))
    if audit.form_only_examples:
        text = "These differ only in how they are written. `match` decides which count as right."
        sections.append(Section("Near matches", [Text(text), _values(audit.form_only_examples)]))
    return sections


def _values(found: Sequence[Example]) -> TableBlock:
    header = [*found[0].values, "Where"]
    rows = [[*example.values.values(), example.where] for example in found]
    return TableBlock(header=header, rows=rows, left=range(len(header)))


def without_blanks(
    header: Sequence[str], rows: Sequence[Sequence[str]], title: str, words: Sequence[str] = ()
) -> TableBlock:
    """Return a table less its empty columns. The first column and `words` are set to the left."""
    kept = [i for i in range(len(header)) if not i or any(row[i] != "-" for row in rows)]
    return TableBlock(
        header=[header[i] for i in kept],
        rows=[[row[i] for i in kept] for row in rows],
        left=[place for place, i in enumerate(kept) if not i or header[i] in words],
        title=title,
    )
