"""The policy as plain data. `docs/policy-format.md` says how to apply it in any language."""

from typing import Annotated, Any, ClassVar, Literal

from msgspec import UNSET, Meta, UnsetType

from greenlane.errors import InputError
from greenlane.io.roles import Columns
from greenlane.result import Record, Result
from greenlane.stats.classes import ClassMap, SetRule
from greenlane.stats.scales import Axis, Scale

VERSION = 1

Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]


class Gap(Record, frozen=True, kw_only=True):
    """Scores that are always reviewed: from `start`, towards the safe end, short of `stop`."""

    start: float
    stop: float | None


class Evidence(Record, frozen=True, kw_only=True):
    """What the rule did on the labels that it was chosen with."""

    labels: Count
    accepted: Count
    errors: Count
    error_rate: Fraction | None
    accepted_share: Fraction  # Of all rows, checked or not.


class Segment(Record, frozen=True, kw_only=True):
    """The calibration and threshold of one segment; of all rows if there is no `by`."""

    key: tuple[str, ...]
    labels: Count
    errors: Count
    probabilities: tuple[Fraction, ...] | None  # One per knot. None: the score stays raw.
    threshold: float | None  # None: nothing is accepted.
    gaps: tuple[Gap, ...]
    largest_cluster: Count | None
    evidence: Evidence | None
    why: str | None  # Why nothing is accepted.


class Rule(Record, frozen=True, kw_only=True):
    """What the user asked for."""

    max_error: Fraction | None = None
    confidence_level: Fraction = 0.95
    promise: Literal["each", "overall"] = "each"
    review_cost: float | None = None
    error_cost: float | None = None
    review_budget: Fraction | None = None
    threshold: float | None = None
    set_coverage: Fraction | None = None

    @property
    def has_threshold(self) -> bool:
        asked = (self.max_error, self.review_cost, self.review_budget, self.threshold)
        return any(each is not None for each in asked)

    @property
    def decides(self) -> bool:
        """Whether rows are accepted or reviewed at all."""
        return self.has_threshold or self.set_coverage is not None


class Verdict(Record, frozen=True, kw_only=True):
    """What came of the rule."""

    proved: bool  # There is an error limit, and some rows are accepted under it.
    statement: str
    assumes: str | None
    next_step: str
    evidence: Evidence
    provable_limit: Fraction | None
    labels_needed: Count | None
    largest_weight: float | None


class Change(Record, frozen=True, kw_only=True):
    before: float | None
    after: float | None


class Reliability(Record, frozen=True, kw_only=True):
    """A band of held-out rows: what the score claimed, what calibration said, and what happened."""

    rows: Count
    claimed: float | None
    calibrated: float
    observed: float
    interval: tuple[float, float]


class HeldOut(Record, frozen=True, kw_only=True):
    """Figures from rows that the fit being judged had not seen."""

    rows: Count
    split: Literal["rows", "clusters", "time"]
    brier: Change
    log_loss: Change
    bands: tuple[Reliability, ...]


class CategoryTerm(Record, frozen=True, kw_only=True):
    column: str
    names: tuple[str, ...]
    shifts: tuple[float, ...]
    slopes: tuple[float, ...]


class NumberTerm(Record, frozen=True, kw_only=True):
    column: str
    knots: tuple[float, ...]
    values: tuple[float, ...]
    missing: float


class Ranking(Record, frozen=True, kw_only=True):
    """A confidence learnt from side columns. Knots and thresholds then refer to its log-odds."""

    center: float
    spread: Annotated[float, Meta(gt=0)]
    knots: tuple[float, ...]
    values: tuple[float, ...]
    clip: float
    categories: tuple[CategoryTerm, ...]
    numbers: tuple[NumberTerm, ...]


class SideColumns(Record, frozen=True, kw_only=True):
    """Held-out figures without the side columns (`before`) and with them (`after`)."""

    columns: tuple[str, ...]
    used: bool
    auroc: Change
    accepted_share: Change | None


class Parts(Record, frozen=True, kw_only=True):
    """The `by` columns that vary within a record, and the kinds of part that were seen."""

    columns: tuple[str, ...]
    keys: tuple[tuple[str, ...], ...]


class Classes(Record, frozen=True, kw_only=True):
    """A classifier's calibration. The score is then the raw probability of its top class.

    Knots and thresholds refer to that score if `ranked_by` is "model", and otherwise to the
    calibrated probability of the answer given.
    """

    kind: Literal["probs", "logits"]
    names: tuple[str, ...]
    columns: tuple[str, ...]
    map: ClassMap | None
    calibrated: tuple[bool, ...]  # Per segment.
    ranked_by: Literal["model", "calibrated"]
    sets: SetRule | None
    unlabelled: tuple[str, ...]  # Classes that no checked row had.
    accuracy: Change | None  # On held-out rows, of which `changed` got another answer.
    changed: Count | None
    sums_to_one: bool = False  # The probabilities at fit did, so a row far from that is at fault.
    by_name: bool | UnsetType = UNSET  # Each cell names its classes.
    wide: bool | UnsetType = UNSET  # Margins are huge: the floors under logits are lowered.


class Hold(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Rows whose values in `columns` are among `keys` are reviewed; with no columns, all rows."""

    columns: tuple[str, ...]
    keys: tuple[tuple[str, ...], ...]
    any_spelling: bool = False  # Also in another case, spacing or Unicode form, and if blank.


class SampledPool(Record, frozen=True, kw_only=True):
    """The pool that worksheets were drawn from. A promise covers it, and no other rows."""

    rows: Count  # Or records.
    band: tuple[float, float] | None
    planned: Count  # Checks, over all rounds.


class Vector(Record, frozen=True, kw_only=True):
    """A made-up row and the answer that any implementation must give."""

    row: dict[str, Any]
    probability: Fraction | None
    decision: Literal["accept", "review"] | None


class PolicyFile(Result, frozen=True, kw_only=True, dict=True, omit_defaults=True):
    """Everything that is saved. A field added later has a default, and is left out at it."""

    view: ClassVar[str] = "policy"

    format: Literal["greenlane-policy"]
    version: int
    model_id: str | None
    columns: Columns
    scale: Scale
    unit: Literal["row", "cluster"]
    method: str
    base_rate: Fraction | None
    labels: Count
    rule: Rule | None
    verdict: Verdict | None
    held_out: HeldOut | None
    side_columns: SideColumns | None
    notes: tuple[str, ...]
    labelled_range: tuple[float, float] | None
    parts: Parts | None
    ranking: Ranking | None
    knots: tuple[float, ...]
    segments: tuple[Segment, ...]
    vectors: tuple[Vector, ...]
    checksum: str
    classes: Classes | None = None
    holds: tuple[Hold, ...] = ()
    # Pairs of a score and the share of all rows that had it or a safer one.
    profile: tuple[tuple[float, Fraction], ...] = ()
    pool: SampledPool | None = None  # None: the promise covers future rows.
    # For each segment, pairs of a score and the pool's rows (or records) with it or a safer one.
    pool_counts: tuple[tuple[tuple[float, Count], ...], ...] = ()
    # The promise is about all segments together, so an unseen one follows the rule of the first.
    shared_rule: bool = False

    @property
    def covers(self) -> Literal["future", "pool"]:
        """Whether a promise is about future rows, or only about the pool that was sampled."""
        return "future" if self.pool is None else "pool"

    @property
    def proved(self) -> bool:
        """Whether the limit is proved: with a given `threshold`, at that very one."""
        if self.rule is None or self.verdict is None or not self.verdict.proved:
            return False
        given, sign = self.rule.threshold, self.axis.sign
        return given is None or all(
            segment.threshold == given
            and all(gap.stop is None or sign * gap.stop <= sign * given for gap in segment.gaps)
            for segment in self.segments
        )

    @property
    def axis(self) -> Axis:
        """The meaning of the model's own score."""
        event = self.columns.outcome is not None
        if self.ranking is None:
            return Axis(self.scale, event)
        return Axis(self.scale, event, self.ranking.center, self.ranking.spread)

    @property
    def segment_columns(self) -> tuple[str, ...]:
        return tuple(c for c in self.columns.by if not (self.parts and c in self.parts.columns))

    @property
    def field_names(self) -> tuple[str, ...] | None:
        """The fields to look for in a table with one row per document, if it can decide such."""
        named = [p for p, column in enumerate(self.segment_columns) if column.lower() == "field"]
        own = [s.key[p] for s in self.segments for p in named]
        own += [key[0] for key in self.parts.keys] if self.parts else []
        suited = self.classes is None and (own or self.columns.cluster)
        return self.columns.fields or tuple(own) if suited else None

    @property
    def rows_stand_alone(self) -> bool:
        """Whether each cluster id named a single row, so that a table may do without the ids."""
        return self.unit == "row" and [s.largest_cluster for s in self.segments] == [1]

    @property
    def threshold(self) -> float | None:
        """The threshold, if there is one and every segment shares it."""
        thresholds = {segment.threshold for segment in self.segments}
        return thresholds.pop() if len(thresholds) == 1 else None

    @property
    def score_type(self) -> str:
        """Whether any segment is "calibrated", or all are "raw"."""
        fitted = self.classes.map if self.classes else any(s.probabilities for s in self.segments)
        return "calibrated" if fitted else "raw"

    def check_model(self, model_id: str | None) -> None:
        """Refuse scores from another model than the one that the policy was fitted for."""
        if model_id is not None and str(model_id) != self.model_id:
            mine = "no stated model" if self.model_id is None else f"model {self.model_id!r}"
            raise InputError(
                f"The policy was fitted for {mine}, but the `model_id` is {model_id!r}. "
                "A calibration holds for one model only: check some of its rows and fit again."
            )
