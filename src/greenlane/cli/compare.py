"""greenlane compare"""

from typing import Any

import greenlane
from greenlane.cli.options import Files, read_models, read_paths, with_flags
from greenlane.cli.output import PrintOptions, working
from greenlane.options import CompareOptions


@with_flags(CompareOptions)
def compare(
    files: Files,
    /,
    *,
    models: list[str] | None = None,
    printing: PrintOptions | None = None,
    **options: Any,
) -> None:
    """Compare models on the same items, each by its own verdicts.

    Args:
        files: Checked items, with every model's score and verdict.
        models: Once for each model: NAME:score=COLUMN,correct=COLUMN. A long table, or columns like
            score_NAME, need only the names. The others are compared with the first.
    """
    with working("Comparing"):
        result = greenlane.compare(files, read_models("models", models or []), **options)
    (printing or PrintOptions()).show(result, inputs=read_paths(files, options))
