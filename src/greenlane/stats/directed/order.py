"""One random order of the whole pool, fixed by the first round.

It is built in two independent parts, so that the proof can rebuild it without the pool: which row
has each place within its slice, and the time at which each place arrives.
"""

from dataclasses import dataclass

import numpy as np

from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.directed.campaign import Campaign
from greenlane.stats.hashing import Words, derive, scramble


def priorities(campaign: Campaign, key: Ints) -> Words:
    """Return each row's priority. Within a slice, the row with the lowest has place 0."""
    return scramble(key, derive(campaign.salt, 1))


def arrivals(campaign: Campaign, places: int) -> Floats:
    """Return the arrival times of each slice's first `places` rows; infinite past its last row.

    Every row has an independent exponential time. The gaps between the sorted times of n rows are
    exponential with rates n, n - 1, ... (Renyi's representation), so the earliest come cheaply.
    """
    sizes, place = np.array(campaign.sizes)[:, None], np.arange(places)
    words = scramble((np.arange(len(sizes))[:, None] << 40) + place, derive(campaign.salt, 2))
    gaps = -np.log(((words >> np.uint64(12)).astype(float) + 0.5) / 2**52)
    return np.cumsum(np.where(place < sizes, gaps / np.maximum(sizes - place, 1), np.inf), axis=1)


@dataclass(frozen=True, slots=True)
class Queues:
    """For each threshold, the first rows that it accepts, in order of arrival."""

    times: Floats  # By slice and place.
    members: Ints  # By threshold and position: an index into the flattened `times`.

    @classmethod
    def of(cls, campaign: Campaign, length: int) -> "Queues":
        # The extra place never arrives in time, and pads the queues that run out of rows.
        times = arrivals(campaign, min(length, max(campaign.sizes)) + 1)
        flat, places = times.ravel(), times.shape[1]
        members = np.empty((len(times), length), np.intp)
        queue = np.full(length, places - 1)
        for index, own in enumerate(times):
            joining = np.arange(np.searchsorted(own, flat[queue[-1]])) + index * places
            queue = np.concatenate([queue, joining])
            queue = members[index] = queue[np.argsort(flat[queue], kind="stable")[:length]]
        return cls(times, members)

    def running_total(self, values: Bools | Floats) -> Floats:
        """Add up `values`, given by slice and place, along each queue."""
        return np.cumsum(values.ravel()[self.members], axis=1, dtype=float)
