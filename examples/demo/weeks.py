"""Run a lane over SIMULATED weeks of invoices, in which one supplier changes its template."""

import sys
from pathlib import Path

import numpy as np
import polars as pl
from simulate import invoices

import greenlane

WEEKS, ROWS, LIMIT = 12, 2000, 0.03
CHANGED_SUPPLIER, CHANGE_WEEK = "Supplier C", 7


def week_of_invoices(week: int, rng: np.random.Generator) -> pl.DataFrame:
    """After the change, the extractor often reads the wrong line, and is as sure as ever."""
    moved = (rng.random(ROWS) < 0.5 * (week >= CHANGE_WEEK)).tolist()
    spoilt = pl.Series(moved) & (pl.col("supplier") == CHANGED_SUPPLIER)
    rows = invoices(week * ROWS, ROWS, rng)
    return rows.with_columns(
        pl.when(spoilt).then(pl.lit("0.00")).otherwise("predicted").alias("predicted")
    )


def main() -> None:
    folder = Path(sys.argv[1] if len(sys.argv) > 1 else "build/demo")
    folder.mkdir(parents=True, exist_ok=True)
    (path := folder / "weeks.lane").unlink(missing_ok=True)
    lane = greenlane.Lane(path, max_error=LIMIT, id="invoice", using=["supplier", "field"], seed=0)
    print(
        f"A lane with a limit of {LIMIT:.0%}, on simulated weeks and with no checks to start from."
        f"\nIn week {CHANGE_WEEK}, {CHANGED_SUPPLIER} changes its template and tells nobody.\n"
        "\nWeek  Came wrong  Checked  Left wrong so far"
    )
    rng, left = np.random.default_rng(0), 0
    for week in range(1, WEEKS + 1):
        rows = week_of_invoices(week, rng)
        truth = rows.select("invoice", "label")
        done = lane.run(
            rows.drop("label"), lambda drawn, truth=truth: truth.join(drawn, on="invoice")
        )
        left += (done["final"].fill_null("(absent)") != rows["label"]).sum()
        came = (rows["predicted"] != rows["label"]).mean()
        print(f"{week:4}{came:12.1%}{done['checked'].mean():9.0%}{left / (week * ROWS):19.1%}")
    status = lane.status(seconds=20, hourly_rate=25)
    status.to_html(folder / "lane.html")
    print("\n" + status.to_text().partition("\nNext:")[0])


if __name__ == "__main__":
    main()
