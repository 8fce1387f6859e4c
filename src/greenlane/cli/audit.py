"""greenlane audit"""

from typing import Literal

import greenlane
from greenlane.cli import ALARM
from greenlane.cli.options import Files, RoleOptions, listed
from greenlane.cli.output import PrintOptions, working
from greenlane.errors import InputError
from greenlane.io.files.streams import input_paths


def audit(
    files: Files,
    /,
    *,
    max_error: str | None = None,
    confidence_level: str = "95%",
    promise: Literal["each", "overall"] = "each",
    check: bool = False,
    bands: list[str] | None = None,
    thresholds: list[str] | None = None,
    threshold: str | None = None,
    seconds: float | None = None,
    hourly_rate: float | None = None,
    review_cost: float | None = None,
    error_cost: float | None = None,
    policy: str | None = None,
    question: str | None = None,
    unit: Literal["row", "cluster"] | None = None,
    all_checked: bool = False,
    covers: Literal["future", "pool"] | None = None,
    max_cluster_size: int | None = None,
    show_rows: bool = False,
    seed: int = 0,
    columns: RoleOptions | None = None,
    printing: PrintOptions | None = None,
) -> int:
    """Does the score rank errors? Is it a probability? What would each threshold do?

    Args:
        files: Checked rows, or band counts.
        max_error: Also say what can be proved at this limit, such as 2%.
        confidence_level: For every interval, bound and proof. The default is 95%.
        promise: With --by, prove the limit in each segment (the default) or only overall.
        check: Exit with status 3 unless the limit is proved; with --threshold, at that one.
        bands: A number of bands, or their edges, as in 0.8,0.9,0.95.
        thresholds: The thresholds to compare, as in 0.9,0.95.
        threshold: One threshold to judge, at which classes get their precision and recall.
        seconds: How long one review takes.
        hourly_rate: What an hour of review costs.
        review_cost: What one review costs, in place of --hourly-rate.
        error_cost: What one error that is let through costs.
        policy: Audit this saved policy on rows that it has not seen.
        question: The question to audit, if --policy holds several.
        unit: Judge single rows (the default) or whole clusters.
        all_checked: State that every row with a label really was checked.
        covers: For worksheets: insist that the proof is about future rows, or only their pool.
        max_cluster_size: The most rows in a cluster that a proof must cover.
        show_rows: Include the values of the most confident errors.
        seed: For the random folds of --using.
    """
    saved = None if policy is None else greenlane.load(policy, question=question)
    if question is not None and policy is None:
        raise InputError("`question` chooses within a `policy`. Give one, or leave it out.")
    if check and max_error is None and not (saved and saved.rule and saved.rule.max_error):
        raise InputError("`check` needs a limit to check, as in `max_error=2%`.")
    edges, roles = listed(bands), (columns or RoleOptions()).roles()
    with working("Auditing"):
        report = greenlane.audit(
            files,
            max_error=max_error,
            confidence_level=confidence_level,
            promise=promise,
            bands=int(edges[0]) if edges and len(edges) == 1 and edges[0].isdecimal() else edges,
            thresholds=listed(thresholds),
            threshold=threshold,
            seconds=seconds,
            hourly_rate=hourly_rate,
            review_cost=review_cost,
            error_cost=error_cost,
            policy=saved,
            unit=unit,
            all_checked=all_checked,
            covers=covers,
            max_cluster_size=max_cluster_size,
            show_rows=show_rows,
            seed=seed,
            **roles,
        )
    (printing or PrintOptions()).show(
        report, inputs=input_paths([*files, *filter(None, (policy, roles.get("labels")))])
    )
    return ALARM if check and not report.proved else 0
