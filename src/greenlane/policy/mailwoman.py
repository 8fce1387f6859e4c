"""Mailwoman's calibration.json, which it reads as we do: linear between centers, flat outside."""

from collections.abc import Sequence
from typing import Any

import msgspec
import numpy as np

from greenlane.errors import InputError
from greenlane.io.keys import Key
from greenlane.io.roles import Columns
from greenlane.io.values import name
from greenlane.policy.schema import Fraction, Stage, StoredPolicy, StoredSegment

_EVEN_BINS = 20


class _Row(msgspec.Struct):
    center: Fraction
    calibrated: Fraction


class _MailwomanFile(msgspec.Struct):
    model: str | None = None
    model_version: str | float | None = None
    method: str = "unknown"
    table: list[_Row] | None = None
    tables: dict[str, list[_Row]] | None = None


def to_mailwoman(stage: Stage, *, even_bins: bool = False) -> dict[str, Any]:
    """Return the calibration: `table`, or with `by` a table per locale. It holds no threshold."""
    for lacks, what in (
        (stage.classes is not None, "classes (`probs` or `logits`)"),
        (stage.ranking is not None, "a confidence learnt from other columns (`using`)"),
        (stage.unit == "cluster", "whole documents (`unit=cluster`)"),
        (stage.axis.event, "the chance of an event (`outcome`)"),
        (not stage.axis.is_probability, f"`scale={stage.scale}`"),
        (len(stage.columns.by) > 1, "more than one `by` column"),
    ):
        if lacks:
            raise InputError(f"Mailwoman's format has no place for {what}. Fit without that.")
    tables = [_rows(stage.knots, s.probabilities, even_bins) for s in stage.segments]
    head = {"model": stage.model_id or "", "model_version": "", "method": stage.method}
    if not stage.columns.by:
        return head | {"bins": len(tables[0]), "table": tables[0]}
    return head | {"tables": {s.key[0]: x for s, x in zip(stage.segments, tables, strict=True)}}


def _rows(
    knots: Sequence[float], probabilities: Sequence[float] | None, even_bins: bool
) -> list[dict[str, float]]:
    if probabilities is None:  # The score stays raw.
        knots = probabilities = (0.0, 1.0)
    centers = (np.arange(_EVEN_BINS) + 0.5) / _EVEN_BINS if even_bins else np.array(knots)
    edges = np.r_[0, (centers[:-1] + centers[1:]) / 2, 1].round(15).tolist()
    values = np.interp(centers, knots, probabilities).tolist()
    return [
        {"lo": low, "hi": high, "center": center, "calibrated": value}
        for low, high, center, value in zip(
            edges, edges[1:], centers.tolist(), values, strict=False
        )
    ]


def from_mailwoman(document: dict[str, Any]) -> StoredPolicy | None:
    """Return the table as a policy without a rule; None if this is no such file.

    Its columns are those of Mailwoman's graded spans: `conf`, and `country` for locales.
    """
    if not (isinstance(document, dict) and _has_rows(document)):
        return None
    try:
        file = msgspec.convert(document, _MailwomanFile)
    except msgspec.ValidationError as error:
        raise InputError(f"The Mailwoman table is damaged ({error}). Restore it.") from None
    given: dict[Key, list[_Row]] = {
        (name(locale),): rows for locale, rows in (file.tables or {}).items()
    }
    curves = {key: _curve(rows) for key, rows in (given or {(): file.table or []}).items()}
    knots = np.unique(np.concatenate([centers for centers, _ in curves.values()]))
    source = " ".join(str(part) for part in (file.model, file.model_version) if part)
    tables = {key: np.maximum.accumulate(np.interp(knots, *curves[key])) for key in sorted(curves)}
    stage = Stage(
        columns=Columns(score="conf", by=("country",) if given else ()),
        method=file.method,
        knots=tuple(knots.tolist()),
        segments=tuple(
            StoredSegment(key=key, probabilities=tuple(x.tolist())) for key, x in tables.items()
        ),
    )
    note = f"Read from Mailwoman's table for {source or 'an unnamed model'}."
    return StoredPolicy(chain=(stage,), notes=(note,))


def _has_rows(document: dict[str, Any]) -> bool:
    tables = document.get("tables")
    first = next(iter(tables.values()), None) if isinstance(tables, dict) else document.get("table")
    return isinstance(first, list) and any(isinstance(x, dict) and "center" in x for x in first)


def _curve(rows: list[_Row]) -> tuple[list[float], list[float]]:
    rows = sorted(rows, key=lambda row: row.center)
    centers, values = [row.center for row in rows], [row.calibrated for row in rows]
    if not rows or np.any(np.diff(centers) == 0) or np.any(np.diff(values) < 0):
        raise InputError(
            "A Mailwoman table is empty, repeats a center, or falls as the score rises. "
            "A policy needs a rising curve: fit one on checked spans."
        )
    return centers, values
