"""Read what a rule needs of each row beyond its score: amounts, costs and house rules."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from greenlane import words
from greenlane.checks.rows import Rows
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.roles import fitting, several
from greenlane.policy.house_rules import breaches, read_amounts
from greenlane.policy.schema import HouseRules
from greenlane.stats.arrays import Floats


def reads_rows(options: Mapping[str, Any]) -> bool:
    """Return whether counts will not do, since the options name further columns."""
    named = any(map(options.get, ("amount", "nonblank", "required")))
    return named or isinstance(options.get("error_cost"), str)


def with_eligibility(rows: Rows, options: Mapping[str, Any]) -> Rows:
    """Return the rows with their amounts and costs, and `barred` where those or a rule say so."""
    if options.get("min_recall") or options.get("min_precision"):
        rows = replace(rows, apart=rows.doubtful is not None)  # Those must not count as caught.
    if not reads_rows(options):
        return rows
    parts, barred, cost = rows.parts, np.zeros(len(rows.rank), bool), options.get("error_cost")
    if rules := _house_rules(parts, several(options.get("nonblank")), options.get("required")):
        cluster, scored = np.full(parts.table.height, -1), np.zeros(parts.table.height, bool)
        cluster[parts.positions] = -1 if parts.cluster is None else parts.cluster
        scored[parts.positions] = True
        barred = rows.any_part(breaches(rules, parts.table, cluster, scored)[parts.positions] > 0)
        if barred.any():
            broken = words.count(rows.number(barred), "record" if rows.records else "row")
            rows = rows.noted(f"The house rules send {broken} to review, whatever the score.")
    answers = (rows.columns.predicted, *fitting(rows.table, "predicted"))
    if (name := options.get("amount")) and rows.table.column(name).name in answers:
        raise InputError(
            f"`amount` names {name!r}, the model's own answer, so a misread amount would set the "
            "weight of its own error. Name an amount from another source, or leave it out."
        )
    amount, cost = (
        _amounts(rows, column, options) if isinstance(column, str) else None
        for column in (options.get("amount"), cost)
    )
    for each in (amount, cost):
        barred = barred if each is None else barred | ~np.isfinite(each)
    return replace(rows, amount=amount, cost=cost, barred=barred, house_rules=rules, apart=True)


def _house_rules(parts: Rows, nonblank: Sequence[str], required: object) -> HouseRules | None:
    table, columns, field = parts.table, parts.columns, None
    nonblank = [table.column(name).name for name in nonblank]
    for name in {columns.correct, columns.outcome, columns.label}.intersection(nonblank):
        raise InputError(f"{name!r} holds the truth, which new rows lack. Drop it from `nonblank`.")
    if names := tuple(dict.fromkeys(map(cells.name, several(required)))):
        field = next(iter([*fitting(table, "part"), *columns.by[:1]]), None)
        if field is None or not columns.cluster:
            raise InputError(
                "`required` needs the column that names each record, as `cluster`, and one that "
                "names each field, called 'field' or given as `by`."
            )
        seen = cells.names(table, field)[1]
        if unknown := [name for name in names if name not in seen]:
            raise InputError(
                f"`required` names {words.listed(unknown)}, but column {field!r} has only "
                f"{words.listed(seen)}. Correct the name."
            )
    if not (nonblank or names):
        return None
    return HouseRules(nonblank=tuple(nonblank), required=names, field=field)


def _amounts(rows: Rows, column: str, options: Mapping[str, Any]) -> Floats:
    table = rows.table
    values, fault = read_amounts(table, table.column(column).name)
    if len(fault.rows) and not options.get("skip_invalid"):
        raise fault.error(
            table, "Correct it, or send such rows to review with `skip_invalid=True`."
        )
    values = values[rows.parts.positions]
    if not np.any(values > 0):
        raise InputError(f"Column {column!r} has no amount other than 0. Name another column.")
    if rows.records is None:
        return values
    whole: Floats = rows.records.greatest(np.nan_to_num(values, nan=np.inf, posinf=np.inf))
    if np.any((values != rows.per_part(whole)) & np.isfinite(rows.per_part(whole))):
        raise InputError(
            f"Column {column!r} varies within a record, so the record's own amount is not known. "
            "Put that on each of its rows."
        )
    return whole
