"""greenlane fit"""

import os
from typing import Literal

import greenlane
from greenlane.cli import ALARM
from greenlane.cli.options import Files, Output, RoleOptions
from greenlane.cli.output import PrintOptions, working
from greenlane.errors import InputError
from greenlane.io.files.streams import input_paths
from greenlane.io.files.write import write_atomic
from greenlane.io.opening import open_for


def fit(
    files: Files,
    /,
    *,
    output: Output = None,
    max_error: str | None = None,
    confidence_level: str = "95%",
    promise: Literal["each", "overall"] = "each",
    check: bool = False,
    review_cost: float | None = None,
    error_cost: float | None = None,
    review_budget: str | None = None,
    threshold: str | None = None,
    method: Literal[
        "auto", "none", "platt", "beta", "isotonic", "temperature", "vector", "matrix"
    ] = "auto",
    unit: Literal["row", "cluster"] = "row",
    set_coverage: str | None = None,
    set_kind: Literal["smallest", "adaptive", "per_class"] = "smallest",
    keep_winner: bool = False,
    base_rate: str | None = None,
    all_checked: bool = False,
    covers: Literal["future", "pool"] | None = None,
    max_cluster_size: int | None = None,
    min_labels: int = 10,
    model_id: str | None = None,
    seed: int = 0,
    seconds: float | None = None,
    hourly_rate: float | None = None,
    show_rows: bool = False,
    columns: RoleOptions | None = None,
    printing: PrintOptions | None = None,
) -> int:
    """Calibrate the score, and find what may provably skip review.

    Args:
        files: Checked rows, or band counts.
        output: Where to save the policy.
        max_error: Promise that at most this share of accepted rows is wrong, such as 2%.
        confidence_level: How sure the promise is. The default is 95%.
        promise: With --by, promise the limit in each segment (the default) or only overall.
        check: Exit with status 3 unless the limit is proved; with --threshold, at that one.
        review_cost: What one review costs. With --error-cost, the cheaper choice is made.
        error_cost: What one error that is let through costs.
        review_budget: The share of rows that can be reviewed, such as 20%.
        threshold: Accept at this score and safer ones.
        method: How to calibrate. The default is auto.
        unit: Accept single rows (the default) or whole clusters.
        set_coverage: For classes, give prediction sets that hold the true class this often.
        set_kind: The smallest sets (the default), adaptive ones, or sets that cover each class.
        keep_winner: For classes, never change which class wins.
        base_rate: The true share of right answers (or events), if the checked rows have another.
        all_checked: State that every row with a label really was checked.
        covers: For worksheets: insist that the promise is about future rows, or only their pool.
        max_cluster_size: The most rows in a cluster that the promise must cover.
        min_labels: With fewer labels than this (10), a score stays raw.
        model_id: A name for the model, to be checked when the policy is used.
        seed: For the random folds.
        seconds: For --html: how long one review takes.
        hourly_rate: For --html: what an hour of review costs.
        show_rows: For --html: include the values of the most confident errors.
    """
    if check and max_error is None:
        raise InputError("`check` needs a limit to check, as in `max_error=2%`.")
    roles, printing = (columns or RoleOptions()).roles(), printing or PrintOptions()
    if not printing.html and (seconds or hourly_rate or show_rows):
        raise InputError("`seconds`, `hourly_rate` and `show_rows` are for the page. Add `html`.")
    if output and printing.html and os.path.realpath(output) == os.path.realpath(printing.html):
        raise InputError(f"`output` and `html` both name {output}. Give each a file of its own.")
    inputs = input_paths([*files, *filter(None, [roles.get("labels")])])
    with working("Fitting"):
        # Standard input can be read only once, and a page needs the rows a second time.
        data = open_for(files, roles) if "-" in files else files
        roles = roles | {"labels": None} if "-" in files else roles  # They are joined already.
        policy = greenlane.fit(
            data,
            method=method,
            max_error=max_error,
            confidence_level=confidence_level,
            promise=promise,
            review_cost=review_cost,
            error_cost=error_cost,
            review_budget=review_budget,
            threshold=threshold,
            unit=unit,
            set_coverage=set_coverage,
            set_kind=set_kind,
            keep_winner=keep_winner,
            base_rate=base_rate,
            all_checked=all_checked,
            covers=covers,
            max_cluster_size=max_cluster_size,
            min_labels=min_labels,
            model_id=model_id,
            seed=seed,
            **roles,
        )
        audit = None
        if printing.html:
            audit = greenlane.audit(
                data,
                max_error=max_error,
                confidence_level=confidence_level,
                promise=promise,
                seconds=seconds,
                hourly_rate=hourly_rate,
                review_cost=None if hourly_rate else review_cost,
                error_cost=error_cost,
                unit=unit,
                all_checked=all_checked,
                covers=covers,
                max_cluster_size=max_cluster_size,
                show_rows=show_rows,
                seed=seed,
                **roles,
            )
    closing = "Not saved; add -o policy.json."
    if output == "-":
        printing.json = True
    elif output is not None:
        write_atomic(output, policy.to_json(), inputs=inputs)
        closing, inputs = f"Saved to {output}.", (*inputs, *input_paths([output]))
    printing.show(policy, closing, inputs=inputs, audit=audit)
    return ALARM if check and not policy.proved else 0
