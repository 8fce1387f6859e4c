"""Time verdicts from 20 checkers against the real server, then kill it and count what it kept.

The ledger holds a million simulated rows. Each checker pauses between verdicts for a random time.
"""

import argparse
import json
import re
import sqlite3
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from http.client import HTTPConnection
from pathlib import Path

import numpy as np
import polars as pl
from scipy.special import expit

import greenlane

CHECKERS, LEAD_POLL = 20, 4


def batch(number, rows):
    """An answer that is wrong ends in "?"."""
    rng = np.random.default_rng(number)
    sureness = rng.normal(3.5, 2.5, rows)
    line = np.arange(rows) + number * 10**7
    columns = {"line": line, "score": expit(sureness), "wrong": rng.random(rows) > expit(sureness)}
    answer = pl.format("{}{}", "line", pl.when("wrong").then(pl.lit("?")).otherwise(pl.lit("")))
    return pl.DataFrame(columns).select(
        "line", "score", document=pl.col("line") // 5, predicted=answer
    )


def fill(path, batches, open_rows):
    with greenlane.Lane(path, max_error="2%", id="line", seed=0) as lane:
        for number in range(batches):
            rows = batch(number, 1_000_000 // batches)
            lane.run(rows, lambda due: ~due["predicted"].str.ends_with("?"))
        lane.add(batch(batches, open_rows))
        return lane.to_check().height


def check(port, number, pause, until):
    """Return the ticket and the seconds taken of each verdict that the server acknowledged."""
    connection, rng, timed = HTTPConnection("127.0.0.1", port), np.random.default_rng(number), []

    def turn(*verdicts):
        body = json.dumps({"checker": f"checker {number}", "verdicts": verdicts}).encode()
        connection.request("POST", "/api/turns", body, {"Content-Type": "application/json"})
        handout = json.load(connection.getresponse())
        assert not handout["refused"], handout
        return handout["items"]

    items = turn()
    while items and time.monotonic() < until:
        time.sleep(min(rng.exponential(pause), 4))  # The server closes a connection idle for 5 s.
        row, said = items[0][0], {"correct": "yes"}
        if row["answer"].endswith("?"):
            said = {"correct": "no", "true_value": row["answer"][:-1]}
        start = time.perf_counter()
        items = turn({"ticket": row["ticket"], "seconds": pause, **said})
        timed.append((f"checker {number}", row["ticket"], time.perf_counter() - start))
    return timed


def watch(port, until):
    """Do what the lead's open page does."""
    while time.monotonic() + LEAD_POLL < until:
        time.sleep(LEAD_POLL)
        with closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/")
            assert connection.getresponse().status == 200


def kept(path, number):
    """Return who has a verdict or a second opinion on which row of a batch."""
    query = """SELECT checker, row FROM verdicts WHERE batch = :batch UNION
        SELECT json_extract(details, '$.second.checker'), json_extract(details, '$.row')
        FROM events WHERE kind = 'seconded' AND batch = :batch"""
    with closing(sqlite3.connect(path)) as sql:
        return set(sql.execute(query, {"batch": number}))


def measure(path, number, pause, seconds):
    line = [sys.executable, "-m", "greenlane", "lane", "serve", path, "--port", "0"]
    with subprocess.Popen(line, stdout=subprocess.PIPE, text=True) as server:
        try:
            port = int(re.search(r":(\d+)\. ", server.stdout.readline())[1])
            until = (start := time.monotonic()) + seconds
            with ThreadPoolExecutor(CHECKERS + 1) as pool:
                lead = pool.submit(watch, port, until)
                each = [pool.submit(check, port, n, pause, until) for n in range(CHECKERS)]
                timed = [verdict for own in each for verdict in own.result()]
                rate = len(timed) / (time.monotonic() - start)
                lead.result()
        finally:
            server.kill()
    given = {(checker, int(ticket.rpartition("-")[2]) - 1) for checker, ticket, _ in timed}
    taken = 1000 * np.array([seconds for *_, seconds in timed])
    print(
        f"Pauses of {pause:g} s: {len(timed):,} verdicts, {rate:.0f} a second. Median "
        f"{np.median(taken):.1f} ms, 95% within {np.quantile(taken, 0.95):.1f} ms, slowest "
        f"{taken.max():.0f} ms. Lost: {len(given - kept(path, number))}."
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=100, help="that hold the million rows")
    parser.add_argument("--open-rows", type=int, default=50_000)
    parser.add_argument("--pauses", type=float, nargs="+", default=[1, 0], help="mean seconds")
    parser.add_argument("--seconds", type=float, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        ledger = Path(folder, "work.lane")
        print(f"{fill(ledger, options.batches, options.open_rows):,} rows wait to be checked.")
        for pause in options.pauses:
            measure(ledger, options.batches + 1, pause, options.seconds)
