"""Results as text, plots and pages. Nothing here computes a statistic."""

from importlib import import_module
from importlib.util import find_spec
from types import ModuleType

from greenlane.record import Findings
from greenlane.report.text.page import Page


def view_module(medium: str, result: Findings) -> ModuleType | None:
    """Return the module that shows this kind of result as "html" or "plots", if there is one."""
    name = f"greenlane.report.{medium}.{result.view}"
    return import_module(name) if find_spec(name) else None


def write_text(result: Findings, page: Page) -> str:
    """Write `result` with the module that its `view` names."""
    import_module(result.text_module or f"greenlane.report.text.{result.view}").write(result, page)
    return page.text()
