"""A cascade keeps its limit where that is hardest, and is not vacuous there."""

import numpy as np
import polars as pl
import pytest

import greenlane

STAGES = {"a": {"cost": 1}, "b": {"cost": 3}}
LIMIT, RUNS = 0.1, 60


def items(rng, rows, design):
    """Risk rises slowly through the limit, so that many cascades are just over it.

    Each model is weak where the other is strong. A document's errors come all together, and the
    rows that are seldom checked are the riskier ones.
    """
    size = 3 if design == "clusters" else 1
    a, b, rare = (rng.random(rows // size).repeat(size) for _ in range(3))
    rare = (rare < 0.5) & (design == "weights")
    risks = {
        "a": 0.02 + 0.4 * (1 - a) ** 2 + 0.04 * rare,
        "b": 0.02 + 0.3 * (1 - b) ** 2 + 0.05 * a,
    }
    table = {"score_a": a, "score_b": b, "doc": np.arange(rows) // size, "w": 1.0 + rare}
    for name, risk in risks.items():
        luck = rng.random(rows // size).repeat(size)
        table |= {f"risk_{name}": risk, f"correct_{name}": luck > risk}
    return pl.DataFrame(table).with_columns(kind=pl.col("doc") % 2)


@pytest.mark.parametrize("of", ["accepted", "all"])
@pytest.mark.parametrize("design", ["rows", "clusters", "weights", "segments"])
def test_the_limit_holds_and_most_of_it_is_used(design, of, allowed_breaks):
    rng = np.random.default_rng(18)
    roles = {"clusters": {"cluster": "doc"}, "weights": {"weight": "w"}, "segments": {"by": "kind"}}
    future, rates, both = items(rng, 30_000, design), [], 0
    for run in range(RUNS):
        checked = items(rng, 3600, design)
        checked = checked.filter(rng.random(3600) < 1 / checked["w"].to_numpy())
        policy = greenlane.cascade(
            checked,
            STAGES,
            review_cost=100,
            max_error=LIMIT,
            of=of,
            seed=run,
            **roles.get(design, {}),
        )
        routed = policy.apply(future).with_columns(
            risk=pl.coalesce(pl.when(stage=name).then(f"risk_{name}") for name in STAGES)
        )
        rate = pl.col("risk").fill_null(0) if of == "all" else pl.col("risk")
        groups = routed.group_by("kind" if design == "segments" else pl.lit(0))
        rates.append(groups.agg(rate.mean())["risk"].max() or 0)
        both += len(policy.stages) == 2
    assert np.count_nonzero(np.array(rates) > LIMIT) <= allowed_breaks(RUNS)
    assert np.median(rates) > 0.65 * LIMIT
    assert both > RUNS / 2


def test_the_labels_that_plan_a_cascade_do_not_vouch_for_it(allowed_breaks):
    """Four models with useless scores, each just over the limit: the luckiest must not pass."""
    rng, names, proved = np.random.default_rng(3), "abcd", 0
    for _ in range(RUNS // 2):
        table = {f"score_{x}": np.ones(400) for x in names}
        table |= {f"correct_{x}": rng.random(400) > LIMIT + 0.001 for x in names}
        stages = {name: {"cost": 1} for name in names}
        proved += greenlane.cascade(table, stages, review_cost=100, max_error=LIMIT).proved
    assert proved <= allowed_breaks(RUNS // 2)
