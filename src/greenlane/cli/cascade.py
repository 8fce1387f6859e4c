"""greenlane cascade"""

from typing import Annotated, Any

from cyclopts import Parameter

import greenlane
from greenlane.cli import ALARM
from greenlane.cli.options import Files, Output, read_models, read_paths, with_flags
from greenlane.cli.output import PrintOptions, working
from greenlane.options import CascadeOptions


@with_flags(CascadeOptions)
def cascade(
    files: Files,
    /,
    *,
    stages: Annotated[list[str], Parameter(name=["--stages", "--stage"])],
    output: Output = None,
    check: bool = False,
    printing: PrintOptions | None = None,
    **options: Any,
) -> int:
    """Ask models in turn, then a person, under one proved limit at the least cost.

    Args:
        files: Checked items, with every model's score and verdict.
        stages: One for each model, in the order of asking: NAME:cost=1,score=COLUMN,correct=COLUMN.
            A long table, or columns like score_NAME, need only the cost.
        output: Where to save the policy.
        check: Exit with status 3 unless the limit is proved.
    """
    printing = printing or PrintOptions()
    printing.refuse_same_file(output)
    with working("Fitting"):
        policy = greenlane.cascade(files, read_models("stages", stages), **options)
    printing.save_and_show(policy, output, read_paths(files, options))
    return ALARM if check and not policy.proved else 0
