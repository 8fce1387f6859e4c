"""The monitor's page."""

from greenlane.report.html import methods, rule
from greenlane.report.html.headline import counts_note
from greenlane.report.html.sheet import Headline, Pair, Section, Sheet, TableBlock, Text, Tile, Tone
from greenlane.report.html.terms import Nouns
from greenlane.report.html.transcript import for_analysts
from greenlane.report.plots import charts_of
from greenlane.report.text.monitor import loss_heading, rate_heading
from greenlane.report.wording.monitor import monitor_words, reservation, terms_of
from greenlane.results.monitor import Drift, MonitorFindings, Place
from greenlane.words import count, percent, setting

_STATES: dict[str, tuple[Tone, str, str]] = {
    "ok": ("good", "No alarm", "Nothing shows that the promise is broken"),
    "alarm": ("bad", "Alarm", "The promise no longer holds"),
    "insufficient": ("wait", "Not known yet", "These checks cannot tell whether the promise holds"),
}


def sheet(result: MonitorFindings) -> Sheet:
    terms = Nouns(result.unit, result.columns.outcome is not None)
    sections = [_alarms(result, terms)] if result.alarms else []
    if charts := charts_of(result):
        pair = Pair([charts["evidence"], _streams(result, terms)])
        sections.append(Section("What the spot checks show", [pair]))
    if result.drift:
        sections.append(_drift(result.drift, terms))
    return Sheet(
        subject=f"Spot checks of {count(result.overall.checks, terms_of(result)['checked'])}",
        headline=_headline(result, terms),
        notes=result.notes,
        sections=[
            *sections,
            *rule.sections(result.routing, broken=result.status == "alarm"),
            methods.what_would_change(terms),
            methods.workings(_how_computed(result, terms)),
            for_analysts(result),
        ],
    )


def _headline(result: MonitorFindings, terms: Nouns) -> Headline:
    tone, status, title = _STATES[result.status]
    if but := reservation(result):
        tone, status, title = "wait", "Keep watch", f"No alarm, but {but}"
    changes = [each.message for each in result.drift.warnings[:3]] if result.drift else []
    seen, errors, checked = result.overall, _losses(result, terms), terms_of(result)["checked"]
    among = "accepted" if result.among == "accepted" else f"all {checked}s"
    limit = "By segment" if result.segment_limits else setting(result.max_error)
    tiles = [
        Tile("Your limit", limit, f"{errors.lower()} among {among}"),
        Tile(
            f"{errors} found",
            percent(seen.error_rate),
            counts_note(seen.error_rate, seen.errors, seen.checks),
        ),
    ]
    if result.alarms:
        first = result.alarms[0]
        within = "overall" if first.segment is None else f"in {first.segment}"
        tiles.append(
            Tile(
                f"{errors} since it went wrong",
                percent(first.error_rate),
                f"{within}, up to the alarm",
            )
        )
    elif seen.checks < result.checks_needed:
        tiles.append(Tile("Checks needed", f"{result.checks_needed:,}", "at the least"))
    return Headline(
        tone=tone,
        status=status,
        title=title,
        statement=" ".join([monitor_words(result)["statement"], *changes]),
        tiles=tiles,
        next_step=monitor_words(result)["next_step"],
        small_print=[monitor_words(result)["guarantee"]],
    )


def _losses(result: MonitorFindings, terms: Nouns) -> str:
    return terms.errors.capitalize() if result.among == "accepted" else loss_heading(result)


def _place(place: Place) -> str:
    return place.time or place.where


def _alarms(result: MonitorFindings, terms: Nouns) -> Section:
    rows = [
        [
            "Overall" if alarm.segment is None else alarm.segment,
            _place(alarm.since),
            _place(alarm),
            f"{alarm.errors:,} of {alarm.checks:,}",
            percent(alarm.error_rate),
        ]
        for alarm in result.alarms
    ]
    header = [
        "Where",
        "Began about",
        "Alarm at",
        f"{_losses(result, terms)} between",
        rate_heading(result.alarms),
    ]
    return Section(
        "Where and when it broke", [TableBlock(header=header, rows=rows, left=(0, 1, 2))]
    )


def _streams(result: MonitorFindings, terms: Nouns) -> TableBlock:
    rows = [
        [name, f"{s.checks:,}", f"{s.errors:,}", percent(s.error_rate), s.why or s.status]
        for name, s in [("Overall", result.overall), *result.segments.items()]
    ]
    heading = rate_heading([result.overall, *result.segments.values()])
    return TableBlock(
        header=["Where", "Checks", _losses(result, terms), heading, "Status"],
        rows=rows,
        left=(0, 4),
        title="All checks so far" + ", worst segment first" * bool(result.segments),
    )


def _drift(drift: Drift, terms: Nouns) -> Section:
    rows = count(drift.rows, "new " + terms.row)
    answer = (
        f"No. The {rows} differ from those that the policy was made from."
        if drift.warnings
        else f"Yes. The {rows} show no clear change in scores or in the share reviewed."
    )
    said = [*(warning.message for warning in drift.warnings), drift.cannot_see]
    return Section(
        f"Do new {terms.rows} look like the old ones?",
        [Text(answer, strong=True), *map(Text, said)],
    )


def _how_computed(result: MonitorFindings, terms: Nouns) -> list[tuple[str, str]]:
    return [
        (
            "Rate",
            f"The {_losses(result, terms).lower()} among checked {terms_of(result)['checked']}s, "
            "divided by the number of those. If some were likelier to be picked, they count for "
            "less.",
        ),
        (
            "Evidence",
            f"A running test that rises with each {terms.error} and falls with each good check. "
            "It is built to be looked at again and again, which an ordinary test is not.",
        ),
        (
            "No alarm",
            "This is weaker than a proof: a small or recent rise can take many checks to show. "
            f"Nothing is called ok on fewer than {result.checks_needed:,} checks.",
        ),
    ]
