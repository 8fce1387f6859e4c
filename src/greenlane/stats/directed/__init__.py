"""Choose which rows of a pool to check, round by round, and prove thresholds from those checks.

`docs/sampling.md` has the method and its argument.
"""

from greenlane.stats.directed.campaign import Campaign, DrawnChecks
from greenlane.stats.directed.draw import next_places, rows_at, shortlist, split_size, usual_total
from greenlane.stats.directed.order import priorities
from greenlane.stats.directed.pool import Census, Pool, batch_hash
from greenlane.stats.directed.prove import PoolProof, prove_pool
from greenlane.stats.directed.tickets import read_tickets, write_tickets
from greenlane.stats.directed.weights import chances, chances_when_done

__all__ = [
    "Campaign",
    "Census",
    "DrawnChecks",
    "Pool",
    "PoolProof",
    "batch_hash",
    "chances",
    "chances_when_done",
    "next_places",
    "priorities",
    "prove_pool",
    "read_tickets",
    "rows_at",
    "shortlist",
    "split_size",
    "usual_total",
    "write_tickets",
]
