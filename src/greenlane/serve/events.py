"""What the server adds to a lane's ledger. None of it enters the bound."""

from greenlane.record import Record
from greenlane.stats.tally import UNCHECKED


class Opinion(Record, frozen=True):
    """One person's verdict on a row, in the ledger's codes."""

    checker: str | None
    verdict: int
    value: str | None = None

    @property
    def is_given(self) -> bool:
        return self.verdict != UNCHECKED

    def differs_from(self, other: "Opinion") -> bool:
        """A bare "wrong" agrees with any correction."""
        values = {self.value, other.value} - {None}
        return self.verdict != other.verdict or len(values) > 1


class Handed(Record, frozen=True):
    """Rows were given to one checker's device or, with no holder, given back."""

    holder: tuple[str, str] | None
    rows: tuple[int, ...]


class Timed(Record, frozen=True):
    checker: str
    verdicts: int
    seconds: float


class Seconded(Record, frozen=True):
    """A second opinion, beside the verdict that stands. It is written anew if either changes."""

    row: int
    first: Opinion
    second: Opinion


class Settled(Record, frozen=True):
    """The lead's last word on a row."""

    row: int
    ruling: Opinion
