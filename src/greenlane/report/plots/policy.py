"""The charts of a policy."""

from greenlane.policy.schema import StoredPolicy
from greenlane.report.plots.chart import Chart
from greenlane.report.plots.reliability import before_and_after, calibration_curve


def charts(policy: StoredPolicy) -> dict[str, Chart]:
    stage = policy.stage
    found = {}
    if stage.held_out and stage.held_out.bands:
        found["reliability"] = before_and_after(stage.held_out, stage.axis.event)
    one_map = len(stage.segments) == 1 and not (stage.ranking or stage.classes)
    if one_map and stage.score_type == "calibrated" and stage.labelled_range:
        low, high = stage.labelled_range
        if -1e6 < low < high < 1e6:  # An infinite logit leaves no range to draw.
            found["calibration"] = calibration_curve(policy, low, high)
    return found
