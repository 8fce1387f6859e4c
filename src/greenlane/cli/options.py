"""Options that several commands share."""

from dataclasses import asdict, dataclass
from typing import Annotated, Any

from cyclopts import Parameter

from greenlane.errors import InputError
from greenlane.stats.scales import Scale

Files = Annotated[list[str], Parameter(name="FILES")]
Output = Annotated[str | None, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)]


def listed(values: list[str] | None) -> list[str] | None:
    """Read a list that is given as repeated flags, with commas, or both."""
    if values is None:
        return None
    return [part.strip() for value in values for part in value.split(",") if part.strip()]


@Parameter(name="*", group="Columns and reading")
@dataclass(kw_only=True)
class FileOptions:
    sheet: str | None = None
    """Sheet of a workbook."""
    encoding: str | None = None
    """Encoding of a text file that is not UTF-8, UTF-16 or cp1252."""
    skip_invalid: bool = False
    """Go on past rows that cannot be read. They are reviewed, and never help a proof."""


@Parameter(name="*", group="Columns and reading")
@dataclass(kw_only=True)
class RoleOptions(FileOptions):
    score: list[str] | None = None
    """Column with the model's number; higher means more sure."""
    correct: str | None = None
    """Column saying whether the answer was right. Blank means not checked."""
    predicted: str | None = None
    """Column with the answer, compared with --label."""
    label: str | None = None
    """Column with the true answer. Blank means not checked; (absent) means there is none."""
    outcome: str | None = None
    """Column saying whether the event happened, when the score is its chance."""
    event: list[str] | None = None
    """The class in --outcome that is the event, if it does not hold yes or no."""
    probs: str | None = None
    """Columns with a probability per class, as "p_*" or a,b,c; needs --label."""
    logits: str | None = None
    """Columns with a logit per class, as "logit_*" or a,b,c; needs --label."""
    by: list[str] | None = None
    """Columns that name segments, each with its own figures and promise."""
    cluster: list[str] | None = None
    """Columns naming rows that share their fate, such as a document; none for no clusters."""
    id: list[str] | None = None
    """Columns that name a row, so that it counts once; none if no row is given twice."""
    weight: str | None = None
    """Column with 1 / the chance that the row was picked for checking."""
    using: list[str] | None = None
    """Side columns from which to learn a better confidence."""
    time: str | None = None
    """Column with the order of arrival."""
    scale: Scale | None = None
    """What kind of number the score is; distance if lower is surer."""
    match: list[str] | None = None
    """How to compare answers: text, number, date, date-dmy, date-mdy, exact; or SEGMENT=RULE."""
    labels: str | None = None
    """File of true values, joined by document and field."""

    def roles(self) -> Any:
        """Return the roles that were given, as the Python functions take them."""
        given = asdict(self) | {
            name: listed(getattr(self, name))
            for name in ("score", "event", "by", "cluster", "id", "using")
        }
        given["match"] = _matching(listed(self.match))
        return {name: value for name, value in given.items() if value}


def _matching(rules: list[str] | None) -> str | dict[str, str] | None:
    if not rules:
        return None
    if all("=" in rule for rule in rules):
        return {rule.rpartition("=")[0]: rule.rpartition("=")[2] for rule in rules}
    if len(rules) > 1:
        raise InputError("Give `match` one rule, or one per segment, as in `match=total=number`.")
    return rules[0]
