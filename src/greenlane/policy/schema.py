"""The policy as plain data. `docs/policy-format.md` says how to apply it in any language."""

import math
from functools import cached_property
from typing import Annotated, Any, Literal, Self

import msgspec
from msgspec import Meta

from greenlane.errors import InputError
from greenlane.io.roles import Columns
from greenlane.record import Findings, Reason, Reasons, Record, Span
from greenlane.stats.classes import ClassMap, SetRule
from greenlane.stats.scales import Axis, Scale

Fraction = Annotated[float, Meta(ge=0, le=1)]
Count = Annotated[int, Meta(ge=0)]
Among = Literal["accepted", "all", "errors", "rejected"]  # What a limit is a share of.

OTHERS = "*"  # Among limits for each segment, it stands for those that are not named.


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
    errors_caught: Fraction | None = None  # The share of the errors that is not accepted.
    rejected_share: Fraction = 0.0
    precision: Fraction | None = None  # The share of errors among the rejected rows.

    @property
    def decided_share(self) -> float:
        """The share of all rows that skips review."""
        return min(self.accepted_share + self.rejected_share, 1.0)


class Region(Record, frozen=True, kw_only=True):
    """Rows are accepted at `threshold` and safer scores, or rejected at riskier ones."""

    action: Literal["accept", "reject"]
    threshold: float


class StoredSegment(Record, frozen=True, kw_only=True):
    """The calibration and regions of one segment; of all rows if there is no `by`."""

    key: tuple[str, ...] = ()
    labels: Count = 0
    errors: Count = 0
    probabilities: tuple[Fraction, ...] | None = None  # One per knot. None: the score stays raw.
    regions: tuple[Region, ...] = ()  # A row in none of them is reviewed.
    gaps: tuple[Gap, ...] = ()
    largest_cluster: Count | None = None
    largest_amount: float | None = None
    alpha: Fraction | None = None  # Its share of the chance that the promise is false.
    evidence: Evidence | None = None
    reason: Reason | None = None  # Why nothing is accepted.

    @property
    def threshold(self) -> float | None:
        """The least safe score that is accepted, if any is."""
        for region in self.regions:
            if region.action == "accept":
                return region.threshold
        return None

    @property
    def reject_threshold(self) -> float | None:
        """The score beyond which rows are rejected, if any are."""
        return next((x.threshold for x in self.regions if x.action == "reject"), None)


def accepting(threshold: float | None) -> tuple[Region, ...]:
    return () if threshold is None else (Region(action="accept", threshold=threshold),)


class Rule(Record, frozen=True, kw_only=True):
    """What the user asked for."""

    max_error: Fraction | None = None
    of: Literal["accepted", "all"] = "accepted"  # The rows that `max_error` is a share of.
    segment_limits: dict[str, Fraction] | None = None  # Then `max_error` is the loosest of them.
    min_recall: Fraction | None = None
    min_precision: Fraction | None = None
    amount: str | None = None
    confidence_level: Fraction = 0.95
    promise: Literal["each", "overall"] = "each"
    review_cost: float | None = None
    error_cost: float | None = None
    cost_column: str | None = None  # Holds each row's `error_cost`.
    review_budget: Fraction | None = None
    threshold: float | None = None
    set_coverage: Fraction | None = None
    max_cluster_size: Count | None = None

    @property
    def limits_accepting(self) -> bool:
        """Whether rows are accepted only under a proof."""
        return self.max_error is not None or self.min_recall is not None

    @property
    def has_limit(self) -> bool:
        return self.limits_accepting or self.min_precision is not None

    @property
    def rate_limit(self) -> float | None:
        """`max_error`, if it is one limit on the plain error rate among accepted rows."""
        return None if self.of == "all" or self.amount or self.segment_limits else self.max_error

    @property
    def has_threshold(self) -> bool:
        asked = (self.review_cost, self.review_budget, self.threshold)
        return self.has_limit or any(each is not None for each in asked)

    @property
    def decides(self) -> bool:
        """Whether rows are accepted or reviewed at all."""
        return self.has_threshold or self.set_coverage is not None


class Certificate(Record, frozen=True, kw_only=True):
    """What came of the rule."""

    proved: bool  # There is a limit, and some rows are accepted or rejected under it.
    reasons: Reasons  # For "statement", "assumes" and "next_step".
    evidence: Evidence
    provable_limit: Fraction | None = None
    labels_needed: Count | None = None
    largest_weight: float | None = None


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
    equals: str | None = None  # The row's name is then "true" if `column` equals this one.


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
    map: ClassMap | None = None
    calibrated: tuple[bool, ...] = ()  # Per segment.
    ranked_by: Literal["model", "calibrated"] = "model"
    sets: SetRule | None = None
    unlabelled: tuple[str, ...] = ()  # Classes that no checked row had.
    accuracy: Change | None = None  # On held-out rows, of which `changed` got another answer.
    changed: Count | None = None
    sums_to_one: bool = False  # The probabilities at fit did, so a row far from that is at fault.
    by_name: bool = False  # Each cell names its classes.
    wide: bool = False  # Margins are huge: the floors under logits are lowered.
    by_answer: bool = False  # A row's segment is its top class.


class Hold(Record, frozen=True, kw_only=True, omit_defaults=True):
    """Rows whose values in `columns` are among `keys` are reviewed; with no columns, all rows."""

    columns: tuple[str, ...]
    keys: tuple[tuple[str, ...], ...]
    any_spelling: bool = False  # Also in another case, spacing or Unicode form, and if blank.


class HouseRules(Record, frozen=True, kw_only=True):
    """Rows that are reviewed whatever their scores, as they were in the proof."""

    nonblank: tuple[str, ...] = ()  # Columns in which a row must have a value.
    required: tuple[str, ...] = ()  # Names in `field` that its cluster must have a scored row for.
    field: str | None = None


class RowCost(Record, frozen=True, kw_only=True):
    """A row is accepted only if its chance of an error times `column` is below `review_cost`."""

    column: str
    review_cost: float


class SampledPool(Record, frozen=True, kw_only=True):
    """The pool that worksheets were drawn from. A promise covers it, and no other rows."""

    rows: Count  # Or records.
    band: tuple[float, float] | None
    planned: Count  # Checks, over all rounds.
    proved: bool  # Then other rows are refused.
    # For each segment, pairs of a score and the pool's rows (or records) with it or a safer one.
    counts: tuple[tuple[tuple[float, Count], ...], ...] = ()


class Vector(Record, frozen=True, kw_only=True):
    """A made-up row and the answer that any implementation must give."""

    row: dict[str, Any]
    probability: Fraction | None
    decision: Literal["accept", "review", "reject"] | None
    stage: str | None = None  # In a cascade, the one whose answer is accepted.


class Stage(Record, frozen=True, kw_only=True):
    """One model's scorer, and the regions of its scores. A decision depends on nothing else."""

    name: str = "model"
    model_id: str | None = None
    columns: Columns
    scale: Scale = "probability"
    unit: Literal["row", "cluster"] = "row"
    parts: Parts | None = None
    decides_by: Literal["regions", "sets"] | None = None  # None: it only calibrates.
    pooled: bool = False  # The promise is about all segments together.
    shared_rule: bool = False  # An unseen segment then follows the regions of the first.
    holds: tuple[Hold, ...] = ()
    house_rules: HouseRules | None = None
    amount: str | None = None  # The column that `largest_amount` refers to.
    row_cost: RowCost | None = None
    pool: SampledPool | None = None  # None: the promise covers future rows.
    method: str
    base_rate: Fraction | None = None
    labels: Count = 0
    held_out: HeldOut | None = None
    side_columns: SideColumns | None = None
    labelled_range: Span | None = None
    # Pairs of a score and the share of all rows that had it or a safer one.
    profile: tuple[tuple[float, Fraction], ...] = ()
    classes: Classes | None = None
    ranking: Ranking | None = None
    knots: tuple[float, ...] = ()
    segments: tuple[StoredSegment, ...]

    @property
    def noun(self) -> str:
        """What gets accepted or reviewed."""
        return "record" if self.unit == "cluster" else "row"

    @property
    def on_own_score(self) -> bool:
        """Whether the regions are of the model's own score."""
        return not (self.ranking or (self.classes and self.classes.ranked_by == "calibrated"))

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
    def is_segmented(self) -> bool:
        return bool(self.segment_columns or (self.classes and self.classes.by_answer))

    @property
    def rejects(self) -> bool:
        return any(segment.reject_threshold is not None for segment in self.segments)

    @property
    def largest_amount(self) -> float | None:
        return max((segment.largest_amount or 0 for segment in self.segments), default=0) or None

    @property
    def amount_columns(self) -> list[str]:
        return [name for name in (self.amount, self.row_cost and self.row_cost.column) if name]

    @property
    def rule_columns(self) -> list[str]:
        """The columns that amounts, costs and house rules read."""
        rules = self.house_rules or HouseRules()
        return [*self.amount_columns, *rules.nonblank, *filter(None, [rules.field])]

    @property
    def reads_records(self) -> bool:
        """Whether a row's decision depends on what the other rows of its record hold."""
        return self.unit == "cluster" or bool(self.house_rules and self.house_rules.required)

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


def check_model(fitted_for: str | None, model_id: str | None) -> None:
    """Refuse scores from another model than the one that a policy was fitted for."""
    if model_id is not None and str(model_id) != fitted_for:
        mine = "no stated model" if fitted_for is None else f"model {fitted_for!r}"
        raise InputError(
            f"The policy was fitted for {mine}, but the `model_id` is {model_id!r}. "
            "A calibration holds for one model only: check some of its rows and fit again."
        )


class StageUse(Record, frozen=True, kw_only=True):
    """What one of a cascade's models costs, and what it did on the checks."""

    name: str
    cost: float
    asked_share: Fraction  # 0 if it was not worth its cost.
    evidence: Evidence


class Cascade(Record, frozen=True, kw_only=True):
    """Marks a policy whose stages are asked in turn. Costs are per row."""

    review_cost: float
    cost: float
    taught: Count  # The checks that planned it, and so could not vouch for it.
    models: tuple[StageUse, ...]
    segments: tuple[StoredSegment, ...]  # Their evidence and reasons, over all stages.


class SourceFile(Record, frozen=True, kw_only=True):
    name: str  # Without its folder.
    bytes: Count
    sha256: str


class Provenance(Record, frozen=True, kw_only=True):
    """What a policy was fitted on. The counts are of rows, or records, that have a score."""

    files: tuple[SourceFile, ...]
    rows: Count
    checked: Count
    errors: Count


class StoredPolicy(Findings, frozen=True, kw_only=True, dict=True):
    """Everything that is saved."""

    rule: Rule | None = None
    certificate: Certificate | None = None
    fitted_on: Provenance | None = None
    notes: tuple[str, ...] = ()
    cascade: Cascade | None = None
    chain: Annotated[tuple[Stage, ...], Meta(min_length=1)] = msgspec.field(name="stages")

    @property
    def view(self) -> str:  # type: ignore[override]
        return "policy" if self.cascade is None else "cascade"

    @property
    def stage(self) -> Stage:
        """The only stage. For a cascade, what its stages share, with no score's regions."""
        return self.chain[0] if self.cascade is None else self._outline

    @cached_property
    def _outline(self) -> Stage:
        """A threshold that no score reaches marks each segment in which some stage accepts."""
        assert self.cascade is not None
        never = accepting(math.inf if self.chain[0].columns.outcome is None else -math.inf)
        return msgspec.structs.replace(
            self.chain[0],
            name="cascade",
            method="cascade",
            scale="probability",
            held_out=None,
            labelled_range=None,
            profile=(),
            ranking=None,
            knots=(),
            segments=tuple(
                msgspec.structs.replace(each, regions=() if each.reason else never)
                for each in self.cascade.segments
            ),
        )

    @property
    def stages(self) -> tuple[str, ...]:
        """The names of the stages that are worth asking, in order."""
        idle = self.cascade and all(each.reason for each in self.cascade.segments)
        return () if idle else tuple(stage.name for stage in self.chain)

    def with_stage(self, **changes: Any) -> Self:
        """Return the policy with those fields of its first stage changed."""
        first = msgspec.structs.replace(self.chain[0], **changes)
        return msgspec.structs.replace(self, chain=(first, *self.chain[1:]))

    @property
    def proved(self) -> bool:
        """Whether every limit is proved: with a given `threshold`, at that very one."""
        if self.rule is None or self.certificate is None or not self.certificate.proved:
            return False
        accepts = any(segment.threshold is not None for segment in self.stage.segments)
        if (self.rule.limits_accepting and not accepts) or (
            self.rule.min_precision and not self.stage.rejects
        ):
            return False
        given, sign = self.rule.threshold, self.stage.axis.sign
        return given is None or all(
            segment.threshold == given
            and all(gap.stop is None or sign * gap.stop <= sign * given for gap in segment.gaps)
            for segment in self.stage.segments
        )
