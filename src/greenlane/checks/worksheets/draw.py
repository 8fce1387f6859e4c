"""All the rounds of one draw, as its worksheets tell them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from greenlane import words
from greenlane.checks.worksheets.ticket import Design, Ticket
from greenlane.io.keys import Key
from greenlane.stats.bands import band_ranks
from greenlane.stats.coverage import NOTHING_CHECKED, Coverage, coverage
from greenlane.stats.directed.campaign import DrawnChecks
from greenlane.stats.scales import Axis
from greenlane.stats.tally import UNCHECKED, Tally


@dataclass(frozen=True, kw_only=True)
class Draw:
    """All the rounds of one draw."""

    design: Design
    checks: Mapping[Key, DrawnChecks]  # By segment, with an entry for each row or record.
    tickets: Sequence[Ticket]
    future: bool  # The promise is about future rows, and not only the pool.

    @property
    def checked(self) -> int:
        return sum(int((each.verdict != UNCHECKED).sum()) for each in self.checks.values())

    @cached_property
    def scored(self) -> dict[Key, int]:
        """The rows of each segment, with those that could not be drawn."""
        return {ticket.stub.segment: ticket.stub.scored for ticket in self.tickets}

    @cached_property
    def stands_for(self) -> dict[Key, int]:
        return {ticket.stub.segment: ticket.stub.stands_for for ticket in self.tickets}


def band_name(design: Design) -> str:
    assert design.band is not None
    return words.score_range(*design.band, design.roles.get("scale", "probability"))


def sheet_coverages(draw: Draw, axis: Axis, parts: Sequence[Tally]) -> list[Coverage]:
    """Each segment with a verdict is covered throughout the band, and nowhere else.

    Future rows may have scores far above any in the pool, and those are not covered.
    """
    floor, top = band_ranks(draw.design.band, axis)
    found = []
    for part in parts:
        checked = part.checked()
        far = coverage(checked, axis).starts[1:].tolist() if draw.future else []
        ceiling = min([top, *far])
        starts = np.unique([-np.inf, floor, *[ceiling] * bool(np.isfinite(ceiling))])
        inside = starts == floor
        found.append(
            Coverage(starts, inside * 1.0, inside) if len(checked.edges) else NOTHING_CHECKED
        )
    return found
