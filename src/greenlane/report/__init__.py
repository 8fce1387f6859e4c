"""Results as text, plots and pages. Nothing here computes a statistic."""

import os
from collections.abc import Collection
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING

from greenlane.report.text.page import Page
from greenlane.result import Result

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def view_module(medium: str, result: Result) -> ModuleType | None:
    """Return the module that shows this kind of result as "html" or "plots", if there is one."""
    name = f"greenlane.report.{medium}.{result.view}"
    return import_module(name) if find_spec(name) else None


def write_text(result: Result, page: Page) -> str:
    """Write `result` with the module that its `view` names."""
    import_module(f"greenlane.report.text.{result.view}").write(result, page)
    return page.text()


def to_text(result: Result, *, detail: bool = False) -> str:
    return write_text(result, Page(detail=detail))


def to_html(
    result: Result,
    path: str | os.PathLike[str] | None = None,
    *,
    audit: Result | None = None,
    flags: bool = False,
    inputs: Collection[Path] = (),
) -> str:
    """Return the page, and write it to `path`. With `flags`, settings are spelled as options."""
    from greenlane.io.files.write import write_atomic
    from greenlane.report.html import page

    html = page(result, audit, flags=flags)
    if path is not None:
        write_atomic(path, html.encode(), inputs=inputs)
    return html


def to_notebook(result: Result) -> str:
    from greenlane.report.html import fragment

    return fragment(result)


def plot(result: Result, kind: str | None, ax: "Axes | None") -> "Axes":
    from greenlane.report import plots

    return plots.plot(result, kind, ax)
