"""The threshold slider. Every figure that it can show is written out here, for a script to copy."""

from collections.abc import Callable, Sequence

from greenlane.report.html.headline import hours
from greenlane.report.html.sheet import Slider, Stop
from greenlane.report.html.terms import Nouns
from greenlane.report.text.common import any_weighted, saving
from greenlane.results.audit import Cut
from greenlane.words import percent


def slider(
    curve: Sequence[Cut], own: float | None, terms: Nouns, *, ruled: bool, segment: str = ""
) -> Slider:
    """It starts at `own`. Failing that, a rule accepts nothing, and with no rule it guesses."""
    cuts = sorted(curve, key=lambda cut: cut.threshold, reverse=terms.axis.sign > 0)
    weighted = any_weighted((cut.error_rate, cut.errors, cut.accepted) for cut in cuts)
    errors = terms.errors.capitalize()
    says = {True: "Proved", False: "Not proved", None: "No promise"}
    columns: dict[str, tuple[str, Callable[[Cut], str]]] = {
        "threshold": ("Accept", lambda cut: terms.threshold(cut.threshold)),
        "status": ("Limit", lambda cut: says[cut.proved]),
        "accepted": ("Skip review", lambda cut: percent(1 - cut.review_share)),
        "errors": (f"{errors} let through", lambda cut: f"{cut.errors:,}"),
        "error_rate": (
            "Their weighted rate" if weighted else "Their rate",
            lambda cut: percent(cut.error_rate),
        ),
        "error_upper": ("Rate at most", lambda cut: percent(cut.error_upper)),
        "errors_caught": (f"{errors} caught", lambda cut: percent(cut.errors_caught)),
    }
    if cuts[0].hours_saved is not None:
        columns["hours_saved"] = ("Hours saved", lambda cut: hours(cut.hours_saved))
    if cuts[0].money_saved is not None:
        columns["money_saved"] = ("Money saved", lambda cut: saving(cut.money_saved))
    stops = [
        Stop(cells=[write(cut) for _, write in columns.values()], proved=cut.proved) for cut in cuts
    ]
    if own is not None:
        start = [cut.threshold for cut in cuts].index(own)
    elif ruled:
        stops.insert(0, Stop(cells=["nothing", "The rule", *"-" * (len(columns) - 2)], proved=None))
        start = 0
    else:
        start = min(range(len(cuts)), key=lambda at: abs(cuts[at].review_share - 0.25))
    return Slider(
        columns={key: label for key, (label, _) in columns.items()},
        stops=stops,
        start=start,
        ruled=ruled,
        segment=segment,
    )
