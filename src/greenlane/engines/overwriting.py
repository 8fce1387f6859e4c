"""Refuse to replace a file in which somebody has recorded checks."""

import os
import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

import polars as pl

from greenlane.engines.batches import batches
from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.files.workbook import SheetTable
from greenlane.io.opening import open_for
from greenlane.io.roles import Roles, fitting
from greenlane.io.table import Table
from greenlane.io.wide_names import FROM_APPLY, TRUTH, field_columns


def refuse_to_lose_checks(
    path: str | os.PathLike[str], new: Iterable[Table], truth: Collection[str | None] = ()
) -> None:
    """Raise unless the rows of `new` carry every check that the table at `path` holds.

    `truth` names columns of checks, besides those with conventional names.
    """
    if str(path) == "-" or not Path(path).expanduser().is_file():
        return
    roles = _sheet_from_apply(path, new)
    try:
        first = next(batches(path, roles))
    except (InputError, StopIteration):  # It is no table, so it holds no checks.
        return
    known = [name for role in TRUTH for name in fitting(first, role)]
    known += [name for name in first.columns if name in truth]
    known += [own[role] for own in field_columns(first).values() for role in TRUTH if role in own]
    has_spot_checks = any(name.endswith("spot_check") for name in first.columns)
    added = [i for i, name in enumerate(first.columns) if re.search(f"({FROM_APPLY})$", name)]
    is_from_apply = any(name.endswith("score_type") for name in first.columns)
    for place, column in enumerate(first.columns):
        appended = is_from_apply and place > added[-1]
        if column not in known:
            # Beside spot checks, any column that the new rows lack may be the checker's.
            by_hand = appended or (has_spot_checks and place not in added)
            if not by_hand or next(iter(new)).find(column):
                continue
        # A full column before those of `apply` came from its input, which still has it.
        may_go = is_from_apply and not appended and not (has_spot_checks and column in known)
        if may_go and all((old != "").all() for old in _cells(batches(path, roles), column)):
            continue
        if not _carries(_cells(new, column), _cells(batches(path, roles), column)):
            raise InputError(
                f"{path} has checks in its column {column!r} that would be lost, so it is not "
                "replaced. Choose another name, or delete the file."
            )


def _sheet_from_apply(path: str | os.PathLike[str], new: Iterable[Table]) -> Roles:
    """Name the sheet to which an earlier `apply` added columns, as the others were only copied."""
    table = new[0] if isinstance(new, list) else None
    if isinstance(table, SheetTable) and table.origin:
        with suppress(InputError):
            old = open_for(path, roles := Roles(sheet=table.origin.sheet), None)
            if any(name.endswith("score_type") for name in old.columns):
                return roles
    return {}


def _carries(new: Iterator[pl.Series], old: Iterator[pl.Series]) -> bool:
    """Return whether each filled cell of `old` is in the same row of `new`. Both come in parts."""
    ahead, skipped = pl.Series(dtype=pl.String), 0  # `new` is read only as far as it is needed.
    for part in old:
        if len(filled := (part != "").arg_true()):
            while len(ahead) <= skipped + filled[-1]:
                if (more := next(new, None)) is None:
                    return False
                passed = min(skipped, len(ahead))
                ahead, skipped = pl.concat([ahead[passed:], more]), skipped - passed
            if not ahead[skipped:].gather(filled).equals(part.gather(filled)):
                return False
        skipped += len(part)
    return True


def _cells(tables: Iterable[Table], column: str) -> Iterator[pl.Series]:
    """Yield the column as text that does not depend on the kind of file."""
    for table in tables:
        if not table.find(column):
            return
        codes, names = cells.names(table, column)
        texts = pl.Series(names, dtype=pl.String)
        numbers = texts.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        yield numbers.cast(pl.String).zip_with(numbers.is_not_null(), texts).gather(codes)
