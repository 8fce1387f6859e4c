"""The reasons behind an audit's two verdicts."""

from greenlane.record import Reason, Reasons, reason
from greenlane.results.audit import Figures


def audit_reasons(figures: Figures) -> Reasons:
    return {"ranking": _ranking(figures), "calibration": _calibration(figures)}


def _ranking(figures: Figures) -> tuple[Reason, ...]:
    if figures.ranking == "unknown":
        code = {0: "no_errors", figures.rows: "only_errors"}.get(figures.errors, "too_few")
        return (reason(code, rows=figures.rows),)
    if figures.ranking in ("backwards", "none"):
        return (reason(figures.ranking),)
    if (caught := figures.caught[1].errors_caught) is not None:
        return reason(figures.ranking), reason("quarter_catches", caught=caught)
    # Band counts are exact only at their edges.
    cuts = [cut for cut in figures.sweep if cut.lift] or figures.sweep
    cut = min(cuts, key=lambda cut: abs(cut.review_share - 0.25))
    return reason(figures.ranking), reason(
        "share_catches", share=cut.review_share, caught=cut.errors_caught
    )


def _calibration(figures: Figures) -> tuple[Reason, ...]:
    if figures.calibration == "unknown":
        return (reason("no_claim"),)
    seen, gap = figures.accuracy if figures.event_rate is None else figures.event_rate, figures.gap
    average = [] if gap is None else [reason("average", reason("seen", seen=seen), says=seen + gap)]
    if figures.calibration == "plausible":
        width = figures.accuracy_interval[1] - figures.accuracy_interval[0]
        vague = width > 0.15 or width > 1.2 * min(seen, 1 - seen)
        return reason("too_few_for_gap" if vague else "plausible"), *average
    off, fault = (
        [b for b in figures.bands if b.verdict in ("too high", "too low")],
        reason(figures.calibration),
    )
    sign = {"too high": 1, "too low": -1}.get(figures.calibration, 0)
    if (gap is not None and sign * gap >= (figures.ece or 0) / 2) or not off:
        return reason("off_by", fault, gap=abs(gap or 0)), *average
    worst = max(
        off, key=lambda b: b.rows * abs((b.claimed or (b.low + b.high) / 2) - (b.observed or 0))
    )
    code, there = (
        "off_in_band" + "_claiming" * (worst.claimed is not None),
        reason("seen", seen=worst.observed),
    )
    return (reason(code, fault, there, band=(worst.low, worst.high), says=worst.claimed),)
