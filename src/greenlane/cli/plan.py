"""greenlane plan"""

from typing import Annotated, Literal

from cyclopts import Parameter

from greenlane.cli.options import RoleOptions
from greenlane.cli.output import PrintOptions, working
from greenlane.io.opening import open_for
from greenlane.tasks.plan import task


def plan(
    files: Annotated[list[str] | None, Parameter(name="FILES")] = None,
    /,
    *,
    accuracy: str | None = None,
    margin: str | None = None,
    max_error: str | None = None,
    expected_error: str | None = None,
    confidence_level: str = "95%",
    seconds: float | None = None,
    hourly_rate: float | None = None,
    band: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    unit: Literal["row", "cluster"] = "row",
    all_checked: bool = False,
    seed: int = 0,
    columns: RoleOptions | None = None,
    printing: PrintOptions | None = None,
) -> int:
    """How many rows must be checked, and at what cost?

    Args:
        files: The rows checked so far, or band counts, if there are any.
        accuracy: About what the accuracy is. By default the worst case is planned for.
        margin: Measure the accuracy to within this, either way. The default is 5%.
        max_error: Plan to prove this limit, such as 2%.
        expected_error: About what share of the rows to be accepted is really wrong.
        confidence_level: For the interval or the proof. The default is 95%.
        seconds: How long one check takes.
        hourly_rate: What an hour of checking costs.
        band: Keep to one band of scores, as in 0.90-0.95.
        unit: Count single rows (the default) or whole clusters.
        all_checked: State that every row with a label really was checked.
        seed: For the simulations of more checks.
    """
    roles = (columns or RoleOptions()).roles()
    with working("Planning"):
        table = None
        if files:
            table = open_for(files, roles)
            roles.pop("labels", None)  # The table has them now.
        result = task.plan(
            table,
            accuracy=accuracy,
            margin=margin,
            max_error=max_error,
            expected_error=expected_error,
            confidence_level=confidence_level,
            seconds=seconds,
            hourly_rate=hourly_rate,
            band=band,
            unit=unit,
            all_checked=all_checked,
            seed=seed,
            **roles,
        )
    (printing or PrintOptions()).show(result, inputs=table.paths if table else ())
    return 0
