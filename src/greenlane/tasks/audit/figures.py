"""Work out the figures of one tally."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from greenlane.record import defined, span
from greenlane.results.audit import Band, Caught, Costs, Cut, Decomposition, Figures, Invented
from greenlane.stats import metrics
from greenlane.stats.arrays import Floats, dot
from greenlane.stats.intervals import error_bounds, range_sums
from greenlane.stats.scales import Axis
from greenlane.stats.tally import Tally

_REVIEW_SHARES = np.array([1 / 10, 1 / 4, 1 / 3])
_LEANINGS: tuple[Literal["too high", "too low"], ...] = ("too high", "too low")
_MATERIAL = 0.05  # A claim within this share of the rarer outcome's rate is near enough.


@dataclass(frozen=True, kw_only=True)
class Layout:
    """Where to cut, as rising ranks. It is the same for every segment, so that they compare."""

    axis: Axis
    level: float
    band_edges: Floats
    thresholds: Floats
    tops: Floats | None = None  # For band counts: each level's upper edge.
    covered: float = 1.0  # The share of all rows that the checked ones speak for.
    costs: Costs | None = None
    compared: bool = False  # Answers were compared with labels, so invented ones can be counted.


def figures(tally: Tally, layout: Layout, share_of_table: float = 1.0) -> Figures:
    axis, mass, errors = layout.axis, tally.mass, tally.error_mass
    rows, rate = float(tally.rows.sum()), float(errors.sum() / mass.sum())
    known = layout.tops is None
    score = axis.flip(tally.centers) if known else np.full(len(mass), np.nan)
    risk = axis.risk(axis.flip(score))
    bands, overall, calibration = _bands(tally, layout, score, risk)
    ranked = metrics.auroc(tally, layout.level)
    return Figures(
        rows=round(rows),
        errors=round(tally.errors.sum()),
        accuracy=1 - rate,
        accuracy_interval=(1 - overall[1], 1 - overall[0]),
        event_rate=rate if axis.event else None,
        mean_score=defined(dot(mass, score) / mass.sum()),
        ranking=_ranking(ranked, len(mass)),
        calibration=calibration,
        gap=defined(axis.flip(rate - dot(mass, risk) / float(mass.sum()))),
        auroc=defined(ranked.value) if known else None,
        auroc_interval=span(ranked.low, ranked.high) if known else None,
        aurc=metrics.risk_coverage_area(mass, errors, rows) if known else None,
        invented=_invented(tally, score) if layout.compared else None,
        bounds=None if layout.tops is None else _bounds(tally, axis, layout.tops),
        caught=tuple(
            Caught(share=share, errors_caught=defined(value) if known else None, bounds=span(*ends))
            for share, value, *ends in np.array(
                [_REVIEW_SHARES, *metrics.errors_caught(mass, errors, _REVIEW_SHARES)]
            ).T.tolist()
        ),
        bands=bands,
        sweep=sweep(tally, layout, layout.thresholds, share_of_table),
        **_losses(tally, layout, risk, rate),
    )


def _losses(tally: Tally, layout: Layout, risk: Floats, rate: float) -> dict[str, Any]:
    uncertainty = rate * (1 - rate)
    if np.isnan(risk[0]):
        names = "brier brier_interval skill log_loss log_loss_interval ece ece_floor ece_debiased"
        sorting = metrics.brier_split(tally.mass, tally.error_mass, 0)[1]
        return dict.fromkeys([*names.split(), "certain_but_wrong"]) | {
            "decomposition": Decomposition(
                miscalibration=None,
                discrimination=sorting if layout.tops is None else None,
                uncertainty=uncertainty,
            )
        }
    axis = layout.axis
    brier = metrics.loss_estimate(tally, metrics.squared_errors(risk), layout.level)
    log_loss = metrics.loss_estimate(tally, metrics.log_losses(risk), layout.level)
    off, sorting, _ = metrics.brier_split(tally.mass, tally.error_mass, brier.value)
    claim, hits = (
        axis.claim(axis.flip(tally.centers)),
        tally.error_mass if axis.event else tally.mass - tally.error_mass,
    )
    ece, floor, debiased = metrics.calibration_error(tally, claim, hits)
    certain = dot(tally.errors, tally.by_line(risk == 0))
    if axis.event:
        certain += dot(tally.rights, tally.by_line(risk == 1))
    return {
        "brier": brier.value,
        "brier_interval": span(brier.low, min(brier.high, 1)),
        "skill": 1 - brier.value / uncertainty if uncertainty > 0 else None,
        "log_loss": log_loss.value,
        "log_loss_interval": span(log_loss.low, log_loss.high),
        "decomposition": Decomposition(
            miscalibration=off, discrimination=sorting, uncertainty=uncertainty
        ),
        "ece": ece,
        "ece_floor": floor,
        "ece_debiased": debiased,
        "certain_but_wrong": round(certain),
    }


def _ranking(
    auroc: metrics.Estimate, levels: int
) -> Literal["strong", "good", "weak", "none", "backwards", "unknown"]:
    if np.isnan(auroc.value):
        return "unknown"
    if auroc.high < 0.5:
        return "backwards"
    if auroc.low <= 0.5:
        return "none" if auroc.high < 0.7 or levels == 1 else "unknown"
    return "strong" if auroc.value >= 0.85 else "good" if auroc.value >= 0.7 else "weak"


def _invented(tally: Tally, score: Floats) -> Invented:
    mass = tally.by_level(tally.weighted(tally.invented))
    mean = float(mass @ score / mass.sum()) if mass.any() else None
    return Invented(rows=round(tally.invented.sum()), mean_score=mean)


def _bounds(tally: Tally, axis: Axis, tops: Floats) -> dict[str, tuple[float, float] | None]:
    ranges = metrics.ranges_from_bands(
        tally.mass, tally.error_mass, axis.risk(tops), axis.risk(tally.edges)
    )
    means = (float(tally.mass @ ends / tally.mass.sum()) for ends in (tally.edges, tops))
    return {name: span(*ends) for name, ends in ranges.items()} | {"mean_score": span(*means)}


def _bands(
    tally: Tally, layout: Layout, score: Floats, risk: Floats
) -> tuple[tuple[Band, ...], tuple[float, float], Any]:
    """Return the bands, the interval of the error rate over all, and the verdict on the claims."""
    axis, edges, levels = layout.axis, layout.band_edges, len(tally.edges)
    places = np.concatenate([[0], np.searchsorted(tally.edges, edges[1:-1]), [levels]])
    starts, stops = np.append(places[:-1], 0), np.append(places[1:], levels)  # Last: all rows.
    counts = (tally.by_level(tally.rows), tally.by_level(tally.errors), tally.mass)
    totals = (tally.error_mass, tally.mass * risk, tally.mass * score)
    sums = range_sums([*counts, *totals], starts, stops)
    rows, errors, mass = sums[:3]
    rate, claimed, mean = sums[3:] / np.where(mass > 0, mass, np.nan)
    least = most = claimed
    if layout.tops is not None:
        least, most = (np.r_[axis.risk(ends), np.nan] for ends in (layout.tops, tally.edges))
    slack = _MATERIAL * np.minimum(rate, 1 - rate)
    low, high = error_bounds(tally, starts, stops, (1 + layout.level) / 2)
    rosy, gloomy = (most < low) & (most < rate - slack), (least > high) & (least > rate + slack)
    sure_rosy, sure_gloomy = rosy, gloomy
    if (rosy | gloomy).any():  # Among many bands one is off by chance, so the verdict asks more.
        wide = error_bounds(tally, starts, stops, 1 - (1 - layout.level) / 2 / len(starts))
        sure_rosy, sure_gloomy = rosy & (most < wide[0]), gloomy & (least > wide[1])
    if_rosy, if_gloomy = _LEANINGS[:: axis.sign]
    calibration = "plausible" if axis.makes_claim else "unknown"
    if sure_rosy.any() or sure_gloomy.any():
        misses = np.nan_to_num(mass * np.abs(rate - (least + most) / 2))[:-1]
        over, under = misses @ sure_rosy[:-1], misses @ sure_gloomy[:-1]
        leaning = over > under if over or under else sure_rosy.any()
        calibration = if_rosy if leaning else if_gloomy
        calibration = "mixed" if min(over, under) > max(over, under) / 4 else calibration
        if over + under < 0.4 * slack[-1] * mass[-1] and not (sure_rosy | sure_gloomy)[-1]:
            calibration = "plausible"  # A real miss, but in too few rows to matter.
    seen, said, ends = (rate, claimed, (low, high))
    if not axis.event:
        seen, said, ends = 1 - rate, 1 - claimed, (1 - high, 1 - low)
    tops = edges[1:] if layout.tops is None else layout.tops
    limits = np.sort(axis.flip(np.array([edges[:-1], tops]).T), axis=1)
    lines = (
        np.array([rows, errors, mean, said, 1 - rate, seen, *ends, rosy, gloomy]).T[:-1].tolist()
    )
    bands = tuple(
        Band(
            low=limit[0],
            high=limit[1],
            rows=round(line[0]),
            errors=round(line[1]),
            mean_score=defined(line[2]),
            claimed=defined(line[3]),
            accuracy=defined(line[4]),
            observed=defined(line[5]),
            interval=(line[6], line[7]) if line[0] else None,
            verdict=(if_rosy if line[8] else if_gloomy if line[9] else "plausible")
            if line[0] and axis.makes_claim
            else None,
        )
        for limit, line in zip(limits.tolist(), lines, strict=True)
    )
    return bands[:: axis.sign], (float(low[-1]), float(high[-1])), calibration


def sweep(
    tally: Tally, layout: Layout, thresholds: Floats, share_of_table: float = 1.0
) -> tuple[Cut, ...]:
    """Return what each threshold does, in rising order of the score."""
    starts = np.append(np.searchsorted(tally.edges, thresholds), 0)  # Last: all rows.
    stops = np.full(len(starts), len(tally.edges))
    counts = [tally.by_level(each) for each in (tally.rows, tally.errors, tally.invented)]
    sums = range_sums([*counts, tally.mass, tally.error_mass], starts, stops)
    accepted, errors, invented, mass, wrong = sums
    upper = error_bounds(tally, starts[:-1], stops[:-1], layout.level, both=False)[1]
    with np.errstate(invalid="ignore", divide="ignore"):
        rate, reviewed, caught = wrong / mass, 1 - mass / mass[-1], 1 - wrong / wrong[-1]
        # Rows in a range that nobody checked are reviewed at any threshold.
        everyone = 1 - layout.covered * mass / mass[-1]
        shares = (rate, everyone, caught, caught / reviewed, layout.covered * wrong / mass[-1])
    lines = np.array([accepted, errors, invented, *shares]).T
    cuts = tuple(
        Cut(
            threshold=threshold,
            accepted=round(line[0]),
            reviewed=round(accepted[-1] - line[0]),
            errors=round(line[1]),
            invented=round(line[2]),
            error_rate=defined(line[3]),
            error_upper=bound if line[0] else None,
            review_share=line[4],
            errors_caught=defined(line[5]),
            lift=defined(line[6]),
            **(layout.costs.price(line[4], line[7], share_of_table) if layout.costs else {}),
        )
        for threshold, bound, line in zip(
            layout.axis.flip(thresholds).tolist(), upper.tolist(), lines.tolist(), strict=False
        )
    )
    return cuts[:: layout.axis.sign]
