"""The threshold slider. Every figure that it can show is written out here, for a script to copy."""

from collections.abc import Callable

from greenlane.report.html.headline import hours
from greenlane.report.html.sheet import Slider, Stop
from greenlane.report.html.terms import Nouns
from greenlane.report.text.common import any_weighted
from greenlane.results.audit import AuditFindings, Cut
from greenlane.words import money, percent


def slider(audit: AuditFindings, chosen: float | None, terms: Nouns) -> Slider:
    """The slider starts at `chosen`, or failing that where a quarter is reviewed."""
    cuts = sorted(audit.curve, key=lambda cut: cut.threshold, reverse=terms.axis.sign > 0)
    weighted = any_weighted((cut.error_rate, cut.errors, cut.accepted) for cut in cuts)
    errors = terms.errors.capitalize()
    columns: dict[str, tuple[str, Callable[[Cut], str]]] = {
        "threshold": ("Accept", lambda cut: terms.threshold(cut.threshold)),
        "accepted": ("Skip review", lambda cut: percent(1 - cut.review_share)),
        "errors": (f"{errors} let through", lambda cut: f"{cut.errors:,}"),
        "error_rate": (
            "Their weighted rate" if weighted else "Their rate",
            lambda cut: percent(cut.error_rate),
        ),
        "error_upper": ("Rate at most", lambda cut: percent(cut.error_upper)),
    }
    if cuts[0].hours_saved is not None:
        columns["hours_saved"] = ("Hours saved", lambda cut: hours(cut.hours_saved))
    if cuts[0].money_saved is not None:
        columns["money_saved"] = ("Money saved", lambda cut: money(cut.money_saved))
    says = {True: "Proved", False: "Not proved", None: "No promise"}
    columns["status"] = ("Limit", lambda cut: says[cut.proved])

    def distance(place: int) -> tuple[float, float]:
        cut = cuts[place]
        return 0 if chosen is None else abs(cut.threshold - chosen), abs(cut.review_share - 0.25)

    return Slider(
        columns={key: label for key, (label, _) in columns.items()},
        stops=[
            Stop(
                cells=[write(cut) for _, write in columns.values()],
                proved=cut.proved,
            )
            for cut in cuts
        ],
        start=min(range(len(cuts)), key=distance),
    )
