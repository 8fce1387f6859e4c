"""Lane: run the checking itself, so that the promise survives drift."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any, Self, Unpack, overload

import msgspec
import numpy as np
import polars as pl

from greenlane.arguments import kind, pick, vet_arguments
from greenlane.errors import InputError
from greenlane.io.memory import PandasOrArrow
from greenlane.io.roles import HINTS
from greenlane.io.sources import Reading, open_table
from greenlane.io.table import Data, Table
from greenlane.lane import adding, recording, releasing, verifying
from greenlane.lane.events import Opened, Released
from greenlane.lane.intake import open_batch
from greenlane.lane.journal import Journal
from greenlane.lane.ledger import Ledger
from greenlane.lane.terms import TICKET, Terms
from greenlane.options import (
    BatchOptions,
    EffortOptions,
    EntryOptions,
    LaneOptions,
    ReadingOptions,
    RecordOptions,
    RunOptions,
    VerdictOptions,
)
from greenlane.report.wording.lane import what_is_missing
from greenlane.results.lane import ReceiptFindings
from greenlane.settings import whole
from greenlane.tasks.lane import running, tables
from greenlane.tasks.lane.running import Checker
from greenlane.tasks.lane.status import LaneStatus, status, waiting
from greenlane.tasks.plan.price import Price
from greenlane.tasks.result import Result
from greenlane.version import __version__

Location = str | os.PathLike[str]
_FUNCTION = kind(callable, "a function that takes rows and returns their verdicts")


class Receipt(ReceiptFindings, Result, frozen=True, kw_only=True):
    """What one step of a lane did, and what is then waiting."""


class _UndoError(Exception):
    """Raised to leave the ledger as it was."""


class Lane:
    """Says which rows of each batch to check, and releases it once few enough can be wrong.

    >>> import polars as pl
    >>> batch = pl.DataFrame({"line": range(2000), "score": [n / 2000 for n in range(2000)]})
    >>> done = Lane(max_error="5%", id="line", seed=0).run(batch, lambda rows: rows["line"] > 100)
    >>> done.columns, done["checked"].mean() < 0.5
    (['line', 'score', 'checked', 'correct'], True)
    """

    @vet_arguments()
    def __init__(self, path: Location | None = None, **options: Unpack[LaneOptions]) -> None:
        """Open the lane at `path`, or make it. With no path, it lives in memory."""
        given, file = pick(options, LaneOptions), None if path is None else Path(path).expanduser()
        if file is not None and not file.exists() and "max_error" not in given:
            raise InputError(f"There is no lane at {path}. To make one, give its `max_error`.")
        ledger = Ledger(file)
        with ledger.transaction(write=False):
            is_new = ledger.is_empty()
        with ledger.transaction(write=is_new):
            if ledger.is_empty():
                ledger.create()
                ledger.append(Opened(Terms.new(given), __version__))
            self._journal = Journal(ledger)
        self._journal.terms.confirm(given, ledger.name)

    @vet_arguments()
    def add(self, batch: Data, **options: Unpack[BatchOptions]) -> Receipt:
        """Take a batch, and draw the rows to check. Rows that the lane holds are passed over."""
        table = open_batch(batch, self._journal.terms, _reading(options))
        with self._writing() as journal:
            placed = adding.add(journal, table, options["model_id"])
            return self._receipt(
                "add",
                rows=placed.places.height - placed.repeated,
                batches=(placed.batch,) if placed.batch else (),
                repeated=placed.repeated,
                missing=placed.missing,
                notes=table.notes,
            )

    def to_check(self) -> Any:
        """Return the drawn rows that have no verdict, without their scores. There may be none."""
        journal = self._journal
        with journal.current():
            rows = {n: x.pending_rows for n, x in journal.book.open.items() if x.pending.any()}
            rows = rows or ({journal.batches: np.zeros(0, int)} if journal.batches else {})
            pieces = [tables.to_check(journal, n, x, ticketed=False) for n, x in rows.items()]
        return tables.in_kind(pieces)

    @vet_arguments()
    def write_to_check(self, path: Location, split: int = 1) -> Receipt:
        """Write the rows to check as a sheet, or as `split` numbered sheets of whole documents.

        A file is replaced only if it is an earlier sheet whose verdicts are all recorded.
        """
        journal, target = self._journal, Path(path).expanduser()
        with journal.current():
            lots = tables.shared_out(journal, whole("split", split, 1))
            layouts = [journal.stored(number).details.layout for number in journal.book.open]
            receipt = self._receipt("to_check")
        if split > 1 and str(path) == "-":
            raise InputError("`split` writes several files. Name them, as in `output=checks.xlsx`.")
        names = [
            target.with_stem(f"{target.stem}-{number + 1}") if split > 1 else target
            for number in range(len(lots))
        ]
        for name in names:
            self._refuse_unrecorded(name)
        for name, lot in zip(names, lots, strict=True):
            tables.write_sheet(lot, name, correctable=all(each.predicted for each in layouts))
        rows = sum(piece.table.height for lot in lots for piece in lot)
        return msgspec.structs.replace(receipt, rows=rows, files=tuple(map(str, names)))

    @vet_arguments()
    def record(self, verdicts: Data, **options: Unpack[RecordOptions]) -> Receipt:
        """Take verdicts for any of the lane's rows. If one cannot be read, none is recorded.

        `correct` is yes, no, "cannot tell" to give a row up, or "undo". A true value in `label` or
        `true_value` is compared with the answer, and goes into `final`.
        """
        table = self._verdicts(verdicts, options)
        with self._writing() as journal:
            counts = asdict(recording.record(journal, table, **pick(options, EntryOptions)))
            return self._receipt("record", rows=counts.pop("new"), notes=table.notes, **counts)

    @vet_arguments()
    def release(self, batch: int | Sequence[int] | None = None) -> Any:
        """Return the rows of each batch that the bound covers, with `checked` and `final`.

        Each batch is given once. To have released ones again, name them in `batch`. If batches are
        open and none is covered, the error says what is missing.
        """
        with self._writing() as journal:
            pieces = [tables.released(journal, number) for number in self._release(batch)]
            if not pieces and journal.batches:
                last = tables.released(journal, journal.batches)
                return tables.in_kind([last])[:0]
            return tables.in_kind(pieces)

    @vet_arguments()
    def write_release(self, path: Location, batch: int | Sequence[int] | None = None) -> Receipt:
        """Release into a file. If it cannot be written, nothing is released."""
        with self._writing() as journal:
            numbers = self._release(batch)
            if pieces := [tables.released(journal, number) for number in numbers]:
                self._refuse_other_than_release(Path(path).expanduser(), pieces[0])
                tables.write(pieces, str(path))
            rows = sum(piece.table.height for piece in pieces)
            return self._receipt("release", rows=rows, batches=tuple(numbers), files=(str(path),))

    @vet_arguments()
    def status(self, **options: Unpack[EffortOptions]) -> LaneStatus:
        """Return the promise so far, the work that it took, what is waiting and what got worse."""
        with self._journal.current():
            return status(self._journal, Price(options["seconds"], options["hourly_rate"]))

    @overload
    def run(
        self, batch: PandasOrArrow, check: Checker, **options: Unpack[RunOptions]
    ) -> PandasOrArrow: ...
    @overload
    def run(self, batch: Data, check: Checker, **options: Unpack[RunOptions]) -> pl.DataFrame: ...
    @vet_arguments(check=_FUNCTION)
    def run(self, batch: Data, check: Checker, **options: Unpack[RunOptions]) -> Any:
        """Add a batch, have `check` judge what is drawn, and return the batch as `release` does.

        `check` gets the batch's own columns, once a round. It returns a verdict for each row, or a
        table for `record`. If it yields verdicts one by one, each is kept as it comes. After a
        failure, run the same batch again: no recorded verdict is asked for twice.
        """
        table = open_batch(batch, self._journal.terms, _reading(options))
        return running.run(self._journal, table, check, options)

    @vet_arguments()
    def warm(self, rows: Data, policy: Any = None, **options: Unpack[VerdictOptions]) -> Receipt:
        """Teach the risk model from earlier checks, or from a policy's view of any rows."""
        from greenlane.tasks.lane.warming import warm

        table = open_batch(rows, self._journal.terms, _reading(options))
        with self._writing() as journal:
            return self._receipt("warm", rows=warm(journal, table, policy, options))

    @vet_arguments()
    def checks(self, path: Location | None = None) -> Any:
        """Return the released batches' checks with a `weight`, and write them if there is a path.

        They are for `audit` and `fit`, with `weight="weight"`.
        """
        journal = self._journal
        with journal.current():
            numbers = sorted(each.batch for each in journal.ledger.events(Released))
            pieces = [tables.weighted(journal, number) for number in numbers]
        if not pieces:
            raise InputError("No batch is released yet, so there are no checks to give.")
        if path is not None:
            tables.write(pieces, str(path))
        return tables.in_kind(pieces)

    def verify(self) -> Receipt:
        """Recompute every draw and bound from the ledger. `faults` lists what does not agree."""
        with self._journal.current():
            return Receipt(
                step="verify", path=self._path, **asdict(verifying.verify(self._journal))
            )

    def close(self) -> None:
        self._journal.ledger.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"Lane({self._path!r}, max_error={self._journal.terms.max_error})"

    @property
    def _path(self) -> str | None:
        return self._journal.ledger.path

    @contextmanager
    def _writing(self) -> Iterator[Journal]:
        with self._journal.current(write=True):
            yield self._journal

    def _receipt(self, step: Any, **figures: Any) -> Receipt:
        return Receipt(step=step, path=self._path, waiting=waiting(self._journal), **figures)

    def _verdicts(self, data: Data, options: VerdictOptions) -> Table:
        needs = [name for name in (options.get("correct"), options.get("label")) if name]
        hints = (*HINTS, TICKET, *self._journal.terms.id)
        return open_table(data, needs=needs, hints=hints, reading=_reading(options))

    def _release(self, batch: int | Sequence[int] | None) -> list[int]:
        journal = self._journal
        if batch is None:
            numbers = releasing.release(journal)
            is_held = bool(journal.book.open) and not numbers
        else:
            numbers = [whole("batch", x, 1) for x in np.atleast_1d(batch).tolist()]
            releasing.release(journal, numbers)
            is_held = any(number in journal.book.open for number in numbers)
        if is_held:
            order = " A batch may need those before it to be released too." * (batch is not None)
            raise InputError(f"Nothing was released. {what_is_missing(waiting(journal))}{order}")
        return numbers

    def _refuse_other_than_release(self, file: Path, piece: tables.Piece) -> None:
        if not file.is_file() or not file.stat().st_size:
            return
        with suppress(InputError):
            if open_table(file).columns == [*piece.table.columns, *piece.added]:
                return
        raise InputError(
            f"{file} is not an earlier release with these columns, so it is not replaced, and "
            f"nothing was released. "
            "Choose another name."
        )

    def _refuse_unrecorded(self, file: Path) -> None:
        if not file.is_file():
            return
        unrecorded = None
        with suppress(InputError, _UndoError), self._writing() as journal:
            if (table := self._verdicts(file, {})).find(TICKET):
                counts = recording.record(journal, table)
                unrecorded = counts.new + counts.changed
            raise _UndoError
        if unrecorded != 0:
            problem = "may hold other work" if unrecorded is None else "has unrecorded verdicts"
            raise InputError(
                f"{file} {problem}, so it is not replaced. Record it first, or choose another name."
            )


def _reading(options: ReadingOptions) -> Reading:
    return Reading(sheet=options.get("sheet"), encoding=options.get("encoding"))
