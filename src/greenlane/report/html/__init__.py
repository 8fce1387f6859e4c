"""One self-contained page. The module named after a result's `view` says what goes on it."""

import base64
import hashlib
import os
import re
from collections.abc import Collection
from functools import cache
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING, Any

from greenlane.errors import InputError
from greenlane.io.files.write import write_atomic
from greenlane.record import Findings
from greenlane.report import view_module, write_text
from greenlane.report.html.sheet import Section, Sheet
from greenlane.report.html.transcript import transcribe
from greenlane.report.plots import charts_of
from greenlane.report.plots.chart import Chart
from greenlane.report.text.page import Page, as_flags, printable
from greenlane.version import __version__

if TYPE_CHECKING:
    from jinja2 import Environment

_NOTEBOOK_CHARTS = 3


def write_page(
    result: Findings,
    path: str | os.PathLike[str] | None = None,
    *,
    audit: Findings | None = None,
    flags: bool = False,
    inputs: Collection[Path] = (),
) -> str:
    """Return the page, and write it to `path`. With `flags`, settings are spelled as options."""
    script = _asset("slider.js")
    html = (
        _templates()
        .get_template("page.html")
        .render(
            sheet=_sheet(result, audit),
            flags=flags,
            style=_asset("page.css"),
            script=script,
            script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
            version=__version__,
        )
    )
    if path is not None:
        write_atomic(path, html.encode(), inputs=inputs)
    return html


def fragment(result: Findings) -> str:
    """Return the first screen and the main plots, with no style sheet and no script."""
    charts = list(charts_of(result).values())[:_NOTEBOOK_CHARTS]
    template = _templates().get_template("notebook.html")
    return template.render(
        sheet=_sheet(result, None), charts=charts, text=write_text(result, Page()), flags=False
    )


def _sheet(result: Findings, audit: Findings | None) -> Sheet:
    if audit is not None and (result.view, getattr(audit, "view", None)) != ("policy", "audit"):
        raise InputError(
            "`audit` is for a policy's page, though not a cascade's, and takes what "
            "greenlane.audit returns."
        )
    if (module := view_module("html", result)) is None:
        subject = result.view.capitalize()
        return Sheet(subject=subject, sections=[Section(subject, transcribe(result))])
    sheet: Sheet = module.sheet(result) if audit is None else module.sheet(result, audit)
    return sheet


def _asset(name: str) -> str:
    return files(__name__).joinpath("templates", name).read_text(encoding="utf-8")


def _pieces(text: str, flags: bool) -> list[tuple[str, bool]]:
    """Split a message into prose and code.

    >>> _pieces("Add `max_error=2%`.", flags=True)
    [('Add ', False), ('--max-error 2%', True), ('.', False)]
    """
    return [
        (as_flags(f"`{piece}`").strip("`") if flags and place % 2 else piece, bool(place % 2))
        for place, piece in enumerate(re.split(r"`([^`]+)`", text))
    ]


def _svg(chart: Chart) -> str:
    from greenlane.report.html.svg import svg

    return svg(chart)


@cache
def _templates() -> "Environment":
    from jinja2 import Environment, FunctionLoader, StrictUndefined

    def spell_out(value: Any) -> Any:
        return printable(value) if type(value) is str else value  # Markup is a subclass.

    environment = Environment(
        loader=FunctionLoader(_asset),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=spell_out,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {
        "kind": lambda block: type(block).__name__,
        "pieces": _pieces,
        "svg": _svg,
        "base64": lambda text: base64.b64encode(text.encode()).decode(),
    }
    return environment
