"""The charts of a policy."""

from greenlane.policy.policy import Policy
from greenlane.report.plots.chart import Chart
from greenlane.report.plots.reliability import before_and_after, calibration_curve


def charts(policy: Policy) -> dict[str, Chart]:
    found = {}
    if policy.held_out and policy.held_out.bands:
        found["reliability"] = before_and_after(policy.held_out, policy.axis.event)
    one_map = len(policy.segments) == 1 and not (policy.ranking or policy.classes)
    if one_map and policy.score_type == "calibrated" and policy.labelled_range:
        low, high = policy.labelled_range
        if -1e6 < low < high < 1e6:  # An infinite logit leaves no range to draw.
            found["calibration"] = calibration_curve(policy, low, high)
    return found
