"""greenlane fit"""

from typing import Any

import greenlane
from greenlane.arguments import pick
from greenlane.cli import ALARM
from greenlane.cli.options import Files, Output, read_paths, with_flags
from greenlane.cli.output import PrintOptions, working
from greenlane.errors import InputError
from greenlane.io.opening import open_for
from greenlane.io.roles import Roles
from greenlane.io.table import Data
from greenlane.options import LIMITS, AuditOptions, FitOptions, PageOptions


@with_flags(FitOptions, PageOptions)
def fit(
    files: Files,
    /,
    *,
    output: Output = None,
    check: bool = False,
    printing: PrintOptions | None = None,
    **options: Any,
) -> int:
    """Calibrate the score, and find what may provably skip review.

    Args:
        files: Checked rows, or band counts.
        output: Where to save the policy.
        check: Exit with status 3 unless the limit is proved; with --threshold, at that one.
    """
    if check and not options.keys() & LIMITS:
        raise InputError("`check` needs a limit to check, as in `max_error=2%`.")
    printing, inputs = printing or PrintOptions(), read_paths(files, options)
    if not printing.html and pick(options, PageOptions):
        raise InputError("`seconds`, `hourly_rate` and `show_rows` are for the page. Add `html`.")
    printing.refuse_same_file(output)
    with working("Fitting"):
        data: Data = files
        if "-" in files:  # It can be read only once, and a page needs the rows a second time.
            data, options["labels"] = open_for(files, pick(options, Roles)), None
        policy, audit = greenlane.fit(data, **pick(options, FitOptions)), None
        if printing.html:
            shown = pick(options, AuditOptions) | {"threshold": None}
            shown |= {"review_cost": None} if "hourly_rate" in shown else {}
            audit = greenlane.audit(data, **shown)
    printing.save_and_show(policy, output, inputs, audit)
    return ALARM if check and not policy.proved else 0
