"""From a rule of thumb for extracted fields to a proved one, and the alarm when it breaks."""

import argparse
from pathlib import Path

import polars as pl
import simulate
import story

import greenlane

MARGIN = 0.05
SPOT_CHECK = 0.1


def simulate_later(policy: greenlane.Policy, path: Path) -> Path:
    """Route the following weeks, and keep the true value only where a spot check would find it."""
    routed = policy.apply(simulate.dockets(simulate.LATER_WEEKS), spot_check=SPOT_CHECK)
    routed.with_columns(label=pl.when("spot_check").then("label")).write_csv(path)
    return path


def frozen_or_lane(policy: greenlane.Policy, limit: str) -> pl.DataFrame:
    """Return the later weeks' values, with whether each is wrong and who would have checked it."""
    later = simulate.dockets(simulate.LATER_WEEKS)
    lane = greenlane.Lane(
        max_error=limit, id=["document_id", "field"], using=["field", "supplier"], seed=0
    )
    weeks = [
        lane.run(week, lambda rows: rows["predicted"] == rows["label"])
        for week in later.partition_by("week")
    ]
    return later.select(
        "week",
        wrong=pl.col("predicted") != pl.col("label"),
        frozen=policy.apply(later)["decision"] != "accept",
        lane=pl.concat(weeks)["checked"],
    )


def tell(options: argparse.Namespace) -> None:
    output, checked, limit = options.output, options.checked, options.max_error
    output.mkdir(parents=True, exist_ok=True)
    if checked is None:
        checked = output / "checked.csv"
        simulate.dockets(simulate.CHECKED_WEEKS).write_csv(checked)
        print(
            f"Simulated dockets. In week {simulate.CHANGE_WEEK}, {simulate.CHANGED_SUPPLIER} "
            "changes its template and tells nobody."
        )
    price = {"seconds": options.seconds, "hourly_rate": options.hourly_rate}
    report = greenlane.audit(
        checked, by=options.field, threshold=options.threshold, max_error=limit, **price
    )
    story.old_rule(report)

    (cut,) = report.sweep
    accuracy = None if cut.error_rate is None else 1 - cut.error_rate
    to_measure = greenlane.plan(accuracy=accuracy, margin=MARGIN, **price)
    story.cost([to_measure, greenlane.plan(max_error=limit, **price)])

    policy = greenlane.fit(checked, by=options.field, max_error=limit)
    story.thresholds(policy, report)
    policy.save(output / "policy.json")
    report.to_html(output / "report.html")
    written = ["policy.json", "report.html"]

    later = options.later
    if later is None and options.checked is None:
        later = simulate_later(policy, output / "later.csv")
    if later is not None:
        found = greenlane.monitor(policy, later, by=options.supplier, time=options.time)
        story.watch(found, options.time)
        if found.status == "alarm":
            found.hold(policy).save(output / "held.json")
            written.append("held.json")
    if options.checked is None:
        story.frozen_or_lane(frozen_or_lane(policy, limit), limit)
    print(f"\nWrote to {output}: {', '.join(written)}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("checked", nargs="?", help="a table of checked values (default: simulated)")
    add("--later", nargs="+", help="values routed since, with the spot checks filled in")
    add("--threshold", default="0.90", help="the rule in use today")
    add("--max-error", default="2%", help="among the accepted values of each field")
    add("--seconds", type=float, default=38, help="to check one value")
    add("--hourly-rate", type=float, default=25)
    add("--field", default="field", help="column that names the field")
    add("--supplier", default="supplier", help="column of --later that names the supplier")
    add("--time", default="week", help="column of --later with the order of arrival")
    add("-o", "--output", type=Path, default=Path("build/dockets"))
    try:
        tell(parser.parse_args())
    except (greenlane.InputError, OSError) as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
