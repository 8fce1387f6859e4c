"""greenlane monitor"""

from typing import Any

import greenlane
from greenlane.cli import ALARM
from greenlane.cli.options import Files, Output, read_paths, with_flags
from greenlane.cli.output import PrintOptions, working
from greenlane.errors import InputError
from greenlane.io.files.write import write_atomic
from greenlane.options import MonitorOptions


@with_flags(MonitorOptions)
def monitor(
    policy: str,
    files: Files,
    /,
    *,
    new: list[str] | None = None,
    output: Output = None,
    printing: PrintOptions | None = None,
    **options: Any,
) -> int:
    """Does the promise still hold? Exits with status 3 on an alarm.

    Args:
        policy: A saved policy.
        files: Every check made since the fit, oldest first.
        new: Recent unchecked rows, to compare with those at fit.
        output: Where to save a policy that sends the failing segments to review.
    """
    if output == "-":
        raise InputError("`output` takes a file name here, since the report goes to the screen.")
    saved, inputs = greenlane.load(policy), read_paths([*files, *(new or ())], options, policy)
    with working("Monitoring"):
        result = greenlane.monitor(saved, files, new=new or None, **options)
    closing = []
    if output is not None:
        write_atomic(output, result.hold(saved).to_json(), inputs=inputs)
        done = "with those rows held for review" if result.alarms else "unchanged"
        closing.append(f"Saved the policy to {output}, {done}.")
    elif set(result.holds) - set(saved.stage.holds):
        closing.append("For a policy that holds those rows for review, add -o held.json.")
    (printing or PrintOptions()).show(result, *closing, inputs=inputs)
    return ALARM if result.alarms else 0
