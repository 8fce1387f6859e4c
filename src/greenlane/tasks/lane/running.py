"""Finish a batch with a function as its checker."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io.memory import from_memory
from greenlane.io.table import Table
from greenlane.lane import adding, recording, releasing
from greenlane.lane.intake import lane_rows
from greenlane.lane.journal import Journal
from greenlane.lane.verdicts import CANNOT_TELL, CORRECT
from greenlane.options import RunOptions
from greenlane.report.wording.lane import what_is_missing
from greenlane.stats.arrays import Ints
from greenlane.tasks.lane import tables
from greenlane.tasks.lane.status import waiting
from greenlane.words import count

Checker = Callable[[Any], Any]
_UNSAVED = 0.1  # Seconds' worth of verdicts that a kill may cost, when they come one by one.


def run(journal: Journal, table: Table, check: Checker, options: RunOptions) -> Any:
    with journal.current(write=True):
        placed = adding.add(journal, table, options["model_id"])
    rows, places = lane_rows(placed.table, journal.terms), placed.places
    own = set(places["batch"].unique())
    # The cells of a text file get their types once, so that every round has the same.
    shown = Table.of(rows.to_polars()) if rows.dialect else rows
    with _progress() as advance:
        while len(todo := _due(journal, places, own)):
            advance(0, len(todo))
            size = options["chunk"] or len(todo)
            for lot in (todo[start : start + size] for start in range(0, len(todo), size)):
                answer = check(tables.in_kind([tables.Piece(shown.take(lot), {}, placed.kind)]))
                for verdicts, at in _verdicts(journal, answer, lot):
                    with journal.current(write=True):
                        recording.record(
                            journal,
                            verdicts,
                            places=None if at is None else places[at],
                            correct=options["correct"] if verdicts.columns != [CORRECT] else None,
                            label=options["label"] if verdicts.columns != [CORRECT] else None,
                            checker=options["checker"],
                        )
                    advance(verdicts.height, 0)
            if left := len(np.intersect1d(todo, _pending(journal, places), assume_unique=True)):
                raise InputError(
                    f"`check` gave no verdict for {count(left, 'row')}. The others are recorded. "
                    f"Run the batch again, and answer {CANNOT_TELL!r} to give a row up."
                )
    with journal.current(write=True):
        releasing.release(journal, own)
        held = own & journal.book.open.keys() and what_is_missing(waiting(journal))
        piece = tables.finished(journal, placed.table, rows, places, placed.kind)
    if held:
        raise InputError(f"The bound does not cover this batch yet. {held}")
    return tables.in_kind([piece])


def _due(journal: Journal, places: pl.DataFrame, own: set[int]) -> Ints:
    """Return what is pending, once these batches count on no others being released first."""
    if len(todo := _pending(journal, places)) or journal.book.open.keys() <= own:
        return todo
    with journal.current(write=True):
        journal.draw(own)
        return _pending(journal, places)


def _pending(journal: Journal, places: pl.DataFrame) -> Ints:
    """Return the positions in `places` of the rows that are drawn and have no verdict."""
    batch, row, found = places["batch"].to_numpy(), places["row"].to_numpy(), []
    with journal.current():
        for each in journal.book.open.values():
            own = np.flatnonzero(batch == each.number)
            found.append(own[np.isin(row[own], each.pending_rows, kind="table")])
    return np.sort(np.concatenate(found)) if found else np.zeros(0, int)


def _verdicts(journal: Journal, answer: Any, lot: Ints) -> Iterator[tuple[Table, Ints | None]]:
    """Yield tables of verdicts, each with its rows unless it names them itself."""
    if isinstance(answer, Iterator):
        yield from _as_they_come(answer, lot)
        return
    if isinstance(answer, str) or not (isinstance(answer, Iterable) or hasattr(answer, "columns")):
        raise InputError(
            f"`check` returned {type(answer).__name__}. Return one verdict for each row, such as "
            "a list of True and False, or a table for `record`."
        )
    is_table = (
        isinstance(answer, Mapping) or hasattr(answer, "columns") or hasattr(answer, "num_rows")
    )
    is_table |= isinstance(answer, list) and any(isinstance(x, Mapping) for x in answer[:1])
    table = from_memory(answer if is_table else {CORRECT: answer})
    if recording.can_locate(journal, table):
        yield table, None
    elif table.height == len(lot):
        yield table, lot
    else:
        raise _miscount(table.height, lot)


def _as_they_come(answers: Iterator[Any], lot: Ints) -> Iterator[tuple[Table, Ints]]:
    """Hand verdicts on without delay, and those that are held before any failure is raised."""
    held: list[Any] = []
    done, saved, failure = 0, time.monotonic(), None
    while not failure:
        try:
            answer = next(answers)
            if done + len(held) == len(lot):
                raise _miscount(len(lot) + 1, lot)
            held.append(answer if isinstance(answer, Mapping) else {CORRECT: answer})
        except BaseException as error:
            failure = error
        if held and (failure or time.monotonic() - saved > _UNSAVED):
            yield from_memory(held), lot[done : done + len(held)]
            done, held, saved = done + len(held), [], time.monotonic()
    if not isinstance(failure, StopIteration):
        raise failure


def _miscount(verdicts: int, lot: Ints) -> InputError:
    return InputError(
        f"`check` gave {count(verdicts, 'verdict')} for {count(len(lot), 'row')}. Give one for "
        "each, in order, or a table with their ids."
    )


@contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """Yield a function that takes the rows just checked, and those just drawn."""
    if not (sys.stderr and sys.stderr.isatty()) and "ipykernel" not in sys.modules:
        yield lambda done, more: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        task = bar.add_task("Checking", total=0)
        yield lambda done, more: bar.update(
            task, advance=done, total=(bar.tasks[0].total or 0) + more
        )
