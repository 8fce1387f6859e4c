# What editors and type checkers see of the package. Jedi, which python-lsp and Spyder use, does not
# read `**options: Unpack[...]`, so the options are spelt out here.

import os
from collections.abc import Mapping, Sequence
from typing import Any, Literal, overload

import polars as pl

from greenlane import llm as llm
from greenlane import questions as questions
from greenlane import sklearn as sklearn
from greenlane.errors import InputError as InputError
from greenlane.io.memory import PandasOrArrow
from greenlane.io.roles import Names
from greenlane.io.roles import Roles as Roles
from greenlane.io.table import Data
from greenlane.loading import load as load
from greenlane.options import AnyMethod, Covers, Of, Promise, Unit
from greenlane.results.decision import Decision as Decision
from greenlane.results.frames import to_frame as to_frame
from greenlane.settings import Share
from greenlane.stats.classes import SetKind
from greenlane.stats.scales import Scale
from greenlane.tasks.audit.task import Audit as Audit
from greenlane.tasks.compare import ModelComparison as ModelComparison
from greenlane.tasks.lane.running import Checker
from greenlane.tasks.lane.status import LaneStatus
from greenlane.tasks.lane.task import Lane as _Lane
from greenlane.tasks.lane.task import Location, Receipt
from greenlane.tasks.monitor.task import Monitor as Monitor
from greenlane.tasks.plan.task import Plan as Plan
from greenlane.tasks.policy import Policy as Policy
from greenlane.tasks.read import read as read
from greenlane.version import __version__ as __version__

# The rest is written by tests/typing/write_stub.py.
# fmt: off
def audit(
    data: Data, *, policy: Policy | str | os.PathLike[str] | None = None,
    confidence_level: Share | None = ..., max_error: Share | Mapping[Any, Share] | None = ...,
    of: Of = ..., amount: str | None = ..., required: Names = ..., min_recall: Share | None = ...,
    min_precision: Share | None = ..., nonblank: Names = ..., threshold: Share | None = ...,
    promise: Promise = ..., max_cluster_size: int | None = ...,
    thresholds: Sequence[Share] | None = ..., review_cost: float | None = ...,
    error_cost: float | str | None = ..., seconds: float | None = ...,
    hourly_rate: float | None = ..., show_rows: bool = ..., seed: int = ...,
    unit: Unit | None = ..., covers: Covers | None = ..., sheet: str | None = ...,
    encoding: str | None = ..., skip_invalid: bool = ..., score: Names = ...,
    correct: str | None = ..., predicted: str | None = ..., label: str | None = ...,
    outcome: str | None = ..., event: str | int | Sequence[str | int] | None = ...,
    probs: Names = ..., logits: Names = ..., by: Names = ...,
    cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    all_checked: bool = ..., bands: int | Sequence[Share] | None = ...,
) -> Audit: ...

def cascade(
    data: Data, stages: Mapping[str, Mapping[str, Any]], *, confidence_level: Share | None = ...,
    max_error: Share | Mapping[Any, Share] | None = ..., of: Of = ..., promise: Promise = ...,
    max_cluster_size: int | None = ..., review_cost: float | None = ..., sheet: str | None = ...,
    encoding: str | None = ..., skip_invalid: bool = ..., score: Names = ...,
    correct: str | None = ..., predicted: str | None = ..., label: str | None = ...,
    outcome: str | None = ..., event: str | int | Sequence[str | int] | None = ...,
    probs: Names = ..., logits: Names = ..., by: Names = ...,
    cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    all_checked: bool = ..., seed: int = ..., model: str | None = ...,
) -> Policy: ...

def compare(
    data: Data, models: Mapping[str, Mapping[str, Any]] | Sequence[str] | None = None, *,
    confidence_level: Share | None = ..., max_error: Share | None = ..., of: Of = ...,
    sheet: str | None = ..., encoding: str | None = ..., skip_invalid: bool = ...,
    score: Names = ..., correct: str | None = ..., predicted: str | None = ...,
    label: str | None = ..., outcome: str | None = ...,
    event: str | int | Sequence[str | int] | None = ..., probs: Names = ..., logits: Names = ...,
    by: Names = ..., cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    all_checked: bool = ..., seed: int = ..., model: str | None = ...,
) -> ModelComparison: ...

def fit(
    data: Data, *, confidence_level: Share | None = ...,
    max_error: Share | Mapping[Any, Share] | None = ..., of: Of = ..., amount: str | None = ...,
    required: Names = ..., min_recall: Share | None = ..., min_precision: Share | None = ...,
    nonblank: Names = ..., threshold: Share | None = ..., promise: Promise = ...,
    max_cluster_size: int | None = ..., review_cost: float | None = ...,
    error_cost: float | str | None = ..., set_coverage: Share | None = ...,
    review_budget: Share | None = ..., seed: int = ..., method: AnyMethod = ...,
    set_kind: SetKind = ..., keep_winner: bool = ..., min_labels: int = ...,
    model_id: str | None = ..., unit: Unit | None = ..., covers: Covers | None = ...,
    sheet: str | None = ..., encoding: str | None = ..., skip_invalid: bool = ...,
    score: Names = ..., correct: str | None = ..., predicted: str | None = ...,
    label: str | None = ..., outcome: str | None = ...,
    event: str | int | Sequence[str | int] | None = ..., probs: Names = ..., logits: Names = ...,
    by: Names = ..., cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    all_checked: bool = ..., base_rate: Share | None = ...,
) -> Policy: ...

def monitor(
    policy: Policy | str | os.PathLike[str], checks: Data, *, new: Data = None,
    confidence_level: Share | None = ..., max_error: Share | None = ..., sheet: str | None = ...,
    encoding: str | None = ..., skip_invalid: bool = ..., score: Names = ...,
    correct: str | None = ..., predicted: str | None = ..., label: str | None = ...,
    outcome: str | None = ..., event: str | int | Sequence[str | int] | None = ...,
    probs: Names = ..., logits: Names = ..., by: Names = ...,
    cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    all_checked: bool = ...,
) -> Monitor: ...

def plan(
    data: Data = None, *, confidence_level: Share | None = ...,
    max_error: Share | Mapping[Any, Share] | None = ..., of: Of = ..., amount: str | None = ...,
    required: Names = ..., min_recall: Share | None = ..., min_precision: Share | None = ...,
    nonblank: Names = ..., seconds: float | None = ..., hourly_rate: float | None = ...,
    band: str | Sequence[Share] | None = ..., seed: int = ..., unit: Unit | None = ...,
    sheet: str | None = ..., encoding: str | None = ..., skip_invalid: bool = ...,
    score: Names = ..., correct: str | None = ..., predicted: str | None = ...,
    label: str | None = ..., outcome: str | None = ...,
    event: str | int | Sequence[str | int] | None = ..., probs: Names = ..., logits: Names = ...,
    by: Names = ..., cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    all_checked: bool = ..., accuracy: Share | None = ..., margin: Share | None = ...,
    expected_error: Share | None = ..., expected_rows: int | None = ...,
    batch_rows: int | None = ...,
) -> Plan: ...

@overload
def sample(
    pool: PandasOrArrow, *, size: int, checked: Data = None, confidence_level: Share | None = ...,
    max_error: Share | None = ..., band: str | Sequence[Share] | None = ..., seed: int = ...,
    unit: Unit | None = ..., covers: Covers | None = ..., sheet: str | None = ...,
    encoding: str | None = ..., skip_invalid: bool = ..., score: Names = ...,
    correct: str | None = ..., predicted: str | None = ..., label: str | None = ...,
    outcome: str | None = ..., event: str | int | Sequence[str | int] | None = ...,
    probs: Names = ..., logits: Names = ..., by: Names = ...,
    cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    total: int | None = ...,
) -> PandasOrArrow: ...
@overload
def sample(
    pool: Data, *, size: int, checked: Data = None, confidence_level: Share | None = ...,
    max_error: Share | None = ..., band: str | Sequence[Share] | None = ..., seed: int = ...,
    unit: Unit | None = ..., covers: Covers | None = ..., sheet: str | None = ...,
    encoding: str | None = ..., skip_invalid: bool = ..., score: Names = ...,
    correct: str | None = ..., predicted: str | None = ..., label: str | None = ...,
    outcome: str | None = ..., event: str | int | Sequence[str | int] | None = ...,
    probs: Names = ..., logits: Names = ..., by: Names = ...,
    cluster: Names | Literal[False] = ..., id: Names | Literal[False] = ...,
    weight: str | None = ..., using: Names = ..., time: str | None = ...,
    scale: Scale | None = ..., match: str | Mapping[str, str] | None = ..., labels: Data = ...,
    total: int | None = ...,
) -> pl.DataFrame: ...

class Lane(_Lane):
    def __init__(
        self, path: Location | None = None, *, confidence_level: Share | None = ...,
        unit: Unit | None = ..., amount: str | None = ..., max_error: Share | None = ...,
        id: Names | Literal[False] = ..., score: str | None = ..., scale: Scale | None = ...,
        predicted: str | None = ..., match: str | Mapping[str, str] | None = ..., by: Names = ...,
        using: Names = ..., cluster: Names | Literal[False] = ..., required: Names = ...,
        must_check: str | None = ..., expected_rows: int | None = ..., seed: int | None = ...,
    ) -> None: ...
    def add(
        self, batch: Data, *, sheet: str | None = ..., encoding: str | None = ...,
        model_id: str | None = ...,
    ) -> Receipt: ...
    def record(
        self, verdicts: Data, *, correct: str | None = ..., label: str | None = ...,
        checker: str | None = ..., sheet: str | None = ..., encoding: str | None = ...,
    ) -> Receipt: ...
    def status(
        self, *, seconds: float | None = ..., hourly_rate: float | None = ...,
    ) -> LaneStatus: ...
    @overload
    def run(
        self, batch: PandasOrArrow, check: Checker, *, sheet: str | None = ...,
        encoding: str | None = ..., model_id: str | None = ..., correct: str | None = ...,
        label: str | None = ..., checker: str | None = ..., chunk: int | None = ...,
    ) -> PandasOrArrow: ...
    @overload
    def run(
        self, batch: Data, check: Checker, *, sheet: str | None = ..., encoding: str | None = ...,
        model_id: str | None = ..., correct: str | None = ..., label: str | None = ...,
        checker: str | None = ..., chunk: int | None = ...,
    ) -> pl.DataFrame: ...
    def warm(
        self, rows: Data, policy: Any = None, *, correct: str | None = ...,
        label: str | None = ..., sheet: str | None = ..., encoding: str | None = ...,
    ) -> Receipt: ...
