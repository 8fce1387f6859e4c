"""Time a lane on simulated rows: small batches as its ledger grows, and one large batch."""

import argparse
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import greenlane

BATCH, TIMED, FILLER = 1000, 40, 500_000


def rows(first: int, size: int, rng: np.random.Generator, *, scattered: bool) -> pl.DataFrame:
    odds, line = rng.normal(3.5, 2, size), np.arange(first, first + size)
    return pl.DataFrame(
        {
            "id": pl.Series(line).hash().cast(pl.String) if scattered else line,
            "supplier": rng.choice(list("ABCDEFGH"), size),
            "predicted": rng.integers(10**6, size=size).astype(str),
            "score": expit(1.3 * odds),
            "right": rng.random(size) < expit(odds),
        }
    )


def seconds(lane: greenlane.Lane, batch: pl.DataFrame) -> float:
    """Return the time from `add` to `release`."""
    start = time.perf_counter()
    lane.add(batch)
    while (drawn := lane.to_check()).height:
        lane.record(drawn.rename({"right": "correct"}))
    lane.release()
    return time.perf_counter() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--ledger-rows", type=int, default=10_000_000)
    parser.add_argument("--scattered", action="store_true", help="ids in no order, like UUIDs")
    options, rng = parser.parse_args(), np.random.default_rng(0)
    with tempfile.TemporaryDirectory() as folder:

        def new(name: str) -> greenlane.Lane:
            return greenlane.Lane(Path(folder, name), max_error=0.02, id="id", using="supplier")

        took = seconds(new("large"), rows(0, 10**6, rng, scattered=options.scattered))
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e3
        print(f"One batch of 1,000,000 rows: {took:.1f} s, {peak:,.0f} MB at the peak")
        lane, held = new("growing"), 0
        for size in (0, options.ledger_rows // 10, options.ledger_rows):
            while held < size:
                seconds(lane, rows(held, FILLER, rng, scattered=options.scattered))
                held += FILLER
            times = [
                seconds(lane, rows(held + turn * BATCH, BATCH, rng, scattered=options.scattered))
                for turn in range(TIMED)
            ]
            print(f"{BATCH:,} rows after {held:>10,}: {1000 * np.median(times):.0f} ms")
            held += TIMED * BATCH
        print(f"The ledger takes {Path(folder, 'growing').stat().st_size / held:.0f} bytes a row")


if __name__ == "__main__":
    main()
