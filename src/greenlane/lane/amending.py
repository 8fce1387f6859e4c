"""Mend the accounts when a verdict changes on which a release rests."""

import numpy as np
import polars as pl

from greenlane.lane.accounts import Account
from greenlane.lane.book import Book
from greenlane.lane.events import Amended, Released
from greenlane.lane.journal import Journal, latest_verdicts
from greenlane.lane.units import GIVEN_UP
from greenlane.stats.arrays import Ints
from greenlane.stats.tally import RIGHT, UNCHECKED


def amend(
    journal: Journal, book: Book, number: int, event: int
) -> tuple[Amended, list[Account]] | None:
    """Apply what `event` recorded for a batch to `book`, and return any accounts that change."""
    if batch := book.open.get(number):
        if not batch.rounds or batch.rounds[0].number > book.last_bet:
            return None
        # Later batches were released on the word that its drawn units were right.
        history, after = journal.ledger.verdicts(number), batch.outcomes
        earlier = latest_verdicts(history.filter(pl.col("event") < event), len(batch.verdicts))
        before = np.where(batch.drawn & (batch.units.outcomes(earlier) == RIGHT), RIGHT, after)
    else:
        batch, history = journal.batch(number), journal.ledger.verdicts(number)
        released = journal.ledger.events(Released, batch=number)[0].number
        before, after = (
            batch.units.outcomes(_as_counted(history, len(batch.verdicts), released, until))
            for until in (event - 1, event)
        )
    units = int(np.count_nonzero(before != after))
    return (Amended(units), book.amend(batch, before, after)) if units else None


def _as_counted(history: pl.DataFrame, rows: int, released: int, until: int) -> Ints:
    """Return the verdicts at a release, with any that were overruled by event `until` as given up.

    Such a row left the lane on a false verdict, so it is an error that was let through.
    """
    then = history.filter(pl.col("event") < released).unique("row", keep="last")
    later = history.filter(pl.col("event").is_between(released, until))
    old_verdict, old_value = pl.col("verdict_then"), pl.col("value_then")
    other_value = old_value.is_not_null() & pl.col("value").ne_missing(old_value)
    overruled = later.join(then, on="row", suffix="_then").filter(
        old_verdict != UNCHECKED, (pl.col("verdict") != old_verdict) | other_value
    )
    verdicts = latest_verdicts(then, rows)
    verdicts[overruled["row"].to_numpy()] = GIVEN_UP
    return verdicts
