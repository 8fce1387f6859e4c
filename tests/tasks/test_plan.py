"""plan, from Python and from the command line."""

import json

import numpy as np
import pytest

import greenlane
from greenlane import InputError, plan
from greenlane.cli import run

BANDS = {
    "low": [0.95, 0.9, 0.8, 0.0],
    "high": [1.0, 0.95, 0.9, 0.8],
    "rows": [1407, 609, 486, 438],
    "correct": [1372, 506, 371, 265],
}


def checked(n, seed=0):
    rng = np.random.default_rng(seed)
    score = rng.beta(6, 1, n)
    return {"score": score, "correct": rng.random(n) > 0.004 + 1.5 * (1 - score) ** 2}


def accepted(data, **settings):
    return greenlane.fit(data, method="none", **settings).verdict.evidence.accepted_share


def test_the_textbook_figure_stands_beside_the_exact_one(capsys):
    command = "plan --accuracy 83.1% --margin 5% --seconds 38 --hourly-rate 20"
    assert run([*command.split(), "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    assert found == plan(accuracy=0.831, margin=0.05, seconds=38, hourly_rate=20).to_dict()
    assert (found["checks_textbook"], found["checks"]) == (216, 272)
    assert found["hours_textbook"] == pytest.approx(2.28)
    assert found["money"] == pytest.approx(272 * 38 / 3600 * 20)
    run(command.split())
    assert "1.96^2 x 0.831 x 0.169 / 0.05^2 = 215.8" in capsys.readouterr().out


def test_no_accuracy_is_the_worst_case():
    worst = plan(margin="5%")
    assert worst.checks_textbook == 385
    assert all(plan(accuracy=a).checks <= worst.checks for a in (0.3, 0.47, 0.5, 0.54, 0.9))


def test_checks_without_error_are_just_enough_for_fit():
    assert plan(max_error="2%").checks == 149
    for n, share in ((148, 0), (149, 1)):
        data = {"score": np.linspace(0.9, 1, n), "correct": np.ones(n)}
        assert accepted(data, max_error=0.02) == share


def test_the_chance_is_true_of_fit():
    (likely,) = plan(max_error=0.1, expected_error=0.05).likely
    rng, n, runs = np.random.default_rng(1), likely.checks, 200
    tables = ({"score": rng.random(n), "correct": rng.random(n) > 0.05} for _ in range(runs))
    seen = np.mean([accepted(table, max_error=0.1) == 1 for table in tables])
    assert likely.chance >= 0.8
    assert seen == pytest.approx(likely.chance, abs=0.09)


def test_an_expected_error_at_the_limit_is_a_result():
    found = plan(max_error=0.02, expected_error=0.03)
    assert not found.likely
    assert "will not prove it" in " ".join(found.notes)


@pytest.mark.parametrize("band", ["0.90-0.95", "90%-95%", "0.9 to 0.95", (0.9, 0.95)])
def test_one_band_of_band_counts(band):
    found = plan(BANDS, band=band, seconds=38)
    assert (found.checked, found.checks_textbook, found.more.checks) == (609, 216, 0)


def test_the_top_band_holds_the_top_score():
    data = {"score": [0.9, 0.95, 1.0], "correct": [1, 1, 1]}
    assert [plan(data, band=band).checked for band in ("0.9-0.95", "0.95-1")] == [1, 2]


def test_each_segment_is_measured():
    data = checked(600) | {"site": ["a"] * 590 + ["b"] * 10}
    found = plan(data, by="site")
    assert found.segments["b"].checks == plan(margin=0.05).checks
    assert found.more.checks == found.segments["b"].checks - 10


def test_rows_that_fail_together_count_for_less():
    single = checked(300)
    data = {name: np.repeat(values, 5) for name, values in single.items()}
    together = plan(data | {"doc": np.repeat(np.arange(300), 5)}, cluster="doc")
    assert together.checks == pytest.approx(5 * plan(single).checks, rel=0.02)


def test_the_projection_is_near_what_more_checks_bring():
    gaps = []
    for seed in range(8):
        first = checked(1_000, seed)
        found = plan(first, max_error=0.02)
        assert found.accepted_share == accepted(first, max_error=0.02)
        step = found.steps[3]
        more = checked(step.checks, 100 + seed)
        both = {name: np.r_[first[name], more[name]] for name in first}
        gaps.append(step.accepted_share - accepted(both, max_error=0.02))
    assert abs(np.median(gaps)) < 0.08


def test_more_will_not_help_a_score_that_is_over_the_limit():
    found = plan(BANDS, max_error=0.01)
    assert found.checks is None
    assert "will not help" in found.statement
    assert plan(BANDS, max_error=0.03).more.checks > 0


def test_a_few_checks_are_not_called_hopeless():
    data = {"score": np.linspace(0.8, 1, 20), "correct": [1] * 19 + [0]}
    assert "too few to tell" in plan(data, max_error=0.02).statement


@pytest.mark.parametrize("question", [{"max_error": 0.1}, {"margin": 0.1}])
@pytest.mark.parametrize(
    "roles",
    [
        {"by": "site"},
        {"cluster": "doc"},
        {"cluster": "doc", "unit": "cluster"},
        {"weight": "w", "band": "0.7-1"},
        {"correct": "blank"},
        {"correct": "half", "by": "site", "cluster": "doc"},
        {"outcome": "fails", "score": "risk"},
    ],
    ids=str,
)
def test_every_kind_of_data_gives_a_plan(question, roles):
    data, row = checked(240), np.arange(240)
    data |= {"site": row // 230, "doc": row // 2, "w": 1 + row % 3, "blank": [None] * 240}
    data |= {"half": np.where(row % 4, data["correct"], np.nan)}
    data |= {"fails": ~data["correct"], "risk": 1 - data["score"]}
    found = plan(data, seconds=30, **question, **roles)
    json.dumps(found.to_dict(), allow_nan=False)
    assert max(map(len, found.to_text(detail=True).splitlines())) <= 80


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({}, "margin=5%"),
        ({"margin": 5}, "margin=5%"),
        ({"margin": 1e-6}, "millions"),
        ({"margin": 0.05, "max_error": 0.02}, "two different plans"),
        ({"accuracy": 0.99, "max_error": 0.02}, "expected_error"),
        ({"expected_error": 0.01}, "max_error"),
        ({"margin": 0.05, "hourly_rate": 20}, "seconds"),
        ({"margin": 0.05, "band": "0.9-1"}, "`band`"),
        ({"margin": 0.05, "by": "site"}, "`by`"),
        ({"data": BANDS, "accuracy": 0.9}, "`accuracy`"),
        ({"data": BANDS, "using": "site"}, "`using`"),
        ({"data": BANDS, "band": "0.9-0.93"}, "inside a band"),
        ({"data": BANDS, "band": "0.9"}, "two scores"),
        ({"data": BANDS, "band": "0.95-0.9"}, "lower score"),
    ],
)
def test_settings_that_do_not_fit_are_refused_by_name(settings, named):
    with pytest.raises(InputError, match=named):
        plan(**settings)
