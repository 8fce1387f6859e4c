"""greenlane plan"""

from typing import Annotated, Any

from cyclopts import Parameter

import greenlane
from greenlane.cli.options import read_paths, with_flags
from greenlane.cli.output import PrintOptions, working
from greenlane.options import PlanOptions


@with_flags(PlanOptions)
def plan(
    files: Annotated[list[str] | None, Parameter(name="FILES")] = None,
    /,
    *,
    printing: PrintOptions | None = None,
    **options: Any,
) -> None:
    """How many rows must be checked, and at what cost?

    Args:
        files: The rows checked so far, or band counts, if there are any.
    """
    with working("Planning"):
        result = greenlane.plan(files or None, **options)
    (printing or PrintOptions()).show(result, inputs=read_paths(files, options) if files else ())
