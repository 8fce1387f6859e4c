"""A lane that is being served, with the settings of its server."""

from pathlib import Path

from greenlane.errors import InputError
from greenlane.serve.desk import Desk
from greenlane.serve.overview import Overview, overview
from greenlane.serve.scans import Scans
from greenlane.tasks.lane.served import ServedLane
from greenlane.tasks.lane.status import LaneStatus
from greenlane.tasks.plan.price import Price


class Office:
    def __init__(
        self,
        path: Path,
        *,
        files: Path | None = None,
        second_share: float,
        price: Price | None = None,
        sample: Path | None = None,
    ) -> None:
        """`sample` is a batch that a demo offers for trying the upload."""
        self.name, self.price, self.sample = path.name, price or Price(None, None), sample
        self.lane, self.scans = ServedLane(path), Scans(files) if files else None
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
