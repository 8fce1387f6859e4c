"""The maintenance example."""

import re

import numpy as np
import polars as pl
import pytest
from scipy.stats import binom

import greenlane


def test_calibration_wins_back_most_of_the_money(example, script):
    example("maintenance/simulate").readings(20_000).rename({"failed": "broke"}).write_csv("in.csv")
    done = script("maintenance/run in.csv --outcome broke -o out")
    rows = re.findall(r"^(\S.+?) +([\d,]+) +([\d,]+) +([\d,]+)$", done.out, re.MULTILINE)
    table = {name: [int(n.replace(",", "")) for n in numbers] for name, *numbers in rows}

    assert len(table) == 6
    assert all(cost == 500 * looks + 40_000 * missed for looks, missed, cost in table.values())
    assert table["everything"] == [6000, 0, 3_000_000]
    raw, calibrated = table["raw score over 1.25%"][2], table["probability over 1.25%"][2]
    assert calibrated < min(0.6 * raw, table["nothing"][2])
    assert f"wins back {raw - calibrated:,}." in done.text
    assert "With 95% confidence, at least 80% of the events are caught." in done.text
    looks, missed, _ = table["to catch 80%"]
    assert looks < 3000
    assert missed <= binom.ppf(0.999, table["nothing"][1], 0.2)

    routed = greenlane.load("out/policy.json").apply({"score": np.linspace(0.05, 0.95, 50)})
    assert (routed["decision"] == "review").equals(routed["probability"] > 500 / 40_000)


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"heat": [1, 2, 3]}, "no column 'failed'"),
        ({"failed": ["yes", "no", "no"]}, "must hold 0 and 1"),
        ({"failed": [0, 1, 0]}, "has 0 failures"),
        ({"failed": [0, 1] * 50}, "columns of numbers"),
    ],
)
def test_unusable_readings_are_explained(script, columns, message):
    pl.DataFrame(columns).write_csv("in.csv")
    done = script("maintenance/run in.csv")
    assert done.status == 2
    assert message in done.err
