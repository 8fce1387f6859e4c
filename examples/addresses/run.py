"""Calibrate usaddress by tag, and find which whole addresses can skip review."""

import argparse
import json
from pathlib import Path

import polars as pl
import simulate
import spans

import greenlane

ROLES: greenlane.Roles = {"score": "confidence", "correct": "correct", "cluster": "address"}
THRESHOLDS = [0.5, 0.8, 0.9, 0.95, 0.99, 0.999]
SHOWN_TAGS = 6


def split(graded: pl.DataFrame) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Hold out a random third of the addresses, each with all its spans."""
    held = graded["address"].unique().sort().sample(fraction=1 / 3, seed=0)
    is_held = pl.col("address").is_in(held.implode())
    return graded.remove(is_held), graded.filter(is_held)


def show_tags(policy: greenlane.Policy, held: pl.DataFrame) -> None:
    applied = policy.apply(held)
    raw = greenlane.audit(applied, by="tag", **ROLES)
    fitted = greenlane.audit(applied, by="tag", **ROLES | {"score": "probability"})
    commonest = sorted(raw.segments, key=lambda tag: -raw.segments[tag].rows)[:SHOWN_TAGS]
    lines = [(tag, raw.segments[tag], fitted.segments[tag]) for tag in commonest]
    print(f"\n{'Held-out spans':<26}{'Spans':>6}{'Right':>8}{'Raw':>8}{'Calibrated':>12}  Brier")
    for name, before, after in [*lines, (f"All {len(raw.segments)} tags", raw, fitted)]:
        print(
            f"{name:<26}{before.rows:>6,}{before.accuracy:>8.1%}{before.mean_score:>8.1%}"
            f"{after.mean_score:>12.1%}  {before.brier:.4f} to {after.brier:.4f}"
        )
    if left := (applied["score_type"] == "raw").sum():
        print(f"Spans left raw, as their tag has too few checks: {left:,}.")


def show_curve(graded: pl.DataFrame) -> None:
    report = greenlane.audit(graded, unit="cluster", thresholds=THRESHOLDS, **ROLES)
    print(f"\nOf all {report.rows:,} addresses, {report.accuracy:.1%} are right in every span.")
    print(f"{'Weakest span at least':<22}{'Accepted':>9}{'Precision':>11}")
    for cut in report.sweep:
        precision = "-" if cut.error_rate is None else f"{1 - cut.error_rate:.1%}"
        print(f"{cut.threshold:<22g}{1 - cut.review_share:>9.1%}{precision:>11}")


def show_rule(policy: greenlane.Policy, held: pl.DataFrame) -> None:
    print(f"\n{policy.verdict.statement}")
    check = greenlane.audit(held, policy=policy).policy
    if check.accepted:
        print(
            f"Held out, it accepts {check.accepted:,} addresses ({check.accepted_share:.1%}), "
            f"with {check.errors:,} wrong ({check.error_rate:.1%})."
        )
    else:
        print(policy.verdict.next_step)


def study(labelled: str | None, max_error: str, whole_street: bool, output: Path) -> None:
    addresses = greenlane.read(labelled) if labelled else simulate.addresses()
    graded = spans.grade(addresses, whole_street=whole_street)
    if (count := graded["address"].n_unique()) < 3:
        raise greenlane.InputError(f"Nothing can be held out of {count} addresses. Give more.")
    taught, held = split(graded)
    model_id = spans.model_id(whole_street=whole_street)
    by_tag = greenlane.fit(taught, by="tag", model_id=model_id, **ROLES)
    whole = greenlane.fit(taught, unit="cluster", max_error=max_error, model_id=model_id, **ROLES)

    print(
        f"{labelled or 'Simulated addresses'}: {taught['address'].n_unique():,} to fit, "
        f"{held['address'].n_unique():,} held out, parsed by {model_id}."
    )
    show_tags(by_tag, held)
    show_curve(graded)
    show_rule(whole, held)

    output.mkdir(parents=True, exist_ok=True)
    by_tag.save(output / "spans.json")
    whole.save(output / "addresses.json")
    # Mailwoman's tables are per locale, never per tag, so the exported one pools the tags.
    table = greenlane.fit(taught, model_id=model_id, **ROLES).to_mailwoman()
    (output / "calibration.json").write_text(json.dumps(table))
    print(f"\nWrote spans.json, addresses.json and calibration.json to {output}.")
    try:
        greenlane.load(output / "addresses.json", model_id="usaddress-retrained")
    except greenlane.InputError as refusal:
        print(f"Another model is refused: {refusal}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", nargs="?", help="`tokens` and `tags` (default: simulated)")
    parser.add_argument("--max-error", default="2%", help="among accepted addresses")
    parser.add_argument("--whole-street", action="store_true", help="make a street one span")
    parser.add_argument("-o", "--output", type=Path, default=Path("build/addresses"))
    try:
        study(**vars(parser.parse_args()))
    except greenlane.InputError as error:
        parser.exit(2, f"{error}\n")


if __name__ == "__main__":
    main()
