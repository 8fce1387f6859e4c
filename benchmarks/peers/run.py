"""Measure greenlane beside its peers, through its public API only.

    python benchmarks/peers/run.py SUITE [--data DIR] [--draws N] [--seed N]

Each suite prints a table and one line per target, and exits 1 if a target is missed.
The peers come from requirements.txt beside this file. All but validity, speed and drift need a
folder of scored data sets; docs/benchmarks.md says what it holds.
"""

import argparse
import importlib
import sys
import warnings
from pathlib import Path

SUITES = (
    "validity",
    "certify",
    "directed",
    "recall",
    "cascade",
    "calibrate",
    "classes",
    "speed",
    "drift",
    "stream",
    "pool",
)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--data", type=Path, help="folder of Parquet files with known outcomes")
    parser.add_argument("--draws", type=int, help="samples per cell; fewer is quicker and noisier")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--lead", type=float, help="another target for the lead over the best peer")
    parser.add_argument("--only", default="", help="validity, speed: rows whose name holds this")
    options = parser.parse_args()
    if options.data is None and options.suite not in ("validity", "speed", "drift"):
        parser.error(f"{options.suite} needs --data")
    warnings.simplefilter("ignore")
    targets: dict[str, bool] = importlib.import_module(options.suite).run(options)
    for claim, holds in targets.items():
        print("ok    " if holds else "SHORT ", claim)
    short = [claim for claim, holds in targets.items() if not holds]
    print(
        f"{len(targets) - len(short)} of {len(targets)} targets hold", *short[:1], sep="; short: "
    )
    return 0 if targets and not short else 1


if __name__ == "__main__":
    sys.exit(main())
