"""A lane as a server needs it."""

from greenlane.lane.journal import Journal
from greenlane.tasks.lane.task import Lane, Receipt


class ServedLane(Lane):
    """It lends its journal, and can release a batch without reading out the rows."""

    @property
    def journal(self) -> Journal:
        return self._journal

    def release_batch(self, batch: int) -> Receipt:
        with self._writing() as journal:
            rows = journal.stored(batch).details.rows
            return self._receipt("release", rows=rows, batches=tuple(self._release(batch)))
