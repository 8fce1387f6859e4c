"""What an audit finds. Rates are weighted; `rows`, `accepted` and `errors` count checked rows."""

from typing import ClassVar, Literal

from greenlane.io.roles import Columns
from greenlane.policy.schema import Among, Rule, SideColumns
from greenlane.record import Findings, Reasons, Record, Span
from greenlane.results.verdict import Verdict
from greenlane.stats.scales import Axis, Scale

USUAL_THRESHOLDS = (0.5, 0.7, 0.8, 0.9, 0.95, 0.99)


class Band(Record, frozen=True, kw_only=True, gc=False):
    """A range of scores. `observed` is the rate of what the score claims, and has the interval."""

    low: float
    high: float
    rows: int
    errors: int
    mean_score: float | None
    claimed: float | None
    accuracy: float | None
    observed: float | None
    interval: Span | None
    verdict: Literal["too high", "too low", "plausible"] | None


class Cut(Record, frozen=True, kw_only=True, gc=False):
    """What one threshold does. Hours and money are for as many rows as the table stands for."""

    threshold: float
    accepted: int
    reviewed: int
    errors: int
    invented: int
    error_rate: float | None
    error_upper: float | None
    review_share: float
    errors_caught: float | None
    lift: float | None
    proved: bool | None = None
    hours: float | None = None
    hours_saved: float | None = None
    review_money: float | None = None
    error_money: float | None = None
    money_saved: float | None = None


class Caught(Record, frozen=True, kw_only=True, gc=False):
    """The errors found by reviewing the lowest `share`; `bounds` allow for any order of ties."""

    share: float
    errors_caught: float | None
    bounds: Span | None


class Decomposition(Record, frozen=True, kw_only=True):
    miscalibration: float | None
    discrimination: float | None
    uncertainty: float


class Invented(Record, frozen=True, kw_only=True):
    """Answers that were given where the truth is that there is no value."""

    rows: int
    mean_score: float | None


class Figures(Record, frozen=True, kw_only=True):
    """The figures of a set of rows: all of them, a segment or a period."""

    rows: int
    errors: int
    accuracy: float
    accuracy_interval: Span
    event_rate: float | None
    mean_score: float | None
    ranking: Literal["strong", "good", "weak", "none", "backwards", "unknown"]
    calibration: Literal["too high", "too low", "mixed", "plausible", "unknown"]
    gap: float | None  # The mean claim less the observed rate.
    auroc: float | None
    auroc_interval: Span | None
    aurc: float | None
    brier: float | None
    brier_interval: Span | None
    skill: float | None
    log_loss: float | None
    log_loss_interval: Span | None
    decomposition: Decomposition
    ece: float | None
    ece_floor: float | None
    ece_debiased: float | None
    certain_but_wrong: int | None
    invented: Invented | None
    bounds: (
        dict[str, Span | None] | None
    )  # What band counts say of the figures that they leave open.
    caught: tuple[Caught, ...]
    bands: tuple[Band, ...]
    sweep: tuple[Cut, ...]


class Summary(Record, frozen=True, kw_only=True):
    """The two verdicts, in words."""

    ranking: str
    calibration: str


class AuditProof(Record, frozen=True, kw_only=True):
    """What `fit` would promise for the same limit."""

    max_error: float | None
    rule: Rule
    proved: bool  # For the `threshold` that was given, if one was.
    threshold: float | None
    thresholds: dict[str, float | None]  # By segment.
    verdict: Verdict
    hours_saved: float | None
    money_saved: float | None


class LimitCheck(Record, frozen=True, kw_only=True):
    """One limit on these rows. A recall or a precision is 1 less `rate`, which `bound` limits."""

    among: Among
    segment: str | None
    bound: float
    rate: float | None
    upper: float
    status: Literal["proved", "broken", "undecided"]


class PolicyCheck(Record, frozen=True, kw_only=True):
    """What a saved policy's decisions came to on these rows."""

    max_error: float | None
    accepted: int
    errors: int
    accepted_share: float
    error_rate: float | None
    error_lower: float | None
    error_upper: float | None
    status: Literal["proved", "broken", "undecided"] | None
    segments: dict[str, "PolicyCheck"]
    limits: tuple[LimitCheck, ...] = ()  # Those other than `max_error`, which `status` covers too.


class Rival(Record, frozen=True, kw_only=True):
    """One of several scores, on the rows that all have. Differences are from the first score."""

    score: str
    rows: int
    auroc: float | None
    auroc_difference: float | None
    auroc_difference_interval: Span | None
    brier: float | None
    brier_difference: float | None
    brier_difference_interval: Span | None


class Example(Record, frozen=True, kw_only=True):
    where: str
    values: dict[str, str]


class ClassFigures(Record, frozen=True, kw_only=True):
    """Precision is among accepted rows of a known class. For recall, an abstention is a miss."""

    support: int
    accepted: int
    precision: float | None
    precision_interval: Span | None
    precision_with_unknown: float | None
    recall: float | None
    recall_interval: Span | None
    f1: float | None
    f1_interval: Span | None


class Confusion(Record, frozen=True, kw_only=True):
    label: str | None  # None: a class that the model does not know.
    predicted: str
    rows: int


class ClassReport(Record, frozen=True, kw_only=True):
    """A classifier's answers at one threshold, or as a policy or a proof accepts them."""

    threshold: float | None
    accepted_share: float
    abstained_share: float
    unknown: int  # Rows whose true class the model does not know.
    log_loss: float | None  # These two are over all the classes.
    brier: float | None
    overall: ClassFigures
    per_class: dict[str, ClassFigures]
    confusions: tuple[Confusion, ...]  # Among accepted rows, the commonest first.


class Costs(Record, frozen=True, kw_only=True):
    rows: float  # That the table stands for.
    seconds: float | None
    review_cost: float | None
    error_cost: float | None


class AuditFindings(Figures, Findings, frozen=True, kw_only=True):
    """Whether a score ranks errors, whether it is a probability, and what each threshold does."""

    view: ClassVar[str] = "audit"

    reasons: Reasons  # For "ranking" and "calibration".
    columns: Columns
    scale: Scale
    unit: Literal["row", "cluster"]
    confidence_level: float
    log_loss_clip: float
    unchecked: int
    skipped: int
    form_only: int | None  # Pairs that differ only in form, and count as right.
    form_errors: int | None  # Such pairs that count as errors, at least.
    notes: tuple[str, ...]
    costs: Costs | None
    sweep_given: bool  # The thresholds were asked for, and not chosen to suit the scores.
    curve: tuple[Cut, ...]  # A finer sweep, for plots.
    proof: AuditProof | None
    policy: PolicyCheck | None
    segments: dict[str, Figures]  # Worst first.
    periods: dict[str, Figures]
    parts: Figures | None  # With whole records: the same figures for their single rows.
    classes: ClassReport | None
    side_columns: SideColumns | None
    comparison: tuple[Rival, ...]
    confident_errors: tuple[Example, ...]  # These two are filled only with `show_rows`.
    form_only_examples: tuple[Example, ...]

    @property
    def axis(self) -> Axis:
        return Axis(self.scale, self.event_rate is not None)

    @property
    def proved(self) -> bool:
        """Whether the error limit is proved: for the policy if one was given."""
        if self.policy is not None:
            return self.policy.status == "proved"
        return self.proof is not None and self.proof.proved
