"""A lane that is being served, with the settings of its server."""

from pathlib import Path

from greenlane.errors import InputError
from greenlane.lane.journal import Journal
from greenlane.serve.desk import Desk
from greenlane.serve.overview import Overview, overview
from greenlane.serve.scans import Scans
from greenlane.tasks.lane.status import LaneStatus
from greenlane.tasks.lane.task import Lane, Receipt
from greenlane.tasks.plan.price import Price

SECOND_SHARE = 0.05


class OpenLane(Lane):
    """A lane that lends its journal, and can release a batch without reading out its rows."""

    @property
    def journal(self) -> Journal:
        return self._journal

    def release_batch(self, batch: int) -> Receipt:
        with self._writing() as journal:
            rows = journal.stored(batch).details.rows
            return self._receipt("release", rows=rows, batches=tuple(self._release(batch)))


class Office:
    def __init__(
        self,
        path: Path,
        *,
        files: Path | None = None,
        second_share: float = SECOND_SHARE,
        price: Price = Price(None, None),  # noqa: B008
        sample: Path | None = None,
    ) -> None:
        """`sample` is a batch that a demo offers for trying the upload."""
        self.name, self.price, self.sample = path.name, price, sample
        self.lane, self.scans = OpenLane(path), Scans(files) if files else None
        self.desk = Desk(self.lane.journal, second_share=second_share, scans=self.scans)
        self.desk.take_turns([])  # Leases from before a restart run from now.

    def overview(self) -> tuple[LaneStatus, Overview]:
        return overview(self.lane.journal, self.price, self.scans)

    def version(self) -> int:
        """Return a number that changes whenever the lane does."""
        ledger = self.lane.journal.ledger
        with ledger.transaction(write=False):
            return ledger.length

    def source_of_released(self, batch: int) -> str:
        journal = self.lane.journal
        with journal.current():
            source, is_open = journal.stored(batch).details.source, batch in journal.book.open
        if is_open:
            raise InputError(f"Batch {batch} is not released yet. Release it first.")
        return source
