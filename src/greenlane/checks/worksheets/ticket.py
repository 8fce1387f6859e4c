"""The bookkeeping of a worksheet: one checksummed ticket per row, complete in itself.

Worksheets outlive releases. A change to what a ticket holds, or to which row it names, needs a new
version, and the old one must still be read.
"""

import base64
import re
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Literal

import msgspec

from greenlane.errors import InputError
from greenlane.io.keys import Key

TICKET, CHANCE = "greenlane_ticket", "greenlane_chance"
_VERSION = 2  # Version 1 lacks the fields that have a default.


class Design(msgspec.Struct, frozen=True, kw_only=True, array_like=True):
    """What the first round fixes for every segment, before any verdict is seen."""

    roles: dict[str, Any]
    id: tuple[str, ...]
    unit: Literal["row", "cluster"]
    band: tuple[float, float] | None
    max_error: float | None  # What the rounds aim at. A proof may use another limit.
    confidence_level: float
    seed: int
    total: int
    aimed: bool
    segments: int  # They share the chance that the promise is false.
    rows: int  # Rows or records in the pool.
    scored: int  # The same, with those outside the band or with no score.
    fingerprint: int
    opening: int = 0  # The first round, if no total was given.
    future: bool = False  # The promise is about future rows, and not only the pool.

    @property
    def thinned(self) -> bool:
        """Whether the pool was cut down to one row of each cluster."""
        return self.future and self.unit == "row" and bool(self.roles.get("cluster"))

    @property
    def noun(self) -> str:
        return "document" if self.unit == "cluster" else "row"


class Stub(msgspec.Struct, frozen=True, kw_only=True, array_like=True):
    """What was known of a row when it was drawn, safe from a spreadsheet's rounding."""

    segment: Key
    scored: int  # The same in the segment.
    rank: float
    answer: int  # The top class, for a classifier.
    part: int  # Of the record's `parts`.
    parts: int
    digest: int  # Of the row's other cells.
    stands_for: int = 1  # Rows of the segment, if the pool was thinned: its largest cluster.


@dataclass(frozen=True, slots=True)
class Ticket:
    turn: str  # The row's or record's place in the random order: see `stats.directed.tickets`.
    design: Design
    stub: Stub

    def __str__(self) -> str:
        body = f"gw{_VERSION}~{self.turn}~{_pack(self.design)}~{_pack(self.stub)}"
        return f"{body}~{_checksum(body)}"

    @classmethod
    def read(cls, text: str, where: str) -> "Ticket":
        body, _, checksum = text.strip().rpartition("~")
        version = re.match(r"gw(\d{1,3})~", body)
        if version and int(version[1]) > _VERSION:
            raise InputError(
                f"{where}: the worksheet has format version {version[1]}, which is newer than "
                f"this greenlane reads ({_VERSION}). Upgrade greenlane."
            )
        try:
            if not version or checksum != _checksum(body):
                raise ValueError
            _, turn, design, stub = body.split("~")
            return cls(turn, _design(design), msgspec.json.decode(_unpack(stub), type=Stub))
        except (ValueError, msgspec.MsgspecError):
            raise InputError(
                f"{where}, column {TICKET!r}: {text[:24]!r}... is not as `greenlane sample` wrote "
                "it. Restore the cell from the original worksheet, or delete the row."
            ) from None


def _pack(value: msgspec.Struct) -> str:
    return base64.urlsafe_b64encode(msgspec.json.encode(value)).decode().rstrip("=")


def _unpack(text: str) -> bytes:
    return base64.urlsafe_b64decode(text + "==")


@lru_cache(maxsize=8)
def _design(text: str) -> Design:
    return msgspec.json.decode(_unpack(text), type=Design)


def _checksum(body: str) -> str:
    return f"{zlib.crc32(body.encode()):08x}"
