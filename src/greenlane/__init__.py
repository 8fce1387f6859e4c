"""Decide which of a model's outputs can skip human review, with a proved error rate."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from greenlane.errors import InputError
from greenlane.version import __version__ as __version__

if TYPE_CHECKING:
    from greenlane.io.roles import Roles
    from greenlane.loading import load
    from greenlane.results.decision import Decision
    from greenlane.results.frames import to_frame
    from greenlane.tasks.audit.task import Audit, audit
    from greenlane.tasks.cascade.task import cascade
    from greenlane.tasks.compare import ModelComparison, compare
    from greenlane.tasks.fit.task import fit
    from greenlane.tasks.lane.task import Lane
    from greenlane.tasks.monitor.task import Monitor, monitor
    from greenlane.tasks.plan.task import Plan, plan
    from greenlane.tasks.policy import Policy
    from greenlane.tasks.read import read
    from greenlane.tasks.sample.task import sample

__all__ = [
    "Audit",
    "Decision",
    "InputError",
    "Lane",
    "ModelComparison",
    "Monitor",
    "Plan",
    "Policy",
    "Roles",
    "audit",
    "cascade",
    "compare",
    "fit",
    "load",
    "monitor",
    "plan",
    "read",
    "sample",
    "to_frame",
]

# Loaded on first use, so that a command pays only for what it runs.
_HOMES = {
    "Audit": "tasks.audit.task",
    "Decision": "results.decision",
    "Lane": "tasks.lane.task",
    "ModelComparison": "tasks.compare",
    "Monitor": "tasks.monitor.task",
    "Plan": "tasks.plan.task",
    "Policy": "tasks.policy",
    "Roles": "io.roles",
    "audit": "tasks.audit.task",
    "cascade": "tasks.cascade.task",
    "compare": "tasks.compare",
    "fit": "tasks.fit.task",
    "load": "loading",
    "monitor": "tasks.monitor.task",
    "plan": "tasks.plan.task",
    "read": "tasks.read",
    "sample": "tasks.sample.task",
    "to_frame": "results.frames",
}


def __getattr__(name: str) -> Any:
    if name in ("llm", "questions", "sklearn"):
        return import_module(f"greenlane.{name}")
    if name not in _HOMES:
        raise AttributeError(f"module 'greenlane' has no attribute {name!r}")
    value = globals()[name] = getattr(import_module(f"greenlane.{_HOMES[name]}"), name)
    return value


def __dir__() -> list[str]:
    return __all__
