"""The ticket written beside each drawn row: all that the proof needs to know about the pool.

A ticket is text that starts with a letter, so a spreadsheet leaves it alone. Each is complete in
itself, so rows may be sorted, deleted or spread over files.
"""

import struct
import zlib
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from greenlane.errors import InputError
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.directed.campaign import Campaign, DrawnChecks

_VERSIONS = ("gl1", "gl2")  # The second adds `opening` and `future` to the plan.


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
    return [f"{body}_{zlib.crc32(body.encode()):08x}" for body in bodies]


def read_tickets(tickets: Sequence[str], verdict: Ints) -> DrawnChecks:
    """Return the checks that these tickets of one pool stand for. There must be at least one."""
    # The worksheet's own checksum covers the ticket, so the last field is not checked again.
    fields = (ticket.rsplit("_", 4) for ticket in tickets)
    plans, slices, places, edges, _ = zip(*fields, strict=True)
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
