"""greenlane monitor"""

from pathlib import Path

import greenlane
from greenlane.cli import ALARM
from greenlane.cli.options import Files, Output, RoleOptions
from greenlane.cli.output import PrintOptions, working
from greenlane.errors import InputError
from greenlane.io.files.write import write_atomic
from greenlane.tasks.monitor import task


def monitor(
    policy: str,
    files: Files,
    /,
    *,
    new: list[str] | None = None,
    output: Output = None,
    max_error: str | None = None,
    confidence_level: str | None = None,
    all_checked: bool = False,
    columns: RoleOptions | None = None,
    printing: PrintOptions | None = None,
) -> int:
    """Does the promise still hold? Exits with status 3 on an alarm.

    Args:
        policy: A saved policy.
        files: Every check made since the fit, oldest first.
        new: Recent unchecked rows, to compare with those at fit.
        output: Where to save a policy that sends the failing segments to review.
        max_error: The limit, if it is not the policy's own.
        confidence_level: One minus the chance of ever raising a false alarm.
        all_checked: State that every row with a result really was checked, and no blank was.
    """
    if output == "-":
        raise InputError("`output` takes a file name here, since the report goes to the screen.")
    saved, roles = greenlane.load(policy), (columns or RoleOptions()).roles()
    with working("Monitoring"):
        checks = task.open_checks(saved, files, roles)
        recent = task.open_new(saved, new, roles) if new else None
        result = task.monitor(
            saved,
            checks,
            new=recent,
            max_error=max_error,
            confidence_level=confidence_level,
            all_checked=all_checked,
            **{role: value for role, value in roles.items() if role != "labels"},
        )
    inputs = [Path(policy), *checks.paths, *(recent.paths if recent else ())]
    closing = []
    if output is not None:
        write_atomic(output, result.hold(saved).to_json(), inputs=inputs)
        done = "with those rows held for review" if result.alarms else "unchanged"
        closing.append(f"Saved the policy to {output}, {done}.")
    elif set(result.holds) - set(saved.holds):
        closing.append("For a policy that holds those rows for review, add -o held.json.")
    (printing or PrintOptions()).show(result, *closing, inputs=inputs)
    return ALARM if result.alarms else 0
