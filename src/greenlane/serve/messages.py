"""What passes between a checker and the server. `/openapi.json` is made from these."""

from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, StringConstraints, field_validator

LEAD = "(lead)"  # The name under which a dispute is settled.
LONGEST_CHECK = 300  # Seconds. A longer one was a break.
Name = Annotated[
    str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60, pattern=r"^\P{Cc}*$")
]


class Message(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Ruling(Message):
    """Give `correct`, `true_value` or both. `(absent)` is the true value of what is not there."""

    correct: Literal["yes", "no", "cannot tell", "undo"] | None = None
    true_value: Annotated[str, StringConstraints(max_length=10_000)] | None = None


class RowVerdict(Ruling):
    ticket: Annotated[str, StringConstraints(max_length=60)]
    seconds: float | None = Field(None, ge=0, description="How long the check took.")


class Turn(Message):
    """Hand in verdicts, in the order given, and ask for more. Sending it twice does no harm."""

    checker: Name
    device: Name = Field("api", description="Tells apart two people who give one name.")
    verdicts: list[RowVerdict] = Field([], max_length=500)
    want: int = Field(3, ge=0, le=20, description="Top up to so many items. 0 gives all back.")

    @field_validator("checker")
    @classmethod
    def _is_not_the_leads(cls, name: str) -> str:
        """Verdicts under that name pass for the lead's, and nobody's disagreement counts."""
        if name == LEAD:
            raise ValueError("that name is kept for the lead. Give your own")
        return name


class ScanPlace(Message):
    file: str = Field(description="For `/api/scan`.")
    page: int
    box: tuple[float, float, float, float] | None = Field(
        description="Left, top, right and bottom, as fractions of the page."
    )


class RowToCheck(Message):
    ticket: str
    field: str | None
    answer: str | None = Field(description="Null if the batch has no column with the answer.")
    context: list[tuple[str, str]] = Field(description="The other columns, without any score.")
    scan: ScanPlace | None


class Refusal(Message):
    at: int = Field(description="Its place in `verdicts`, from 0.")
    reason: str


class Handout(Message):
    """Every verdict that is not in `refused` is on disk."""

    refused: list[Refusal]
    items: list[list[RowToCheck]] = Field(description="Each is one row, or one document's rows.")
    left: int = Field(description="Rows that wait, including those that others hold.")
    lease_seconds: float = Field(description="Without another turn, the items then go to others.")
