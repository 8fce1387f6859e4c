"""One batch's drawn rows: who said what of each, and which are still due a first or second look."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator
from itertools import chain, islice

import numpy as np

from greenlane.io.keys import read_clusters
from greenlane.lane.journal import Journal
from greenlane.serve.events import Opinion, Seconded, Settled
from greenlane.stats.arrays import Ints
from greenlane.stats.records import Records
from greenlane.stats.tally import UNCHECKED
from greenlane.tasks.lane.blind_rows import BlindRows

NO_OPINION = Opinion(None, UNCHECKED)
_LARGEST_ITEM = 40  # Rows. A longer document is shared out in parts.


def is_checked_twice(seed: str, batch: int, document: int, share: float) -> bool:
    """The choice is made by the secret seed alone, so no verdict bears on it."""
    digest = hashlib.sha256(f"{seed}:second:{batch}:{document}".encode()).digest()
    return int.from_bytes(digest[:8]) < share * 2**64


class Roster:
    def __init__(self, journal: Journal, number: int, share: float) -> None:
        ledger, stored = journal.ledger, journal.stored(number)
        batch = journal.book.open.get(number) or journal.batch(number)
        self.number, self.rounds = number, len(batch.rounds)
        drawn = np.flatnonzero(batch.drawn[batch.units.of_row])
        self.rows = BlindRows(journal, number, drawn.tolist())
        documents: Ints = drawn
        if cluster := stored.details.layout.cluster:
            documents = Records.of(read_clusters(stored.rows, cluster)).record[drawn]
        self.document: dict[int, int] = dict(zip(drawn.tolist(), documents.tolist(), strict=True))
        self.members: dict[int, list[int]] = defaultdict(list)
        for row, document in self.document.items():
            self.members[document].append(row)
        seed = journal.terms.seed
        self.twice = {x for x in self.members if is_checked_twice(seed, number, x, share)}
        history = ledger.verdicts(number).select("row", "checker", "verdict", "value")
        self.standing = {row: Opinion(*said) for row, *said in history.iter_rows()}
        self.seconds: dict[int, dict[str | None, Opinion]] = defaultdict(dict)
        for each in ledger.events(Seconded, batch=number):
            self.seconds[each.details.row][each.details.second.checker] = each.details.second
        self.settled = {each.details.row for each in ledger.events(Settled, batch=number)}
        # Dicts serve as ordered sets. Rows that are due again are kept by their first checker.
        self.unchecked: dict[int, None] = {}
        self.due_again: dict[str, dict[int, None]] = defaultdict(dict)
        for row in self.document:
            self.file(row)

    def first(self, row: int) -> Opinion:
        return self.standing.get(row, NO_OPINION)

    def second_opinions(self, row: int) -> list[Opinion]:
        return [each for each in self.seconds.get(row, {}).values() if each.is_given]

    def file(self, row: int) -> None:
        """Put a row in the queue where it now belongs, if any."""
        for queue in (self.unchecked, *self.due_again.values()):
            queue.pop(row, None)
        if not (first := self.first(row)).is_given:
            self.unchecked[row] = None
        elif (
            self.document[row] in self.twice
            and first.checker  # A verdict with no name could go back to the person who gave it.
            and row not in self.settled
            and all(each.checker == first.checker for each in self.second_opinions(row))
        ):
            self.due_again[first.checker][row] = None

    def _again_for(self, checker: str) -> list[dict[int, None]]:
        return [queue for name, queue in self.due_again.items() if queue and name != checker]

    def is_due(self, row: int, checker: str) -> bool:
        first = self.first(row).checker
        return row in self.unchecked or (
            first != checker and row in self.due_again.get(first or "", ())
        )

    def left_for(self, checker: str) -> int:
        return len(self.unchecked) + sum(map(len, self._again_for(checker)))

    def free_items(self, checker: str, is_held: Callable[[int], bool]) -> Iterator[list[int]]:
        """Yield documents' free rows. Second looks come first, to be in before the release."""
        for row in chain(*self._again_for(checker), self.unchecked):
            if is_held(row):
                continue
            members = self.members[self.document[row]]
            # A second look waits until the document is finished, or it would come in scraps.
            if row in self.unchecked or not any(map(is_held, members)):
                free = (x for x in members if self.is_due(x, checker) and not is_held(x))
                yield list(islice(free, _LARGEST_ITEM))
