"""Calibrate a study's score, where there are enough labels, and measure the gain."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.special import logit

from greenlane import words
from greenlane.checks.mistaken_roles import if_backwards
from greenlane.checks.rows import Rows
from greenlane.checks.weighting import Study
from greenlane.errors import InputError
from greenlane.policy.schema import Change, HeldOut, Reliability
from greenlane.result import defined
from greenlane.stats.calibration.tables import (
    Calibrator,
    CrossValidation,
    Method,
    cross_validate,
    fit_band_table,
    fit_tables,
)
from greenlane.stats.intervals import interval
from greenlane.stats.metrics import auroc


@dataclass(frozen=True, kw_only=True)
class Calibration:
    method: str
    knots: tuple[float, ...]
    tables: list[tuple[float, ...] | None]  # One per segment.
    labels: list[int]
    errors: list[int]
    reliable: list[bool]  # Per segment: with no table, the score's own claim may be acted on.
    held_out: HeldOut | None = None
    notes: tuple[str, ...] = ()


def base_rate_shift(found: Study, base_rate: float | None) -> float:
    """Return the change in the log-odds of no error from the checked rows to the true rate."""
    if base_rate is None:
        return 0.0
    seen = float(found.tally.error_mass.sum() / found.tally.mass.sum())
    if not 0 < seen < 1:
        raise InputError("`base_rate` needs checked rows of both kinds, and these are all alike.")
    return float(logit(seen) - logit(base_rate if found.rows.axis.event else 1 - base_rate))


def calibrate(
    found: Study,
    method: Method,
    *,
    min_labels: int,
    shift: float,
    own: Rows | None,
    rng: np.random.Generator,
) -> Calibration:
    """`own` holds the model's own scores, if `found` is ranked by learnt ones."""
    tally, segments, banded = found.tally, found.segments, found.rows.top is not None
    segment = np.zeros(len(tally.level), np.intp) if tally.segment is None else tally.segment
    labels, errors = (np.bincount(segment, n, segments).round() for n in (tally.rows, tally.errors))
    axis = found.rows.axis.standardised(tally.centers, tally.mass)
    if banded and method not in ("auto", "isotonic", "none"):
        raise InputError(
            f"`method={method}` needs each row's score. With band counts, leave it out."
        )
    method = "isotonic" if banded and method == "auto" else method
    if method == "none" and shift and not axis.makes_claim:
        raise InputError(
            "`base_rate` corrects a probability, and `method=none` leaves a raw score."
        )
    wanted = method != "none" or own is not None or bool(shift)
    calibrated = (labels >= (1 if method == "none" else min_labels)) & wanted
    notes = thin_notes(labels, min_labels) if method != "none" else []
    knots: tuple[float, ...] = ()
    tables: list[tuple[float, ...] | None] = [None] * segments
    held_out = None
    if calibrated.any():
        how = Calibrator(axis=axis, method=method, segments=segments, shift=shift)
        fitted = (fit_band_table if banded else fit_tables)(tally, how)
        knots = tuple(fitted.knots.tolist())
        tables = [
            tuple(table) if enough else None
            for table, enough in zip(fitted.probabilities.tolist(), calibrated, strict=True)
        ]
        claimed = axis.risk(tally.centers)[tally.level]
        if own is not None:
            claimed = own.axis.risk(own.rank[found.everything.rows > 0])
        if not banded and (figures := cross_validate(tally, how, calibrated, claimed, rng)):
            held_out = _held_out(figures, found)
        if auroc(tally, 0.95).high < 0.5:
            notes.append(
                "The score runs backwards: the errors are where it is surest. It was not flipped, "
                f"so the calibration is flat. {if_backwards(found.rows.axis)}"
            )
    return Calibration(
        method=method,
        knots=knots,
        tables=tables,
        labels=labels.astype(int).tolist(),
        errors=errors.astype(int).tolist(),
        reliable=[method == "none"] * segments,
        held_out=held_out,
        notes=tuple(notes),
    )


def thin_notes(labels: np.ndarray, min_labels: int) -> list[str]:
    thin = int(np.count_nonzero(labels < min_labels))
    if not thin:
        return []
    if len(labels) == 1:
        have = words.count(labels[0], "label")
        return [f"The score stays raw: there are {have}, and `min_labels` is {min_labels}."]
    return [
        f"The score stays raw in {thin:,} of {len(labels):,} segments, which have fewer than "
        f"{min_labels} labels (`min_labels`)."
    ]


def split_kind(found: Study, *, by_time: bool) -> Literal["rows", "clusters", "time"]:
    return "time" if by_time else "rows" if found.tally.cluster is None else "clusters"


def _held_out(figures: CrossValidation, found: Study) -> HeldOut:
    rows, *risks = figures.bands.T
    claimed, calibrated, observed = risks if found.rows.axis.event else [1 - r for r in risks]
    low, high = interval(observed * rows, rows, 0.95)
    bands = np.c_[rows, claimed, calibrated, observed, low, high].round(9).tolist()
    return HeldOut(
        rows=round(figures.rows),
        split=split_kind(found, by_time=figures.by_time),
        brier=Change(before=defined(figures.brier[0]), after=defined(figures.brier[1])),
        log_loss=Change(before=defined(figures.log_loss[0]), after=defined(figures.log_loss[1])),
        bands=tuple(
            Reliability(
                rows=round(size),
                claimed=defined(said),
                calibrated=fitted,
                observed=seen,
                interval=(least, most),
            )
            for size, said, fitted, seen, least, most in bands[
                :: -1 if found.rows.axis.event else 1
            ]
        ),
    )
