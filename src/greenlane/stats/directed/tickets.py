"""The ticket written beside each drawn row: all that the proof needs to know about the pool.

A ticket is text that starts with a letter, so a spreadsheet leaves it alone. Each is complete in
itself, so rows may be sorted, deleted or spread over files.
"""

import struct
import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from greenlane.errors import InputError
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.tally import RIGHT, UNCHECKED

_VERSIONS = ("gl1", "gl2")  # The second adds `opening` and `future` to the plan.


@dataclass(frozen=True, slots=True, kw_only=True)
class Campaign:
    """What the first round fixes, before any label is seen."""

    fingerprint: int
    seed: int
    total: int  # The checks planned over all rounds. The tests are sharpest there.
    aimed: bool  # False if the plan is a simple random sample.
    sizes: tuple[int, ...]
    opening: int = 0  # The first round, if no total was given: it may then be the only one.
    future: bool = False  # The pool is a random sample of the rows that the promise is about.

    @property
    def salt(self) -> int:
        return self.fingerprint << 32 | self.seed

    @property
    def above(self) -> Ints:
        """The rows that each threshold accepts."""
        return np.cumsum(self.sizes)

    @property
    def middles(self) -> Floats:
        """The share of the pool that lies above the middle of each slice."""
        return np.asarray((self.above - np.array(self.sizes) / 2) / sum(self.sizes))


@dataclass(frozen=True, slots=True, kw_only=True)
class DrawnChecks:
    """Drawn rows. Each is the `place`-th of its slice in the pool's random order, from 0."""

    campaign: Campaign
    slice: Ints
    place: Ints
    edge: Floats  # The lower edge of the row's slice.
    verdict: Ints

    @classmethod
    def none(cls, campaign: Campaign) -> "DrawnChecks":
        none = np.zeros(0, np.intp)
        return cls(campaign=campaign, slice=none, place=none, edge=np.zeros(0), verdict=none)

    def outcomes(self, places: int) -> tuple[Bools, Bools]:
        """Return whether each slice's first `places` rows are known to be right, and to be wrong.

        A row that was checked twice is right only if both checks say so.
        """
        right, wrong = np.zeros((2, len(self.campaign.sizes), places), bool)
        judged = (self.verdict != UNCHECKED) & (self.place < places)
        for known, rows in ((right, self.verdict == RIGHT), (wrong, self.verdict != RIGHT)):
            known[self.slice[rows & judged], self.place[rows & judged]] = True
        return right & ~wrong, wrong

    def counts(self) -> tuple[Ints, Ints]:
        """Return how many distinct rows of each slice are right, and how many wrong."""
        right, wrong = self.outcomes(int(self.place.max(initial=0)) + 1)
        return right.sum(axis=1), wrong.sum(axis=1)


def write_tickets(campaign: Campaign, slices: Ints, places: Ints, edges: Floats) -> list[str]:
    """Return the ticket of each row, given its slice, its place and the lower edge of its slice."""
    runs = ((size, len(list(same))) for size, same in groupby(campaign.sizes))
    sizes = ".".join(f"{size}x{times}" if times > 1 else str(size) for size, times in runs)
    plan = f"{campaign.fingerprint:x}_{campaign.seed}_{campaign.total}_{campaign.aimed:d}_{sizes}"
    extended = bool(campaign.opening or campaign.future)
    plan += f"_{campaign.opening}_{campaign.future:d}" * extended
    bodies = (
        f"{_VERSIONS[extended]}_{plan}_{slice_}_{place}_{struct.pack('>d', edge).hex()}"
        for slice_, place, edge in zip(slices.tolist(), places.tolist(), edges, strict=True)
    )
    return [f"{body}_{_checksum(body)}" for body in bodies]


def read_tickets(tickets: Sequence[str], verdict: Ints) -> DrawnChecks:
    """Return the checks that these tickets of one pool stand for. There must be at least one."""
    if not len(tickets):
        raise InputError("No row has a ticket. Pass the worksheets that sample wrote.")
    plans, slices, places, edges = zip(*map(_fields, tickets), strict=True)
    if len(set(plans)) > 1:
        raise InputError(
            f"These rows come from {len(set(plans))} separate draws, which cannot be combined. "
            "Use one of them, and continue it by passing its worksheets as `checked`."
        )
    _, fingerprint, seed, total, aimed, sizes, opening, future, *_ = f"{plans[0]}_0_0".split("_")
    runs = (run.partition("x") for run in sizes.split("."))
    campaign = Campaign(
        fingerprint=int(fingerprint, 16),
        seed=int(seed),
        total=int(total),
        aimed=aimed == "1",
        sizes=tuple(int(size) for size, _, times in runs for _ in range(int(times or 1))),
        opening=int(opening),
        future=future == "1",
    )
    return DrawnChecks(
        campaign=campaign,
        slice=np.array(list(map(int, slices))),
        place=np.array(list(map(int, places))),
        edge=np.frombuffer(bytes.fromhex("".join(edges)), ">f8").astype(float),
        verdict=np.asarray(verdict),
    )


def _fields(ticket: str) -> list[str]:
    body, _, checksum = str(ticket).strip().lower().rpartition("_")
    if body.partition("_")[0] not in _VERSIONS or checksum != _checksum(body):
        raise InputError(
            f"The ticket {ticket!r} is not as sample wrote it. "
            "Restore it from the original worksheet, or delete the row."
        )
    return body.rsplit("_", 3)


def _checksum(body: str) -> str:
    return f"{zlib.crc32(body.encode()):08x}"
