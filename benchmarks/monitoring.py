"""Measure the figures in docs/monitoring.md and docs/planning.md. It takes a few minutes."""

import time

import numpy as np
import polars as pl

import greenlane
from greenlane import monitor, plan

rng = np.random.default_rng(0)
POLICY = greenlane.fit({"score": np.full(500, 0.95), "correct": np.ones(500)}, max_error=0.02)


def checks(*stretches, suppliers=20):
    rate = np.concatenate([np.full(size, rate) for size, rate in stretches])
    supplier = rng.integers(0, suppliers, len(rate))
    right = rng.random(len(rate)) > rate
    return {"score": np.full(len(rate), 0.95), "correct": right, "supplier": supplier}


def false_alarms(size, runs, by=None):
    tables = (checks((size, 0.02)) for _ in range(runs))
    share = np.mean([bool(monitor(POLICY, table, by=by).alarms) for table in tables])
    print(f"False alarms in {size:,} checks, by={by}, {runs} runs: {share:.1%}")


def delay(history, rate, runs, by=None):
    tables = (checks((history, 0.01), (int(400 / rate), rate)) for _ in range(runs))
    rows = [monitor(POLICY, table, by=by).alarms[0].row for table in tables]
    median = np.median(rows) - history + 1
    print(f"Jump to {rate:.0%} after {history:,}, by={by}, {runs} runs: median {median:g}")


def one_supplier(runs):
    counts = []
    for _ in range(runs):
        table = checks((6_500, 0.01))
        bad = (table["supplier"] == 7) & (np.arange(6_500) >= 5_000)
        table["correct"][bad] = rng.random(bad.sum()) > 0.6
        alarms = monitor(POLICY, table, by="supplier").alarms
        counts.append(bad[: next(a.row for a in alarms if a.segment == "7") + 1].sum())
    print(f"One supplier at 60%, {runs} runs: median {np.median(counts):g} of its checks")


def rare_heavy_rows(runs):
    """Break the assumption on weights, with the weighted rate at exactly the limit."""
    found = []
    for _ in range(runs):
        table, heavy = checks((2_000, 0.02 * 4.98 / 0.98)), rng.random(2_000) < 0.02
        table |= {"correct": table["correct"] | heavy, "w": np.where(heavy, 200, 1)}
        found.append(monitor(POLICY, table, weight="w"))
    alarms = np.mean([bool(each.alarms) for each in found])
    silent = np.mean([bool(each.alarms and not each.notes) for each in found])
    print(f"Rare heavy rows, {runs} runs: {alarms:.1%} alarm, {silent:.1%} without a note")


def projection(size, runs):
    def draw(rows):
        score = rng.beta(6, 1, rows)
        right = rng.random(rows) > 0.004 + 1.5 * (1 - score) ** 2
        return pl.DataFrame({"score": score, "correct": right})

    gaps, inside = [], []
    for first in (draw(size) for _ in range(runs)):
        for step in plan(first, max_error=0.02).steps:
            both = pl.concat([first, draw(step.checks)])
            real = greenlane.fit(both, max_error=0.02, method="none").verdict.evidence
            gaps.append(step.accepted_share - real.accepted_share)
            inside.append(step.accepted_range[0] <= real.accepted_share <= step.accepted_range[1])
    print(
        f"Projection from {size:,} checks, {runs} runs: median gap {np.median(gaps):+.1%}, "
        f"median size {np.median(np.abs(gaps)):.1%}, within the range {np.mean(inside):.0%}"
    )


def speed():
    table = checks((3_000_000, 0.01), suppliers=2_000)
    for by in (None, "supplier"):
        start = time.process_time()
        monitor(POLICY, table, by=by)
        print(f"3,000,000 checks, by={by}: {time.process_time() - start:.1f} s of CPU")


if __name__ == "__main__":
    for by in (None, "supplier"):
        false_alarms(10_000, 1_000, by)
        delay(5_000, 0.1, 400, by)
    false_alarms(200_000, 200)
    delay(100_000, 0.1, 100)
    delay(5_000, 0.04, 200)
    one_supplier(400)
    rare_heavy_rows(500)
    for size in (300, 1_000):
        projection(size, 40)
    speed()
