"""Time and peak memory on large files, each job beside a plain Polars job in the same run.

    python benchmarks/scale.py 10e6 100e6 [--folder DIR] [--only "fit,apply by"] [--wide]
        [--formats csv,parquet,ndjson] [--repeats 3]

The peer of `fit` and `audit` is a scan that sums the same columns. That of `apply` scans, adds the
same four columns and sinks. Each figure is a fresh process, imports included. The rows are
simulated, and the files are deleted afterwards.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median

WRITE = """
import numpy as np, polars as pl
def part(number):
    rng = np.random.default_rng(number)
    truth = rng.normal(3, 2, 1_000_000)
    right = rng.random(len(truth)) < 1 / (1 + np.exp(-truth))
    score = (1 / (1 + np.exp(-1.5 * truth))).round(8)
    shop = pl.Series([f"shop {{n}}" for n in range(20)]).gather(rng.integers(0, 20, len(truth)))
    rows = pl.DataFrame({{"score": score, "correct": right.astype(np.int8), "shop": shop}})
    if not {wide}:
        return rows
    notes = ["Paid in full, with thanks ", 'Zürich: 12" pipe returned ', "See the delivery note "]
    return rows.with_columns(
        order=number * len(rows) + np.arange(len(rows)),
        reference="ref-" + pl.Series(rng.integers(0, 2**62, len(rows))).cast(pl.String),
        amount=(900 * rng.random(len(rows))).round(2),
        note=pl.Series(notes).gather(rng.integers(0, 3, len(rows)))
        + pl.Series(rng.integers(0, 9999, len(rows))).cast(pl.String),
    )
parts = [f"{{path}}.{{number}}" for number in range(max({rows} // 1_000_000, 1))]
for number, name in enumerate(parts):
    part(number).write_ipc(name, compression="lz4")
pl.scan_ipc(parts).sink_{kind}(path)
import os
for name in parts:
    os.remove(name)
import greenlane
greenlane.fit(part(0), max_error=0.02).save(path + ".json")
greenlane.fit(part(0), max_error=0.02, by="shop").save(path + ".by.json")
"""
# A logistic curve stands for the calibration. Unlike `apply`, it checks no cell, counts nothing,
# respells numbers, and does not wait for the disk.
ADD = """
import polars as pl
def per_shop(value, step):
    values = {{f"shop {{n}}": value + n * step for n in range(20)}}
    return pl.col("shop").replace_strict(values) if {by} else value
score = pl.col("score")
accepted = pl.when(score >= per_shop(0.98, 0.0005))
pl.scan_{kind}(path).with_columns(
    probability=1 / (1 + ((1 - score) / score) ** per_shop(0.66, 0.001)),
    score_type=pl.lit("calibrated"),
    decision=accepted.then(pl.lit("accept")).otherwise(pl.lit("review")),
    reason=accepted.then(pl.lit("score is at or above the threshold")).otherwise(
        pl.lit("score is below the threshold")
    ),
).sink_{kind}(path + ".out.{kind}")
"""
FIT = "import greenlane; greenlane.fit({data}, max_error=0.02{more})"
APPLY = (
    "from greenlane.cli import run; "
    "assert run(['apply', path + '{policy}', path, '-o', path + '.out.{{kind}}']) == 0"
)
PEERS = {
    "Polars scan": "import polars as pl; pl.scan_{kind}(path).select(pl.sum('score', 'correct'))"
    ".collect(engine='streaming')",
    "Polars add": ADD.replace("{by}", "False"),
    "Polars add by": ADD.replace("{by}", "True"),
}
JOBS = {  # Each with its peer.
    "fit": ("Polars scan", FIT.format(data="path", more="")),
    "fit by": ("Polars scan", FIT.format(data="path", more=", by='shop'")),
    "audit": ("Polars scan", "import greenlane; greenlane.audit(path)"),
    "fit polars": (
        "Polars scan",
        "import polars as pl; " + FIT.format(data="pl.scan_{kind}(path)", more=""),
    ),
    "fit duckdb": (
        "Polars scan",
        "import duckdb; " + FIT.format(data="duckdb.sql(f'FROM {{path!r}}')", more=""),
    ),
    "apply": ("Polars add", APPLY.format(policy=".json")),
    "apply by": ("Polars add by", APPLY.format(policy=".by.json")),
}


def measure(code: str, path: Path) -> tuple[float, float, float, float]:
    """Return the seconds on the clock, of CPU and of system CPU, and the peak memory in MB."""
    start = time.perf_counter()
    arguments = [sys.executable, "-c", f"path = {str(path)!r}\n{code}"]
    with subprocess.Popen(arguments, stdout=subprocess.DEVNULL) as child:
        _, status, usage = os.wait4(child.pid, 0)
    if status:
        sys.exit(f"This failed: {code}")
    wall = time.perf_counter() - start
    for output in path.parent.glob("*.out.*"):
        output.unlink()
    return wall, usage.ru_utime + usage.ru_stime, usage.ru_stime, usage.ru_maxrss / 1024


def compare(path: Path, jobs: list[str], repeats: int) -> Iterator[tuple[str, str]]:
    """Yield the name and the figures of each job, after those of its peer."""
    peers: dict[str, float] = {}
    for job in jobs:
        peer, own = JOBS[job]
        for name, code in [(peer, PEERS[peer])] * (peer not in peers) + [(job, own)]:
            runs = [measure(code.format(kind=path.suffix[1:]), path) for _ in range(repeats)]
            wall, cpu, system, peak = map(median, zip(*runs, strict=True))
            ratio = cpu / peers.setdefault(peer, cpu)
            yield name, f"{wall:.1f} | {cpu:.1f} | {system:.1f} | {ratio:.2f} | {peak:,.0f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=float, nargs="+")
    parser.add_argument("--folder", help="where to put the files: 100M rows of CSV need 12 GB")
    parser.add_argument("--only", default=",".join(JOBS))
    parser.add_argument("--formats", default="csv,parquet")
    parser.add_argument("--wide", action="store_true", help="add two ids, an amount and a note")
    parser.add_argument("--repeats", type=int, default=1, help="give the median of so many runs")
    given = parser.parse_args()
    print("| Rows | File | Job | Seconds | CPU seconds | Of those, system | CPU / peer | Peak MB |")
    print("|---|---|---|---|---|---|---|---|")
    for rows in map(int, given.rows):
        for kind in given.formats.split(","):
            with tempfile.TemporaryDirectory(dir=given.folder) as folder:
                path = Path(folder, f"rows.{kind}")
                measure(WRITE.format(rows=rows, kind=kind, wide=given.wide), path)
                file = f"{kind}, {path.stat().st_size / 1e6:,.0f} MB"
                for job, figures in compare(path, given.only.split(","), given.repeats):
                    print(f"| {rows // 10**6}M | {file} | {job} | {figures} |", flush=True)


if __name__ == "__main__":
    main()
