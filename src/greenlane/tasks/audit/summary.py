"""The audit's two verdicts in plain words."""

from greenlane import words
from greenlane.checks.mistaken_roles import if_backwards
from greenlane.results.audit import Figures, Summary
from greenlane.stats.scales import Axis


def summarise(figures: Figures, axis: Axis) -> Summary:
    return Summary(ranking=_ranking(figures, axis), calibration=_calibration(figures, axis))


def _ranking(figures: Figures, axis: Axis) -> str:
    errors, end = "events" if axis.event else "errors", "lowest" if axis.sign > 0 else "highest"
    if figures.ranking == "unknown":
        if figures.errors == 0:
            return f"Cannot tell: there are no {errors} to rank."
        if figures.errors == figures.rows:
            return f"Cannot tell: there is nothing but {errors}. A blank means not checked."
        return f"Cannot tell yet: {words.count(figures.rows, 'label')} are too few."
    if figures.ranking == "backwards":
        fault = f"No, it runs backwards: the {errors} are where the score says they are not."
        return f"{fault} {if_backwards(axis)}"
    if figures.ranking == "none":
        return f"No. Reviewing the {end} scores finds no more {errors} than picking at random."
    opening = {"strong": "Yes, very well.", "good": "Yes.", "weak": "Only a little."}[
        figures.ranking
    ]
    share, caught = "quarter", figures.caught[1].errors_caught
    if caught is None:  # Band counts are exact only at their edges.
        cuts = [cut for cut in figures.sweep if cut.lift] or figures.sweep
        cut = min(cuts, key=lambda cut: abs(cut.review_share - 0.25))
        share, caught = words.percent(cut.review_share), cut.errors_caught
    return f"{opening} Reviewing the {end} {share} catches {words.percent(caught)} of the {errors}."


def _calibration(figures: Figures, axis: Axis) -> str:
    if figures.calibration == "unknown":
        return "It makes no claim: a raw score is not a probability. `greenlane fit` gives it one."
    seen = figures.event_rate if figures.event_rate is not None else figures.accuracy
    happened = "the event came in {}" if axis.event else "{} are right"
    average = ""
    if figures.gap is not None:
        claimed, found = words.percent(seen + figures.gap), happened.format(words.percent(seen))
        average = f" On average it says {claimed}, and {found}."
    if figures.calibration == "plausible":
        width = figures.accuracy_interval[1] - figures.accuracy_interval[0]
        if width > 0.15 or width > 1.2 * min(seen, 1 - seen):
            return f"Cannot tell yet: there are too few labels to rule out a large gap.{average}"
        return f"Yes, as far as these labels show.{average}"
    off = [band for band in figures.bands if band.verdict in ("too high", "too low")]
    lean = {"too high": "over-confident", "too low": "under-confident"}
    if axis.event:
        lean = {"too high": "overstates the risk", "too low": "understates the risk"}
    fault = lean.get(figures.calibration, "too high in some bands and too low in others")
    opening = f"No, it {fault}" if axis.event and fault in lean.values() else f"No, it is {fault}"
    sign = {"too high": 1, "too low": -1}.get(figures.calibration, 0)
    if (figures.gap is not None and sign * figures.gap >= (figures.ece or 0) / 2) or not off:
        points = words.percent(abs(figures.gap or 0)).removesuffix("%")
        return f"{opening} by {points} points.{average}"
    worst = max(
        off, key=lambda b: b.rows * abs((b.claimed or (b.low + b.high) / 2) - (b.observed or 0))
    )
    scores = words.score_range(worst.low, worst.high, axis.scale)
    says = "" if worst.claimed is None else f" it says {words.percent(worst.claimed)} and"
    return f"{opening}. From {scores},{says} {happened.format(words.percent(worst.observed))}."
