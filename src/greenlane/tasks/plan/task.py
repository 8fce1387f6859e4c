"""plan: how many rows must be checked, and at what cost?"""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, Unpack

import msgspec
import numpy as np

from greenlane import settings, words
from greenlane.arguments import vet_arguments
from greenlane.checks.columns import gather
from greenlane.checks.rows import Rows
from greenlane.checks.screening import hidden_clusters, screen
from greenlane.checks.weighting import study, without_filled_rows
from greenlane.checks.worksheets.reading import SheetRows
from greenlane.checks.worksheets.roles import as_drawn, design_of
from greenlane.errors import InputError
from greenlane.io.roles import Roles
from greenlane.io.table import Data, Table
from greenlane.results.plan import Plan, Price
from greenlane.settings import Share
from greenlane.stats.scales import RANGES
from greenlane.stats.tally import UNCHECKED
from greenlane.tasks.fit.deciding import make_rule
from greenlane.tasks.plan.limit import for_limit
from greenlane.tasks.plan.margin import for_margin, for_margin_given
from greenlane.tasks.plan.projection import for_more
from greenlane.tasks.plan.worksheets import for_worksheets
from greenlane.tasks.units import units_of

__all__ = ["Plan", "plan"]

_MARGIN = 0.05
_SMALLEST = {"margin": 1e-4, "max_error": 1e-6}


@vet_arguments()
def plan(
    data: Data = None,
    *,
    accuracy: Share | None = None,
    margin: Share | None = None,
    max_error: Share | None = None,
    expected_error: Share | None = None,
    confidence_level: Share = 0.95,
    seconds: float | None = None,
    hourly_rate: float | None = None,
    band: str | Sequence[Share] | None = None,
    unit: Literal["row", "cluster"] = "row",
    all_checked: bool = False,
    seed: int = 0,
    **roles: Unpack[Roles],
) -> Plan:
    """Count the checks that measure an accuracy or prove a limit, and what they cost.

    Args:
        data: The rows checked so far, band counts or worksheets. The plan then says how many more.
        accuracy: About what the accuracy is. By default the worst case is planned for.
        margin: Measure the accuracy to within this, either way. The default is 5%.
        max_error: Plan to prove this limit, in place of measuring an accuracy.
        expected_error: About what share of the rows to be accepted is really wrong.
        confidence_level: For the interval or the proof.
        seconds: How long one check takes.
        hourly_rate: What an hour of checking costs.
        band: Keep to the scores from one edge up to, but short of, the other: "0.90-0.95".
        unit: Count single rows, or whole clusters.
        all_checked: State that every row with a label really was checked.
        seed: For the simulations of more checks.
        roles: The columns, such as `score` and `correct`; see `Roles`.

    >>> plan(max_error="2%").checks
    149
    """
    if data is not None:
        data, roles = as_drawn(data, roles)
    if design := design_of(data) if isinstance(data, Table) else None:
        if band is not None:
            raise InputError("Worksheets keep the band that they were drawn with. Drop `band`.")
        if margin is None and max_error is None:
            max_error = design.max_error
    # No score is read yet, and no threshold is given, so the scale does not matter.
    rule = make_rule("raw", segmented=False, max_error=max_error, confidence_level=confidence_level)
    limit, level = rule.max_error, rule.confidence_level
    within = settings.share("margin", margin) or _MARGIN
    accuracy = settings.share("accuracy", accuracy, ends=True)
    expected_error = settings.share("expected_error", expected_error, ends=True)
    price = Price(settings.amount("seconds", seconds), settings.amount("hourly_rate", hourly_rate))
    given = {"margin": margin, "accuracy": accuracy, "expected_error": expected_error}
    if data is None:
        others = {"band": band, "unit": unit != "row", "all_checked": all_checked, **roles}
        for name in (name for name, value in others.items() if value):
            raise InputError(f"`{name}` describes checked rows. Give the rows too, or drop it.")
    _check({name for name, value in given.items() if value is not None}, limit, within, price, data)
    if data is None:
        if limit is None:
            return for_margin(accuracy, within, level, price)
        return for_limit(limit, expected_error, level, price)
    for role in ("using", "probs", "logits"):
        if roles.get(role):
            raise InputError(f"A plan is made for one `score` as it is. Drop `{role}`.")
    rows = gather(data, roles, checked=False, whole=unit == "cluster" or band is not None)
    edges = None if band is None else settings.band(band, rows.axis.scale, event=rows.axis.event)
    units = units_of(rows, unit)
    screen(units.parts, all_checked=all_checked)
    rows = units.rows if limit is not None else units.rows.settled()
    if not design and (doubt := hidden_clusters(units.parts)):
        rows = rows.noted(doubt[1])
    rows = rows if edges is None else _within(rows, *edges)
    found = without_filled_rows(study(rows, all_checked=all_checked))
    rng = np.random.default_rng(settings.whole("seed", seed))
    if (
        found.rows.verdict.max() == UNCHECKED
    ):  # Notes on where checks are lacking would say nothing.
        found = replace(found, notes=rows.notes)
    if limit is None:
        made = for_margin_given(found, within, level, price)
    elif isinstance(rows, SheetRows):
        made = for_worksheets(rows, rule, price, rng)
    elif found.rows.verdict.max() == UNCHECKED:
        made = for_limit(limit, None, level, price)
        notes = (*found.notes, "None of these rows counts as checked yet.", *made.notes[:1])
        made = msgspec.structs.replace(made, checked=0, notes=notes)
    else:
        made = for_more(found, rule, price, rng)
    return msgspec.structs.replace(made, columns=rows.columns, band=edges, scale=rows.axis.scale)


def _check(given: set[str], limit: float | None, margin: float, price: Price, data: Data) -> None:
    if price.hourly_rate is not None and price.seconds is None:
        raise InputError("`hourly_rate` needs the time that one check takes, as in `seconds=30`.")
    for name, value in (("margin", margin), ("max_error", limit or 1)):
        if value < _SMALLEST[name]:
            raise InputError(
                f"`{name}={value:g}` would take millions of checks. "
                f"The least is {words.setting(_SMALLEST[name])}."
            )
    if limit is None and "expected_error" in given:
        raise InputError("`expected_error` needs the limit to be proved, as in `max_error=2%`.")
    if limit is not None and "margin" in given:
        raise InputError("`margin` and `max_error` ask for two different plans. Drop one.")
    if limit is not None and "accuracy" in given:
        raise InputError(
            "`accuracy` goes with `margin`. With `max_error`, give the share of accepted rows "
            "that you expect to be wrong, as in `expected_error=1%`."
        )
    if data is not None:
        for name in given - {"margin"}:
            raise InputError(f"`{name}` is taken from the checked rows. Drop one or the other.")
    elif limit is None and not given:
        raise InputError(
            "Say what the checks are for: to measure an accuracy, as in `margin=5%`, or to prove "
            "a limit, as in `max_error=2%`."
        )


def _within(rows: Rows, low: float, high: float) -> Rows:
    """A band that ends at the top of the scale includes it."""
    for edge in (low, high):
        rows.refuse_inside_band("band", edge)
    score = rows.axis.flip(rows.rank)
    inside = (score >= low) & ((score < high) | (high == RANGES[rows.axis.scale][1]))
    if not inside.any():
        raise InputError(
            f"No row of {rows.table.name} is in the `band`: its scores run from "
            f"{words.score_range(float(score.min()), float(score.max()), rows.axis.scale)}."
        )
    rows = replace(rows.take(inside), unscored=None)
    return rows if rows.segment is None else rows.with_segments(rows.segment, rows.segment_keys)
