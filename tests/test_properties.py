"""Seeded properties that hold for every combination of roles and rules."""

import itertools
import re

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import greenlane

TARGETS = [
    {"score": "s", "correct": "right"},
    {"score": "chance", "outcome": "event"},
    {"score": "percent", "predicted": "answer", "label": "truth"},
    {"score": "z", "correct": "right", "scale": "logit"},
    {"score": "z", "outcome": "right", "scale": "raw"},
    {"logits": "z_*", "label": "truth"},
]
OPTIONS = [
    {"by": "kind"},
    {"by": ["kind", "shop"]},
    {"cluster": "doc"},
    {"cluster": "doc", "unit": "cluster"},
    {"weight": "w"},
    {"using": ["hint", "tag"]},
    {"time": "day"},
    {"max_error": 0.15},
    {"max_error": 0.15, "by": "kind", "promise": "overall"},
    {"review_cost": 1, "error_cost": 8},
    {"review_budget": 0.4},
    {"threshold": 0.7},
    {"base_rate": 0.6},
    {"set_coverage": 0.9},
    {"method": "isotonic"},
    {"method": "none"},
]
FIT_ONLY = {"review_budget", "base_rate", "set_coverage", "method"}


def table(rng, rows=600):
    z, hint, doc = rng.normal(2, 2, rows).round(2), rng.normal(size=rows), np.arange(rows) // 2
    right = rng.random(rows) < expit(0.8 * z + 1.5 * hint)
    blank = pl.Series(rng.random(rows) < 0.05)
    frame = pl.DataFrame(
        {
            **{"s": expit(z), "chance": expit(-z), "percent": (100 * expit(z)).round(1), "z": z},
            **{"z_a": z, "z_b": np.zeros(rows), "right": right, "event": ~right, "hint": hint},
            **{
                "answer": ["a"] * rows,
                "truth": np.where(right, "a", "b"),
                "doc": doc,
                "day": doc // 40,
            },
            **{
                "kind": rng.choice(["x", "y"], rows),
                "shop": doc % 2,
                "tag": rng.integers(3, size=rows),
            },
            "w": rng.choice([1, 1.5], rows),
        }
    )
    return frame.with_columns(pl.when(~blank).then(pl.col("right", "event", "truth")).name.keep())


def combinations():
    rng = np.random.default_rng(0)
    pairs = [
        (TARGETS[rng.integers(len(TARGETS))], *pair) for pair in itertools.combinations(OPTIONS, 2)
    ]
    singles = itertools.product(TARGETS, OPTIONS)
    many = [(TARGETS[n % 6], *rng.choice(OPTIONS, 4)) for n in range(60)]
    return [
        {k: v for part in parts for k, v in part.items()} for parts in (*singles, *pairs, *many)
    ]


def width(result):
    """A command stays on one line, to be copied."""
    lines = result.to_text(detail=True).splitlines()
    return max(len(line) for line in lines if not line.startswith("`greenlane "))


def same(first, second):
    """Compare plain data, allowing for the order in which floats were added up."""
    if isinstance(first, dict):
        return first.keys() == second.keys() and all(
            same(first[k], second[k]) for k in first if k != "checksum"
        )
    if isinstance(first, list):
        return len(first) == len(second) and all(map(same, first, second))
    return first == (
        pytest.approx(second, rel=1e-5, abs=1e-7) if isinstance(first, float) else second
    )


@pytest.mark.parametrize("settings", combinations(), ids=lambda s: "-".join(s))
def test_a_combination_works_throughout_or_is_refused_by_name(settings, tmp_path):
    rng = np.random.default_rng(1)
    rows, new = table(rng), table(rng, 12)
    try:
        policy = greenlane.fit(rows, **settings)
    except greenlane.InputError as error:
        named = set(re.findall(r"`(\w+)", str(error)))
        assert named & {*settings, *["cluster"] * ("max_error" in settings)}
        return
    policy.save(tmp_path / "policy.json")
    assert greenlane.load(tmp_path / "policy.json") == policy
    assert width(policy) <= 80
    shuffled = rows.sample(fraction=1, shuffle=True, seed=1)
    assert same(greenlane.fit(shuffled, **settings).to_dict(), policy.to_dict())
    for segment in policy.segments:
        assert segment.probabilities is None or np.all(np.diff([0, *segment.probabilities, 1]) > 0)

    routed = policy.apply(new)
    assert routed[new.columns].equals(new)
    if policy.unit == "row":
        for row, given in zip(new.to_dicts(), routed.to_dicts(), strict=True):
            answer = policy.decide(row)
            assert answer.probability == pytest.approx(given["probability"], abs=1e-12)
            assert (answer.score_type, answer.decision) == (
                given["score_type"],
                given.get("decision"),
            ) or "cluster" in given["reason"]
    if policy.verdict and not {"weight", "base_rate"} & settings.keys() and policy.unit == "row":
        share = (policy.apply(rows)["decision"] == "accept").mean()
        assert share == pytest.approx(
            policy.verdict.evidence.accepted_share, abs=0.06 if policy.ranking else 1e-9
        )

    assert str(greenlane.audit(rows, policy=policy))
    asked = {name: value for name, value in settings.items() if name not in FIT_ONLY}
    report = greenlane.audit(rows, **asked)
    assert same(greenlane.audit(shuffled, **asked).to_dict(), report.to_dict())
    assert width(report) <= 80
