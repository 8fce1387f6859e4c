"""greenlane lane"""

import sys
from pathlib import Path
from typing import Annotated, Any

from cyclopts import App, Parameter

from greenlane.cli import ALARM, lane_serve
from greenlane.cli.options import Files, Output, with_flags
from greenlane.cli.output import PrintOptions, emit, page_for, working
from greenlane.errors import InputError
from greenlane.options import (
    BatchOptions,
    EffortOptions,
    LaneOptions,
    RecordOptions,
    VerdictOptions,
)
from greenlane.report import write_text
from greenlane.tasks.lane.task import Lane, Receipt

Ledger = Annotated[str, Parameter(name="LANE", help="The lane's file, such as work.lane.")]
Json = Annotated[bool, Parameter(name="--json", help="Print JSON in place of text.")]
lane = App(name="lane", help="Check only what is needed, and release batches under a promise.")


def _show(receipt: Receipt, *, json: bool, output: str | None = None) -> None:
    if output != "-":
        PrintOptions(json=json).show(receipt)
        return
    write_text(receipt, page := page_for(sys.stderr))
    emit(page, sys.stderr)


@lane.command(sort_key=0)
@with_flags(LaneOptions)
def new(path: Ledger, /, *, json: Json = False, **options: Any) -> None:
    """Make a lane. Its limit and columns are fixed from then on."""
    if Path(path).expanduser().exists():
        raise InputError(f"{path} exists, and is not replaced. Choose another name.")
    if "max_error" not in options:
        raise InputError("A lane needs its limit, as in `max_error=2%`.")
    PrintOptions(json=json).show(Lane(path, **options).status())


@lane.command(sort_key=1)
@with_flags(BatchOptions)
def add(path: Ledger, files: Files, /, *, json: Json = False, **options: Any) -> None:
    """Add a batch, and draw the rows to check.

    Args:
        files: The model's output. Several files make one batch.
    """
    with working("Adding"):
        receipt = Lane(path).add(files, **options)
    _show(receipt, json=json)


@lane.command(sort_key=2)
def to_check(path: Ledger, /, *, output: Output = None, split: int = 1, json: Json = False) -> None:
    """Write the rows to check, without their scores.

    Args:
        output: Where to write them, such as checks.xlsx. The default is CSV on standard output.
        split: Write this many numbered sheets, with each document whole in one.
    """
    with working("Writing"):
        receipt = Lane(path).write_to_check(output or "-", split)
    _show(receipt, json=json, output=output or "-")


@lane.command(sort_key=3)
@with_flags(RecordOptions)
def record(path: Ledger, files: Files, /, *, json: Json = False, **options: Any) -> None:
    """Record verdicts. If one cannot be read, none is recorded.

    Args:
        files: The sheets, wholly or partly filled in.
    """
    with working("Recording"):
        receipt = Lane(path).record(files, **options)
    _show(receipt, json=json)


@lane.command(sort_key=4)
def release(
    path: Ledger, /, *, output: Output = None, batch: list[int] | None = None, json: Json = False
) -> None:
    """Write each batch that the bound covers, with its corrections.

    Args:
        output: Where to write the rows, such as done.csv. The default is CSV on standard output.
        batch: Only this batch, even if it was released before.
    """
    with working("Releasing"):
        receipt = Lane(path).write_release(output or "-", batch)
    _show(receipt, json=json, output=output or "-")


@lane.command(sort_key=5)
@with_flags(EffortOptions)
def status(path: Ledger, /, *, printing: PrintOptions | None = None, **options: Any) -> None:
    """Show the promise so far, the work, what is waiting and what got worse."""
    (printing or PrintOptions()).show(Lane(path).status(**options))


@lane.command(sort_key=6)
@with_flags(VerdictOptions)
def warm(
    path: Ledger, files: Files, /, *, policy: str | None = None, json: Json = False, **options: Any
) -> None:
    """Teach the lane where errors are, from earlier checks or a policy. It proves nothing.

    Args:
        files: Rows that were checked before or, with a policy, any recent rows.
        policy: A saved policy, whose probabilities stand in for verdicts.
    """
    with working("Learning"):
        receipt = Lane(path).warm(files, policy, **options)
    _show(receipt, json=json)


@lane.command(sort_key=7)
def checks(path: Ledger, /, *, output: Output = None) -> None:
    """Write the checks of the released batches, for `audit` and `fit` with --weight weight.

    Args:
        output: Where to write them. The default is CSV on standard output.
    """
    with working("Writing"):
        Lane(path).checks(output or "-")


@lane.command(sort_key=8)
def verify(path: Ledger, /, *, json: Json = False) -> int:
    """Recompute every draw and bound. The exit status is 3 if any does not agree."""
    with working("Verifying"):
        receipt = Lane(path).verify()
    _show(receipt, json=json)
    return ALARM if receipt.faults else 0


lane.command(lane_serve.serve, sort_key=9)
lane.command(lane_serve.demo, sort_key=10)
lane.command(lane_serve.label_studio, sort_key=11)
