"""Print each step of the story from greenlane's results."""

import textwrap

import polars as pl

import greenlane


def say(text: str) -> None:
    print(textwrap.fill(text, 96, initial_indent="   ", subsequent_indent="   "))


def percent(share: float | None) -> str:
    return "-" if share is None else f"{share:.1%}"


def old_rule(report: greenlane.Audit) -> None:
    (cut,) = report.sweep
    print(f"\n1. The rule: accept from {cut.threshold:g}")
    say(
        f"It accepts {cut.accepted:,} of {report.rows:,} checked values, and {cut.errors:,} of "
        f"those are wrong ({percent(cut.error_rate)})."
    )
    print("\n2. The audit")
    say(f"Is the score a probability? {report.summary.calibration}")
    say(f"Does it rank the errors? {report.summary.ranking}")
    if cut.lift is not None:
        say(
            f"The rule reviews {percent(cut.review_share)} and catches "
            f"{percent(cut.errors_caught)} of the errors, {cut.lift:.1f} times the random rate."
        )
    print("\n3. Invented values")
    if report.invented is None or not report.invented.rows:
        say("No label says (absent), so none can be counted.")
        return
    say(
        f"{report.invented.rows:,} answers were for values that are not on the page. Their mean "
        f"score is {report.invented.mean_score:.2f}, against {report.mean_score:.2f} for all "
        f"values, and the rule accepts {cut.invented:,} of them."
    )


def cost(plans: list[greenlane.Plan]) -> None:
    print("\n4. The cost of checking")
    for plan in plans:
        say(f"{plan.statement} That is {plan.hours:,.1f} hours, or {plan.money:,.0f} in wages.")
        for likely in plan.likely[:1]:
            say(
                f"If {percent(likely.expected_error)} are really wrong, plan for {likely.checks:,} "
                f"({likely.hours:,.1f} hours). A limit for each field takes more."
            )


def thresholds(policy: greenlane.Policy, report: greenlane.Audit) -> None:
    print("\n5. A proved threshold for each field")
    width = max(len(segment.key[0]) for segment in policy.segments) + 2
    print(f"   {'Field':<{width}}{'Threshold':>9}{'Accepted':>10}{'Wrong':>7}")
    for segment in policy.segments:
        line = f"   {segment.key[0]:<{width}}"
        if segment.threshold is None:
            print(f"{line}{'none':>9}  {segment.why}")
        else:
            share, rate = segment.evidence.accepted_share, segment.evidence.error_rate
            print(f"{line}{segment.threshold:>9.4g}{percent(share):>10}{percent(rate):>7}")
    say(policy.verdict.statement)
    if policy.verdict.proved:
        say(f"On this many values that saves {report.proof.hours_saved:,.0f} hours of review.")


def watch(found: greenlane.Monitor, time: str) -> None:
    print("\n6. The spot checks since")
    if found.drift is not None:
        shifts = " ".join(shift.message for shift in found.drift.warnings)
        say(shifts or "The scores look as they did before.")
    say(found.statement)
    for alarm in found.alarms:
        say(
            f"Alarm for {alarm.segment or 'all suppliers together'} at {time} {alarm.time}: "
            f"{alarm.errors:,} of {alarm.checks:,} checks wrong since {time} {alarm.since.time}."
        )
    say(found.next_step)


def frozen_or_lane(values: pl.DataFrame, limit: str) -> None:
    print("\n7. The same weeks, with those thresholds frozen and with a lane")
    print(f"   {'':<18}{'Checked':>8}{'Let through':>13}{'Of all values':>15}")
    for title, name in (("Frozen thresholds", "frozen"), ("Lane", "lane")):
        through = values["wrong"] & ~values[name]
        print(
            f"   {title:<18}{percent(values[name].mean()):>8}{through.sum():>13,}"
            f"{percent(through.mean()):>15}"
        )
    say(
        f"The lane began with no checks, and proves at every release that at most {limit} of all "
        "values are wrong. The thresholds' promise ended when the template changed."
    )
