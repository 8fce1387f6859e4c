"""Small results to draw, and a reader of pages that shares no code with them."""

from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pytest

import greenlane


class Parsed(HTMLParser):
    """A page's tags and their attributes, and its text outside styles and scripts."""

    def __init__(self, html):
        super().__init__()
        self.tags, self.texts, self._hidden = [], [], False
        self.feed(html)
        self.text = " ".join(" ".join(self.texts).split())
        self.first_screen = self.text.partition(" Try another threshold")[0].partition(
            " The rule Go by"
        )[0]
        self.names = [name for name, _ in self.tags]

    def handle_starttag(self, tag, attrs):
        self.tags.append((tag, dict(attrs)))
        self._hidden = tag in ("style", "script", "title")

    def handle_endtag(self, tag):
        self._hidden = False

    def handle_data(self, data):
        if not self._hidden:
            self.texts.append(data)


@pytest.fixture(scope="session")
def parse():
    return Parsed


@pytest.fixture(scope="session")
def demo():
    return Path(__file__).parents[2] / "examples" / "demo" / "checked.csv"


@pytest.fixture(scope="session")
def steps():
    """Three scores: 1,000 rows with 2 errors, 600 with 60, and 400 with 200."""
    counts = [998, 2, 540, 60, 200, 200]
    return {
        "score": np.repeat([0.99, 0.99, 0.95, 0.95, 0.7, 0.7], counts),
        "correct": np.repeat([True, False] * 3, counts),
    }


@pytest.fixture(scope="session")
def prices():
    """A review costs 0.2, and an error 5."""
    return {"seconds": 36, "hourly_rate": 20, "error_cost": 5}


@pytest.fixture(scope="session")
def audit(steps, prices):
    return greenlane.audit(steps, max_error=0.02, **prices)


@pytest.fixture(scope="session")
def policy(steps):
    return greenlane.fit(steps, max_error=0.02)


@pytest.fixture(scope="session")
def hostile():
    """Names that mean something to HTML, Matplotlib, Jinja, Rich or a terminal."""
    return [
        "<script>alert(1)</script>",
        '"><img src=x>',
        r"$\nope{$ & $5",
        "{{ 7 * 7 }}",
        "[bold red]hi[/]",
        "a\x1b[2Jb\x07\u202e",
        "株式会社",
    ]


@pytest.fixture(scope="session")
def hostile_rows(hostile):
    rows = np.arange(40 * len(hostile))
    names = np.repeat(hostile, 40).tolist()
    return {"score": 0.5 + rows % 40 / 100, "correct": rows % 40 != 39, "<i>who": names}


@pytest.fixture(scope="session")
def alarm(policy):
    """A month of spot checks, ten a day. From 21 January, every other one is wrong."""
    from greenlane import monitor

    rows = np.arange(300)
    checks = {
        "score": np.full(300, 0.99),
        "correct": (rows < 200) | (rows % 2 == 1),
        "day": np.datetime64("2026-01-01") + (rows // 10).astype("m8[D]"),
    }
    return monitor(policy, checks, time="day")
