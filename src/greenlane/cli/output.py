"""Print results, and show that long work is going on."""

import os
import shutil
import sys
from collections.abc import Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, TextIO

import msgspec
from cyclopts import Parameter

from greenlane.cli.progress_bar import watching
from greenlane.errors import InputError
from greenlane.io.files.streams import input_paths
from greenlane.io.files.write import write_atomic
from greenlane.report import write_text
from greenlane.report.text.page import WIDTH, Page
from greenlane.tasks.result import Result

if TYPE_CHECKING:
    from greenlane.tasks.policy import Policy


@Parameter(name="*", group="Output")
@dataclass(kw_only=True)
class PrintOptions:
    json: bool = False
    """Print JSON in place of text."""
    detail: bool = False
    """Print every figure."""
    html: str | None = None
    """Also write a report to this file, as one page that opens in any browser."""

    def show(
        self,
        result: Result,
        *closing: str,
        inputs: Collection[Path] = (),
        audit: Result | None = None,
        quiet: bool = False,
    ) -> None:
        """Print the result and, unless that is JSON, some closing lines.

        The page is never written over one of `inputs`. A policy's page draws on `audit`.
        With `quiet`, only the page is written.
        """
        if self.html is not None:
            if self.html in ("", "-"):
                raise InputError("`html` needs the name of a file, as in `html=report.html`.")
            with working("Drawing"):
                from greenlane.report.html import write_page

                write_page(result, self.html, audit=audit, flags=True, inputs=inputs)
            closing = (*closing, f"Report written to {self.html}.")
        if quiet:
            return
        if self.json:
            sys.stdout.buffer.write(
                msgspec.json.format(msgspec.json.encode(result.to_dict())) + b"\n"
            )
            return
        page = page_for(sys.stdout, detail=self.detail)
        write_text(result, page)
        for line in closing:
            page.say(line)
        emit(page, sys.stdout)

    def refuse_same_file(self, output: str | None) -> None:
        if output and self.html and os.path.realpath(output) == os.path.realpath(self.html):
            raise InputError(
                f"`output` and `html` both name {output}. Give each a file of its own."
            )

    def save_and_show(
        self,
        policy: "Policy",
        output: str | None,
        inputs: Collection[Path],
        audit: Result | None = None,
    ) -> None:
        closing = "Not saved; add -o policy.json."
        if output == "-":
            sys.stdout.buffer.write(policy.to_json())
        elif output is not None:
            write_atomic(output, policy.to_json(), inputs=inputs)
            closing, inputs = f"Saved to {output}.", (*inputs, *input_paths([output]))
        self.show(policy, closing, inputs=inputs, audit=audit, quiet=output == "-")


def _is_terminal(stream: TextIO) -> bool:
    return stream.isatty() and os.environ.get("TERM") != "dumb"


def page_for(stream: TextIO, *, detail: bool = False) -> Page:
    color = _is_terminal(stream) and not os.environ.get("NO_COLOR")
    width = min(shutil.get_terminal_size().columns, WIDTH) if stream.isatty() else WIDTH
    return Page(detail=detail, flags=True, color=color, width=width)


def emit(page: Page, stream: TextIO) -> None:
    encoding = stream.encoding or "utf-8"
    print(page.text().encode(encoding, "backslashreplace").decode(encoding), file=stream)


def working(label: str) -> AbstractContextManager[None]:
    """Show the progress of the work inside, if standard error is a terminal."""
    return watching(label) if _is_terminal(sys.stderr) else nullcontext()
