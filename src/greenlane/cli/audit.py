"""greenlane audit"""

from typing import Any

import greenlane
from greenlane.cli import ALARM
from greenlane.cli.options import Files, read_paths, with_flags
from greenlane.cli.output import PrintOptions, working
from greenlane.errors import InputError
from greenlane.options import LIMITS, AuditOptions


@with_flags(AuditOptions)
def audit(
    files: Files,
    /,
    *,
    check: bool = False,
    policy: str | None = None,
    question: str | None = None,
    printing: PrintOptions | None = None,
    **options: Any,
) -> int:
    """Does the score rank errors? Is it a probability? What would each threshold do?

    Args:
        files: Checked rows, or band counts.
        check: Exit with status 3 unless the limit is proved; with --threshold, at that one.
        policy: Audit this saved policy on rows that it has not seen.
        question: The question to audit, if --policy holds several.
    """
    saved = None if policy is None else greenlane.load(policy, question=question)
    if question is not None and policy is None:
        raise InputError("`question` chooses within a `policy`. Give one, or leave it out.")
    if (
        check
        and not options.keys() & LIMITS
        and not (saved and saved.rule and saved.rule.has_limit)
    ):
        raise InputError("`check` needs a limit to check, as in `max_error=2%`.")
    with working("Auditing"):
        report = greenlane.audit(files, policy=saved, **options)
    (printing or PrintOptions()).show(report, inputs=read_paths(files, options, policy))
    return ALARM if check and not report.proved else 0
