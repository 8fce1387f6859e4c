"""Time a policy for classes, and spot checks, in memory and in the engines that need no server.

    python benchmarks/engines.py [--cells 4e6] [--classes 3 10 100 1000]

The data is simulated. Each line gives CPU seconds to decide all the rows and fetch the result, and
in brackets those for ten rows, which is nearly all planning.
"""

import argparse
import sqlite3
import time
from collections.abc import Callable
from typing import Any

import duckdb
import numpy as np
import polars as pl
from scipy.special import softmax

import greenlane

SQLITE_SHARE = 20  # SQLite gets one row in so many, and its time is scaled up.


def seconds(work: Callable[[], object]) -> float:
    start = time.process_time()
    work()
    return time.process_time() - start


def timings(policy: greenlane.Policy, rows: pl.DataFrame, **how: Any) -> dict[str, float]:
    duck = duckdb.connect()
    duck.from_arrow(rows.to_arrow()).create("rows")
    sql = policy.to_sql(table="rows", dialect="duckdb", **how)
    found = {
        "memory": seconds(lambda: policy.apply(rows, **how)),
        "Polars": seconds(lambda: policy.apply(rows.lazy(), **how).collect(engine="streaming")),
        "DuckDB": seconds(lambda: policy.apply(duck.table("rows"), **how).pl()),
        "DuckDB SQL": seconds(lambda: duck.sql(sql).pl()),
    }
    if rows.width < 500:
        lite, few = sqlite3.connect(":memory:"), rows.head(max(rows.height // SQLITE_SHARE, 10))
        lite.execute(f"CREATE TABLE rows ({', '.join(rows.columns)})")
        lite.executemany(f"INSERT INTO rows VALUES ({', '.join('?' * rows.width)})", few.rows())
        sql = policy.to_sql(table="rows", dialect="sqlite", **how)
        found["SQLite"] = seconds(lambda: lite.execute(sql).fetchall()) * rows.height / few.height
    return found


def report(name: str, policy: greenlane.Policy, rows: pl.DataFrame, **how: Any) -> None:
    few, every = timings(policy, rows.head(10), **how), timings(policy, rows, **how)
    size = len(policy.to_sql(table="rows", dialect="duckdb", **how)) / 1000
    cells = (f"{engine} {every[engine]:.2f} ({few[engine]:.2f})" for engine in every)
    print(f"{name}, {rows.height:,} rows, {size:,.0f} kB:", *cells, sep="  ", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cells", type=float, default=4e6, help="Rows times classes.")
    parser.add_argument("--classes", type=int, nargs="*", default=[3, 10, 100, 1000])
    given, rng = parser.parse_args(), np.random.default_rng(0)
    for classes in given.classes:
        z = rng.normal(0, 3, (int(given.cells) // classes, classes))
        rows = pl.DataFrame(softmax(1.5 * z, axis=1), schema=[f"p_{k}" for k in range(classes)])
        label = (z[:3000] + rng.gumbel(size=z[:3000].shape)).argmax(axis=1)
        checked = rows.head(len(label)).with_columns(label=label)
        policy = greenlane.fit(checked, probs="p_*", method="temperature", threshold=0.8)
        report(f"{classes:,} classes", policy, rows)
    score = rng.beta(5, 1, int(given.cells) // 4)
    policy = greenlane.fit(
        {"score": score, "correct": rng.random(len(score)) < score}, threshold=0.9
    )
    rows = pl.DataFrame({"score": score, "n": np.arange(len(score))})
    report("One score", policy, rows)
    report("With spot checks", policy, rows, spot_check=0.02, id="n")


if __name__ == "__main__":
    main()
