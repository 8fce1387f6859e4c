"""A small lane of simulated invoices, served in this process or by the real command."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from fastapi.testclient import TestClient

import greenlane
from greenlane.serve.access import SECRETS, Access
from greenlane.serve.app import make_app
from greenlane.serve.office import Office


@pytest.fixture
def invoices():
    """Return a maker of batches. An answer that is wrong ends in "?", so a checker can tell."""

    def make(documents=20, *, week=1):
        rng, rows = np.random.default_rng(week), 2 * documents
        wrong = np.arange(rows) % 7 == 3
        return pl.DataFrame(
            {
                "invoice": [f"w{week}-{n // 2}" for n in range(rows)],
                "field": ["total", "date"] * documents,
                "predicted": [f"v{week}-{n}" + "?" * int(wrong[n]) for n in range(rows)],
                "confidence": (0.98765 - 0.4 * wrong - 0.3 * rng.random(rows)).round(5),
            }
        )

    return make


@pytest.fixture
def ledger(tmp_path):
    """An empty lane, whose limit is so strict that a small batch is checked in full."""
    path = tmp_path / "work.lane"
    greenlane.Lane(
        path, max_error="0.1%", id=["invoice", "field"], cluster="invoice", seed=1
    ).close()
    return path


@pytest.fixture
def client_of(ledger):
    """Return a maker of clients. Each has a server of its own, as after a restart."""

    def make(path=ledger, *, second_share=0.0, files=None, url=None, secrets=None, most=1 << 20):
        office = Office(path, files=files, second_share=second_share)
        app = make_app(office, Access.of("127.0.0.1", url, secrets or {}), most)
        client = TestClient(app, base_url=url or "http://127.0.0.1:8765")
        client.office = office
        return client

    return make


class Server:
    def __init__(self):
        self.process, self.port = None, 0

    def start(self, *arguments, secrets=None):
        """Start it, on the port that it had before if there was one."""
        line = [sys.executable, "-m", "greenlane", "lane", *map(str, arguments)]
        environment = {k: x for k, x in os.environ.items() if k not in SECRETS.values()}
        environment["PYTHONPATH"] = str(Path(greenlane.__file__).parents[1])
        self.process = subprocess.Popen(
            [*line, "--port", str(self.port)],
            stdout=subprocess.PIPE,
            text=True,
            env=environment | (secrets or {}),
        )
        found = re.search(r"http://127\.0\.0\.1:(\d+)", self.process.stdout.readline())
        self.url, self.port = found[0], int(found[1])

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.communicate()
            self.process = None


@pytest.fixture
def server():
    yield (own := Server())
    own.kill()
