"""Release the batches that the bound covers, and keep what was learnt from each."""

from collections.abc import Collection, Iterator, Sequence

import msgspec
import numpy as np

from greenlane.io.cells import distinct
from greenlane.io.keys import Key
from greenlane.lane.book import Book
from greenlane.lane.events import Released, Tally, pack_model
from greenlane.lane.intake import CATEGORY
from greenlane.lane.journal import Journal
from greenlane.lane.units import GIVEN_UP, STEPS, Batch
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.tally import UNCHECKED, WRONG

_MOST_CATEGORIES = 30


def release(journal: Journal, only: Collection[int] | None = None) -> list[int]:
    """Return the numbers of the batches that were released."""
    book, numbers = journal.book, []
    for batch, accounts in book.releasable(only):
        book.learn(batch)
        checked = int(np.count_nonzero(batch.verdicts != UNCHECKED))
        details = Released(
            len(batch.verdicts),
            checked,
            tallies(batch, batch.units.segment, batch.units.keys),
            overall_bound(book),
            book.last_bet,
        )
        sides = [name for name in journal.terms.using if name not in journal.terms.by]
        categories = msgspec.json.encode(list(_category_tallies(batch, sides))) if sides else None
        journal.ledger.append(
            details, batch.number, accounts, model=pack_model(book.model), categories=categories
        )
        numbers.append(batch.number)
    if numbers:
        journal.draw()
    return sorted(numbers)


def overall_bound(book: Book) -> float:
    """Return the most that may be wrong of all that is released, as a share."""
    total = sum(each.total * each.unit for each in book.accounts.values())
    return sum(each.bound * each.unit for each in book.accounts.values()) / total if total else 0.0


def weights(batch: Batch) -> Floats:
    """Return 1 / chance for each unit that was checked by its segment's last bet, and else 0.

    Units that were checked before that round had a chance of 1 in it, so that the weights are
    Horvitz and Thompson's.
    """
    weight = np.zeros(len(batch.units.segment))
    for turn, round_ in enumerate(batch.rounds):
        own = (round_.shares > 0)[batch.units.segment] | (turn == 0)
        weight[own] = (round_.drawn * STEPS / round_.steps.clip(1))[own]
    return weight


def tallies(batch: Batch, group: Ints, keys: Sequence[Key]) -> tuple[Tally, ...]:
    outcomes, weight = batch.outcomes, weights(batch)
    found, given_up = outcomes == WRONG, outcomes == GIVEN_UP
    errors = weight * (found | given_up)
    units, *sums = (
        np.bincount(group, values, len(keys)).tolist()
        for values in (None, outcomes != UNCHECKED, found, given_up, errors, errors**2)
    )
    return tuple(
        Tally(
            key=key,
            units=units[at],
            checked=round(sums[0][at]),
            found=round(sums[1][at]),
            given_up=round(sums[2][at]),
            errors=sums[3][at],
            variance=sums[4][at],
        )
        for at, key in enumerate(keys)
    )


def _category_tallies(batch: Batch, columns: Collection[str]) -> Iterator[Tally]:
    """Yield tallies for the commonest values of side columns, with the column first in each key."""
    for column in columns:
        if (values := batch.units.features.get_column(CATEGORY + column, default=None)) is not None:
            codes, names = distinct(values)
            common = np.argsort(-np.bincount(codes), kind="stable")[:_MOST_CATEGORIES]
            place = np.full(len(names), len(common))
            place[common] = np.arange(len(common))
            yield from tallies(batch, place[codes], [(column, names[at]) for at in common])
