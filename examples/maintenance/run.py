"""Decide which machines to inspect: at the least cost, or under a promised recall."""

import argparse
from pathlib import Path

import numpy as np
import polars as pl
import simulate
from sklearn.ensemble import RandomForestClassifier

import greenlane

FEWEST_FAILURES = 10


def periods(table: pl.DataFrame, outcome: str) -> list[pl.DataFrame]:
    """Return the rows to train on, to calibrate on and to count money on, in order of time."""
    if outcome not in table.columns:
        raise greenlane.InputError(f"There is no column {outcome!r}. Name one with --outcome.")
    known = table.drop_nulls(outcome)
    if set(known[outcome]) - {0, 1}:
        raise greenlane.InputError(f"Column {outcome!r} must hold 0 and 1, or true and false.")
    known = known.cast({outcome: pl.Boolean})
    first, second = int(0.4 * len(known)), int(0.7 * len(known))
    parts = [known[:first], known[first:second], known[second:]]
    if (fewest := min(part[outcome].sum() for part in parts)) < FEWEST_FAILURES:
        raise greenlane.InputError(
            f"One of the three periods has {fewest} failures; each needs {FEWEST_FAILURES}. "
            "Give more rows, in order of time."
        )
    return parts


def train(rows: pl.DataFrame, sensors: list[str], outcome: str) -> RandomForestClassifier:
    """Train on as many healthy rows as failures, which is what inflates the scores."""
    failed, healthy = rows.filter(outcome), rows.remove(outcome)
    balanced = pl.concat([failed, healthy.sample(min(len(failed), len(healthy)), seed=0)])
    forest = RandomForestClassifier(min_samples_leaf=5, random_state=0)
    return forest.fit(balanced[sensors].to_numpy(), balanced[outcome].to_numpy())


def compare(
    routed: pl.DataFrame, promised: dict[str, pl.DataFrame], inspection: float, failure: float
) -> None:
    """Print what each rule would have cost, if an inspection prevents the failure."""
    score, failed = routed["score"].to_numpy(), routed["outcome"].to_numpy()
    ratio = inspection / failure
    raw, calibrated = f"raw score over {ratio:.2%}", f"probability over {ratio:.2%}"
    rules = {
        "nothing": np.zeros(len(score), bool),
        "everything": np.ones(len(score), bool),
        "raw score over 50%": score > 0.5,
        raw: score > ratio,
        calibrated: (routed["decision"] == "review").to_numpy(),
    } | {name: (each["decision"] == "review").to_numpy() for name, each in promised.items()}
    costs = {}
    print(f"{'Inspect':<24}{'Inspections':>12}{'Failures':>10}{'Cost':>14}")
    for name, inspected in rules.items():
        missed = np.sum(failed & ~inspected)
        costs[name] = inspected.sum() * inspection + missed * failure
        print(f"{name:<24}{inspected.sum():>12,}{missed:>10,}{costs[name]:>14,.0f}")
    saved = costs[raw] - costs[calibrated]
    verb = "wins back" if saved >= 0 else "loses"
    print(f"\nAgainst the same cut on the raw score, calibration {verb} {abs(saved):,.0f}.")


def study(options: argparse.Namespace) -> None:
    table = greenlane.read(options.readings) if options.readings else simulate.readings()
    outcome = options.outcome
    early, middle, late = periods(table, outcome)
    sensors = options.sensors or table.drop(outcome).select(pl.selectors.numeric()).columns
    if not sensors or set(sensors) - set(table.select(pl.selectors.numeric()).columns):
        raise greenlane.InputError("--sensors must name columns of numbers.")
    forest = train(early, sensors, outcome)

    def scored(rows: pl.DataFrame) -> pl.DataFrame:
        score = forest.predict_proba(rows[sensors].to_numpy())[:, 1]
        return pl.DataFrame({"score": score, "outcome": rows[outcome]})

    policy = greenlane.fit(
        scored(middle), review_cost=options.review_cost, error_cost=options.error_cost
    )
    promise = greenlane.fit(scored(middle), min_recall=options.min_recall)
    routed = policy.apply(scored(late))
    before = greenlane.audit(routed, score="score")
    after = greenlane.audit(routed, score="probability")

    print(f"{options.readings or 'Simulated pumps'}: {len(table):,} rows of {', '.join(sensors)}.")
    print(f"Trained on {len(early):,} rows (rebalanced), calibrated on the next {len(middle):,}.")
    print(f"In the last {len(late):,}, {before.event_rate:.2%} fail.\n")
    print(f"{'':<12}{'Mean':>8}{'Brier':>9}{'AUROC':>7}")
    for name, found in (("raw score", before), ("probability", after)):
        print(f"{name:<12}{found.mean_score:>8.2%}{found.brier:>9.4f}{found.auroc:>7.2f}")
    print(f"\nAn inspection costs {options.review_cost:,g}, a failure {options.error_cost:,g}.")
    promised = {f"to catch {promise.rule.min_recall:.0%}": promise.apply(scored(late))}
    compare(routed, promised, options.review_cost, options.error_cost)
    print(f"The last rule is a promise. {promise.verdict.statement}")

    options.output.mkdir(parents=True, exist_ok=True)
    policy.save(options.output / "policy.json")
    promise.save(options.output / "recall.json")
    policy.to_html(options.output / "report.html")
    print(f"Wrote policy.json, recall.json and report.html to {options.output}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readings", nargs="?", help="a table in order of time (default: simulated)")
    parser.add_argument("--outcome", default="failed", help="column that is 1 for a failure")
    parser.add_argument("--sensors", nargs="+", help="columns to learn from (default: all numbers)")
    parser.add_argument("--review-cost", type=float, default=500, help="of one inspection")
    parser.add_argument("--error-cost", type=float, default=40_000, help="of one failure")
    parser.add_argument("--min-recall", default="80%", help="share of failures to promise to catch")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/maintenance"))
    try:
        study(parser.parse_args())
    except greenlane.InputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
