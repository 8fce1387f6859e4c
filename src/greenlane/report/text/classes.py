"""A classifier's figures by class, as text."""

from greenlane.policy.schema import Classes
from greenlane.report.text.common import SHOWN_SEGMENTS, between
from greenlane.report.text.page import Page
from greenlane.results.audit import ClassReport
from greenlane.words import count, percent, score

_SHOWN_CONFUSIONS = 3


def report(classes: ClassReport, page: Page) -> None:
    overall = classes.overall
    where = "" if classes.threshold is None else f" at {score(classes.threshold)}"
    text = (
        f"Accepted{where}: {percent(classes.accepted_share)}; abstained: "
        f"{percent(classes.abstained_share)}. "
        f"Precision among accepted: {percent(overall.precision)}"
    )
    if classes.unknown:
        text += f", or {percent(overall.precision_with_unknown)} with the rows of unknown classes"
    page.gap()
    page.say(f"{text}.")
    ranked = sorted(
        (item for item in classes.per_class.items() if item[1].support or item[1].accepted),
        key=lambda item: 2 if item[1].precision is None else item[1].precision,
    )
    shown = ranked if page.detail or len(ranked) <= SHOWN_SEGMENTS + 2 else ranked[:SHOWN_SEGMENTS]
    header = ["Class (worst first)", "Rows", "Precision", "Interval", "Recall", "Interval", "F1"]
    page.table(
        header,
        [
            [
                name,
                f"{each.support:,}",
                percent(each.precision),
                between(each.precision_interval),
                percent(each.recall),
                between(each.recall_interval),
                percent(each.f1),
            ]
            for name, each in shown
        ],
    )
    if hidden := len(ranked) - len(shown):
        page.say(f"... and {hidden:,} more.")
    pairs = classes.confusions[: 20 if page.detail else _SHOWN_CONFUSIONS]
    if pairs:
        mixed = (
            f"{p.label or 'an unknown class'} taken for {p.predicted} ({p.rows:,})" for p in pairs
        )
        page.say(f"Most confused: {'; '.join(mixed)}.")


def fitted(classes: Classes, held_out_rows: int, page: Page) -> None:
    if classes.map is not None and classes.map.keeps_winner:
        page.say(f"The winner among the {len(classes.names):,} classes never changes.")
    elif classes.accuracy is not None:
        page.say(
            f"It changed {count(classes.changed or 0, 'answer')} of {held_out_rows:,} held out, "
            f"and accuracy from {percent(classes.accuracy.before)} "
            f"to {percent(classes.accuracy.after)}"
            " (`keep_winner=True` forbids that)."
        )
    if classes.sets is not None:
        kind = classes.sets.kind.replace("_", " ")
        page.say(
            f"Prediction sets ({kind}) cover {percent(classes.sets.coverage)} of true classes."
        )
