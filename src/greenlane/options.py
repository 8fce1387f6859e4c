"""Every setting of the tasks, declared once for Python, scikit-learn and the command line."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, TypedDict, cast, get_args

from greenlane import settings
from greenlane.arguments import (
    CLASSES,
    COLUMNS,
    COLUMNS_OR_NONE,
    NAME,
    NUMBER,
    ONE_COLUMN,
    SCORES,
    SWITCH,
    WORD,
    Check,
    Option,
    declared,
)
from greenlane.errors import InputError
from greenlane.io.keys import segment_name
from greenlane.io.roles import FileOptions, Names, Roles
from greenlane.io.values import name as cell_name
from greenlane.io.values import number
from greenlane.settings import Share
from greenlane.stats.calibration.tables import Method
from greenlane.stats.classes import ClassMethod, SetKind
from greenlane.stats.scales import Scale

AnyMethod = Literal[Method, ClassMethod]
Promise = Literal["each", "overall"]
Of = Literal["accepted", "all"]
Unit = Literal["row", "cluster"]
Covers = Literal["future", "pool"]

_MODEL_ROLES = ("score", "correct", "predicted", "label", "using", "scale")
LIMITS = {"max_error", "min_recall", "min_precision"}

_MAX_ERROR = "The limit: the most of the accepted rows that may be wrong, such as 2%."


def _share(text: str, *, ends: bool = False) -> Option:
    return Option(text, lambda name, x: settings.share(name, NUMBER(name, x), ends=ends))


def _amount(text: str) -> Option:
    return Option(text, lambda name, x: settings.amount(name, NUMBER(name, x)), flag=float)


def _whole(text: str, least: int = 1, default: int | None = None) -> Option:
    return Option(text, lambda name, x: settings.whole(name, NUMBER(name, x), least), default, int)


def _choice(text: str, choices: Any, default: str | None = None) -> Option:
    def check(name: str, value: Any) -> Any:
        return settings.choice(name, WORD(name, value), get_args(choices))

    return Option(text, check, default, choices)


def _columns(text: str, check: Check = COLUMNS) -> Option:
    return Option(text, check, flag=list[str])


def _switch(text: str) -> Option:
    return Option(text, SWITCH, False, bool)


def _confidence(name: str, value: Any) -> float:
    if (level := settings.share(name, cast("Share", NUMBER(name, value)))) < 0.5:
        raise InputError(
            f"`{name}={value}` is below one half, which proves nothing. "
            f"For the usual level, type `{name}=95%`."
        )
    return level


def _limits(name: str, value: Any) -> float | dict[str, float] | None:
    """Read one limit, or one for each segment: a dict, or text like "total=1%,note=10%"."""
    if isinstance(value, str) and "=" in value:
        pairs = [each.rpartition("=") for each in value.split(",")]
        value = {key.strip(): limit for key, _, limit in pairs}
        if "" in value or len(value) < len(pairs):
            raise InputError(f"Name each segment once, as in `{name}=total=1%,note=10%`.")
    if not isinstance(value, Mapping) or not value:
        return settings.share(name, NUMBER(name, value))
    return {
        segment_name(
            list(map(cell_name, key if isinstance(key, tuple) else [key]))
        ): settings.share(name, cast("Share", NUMBER(name, limit)))
        for key, limit in value.items()
    }


def _cost(name: str, value: Any) -> float | str | None:
    """Read a number, or else the name of a column."""
    try:
        number(NUMBER(name, value))
    except ValueError:
        if isinstance(value, str):
            return value
    return settings.amount(name, value)


def _name(text: str) -> Option:
    return Option(text, lambda name, x: str(NAME(name, x)))


class ConfidenceOptions(TypedDict, total=False):
    confidence_level: Annotated[
        Share | None,
        Option(
            "How sure every promise, bound and alarm is. The default is 95%, or as a policy or an "
            "earlier round has it.",
            _confidence,
        ),
    ]


class LimitOptions(ConfidenceOptions, total=False):
    max_error: Annotated[Share | None, _share(_MAX_ERROR)]


class SegmentLimitOptions(ConfidenceOptions, total=False):
    max_error: Annotated[
        Share | Mapping[Any, Share] | None,
        Option(
            _MAX_ERROR + " Or one for each segment of `by`, or each predicted class, as in "
            "total=1%,note=10%.",
            _limits,
        ),
    ]


class OfOptions(TypedDict, total=False):
    of: Annotated[
        Of,
        _choice(
            "Whether `max_error` is a share of the accepted rows (the default), or of all rows, "
            "with the reviewed ones counted as right.",
            Of,
            "accepted",
        ),
    ]


class AmountOptions(TypedDict, total=False):
    amount: Annotated[
        str | None, Option("Column by which errors count, such as an invoice's total.", ONE_COLUMN)
    ]


class RequiredOptions(TypedDict, total=False):
    required: Annotated[
        Names,
        Option("Fields that a record must have, or it is reviewed.", CLASSES, flag=list[str]),
    ]


class PromiseOptions(SegmentLimitOptions, OfOptions, AmountOptions, RequiredOptions, total=False):
    min_recall: Annotated[
        Share | None,
        _share("Catch at least this share of the errors (or events): they are not accepted."),
    ]
    min_precision: Annotated[
        Share | None,
        _share("Reject the riskiest rows unseen, if at least this share are errors (or events)."),
    ]
    nonblank: Annotated[
        Names,
        Option(
            "Columns, such as the answer, in which a blank sends the row to review.",
            COLUMNS,
            flag=list[str],
        ),
    ]


class SeedOptions(TypedDict, total=False):
    seed: Annotated[int, _whole("Fixes every random choice.", least=0, default=0)]


class ThresholdOptions(TypedDict, total=False):
    threshold: Annotated[Share | None, Option("Accept at this score and safer ones.", NUMBER)]


class SweepOptions(ThresholdOptions, total=False):
    thresholds: Annotated[
        Sequence[Share] | None,
        Option("The thresholds to compare, as in 0.9,0.95.", SCORES, flag=list[str]),
    ]


class GroupOptions(TypedDict, total=False):
    promise: Annotated[
        Promise,
        _choice(
            "With `by`, keep the limit in each segment (the default) or only overall.",
            Promise,
            "each",
        ),
    ]
    max_cluster_size: Annotated[
        int | None, _whole("The most rows in a cluster that the promise must cover.")
    ]


class ProofOptions(PromiseOptions, ThresholdOptions, GroupOptions, total=False):
    pass


class ReviewOptions(TypedDict, total=False):
    review_cost: Annotated[float | None, _amount("What one review costs.")]


class CostOptions(ReviewOptions, total=False):
    error_cost: Annotated[
        float | str | None,
        Option("What one error that is let through costs: a number, or a column.", _cost),
    ]


class EffortOptions(TypedDict, total=False):
    seconds: Annotated[float | None, _amount("How long one check or review takes.")]
    hourly_rate: Annotated[float | None, _amount("What an hour of that costs.")]


class SetOptions(TypedDict, total=False):
    set_coverage: Annotated[
        Share | None,
        _share("For classes, give prediction sets that hold the true class this often."),
    ]


class RuleOptions(ProofOptions, CostOptions, SetOptions, total=False):
    review_budget: Annotated[
        Share | None, _share("The share of rows that can be reviewed, such as 20%.", ends=True)
    ]


class ScorerOptions(SeedOptions, total=False):
    method: Annotated[
        AnyMethod, _choice("How to calibrate. The default is auto.", AnyMethod, "auto")
    ]
    set_kind: Annotated[
        SetKind,
        _choice(
            "The smallest sets (the default), adaptive ones, or sets that cover each class.",
            SetKind,
            "smallest",
        ),
    ]
    keep_winner: Annotated[bool, _switch("For classes, never change which class wins.")]
    min_labels: Annotated[
        int, _whole("With fewer labels than this (10), a score stays raw.", default=10)
    ]
    model_id: Annotated[
        str | None, _name("A name for the model, to be checked when the policy is used.")
    ]


class UnitOptions(TypedDict, total=False):
    unit: Annotated[Unit | None, _choice("Take single rows (the default) or whole clusters.", Unit)]


class CoverOptions(UnitOptions, total=False):
    covers: Annotated[
        Covers | None,
        _choice(
            "Whether a promise from worksheets is about future rows or only their pool. The "
            "default is future rows for an even draw, and the pool for an aimed one.",
            Covers,
        ),
    ]


class CheckOptions(Roles, total=False):
    all_checked: Annotated[
        bool,
        _switch("State that every row with a verdict really was checked, and no blank one was."),
    ]


class BandOptions(TypedDict, total=False):
    band: Annotated[
        str | Sequence[Share] | None,
        Option("Keep to the scores from one edge up to the other, as in 0.90-0.95.", SCORES),
    ]


class PageOptions(EffortOptions, total=False):
    show_rows: Annotated[bool, _switch("Include the values of the most confident errors.")]


class FitOptions(RuleOptions, ScorerOptions, CoverOptions, CheckOptions, total=False):
    base_rate: Annotated[
        Share | None,
        _share("The true share of right answers (or events), if the checked rows have another."),
    ]


class AuditOptions(
    ProofOptions,
    SweepOptions,
    CostOptions,
    PageOptions,
    SeedOptions,
    CoverOptions,
    CheckOptions,
    total=False,
):
    bands: Annotated[
        int | Sequence[Share] | None,
        Option("A number of bands, or their edges, as in 0.8,0.9,0.95.", SCORES, flag=list[str]),
    ]


class PlanOptions(
    PromiseOptions, EffortOptions, BandOptions, SeedOptions, UnitOptions, CheckOptions, total=False
):
    accuracy: Annotated[
        Share | None,
        _share("About what the accuracy is. By default the worst case is planned for.", ends=True),
    ]
    margin: Annotated[
        Share | None, _share("Measure the accuracy to within this, either way. The default is 5%.")
    ]
    expected_error: Annotated[
        Share | None,
        _share("About what share of the rows to be accepted is really wrong.", ends=True),
    ]
    expected_rows: Annotated[int | None, _whole("Plan for a lane that gets so many rows in all.")]
    batch_rows: Annotated[
        int | None, _whole("The rows in one of that lane's batches. The default is a twentieth.")
    ]


class SampleOptions(LimitOptions, BandOptions, SeedOptions, CoverOptions, Roles, total=False):
    total: Annotated[
        int | None,
        _whole(
            "The checks planned over all rounds. The default is three rounds like the first, or "
            "one without `max_error`."
        ),
    ]


class MonitorOptions(LimitOptions, CheckOptions, total=False):
    pass


class ApplyOptions(FileOptions, SeedOptions, total=False):
    score: Annotated[
        str | None, Option("The score column, if it is not called what it was at fit.", ONE_COLUMN)
    ]
    scale: Annotated[
        Scale | None,
        Option(
            "State that the scores are on the policy's scale, though they look like another.",
            flag=Scale,
        ),
    ]
    model_id: Annotated[
        str | None,
        _name("The model that made these scores. A policy for another one is refused."),
    ]
    prefix: Annotated[str, Option("Put this before the names of the added columns.", default="")]
    spot_check: Annotated[
        Share | None,
        _share(
            "Mark this share of the accepted (or rejected) rows, at random, to be checked anyway.",
            ends=True,
        ),
    ]
    spot_floor: Annotated[
        int | None,
        _whole("Mark at least this many in each segment. The default is 1 with segments.", least=0),
    ]
    id: Annotated[
        Names,
        Option(
            "Columns that name a row, so that the same rows are marked on every run.",
            COLUMNS,
            flag=list[str],
        ),
    ]


class QuestionOptions(LimitOptions, ScorerOptions, total=False):
    for_vegaml: Annotated[
        bool, _switch("Fit only what vegaml's calibration.json can hold, and follow its rule.")
    ]


class ModelOptions(CheckOptions, SeedOptions, total=False):
    model: Annotated[
        str | None,
        Option("In a long table, the column that names each row's model. Add `id`.", ONE_COLUMN),
    ]


class CascadeOptions(
    SegmentLimitOptions, OfOptions, GroupOptions, ReviewOptions, ModelOptions, total=False
):
    pass


class CompareOptions(LimitOptions, OfOptions, ModelOptions, total=False):
    pass


def read_model_settings(name: str, given: Any) -> dict[str, dict[str, Any]]:
    """Return each model's checked settings, given a mapping to them or only the names."""
    if isinstance(given, list | tuple) and all(isinstance(each, str) for each in given):
        given = {each: {} for each in given}
    if not isinstance(given, Mapping) or not all(isinstance(x, Mapping) for x in given.values()):
        raise InputError(
            f"`{name}` takes each model's name and columns, as in "
            '{"small": {"score": "s1", "correct": "c1"}, "large": ...}.'
        )
    known = {role: declared(Roles)[role][1].check for role in _MODEL_ROLES}
    known |= {"cost": _stage_cost} if name == "stages" else {}
    for model, own in given.items():
        if unknown := [key for key in own if key not in known]:
            raise InputError(
                f"Model {model!r} has the unknown setting {unknown[0]!r}. It takes "
                f"{', '.join(known)}."
            )
    return {
        str(model): {key: known[key](key, x) for key, x in own.items() if x is not None}
        for model, own in given.items()
    }


def _stage_cost(name: str, value: Any) -> float | None:
    return 0.0 if value in (0, "0") else settings.amount(name, NUMBER(name, value))


class EvaluateOptions(SweepOptions, ConfidenceOptions, SeedOptions, total=False):
    pass


class LaneOptions(ConfidenceOptions, UnitOptions, AmountOptions, total=False):
    max_error: Annotated[
        Share | None,
        _share("The limit: the most of all released rows that may be wrong, such as 2%."),
    ]
    id: Annotated[
        Names | Literal[False],
        _columns("Columns that name a row, so that it is never added twice.", COLUMNS_OR_NONE),
    ]
    score: Annotated[
        str | None, Option("Column with the model's number; higher means more sure.", ONE_COLUMN)
    ]
    scale: Annotated[Scale | None, _choice("Say distance if a lower score is surer.", Scale)]
    predicted: Annotated[
        str | None, Option("Column with the answer, which checkers may correct.", ONE_COLUMN)
    ]
    match: Annotated[str | Mapping[str, str] | None, declared(Roles)["match"][1]]
    by: Annotated[Names, _columns("Columns that name segments, each of which keeps the limit.")]
    using: Annotated[Names, _columns("Side columns from which to learn where the errors are.")]
    cluster: Annotated[
        Names | Literal[False],
        _columns(
            "Columns that name a document, which one person checks; or none.", COLUMNS_OR_NONE
        ),
    ]
    required: Annotated[
        Names, _columns("Fields that every document must have. A missing one is checked.", CLASSES)
    ]
    must_check: Annotated[
        str | None, Option("Column that marks the rows to be checked for sure.", ONE_COLUMN)
    ]
    expected_rows: Annotated[
        int | None, _whole("About how many rows will come in all. The promise never rests on it.")
    ]
    seed: Annotated[
        int | None, _whole("Fixes the draws, for tests. By default it is random.", least=0)
    ]


class ReadingOptions(TypedDict, total=False):
    sheet: Annotated[str | None, declared(FileOptions)["sheet"][1]]
    encoding: Annotated[str | None, declared(FileOptions)["encoding"][1]]


class BatchOptions(ReadingOptions, total=False):
    model_id: Annotated[
        str | None, _name("The model that made this batch, so that a new one is learnt sooner.")
    ]


class VerdictColumns(TypedDict, total=False):
    correct: Annotated[
        str | None, Option("Column with yes, no or cannot tell. Blank is no verdict.", ONE_COLUMN)
    ]
    label: Annotated[str | None, Option("Column with the true value, or (absent).", ONE_COLUMN)]


class EntryOptions(VerdictColumns, total=False):
    checker: Annotated[str | None, _name("Who checked, unless a column 'checker' says so.")]


class VerdictOptions(VerdictColumns, ReadingOptions, total=False):
    pass


class RecordOptions(EntryOptions, VerdictOptions, total=False):
    pass


class RunOptions(BatchOptions, RecordOptions, total=False):
    chunk: Annotated[
        int | None, _whole("Give `check` at most so many rows at once, and record each lot.")
    ]


def all_options() -> set[str]:
    tasks = (FitOptions, AuditOptions, PlanOptions, SampleOptions, ApplyOptions, QuestionOptions)
    return {
        name
        for group in (*tasks, ModelOptions, LaneOptions, RunOptions)
        for name in declared(group)
    }
