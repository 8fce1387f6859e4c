"""A plan as text: the answer, its cost, and the arithmetic."""

from greenlane.report.text import common
from greenlane.report.text.page import Page
from greenlane.report.wording.plan import plan_words
from greenlane.results.plan import Effort, PlanFindings
from greenlane.words import money, percent, score_range, setting


def write(plan: PlanFindings, page: Page) -> None:
    worded = plan_words(plan)
    lead = "" if plan.band is None else f"Scores {score_range(*plan.band, plan.scale)}: "
    page.say(lead + worded["statement"], style="strong")
    if plan.volumes:
        _volumes(plan, page)
    elif plan.question != "more":
        _efforts(plan, page)
    elif plan.steps:
        _steps(plan, page)
    if plan.segments:
        _segments(plan, page)
    page.gap()
    page.say("Arithmetic", style="strong")
    for line in worded["arithmetic"]:
        page.say(line, indent=2, hang=2)
    page.gap()
    page.notes(worded["notes"])
    if plan.columns:
        common.guessed(plan.columns, page)


def _costs(checks: int | None, hours: float | None, amount: float | None) -> list[str]:
    cells = [f"{checks:,}"] + ([] if hours is None else [f"{hours:,.2f}"])
    return cells + ([] if amount is None else [money(amount)])


def _cells(effort: Effort) -> list[str]:
    return _costs(effort.checks, effort.hours, effort.money)


def _efforts(plan: PlanFindings, page: Page) -> None:
    exact = "Exact" if plan.question == "margin" else "With no error"
    rows = [
        [exact, *_costs(plan.checks, plan.hours, plan.money)],
        ["Textbook", *_costs(plan.checks_textbook, plan.hours_textbook, plan.money_textbook)],
    ]
    rows += [
        [f"{each.chance:.0%} chance if {setting(each.expected_error)} are wrong", *_cells(each)]
        for each in plan.likely
    ]
    if plan.more and plan.more.checks:
        rows.append(["Still to do", *_cells(plan.more)])
    page.gap()
    page.table(["", "Checks", "Hours", "Money"][: len(rows[0])], rows)


def _volumes(plan: PlanFindings, page: Page) -> None:
    rows = [[f"{each.rows:,}", percent(each.share), *_cells(each)] for each in plan.volumes]
    page.gap()
    page.table(["In all", "Checked", "Checks", "Hours", "Money"][: len(rows[0])], rows, ())


def _steps(plan: PlanFindings, page: Page) -> None:
    costs = ["More checks", "Hours", "Money"][: len(_cells(plan.steps[0]))]
    rows = [
        [*_cells(step), percent(step.accepted_share), common.between(step.accepted_range)]
        for step in plan.steps
    ]
    page.gap()
    gain = "Skip review" if plan.rule and plan.rule.min_precision else "Accepted"
    page.table([*costs, gain, "Range"], rows, ())


def _segments(plan: PlanFindings, page: Page) -> None:
    segments = list(plan.segments.items())
    shown = segments if page.detail else segments[: common.SHOWN_SEGMENTS]
    page.gap()
    page.table(
        ["Segment", "Accuracy", "Checked", "Needed", "Textbook"],
        [
            [name, percent(s.accuracy), f"{s.checked:,}", f"{s.checks:,}", f"{s.checks_textbook:,}"]
            for name, s in shown
        ],
    )
    if hidden := len(segments) - len(shown):
        page.say(f"... and {hidden:,} more (`detail`).")
