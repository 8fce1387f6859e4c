"""greenlane sample"""

import shlex
import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from greenlane import words
from greenlane.arguments import settled
from greenlane.checks.worksheets.draw import band_name
from greenlane.cli.options import Files, Output, with_flags
from greenlane.cli.output import emit, page_for, working
from greenlane.errors import InputError
from greenlane.io.files.streams import input_paths
from greenlane.options import SampleOptions
from greenlane.report.text import common
from greenlane.report.text.page import Page, printable
from greenlane.tasks.sample.task import draw_worksheet
from greenlane.tasks.sample.worksheet import Worksheet


@with_flags(SampleOptions)
def sample(
    files: Files,
    /,
    *,
    size: int,
    output: Output = None,
    checked: Annotated[list[str] | None, Parameter(consume_multiple=True)] = None,
    **options: Any,
) -> None:
    """Choose the next rows to check, and write them as a worksheet.

    With --max-error the draw aims at proving that limit, and otherwise it is even.

    Args:
        files: The pool: all the rows to be decided, the same in every round.
        size: How many rows to draw; with --unit cluster, how many documents.
        output: Where to write the worksheet, such as round1.xlsx. The default is CSV on standard
            output.
        checked: Every earlier worksheet from this pool, filled in. Settings are recalled from them.
    """
    output = output or "-"
    if output != "-" and Path(output).expanduser().is_file():
        raise InputError(
            f"{output} exists and may hold verdicts, so it is not replaced. Choose another name."
        )
    with working("Drawing"):
        sheet = draw_worksheet(files, size, checked, settled(options, SampleOptions))
        if sheet.drawn:
            sheet.write(output, input_paths([*files, *(checked or ())]))
    stream = sys.stderr if output == "-" else sys.stdout
    page = page_for(stream)
    _describe(sheet, page, output, files, checked or [], size)
    emit(page, stream)


def _describe(
    sheet: Worksheet, page: Page, output: str, files: list[str], checked: list[str], size: int
) -> None:
    design, columns = sheet.design, sheet.columns
    limit = ["--max-error", words.setting(sheet.max_error)] if sheet.max_error else []
    level = ["--confidence-level", words.setting(design.confidence_level)]
    limit += level if limit and design.confidence_level != 0.95 else []
    sheets = [*checked, *["SHEET.csv" if output == "-" else output] * bool(sheet.drawn)]
    conclude = ["fit", *sheets, *limit, "-o", "policy.json"] if limit else ["audit", *sheets]
    if not sheet.drawn:
        page.say(f"Every {design.noun} of the pool is checked, so nothing was written. Next:")
        _command(page, conclude)
        return
    within = f" in the band {band_name(design)}" if design.band else ""
    page.say(
        f"Drew {sheet.drawn:,} of {words.count(design.rows, design.noun)}{within}"
        + (f" in {design.segments:,} segments" if design.segments > 1 else "")
        + ("." if output == "-" else f", into {output}."),
        style="strong",
    )
    done = sheet.checked + sheet.drawn
    page.say(f"That makes {done:,} checks, and the plan was {design.total:,}.")
    if not checked:
        scope = f"future {design.noun}s" if design.future else "this pool only"
        page.say(f"A promise from these checks will cover {scope}.")
    if design.aimed and not checked and not sheet.proves_alone:
        page.say("This round is too small to prove much by itself, so plan on the next ones.")
    page.notes(sheet.notes)
    if sheet.first.find(sheet.to_fill):
        page.notes([f"The pool's own {sheet.to_fill!r} is not used: every drawn row is checked."])
    common.guessed(columns, page)
    what = "yes if the event happened, else no" if columns.outcome else "yes if right, no if wrong"
    page.gap()
    page.say(
        f"Next: fill in column {sheet.to_fill!r} ({'the true answer' if columns.label else what}) "
        "from the top down. Leave the columns after it alone. Then:"
    )
    _command(page, conclude)
    if done < design.total:
        again = f"round{len(sheets) + 1}{Path(output).suffix or '.csv'}"
        page.say("For the next round:")
        _command(page, ["sample", *files, "--size", str(size), "--checked", *sheets, "-o", again])


def _command(page: Page, arguments: list[str]) -> None:
    """A command stays on one line, so that it can be copied."""
    page.lines.append(printable(f"  greenlane {shlex.join(arguments)}"))
