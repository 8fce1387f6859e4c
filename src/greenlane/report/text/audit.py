"""An audit as text: the verdicts, the bands, the thresholds and what is proved."""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from greenlane.report.text import classes, common
from greenlane.report.text.common import between, figure
from greenlane.report.text.page import Page
from greenlane.report.wording.audit import (
    CORRECTED,
    band_name,
    broken_in,
    judged,
    limit_lines,
    loss_of,
    step_after_check,
    summary_of,
)
from greenlane.report.wording.rule import by_hand, rules_of
from greenlane.report.wording.verdict import step_before_saving, turn_round
from greenlane.results.audit import (
    USUAL_THRESHOLDS,
    AuditFindings,
    Cut,
    Example,
    Figures,
    PolicyCheck,
)
from greenlane.words import count, is_weighted, money, on_scale, percent, rate, setting

_SHOWN_CUTS = 7


def write(audit: AuditFindings, page: Page) -> None:
    event, noun = audit.event_rate is not None, "document" if audit.unit == "cluster" else "row"
    errors, end = "events" if event else "errors", "bottom" if audit.axis.sign > 0 else "top"
    if audit.policy:  # How the policy fares is the news, whatever its probabilities are worth.
        _policy(audit.policy, noun, page)
        for rule in rules_of(audit.routing) if audit.routing else ():
            common.rule(rule, page)
        page.gap()
        page.say(CORRECTED * audit.is_corrected)
    page.say(
        f"Does {judged(audit)} put the {errors} at the {end}? {summary_of(audit).ranking}",
        style="strong",
        hang=2,
    )
    page.say(f"Does it mean what it says? {summary_of(audit).calibration}", style="strong", hang=2)
    page.gap()
    _facts(audit, noun, page)
    page.notes(audit.notes)
    if audit.proof:
        page.gap()
        _proof(audit, noun, page)
    if audit.side_columns:
        common.side_columns(audit.side_columns, page)
    page.gap()
    # The groups matter more than the bands, and one screen does not hold both.
    if page.detail or not (audit.segments or audit.periods or audit.comparison or audit.classes):
        _bands(audit, page)
    if audit.classes:
        classes.report(audit.classes, page)
    if audit.comparison:
        _comparison(audit, page)
    _groups("Segment (worst first)", audit.segments, audit, page)
    _groups("Period", audit.periods, audit, page)
    if audit.proof and audit.routing:
        common.rest_of_rule(audit.routing, page)
    page.gap()
    if audit.policy is None or audit.sweep_given:
        _sweep(audit, page)
    page.gap()
    if page.detail:
        _metrics(audit, page)
    else:
        brief = [("AUROC", audit.auroc), ("Brier", audit.brier), ("log loss", audit.log_loss)]
        known = ", ".join(f"{name} {figure(value)}" for name, value in brief if value is not None)
        page.say(
            f"{known}. " * bool(known)
            + f"For more, {'add `detail`' if page.flags else 'use .to_text(detail=True)'}."
        )
    _examples("The most confident errors", audit.confident_errors, page)
    _examples("Equal apart from their form", audit.form_only_examples, page)


def _facts(audit: AuditFindings, noun: str, page: Page) -> None:
    event = audit.event_rate is not None
    low, high = audit.accuracy_interval
    found = (
        f"{percent(audit.event_rate)} with the event ({between((1 - high, 1 - low))})"
        if event
        else f"{percent(audit.accuracy)} right ({between(audit.accuracy_interval)})"
    )
    found += " after weighting" * is_weighted(1 - audit.accuracy, audit.errors, audit.rows)
    facts = [f"{count(audit.rows, 'checked ' + noun)}, {found}."]
    if audit.unchecked:
        facts.append(f"{audit.unchecked:,} more are not checked.")
    if audit.parts:
        facts.append(
            f"Errors: {percent(1 - audit.accuracy)} of documents, "
            f"{percent(1 - audit.parts.accuracy)} of their {audit.parts.rows:,} fields."
        )
    if audit.certain_but_wrong:
        facts.append(f"{audit.certain_but_wrong:,} claimed certainty and were wrong.")
    if audit.invented and audit.invented.rows:
        facts.append(
            f"{audit.invented.rows:,} of the errors are invented values "
            f"(mean score {on_scale(audit.invented.mean_score, audit.scale, 3)})."
        )
    if audit.form_only:
        facts.append(
            f"{audit.form_only:,} differ only in form and count as right (see `show_rows=True`)."
        )
    page.say(" ".join(facts))
    common.guessed(audit.columns, page)


def _proof(audit: AuditFindings, noun: str, page: Page) -> None:
    proof = audit.proof
    assert proof is not None
    assert audit.routing is not None
    loss = loss_of(proof.money_saved, audit)
    step = loss or step_before_saving(audit.routing, proof.verdict)
    step = turn_round(audit.axis) if audit.ranking == "backwards" else step
    shown = replace(proof.verdict, next_step=step)
    common.verdict(shown, common.accepts_by(audit.routing), noun, page)
    saved = [f"{proof.hours_saved:,.1f} hours"] if proof.hours_saved else []
    saved += [f"{money(proof.money_saved)} in money"] if proof.money_saved and not loss else []
    if saved:
        page.say(f"Saved against reviewing everything: {' and '.join(saved)}.")


def _policy(check: PolicyCheck, noun: str, page: Page) -> None:
    page.say(
        f"The policy accepts {percent(check.accepted_share)} of these {noun}s, with "
        f"{count(check.errors, 'error')} among {check.accepted:,} ("
        f"{rate(check.error_rate, check.errors, check.accepted)}, "
        f"at most {percent(check.error_upper)})."
    )
    for line in limit_lines(check):
        page.say(line, style="strong")
    if check.limits and check.max_error is not None:
        page.say(f"With the {setting(check.max_error)} limit too, the promise is {check.status}.")
    elif check.max_error is not None:
        where = f" in {names}" if (names := broken_in(check)) else ""
        says = {
            "proved": "is proved again on these rows, if their verdicts are true",
            "broken": f"is broken{where}",
            "undecided": "is neither proved nor refuted by these rows alone",
        }[check.status or "undecided"]
        style = {"proved": "good", "broken": "bad"}.get(check.status or "", "strong")
        page.say(f"The {setting(check.max_error)} limit {says}.", style=style)
    page.say(f"Next: {step_after_check(check, noun)}")


def _bands(audit: AuditFindings, page: Page) -> None:
    event, claims = audit.event_rate is not None, audit.axis.makes_claim
    header = ["Each band", "Rows", "Says" if claims else "Mean", "Events" if event else "Right"]
    rows = [
        [
            band_name(band, audit),
            f"{band.rows:,}",
            percent(band.claimed) if claims else figure(band.mean_score),
            percent(band.observed),
            between(band.interval),
            band.verdict or "",
        ]
        for band in audit.bands[:: -audit.axis.sign]
    ]
    page.table([*header, f"{setting(audit.confidence_level)} interval", "Score is"], rows, (0, 5))


def _chosen(audit: AuditFindings) -> list[Cut]:
    """Return the few thresholds that say most: the proved one, the usual ones, then the rest."""
    usual = {round(1 - t, 2) if audit.event_rate is not None else t for t in USUAL_THRESHOLDS}
    proved = audit.proof and audit.proof.threshold
    chosen: list[Cut] = []
    for apart, wanted in ((-1, {proved}), (0.02, usual), (0.1, None), (0.02, None)):
        for cut in audit.sweep:
            distinct = all(abs(cut.review_share - other.review_share) > apart for other in chosen)
            useful = 0.02 < cut.review_share < 1 or apart < 0
            if (wanted is None or cut.threshold in wanted) and distinct and useful:
                chosen += [cut] * (len(chosen) < _SHOWN_CUTS)
    return sorted(chosen or audit.sweep[:_SHOWN_CUTS], key=lambda cut: cut.threshold)


def _sweep(audit: AuditFindings, page: Page) -> None:
    event = audit.event_rate is not None
    cuts = list(audit.sweep) if page.detail or audit.sweep_given else _chosen(audit)
    cuts = cuts[:: -audit.axis.sign]
    names = [on_scale(cut.threshold, audit.scale) + " proved" * bool(cut.proved) for cut in cuts]
    lead = common.threshold_heading(audit.axis)
    if audit.is_corrected:
        lead = lead.replace("Accept", "Probability")
    elif (
        audit.proof and not (cuts and cuts[0].proved is not None) and audit.proof.threshold is None
    ):
        page.say("One threshold for all rows is not the rule above, and has no promise:")
    weighted = common.any_weighted((cut.error_rate, cut.errors, cut.accepted) for cut in cuts)
    header = [
        lead,
        "Accepted",
        "Events" if event else "Wrong",
        "Weighted" if weighted else "Rate",
        "At most",
        "Review",
        "Caught",
        "Lift",
    ]
    rows = [
        [
            name,
            f"{cut.accepted:,}",
            f"{cut.errors:,}",
            *map(percent, (cut.error_rate, cut.error_upper, cut.review_share, cut.errors_caught)),
            "-" if cut.lift is None else f"{cut.lift:.2f}",
        ]
        for name, cut in zip(names, cuts, strict=True)
    ]
    page.table(header, rows)
    if weighted:
        page.say(common.WEIGHTED)
    more = {
        "Invented": [f"{c.invented:,}" if page.detail and audit.invented else "-" for c in cuts],
        "Review hours": ["-" if cut.hours is None else f"{cut.hours:,.1f}" for cut in cuts],
        "Reviews cost": [money(cut.review_money) for cut in cuts],
        "Errors cost": [money(cut.error_money) for cut in cuts],
        "Money saved": [common.saving(cut.money_saved) for cut in cuts],
    }
    more = {title: cells for title, cells in more.items() if set(cells) != {"-"}}
    if more:
        page.gap()
        page.table([lead, *more], list(zip(names, *more.values(), strict=True)))


def _groups(title: str, groups: Mapping[str, Figures], audit: AuditFindings, page: Page) -> None:
    if not groups:
        return
    names, periods = list(groups), groups is audit.periods
    if not page.detail and len(names) > common.SHOWN_SEGMENTS + 1:
        sizeable = [name for name in names if groups[name].rows >= 10] or names
        names = names[-common.SHOWN_SEGMENTS :] if periods else sizeable[: common.SHOWN_SEGMENTS]
    plain = audit.routing and by_hand(audit.routing.stage)
    cuts = audit.proof.thresholds if audit.proof and plain and not periods else {}
    header = [
        title,
        "Rows",
        "Events" if audit.event_rate is not None else "Wrong",
        "Interval",
        "AUROC",
        "Score is",
    ]
    rows = [
        [
            name,
            f"{each.rows:,}",
            percent(1 - each.accuracy),
            between((1 - each.accuracy_interval[1], 1 - each.accuracy_interval[0])),
            figure(each.auroc, 2),
            "-" if each.calibration == "unknown" else each.calibration,
            *([on_scale(cuts.get(name), audit.scale)] if cuts else []),
        ]
        for name, each in ((name, groups[name]) for name in names)
    ]
    page.gap()
    page.table(header + [common.threshold_heading(audit.axis)] * bool(cuts), rows)
    if hidden := len(groups) - len(names):
        page.say(f"... and {hidden:,} {'earlier' if periods else 'more'}.")


def _comparison(audit: AuditFindings, page: Page) -> None:
    def change(value: float | None, ends: tuple[float, float] | None) -> str:
        return "" if not value or not ends else f"{value:+.3f} ({ends[0]:+.3f}, {ends[1]:+.3f})"

    rows = [
        [
            rival.score,
            figure(rival.auroc),
            change(rival.auroc_difference, rival.auroc_difference_interval),
            figure(rival.brier),
            change(rival.brier_difference, rival.brier_difference_interval),
        ]
        for rival in audit.comparison
    ]
    page.gap()
    page.say(f"On the {audit.comparison[0].rows:,} rows that have every score:")
    page.table(["Score", "AUROC", "Difference", "Brier", "Difference"], rows)


def _metrics(audit: AuditFindings, page: Page) -> None:
    def ends(span: tuple[float, float] | None) -> str:
        return "" if span is None else f"{figure(span[0])} to {figure(span[1])}"

    split, bounds, clip = audit.decomposition, audit.bounds or {}, audit.log_loss_clip
    lines: list[tuple[str, float | None, str]] = [
        ("AUROC", audit.auroc, ends(audit.auroc_interval or bounds.get("auroc"))),
        ("Area under the risk-coverage curve", audit.aurc, "lower is better"),
        ("Brier score", audit.brier, ends(audit.brier_interval or bounds.get("brier"))),
        ("  + miscalibration", split.miscalibration, "what calibration can remove"),
        ("  - discrimination", split.discrimination, "what the ranking earns"),
        ("  + uncertainty", split.uncertainty, "the Brier score of a constant"),
        ("Skill against a constant", audit.skill, "1 is perfect, 0 no better"),
        ("Log loss", audit.log_loss, f"{ends(audit.log_loss_interval)}; clipped at {clip:g}"),
        ("ECE, 15 bins", audit.ece, f"a perfect score shows {figure(audit.ece_floor)}"),
        ("ECE, debiased", audit.ece_debiased, "root mean square"),
    ]  # fmt: skip
    bounded = {"AUROC": bounds.get("auroc"), "Brier score": bounds.get("brier")}
    shown = [line for line in lines if line[1] is not None or bounded.get(line[0])]
    page.table(
        ["Figure", "Value", "Range or meaning"], [[a, figure(b), c] for a, b, c in shown], (0, 2)
    )
    if audit.errors:
        caught = [
            percent(each.errors_caught) if each.errors_caught is not None else between(each.bounds)
            for each in audit.caught
        ]
        page.gap()
        page.say(
            f"Reviewing the riskiest tenth catches {caught[0]} of the errors, a quarter "
            f"{caught[1]}, and a third {caught[2]}. Lift is the errors caught against a random "
            "review of the same size. Each bound is for its own threshold, chosen beforehand; "
            "to choose by looking, use `max_error`."
        )


def _examples(title: str, examples: Sequence[Example], page: Page) -> None:
    if examples:
        page.gap()
        page.say(f"{title}:", style="strong")
    for example in examples:
        values = ", ".join(f"{name}: {value!r}" for name, value in example.values.items())
        page.say(f"{example.where}: {values}", indent=2, hang=2, verbatim=True)
