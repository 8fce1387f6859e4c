"""Which column plays which role: as the user said, or else by its conventional name."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict

import msgspec
import polars as pl
from msgspec import UNSET, UnsetType

from greenlane.arguments import (
    CLASS_COLUMNS,
    CLASSES,
    COLUMN,
    COLUMNS,
    COLUMNS_OR_NONE,
    LABELS,
    NAME,
    RULES,
    SWITCH,
    Check,
    Option,
)
from greenlane.errors import InputError
from greenlane.io.table import Data, Table
from greenlane.io.values import RIGHT_OR_WRONG, fold
from greenlane.io.values import name as cell_name
from greenlane.stats.scales import Scale
from greenlane.words import listed

Names = str | Sequence[str] | None


def _columns(text: str, check: Check = COLUMNS) -> Option:
    return Option(text, check, flag=list[str])


class FileOptions(TypedDict, total=False):
    sheet: Annotated[str | None, Option("Sheet of a workbook.", NAME)]
    encoding: Annotated[
        str | None, Option("Encoding of a text file that is not UTF-8, UTF-16 or cp1252.")
    ]
    skip_invalid: Annotated[
        bool,
        Option(
            "Go on past rows that cannot be read. They are reviewed, and never help a proof.",
            SWITCH,
            False,
            bool,
        ),
    ]


class Roles(FileOptions, total=False):
    """The columns of a table and how to read them. Every task takes these."""

    score: Annotated[Names, _columns("Column with the model's number; higher means more sure.")]
    correct: Annotated[
        str | None,
        Option("Column saying whether the answer was right. Blank means not checked.", COLUMN),
    ]
    predicted: Annotated[
        str | None, Option("Column with the answer, compared with `label`.", COLUMN)
    ]
    label: Annotated[
        str | None,
        Option(
            "Column with the true answer. Blank means not checked; (absent) means there is none.",
            COLUMN,
        ),
    ]
    outcome: Annotated[
        str | None,
        Option("Column saying whether the event happened, when the score is its chance.", COLUMN),
    ]
    event: Annotated[
        str | int | Sequence[str | int] | None,
        _columns(
            "The classes in `outcome` that are the event, if it does not hold yes or no.", CLASSES
        ),
    ]
    probs: Annotated[
        Names,
        Option(
            'Columns with a probability per class: a list, a pattern like "p_*", or one with them '
            "all.",
            CLASS_COLUMNS,
        ),
    ]
    logits: Annotated[
        Names, Option("Columns with a logit per class, given as for `probs`.", CLASS_COLUMNS)
    ]
    by: Annotated[
        Names, _columns("Columns that name segments, each with its own figures and promise.")
    ]
    cluster: Annotated[
        Names | Literal[False],
        _columns(
            "Columns naming rows that share their fate, such as a document; or the word none.",
            COLUMNS_OR_NONE,
        ),
    ]
    id: Annotated[
        Names | Literal[False],
        _columns(
            "Columns that name a row, so that it counts once; none if no row is given twice.",
            COLUMNS_OR_NONE,
        ),
    ]
    weight: Annotated[
        str | None,
        Option("Column with 1 / the chance that the row was picked for checking.", COLUMN),
    ]
    using: Annotated[Names, _columns("Side columns from which to learn a better confidence.")]
    time: Annotated[str | None, Option("Column with the order of arrival.", COLUMN)]
    scale: Annotated[
        Scale | None,
        Option("What kind of number the score is; distance if lower is surer.", flag=Scale),
    ]
    match: Annotated[
        str | Mapping[str, str] | None,
        _columns(
            "How to compare answers: text, number, date, date-dmy, date-mdy or exact; or one for "
            "each segment, as SEGMENT=RULE.",
            RULES,
        ),
    ]
    labels: Annotated[Data, Option("Table of true values, joined by document and field.", LABELS)]


class Columns(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The columns that were used. `guessed` lists the roles that were taken from their names."""

    score: str | None = None
    correct: str | None = None
    predicted: str | None = None
    label: str | None = None
    outcome: str | None = None
    probs: str | tuple[str, ...] | None = None
    logits: str | tuple[str, ...] | None = None
    by: tuple[str, ...] = ()
    cluster: tuple[str, ...] = ()
    weight: str | None = None
    using: tuple[str, ...] = ()
    time: str | None = None
    guessed: tuple[str, ...] = ()
    event: tuple[str, ...] | UnsetType = UNSET  # Classes in `outcome`, as are `non_events`.
    non_events: tuple[str, ...] | UnsetType = UNSET
    fields: tuple[str, ...] | UnsetType = UNSET  # Those checked, with one row per document.


# Each role's names, in tiers: a later tier counts only if no column fits an earlier one.
CONVENTIONAL = {
    "score": ("score confidence conf confidence_score certainty", "probability prob proba"),
    "correct": ("correct is_correct was_correct", "ok is_ok right is_right"),
    "outcome": ("outcome", "event"),
    "predicted": ("predicted prediction pred pred_label predicted_label y_pred extracted",),
    "label": ("label true_label truth ground_truth y_true actual expected gold true_value",),
    "cluster": ("document_id doc_id thread_id invoice_id record_id cluster_id", "document thread"),
    "time": ("time timestamp",),
    "id": ("id row_id uid uuid guid item_id sample_id example_id",),
    "part": ("field field_name tag component",),
    "low": ("low lo lower from min band_low score_from",),
    "high": ("high hi upper to max band_high score_to",),
    "rows": ("rows n count total fields checked",),
}
HINTS = tuple(
    name
    for role, tiers in CONVENTIONAL.items()
    for name in " ".join(tiers).split()
    if role != "id"  # A file may lack it.
)
_CONFIDENCE = re.compile(r"(?i)confiden|(?<![a-z])(conf(?![a-z])|certain)")
_UNCLEAR = {"pass", "fail", "ok", "error"}  # With these, either outcome could be the event.
_LIST_ROLES = ("by", "cluster", "using")
_COLUMN_ROLES = (
    "score",
    "correct",
    "predicted",
    "label",
    "outcome",
    "weight",
    "time",
    *_LIST_ROLES,
)


def several(names: object) -> tuple[str, ...]:
    """Return one name, a list of names or none as a tuple."""
    if names is None or names is False:
        return ()
    return tuple(map(str, names)) if isinstance(names, list | tuple) else (str(names),)


def named_columns(roles: Roles) -> list[str]:
    return [name for role in _COLUMN_ROLES for name in several(roles.get(role)) if name != "none"]


def plain_name(column: str) -> str:
    return re.sub(r"[\s_-]+", "_", column.strip(" ?.").lower())


def turned_off(table: Table, roles: Roles, role: Literal["cluster", "id"]) -> bool:
    given = roles.get(role)
    return given is False or (several(given) == ("none",) and table.find("none") is None)


def id_columns(table: Table, columns: Columns, roles: Roles) -> list[str] | None:
    """Return the columns that name a row, or None if the user says that no row is repeated."""
    if turned_off(table, roles, "id"):
        return None
    given = [table.find(name) or table.column(name).name for name in several(roles.get("id"))]
    return given or [name for name in fitting(table, "id") if name not in columns.cluster][:1]


def fitting(table: Table, role: str) -> list[str]:
    """Return the columns whose names suit `role`."""
    plain = {column: plain_name(column) for column in table.columns}
    tiers = ([c for c in plain if plain[c] in tier.split()] for tier in CONVENTIONAL[role])
    return next(filter(None, tiers), [])


def resolve(table: Table, roles: Roles, *, checked: bool = True) -> Columns:
    """Return the table's columns by role. With `checked`, one must say which rows were right."""
    given = {role: several(roles.get(role)) for role in _COLUMN_ROLES}
    unclustered, event = turned_off(table, roles, "cluster"), event_names(roles)
    given["cluster"] = () if unclustered else given["cluster"]
    for role, names in given.items():
        if len(names) > 1 and role not in _LIST_ROLES:
            raise InputError(f"`{role}` takes one column here, but got {listed(names)}.")
        given[role] = tuple(dict.fromkeys(table.find(n) or table.column(n).name for n in names))
    guessed: list[str] = []

    def guess(role: str, *, strict: bool = True) -> bool:
        taken = {name for other in given.keys() - {"by", "using"} for name in given[other]}
        taken |= {*given["by"], *given["using"]} if role in ("score", "cluster", "time") else set()
        options = [] if given[role] else [c for c in fitting(table, role) if c not in taken]
        if len(options) > 1 and strict:
            raise InputError(
                f"{table.name} has several columns that could be the {role}: {listed(options)}. "
                f"Choose one, as in `{role}={options[0]}`."
            )
        if len(options) == 1:
            given[role] = (options[0],)
            guessed.append(role)
        return bool(given[role])

    classes = [role for role in ("probs", "logits") if roles.get(role)]
    if classes:
        clash = [
            *classes[1:],
            *(r for r in ("score", "correct", "outcome", "predicted") if given[r]),
        ]
        if clash := clash + ["event"] * bool(event):
            raise InputError(f"`{classes[0]}` and `{clash[0]}` cannot be used together. Drop one.")
        if not guess("label") and checked:
            raise _missing(table, "the true class", "`label=COLUMN`")
    else:
        if not guess("score"):
            raise _missing(table, "the score", "`score=COLUMN`")
        if event and not guess("outcome"):
            raise InputError("`event` is a class in the `outcome` column. Add `outcome=COLUMN`.")
        stated = [role for role in ("correct", "outcome", "label") if given[role]]
        stated += ["predicted"] if given["predicted"] and not given["label"] else []
        if len(stated) > 1:
            raise InputError(
                f"`{stated[0]}` and `{stated[1]}` both say which rows are errors. Drop one."
            )
        if not stated and all([guess("correct"), guess("outcome")]):
            raise InputError(
                f"{table.name} has both {given['correct'][0]!r} and {given['outcome'][0]!r}. "
                "Choose with `correct=COLUMN` or `outcome=COLUMN`."
            )
        if not (given["correct"] or given["outcome"] or (guess("predicted") and guess("label"))):
            if checked:
                raise _missing(
                    table,
                    "the result of checking",
                    "`correct=COLUMN`, or `predicted=COLUMN` with `label=COLUMN`, or "
                    "`outcome=COLUMN` if the score is the chance of an event",
                )
            given["predicted"] = given["label"] = ()
    if given["outcome"] and not event and (word := _judgement(table, given["outcome"][0])):
        if "outcome" not in guessed or word in _UNCLEAR:
            column = given["outcome"][0]
            raise InputError(
                f"Column {column!r} says {word!r}, which does not tell whether an event happened. "
                f"If it says which answers were right, use `correct={column}`; otherwise name "
                "the event, as in `event=NAME`."
            )
        given["correct"], given["outcome"] = given["outcome"], ()
        guessed.append("correct")
    if (
        "outcome" in guessed
        and given["outcome"]
        and not event
        and _CONFIDENCE.search(given["score"][0])
    ):
        column = given["outcome"][0]
        raise InputError(
            f"{table.name} has {given['score'][0]!r} and {column!r}, which could mean two opposite "
            f"things. If {column!r} says which answers were right, use `correct={column}`. If the "
            f"score is the chance of an event that must not slip through, use `outcome={column}`."
        )
    if not unclustered:
        guess("cluster")
    if table.fields and not given["cluster"]:  # Whatever is said of rows, their fields go together.
        given["cluster"] = (table.column("document").name,)
    if guess("time", strict=False) and "time" in guessed and _is_duration(table, given["time"][0]):
        given["time"] = ()
    truth = {*given["correct"], *given["outcome"], *given["label"]}
    for role in ("score", "using", "by"):
        for name in truth.intersection(given[role]):
            raise InputError(
                f"{name!r} holds the truth, which new rows lack. Drop it from `{role}`."
            )
    single: dict[str, Any] = {r: x[0] for r, x in given.items() if x and r not in _LIST_ROLES}
    return Columns(
        **single,
        probs=_pattern_or_names(roles.get("probs")),
        logits=_pattern_or_names(roles.get("logits")),
        by=given["by"],
        cluster=given["cluster"],
        using=given["using"],
        guessed=tuple(role for role in guessed if given[role]),
        event=event or UNSET,
    )


def event_names(roles: Roles) -> tuple[str, ...]:
    event = roles.get("event")
    return tuple(map(cell_name, ("false",) if event is False else several(event)))


def _pattern_or_names(given: object) -> str | tuple[str, ...] | None:
    names = several(given)
    return names[0] if len(names) == 1 else names or None


def _judgement(table: Table, column: str) -> str | None:
    """Return a word in the column that judges a row, where yes or no was expected."""
    cells = table.column(column)
    if cells.dtype not in (pl.String, pl.Categorical, pl.Enum):
        return None
    words = {fold(cell) for cell in cells.head(10_000).drop_nulls().unique()}
    return min(words & _UNCLEAR or words & RIGHT_OR_WRONG, default=None)


def _is_duration(table: Table, column: str) -> bool:
    """Small numbers in no order are more likely the seconds taken than the time of arrival."""
    cells = table.column(column).head(100)
    if cells.dtype != pl.String and not cells.dtype.is_numeric():
        return False
    numbers = cells.cast(pl.Float64, strict=False)
    return bool((numbers.abs() < 1e7).any()) and not numbers.is_sorted()


def _missing(table: Table, what: str, remedy: str) -> InputError:
    if table.fields:
        field = table.fields[0]
        return InputError(
            f"{table.name} has scores for the fields {listed(table.fields)}, but not {what} them. "
            f"Add columns like '{field}_correct' or '{field}_label', or give `labels`. For a "
            "single verdict on each row, use `correct=COLUMN` with `unit=cluster`; for a single "
            "score, `score=COLUMN`."
        )
    return InputError(
        f"No column of {table.name} is named like {what}. It has {listed(table.columns)}. "
        f"Name it with {remedy}."
    )
