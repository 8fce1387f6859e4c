"""Language models asked in turn, cheapest first, then a person: what does a proved limit cost?

The limit is on the wrong answers among all rows. "Excess" is the cost per row beyond that of the
best thresholds in hindsight. The peer searches a grid of thresholds with a union bound.
"""

from argparse import Namespace
from itertools import product

import numpy as np
import polars as pl
import validity
from scipy.special import bdtr

import greenlane

COSTS = {"Llama3-8b": 1.0, "Llama3-70b": 4.0, "gpt-4-turbo": 15.0}
REVIEW, LABELS, DELTA = 100.0, 1500, 0.05
STAGES = {
    name: {"score": f"score_{name}", "correct": f"correct_{name}", "cost": cost}
    for name, cost in COSTS.items()
}


def questions(options: Namespace) -> pl.DataFrame:
    rows = pl.read_parquet(options.data / "llm_token_prob_mcq.parquet")
    rows = rows.filter(pl.col("task") != "mmlu", pl.col("model").is_in(COSTS))
    wide = rows.pivot("model", index=["task", "position"], values=["score", "correct"])
    return wide.drop_nulls().sort("task", "position").drop("task", "position")


def outcome(rows: pl.DataFrame, accepted: dict[str, np.ndarray]) -> tuple[float, float]:
    """Return the cost and the errors per row, when the stages in `accepted` are asked in turn."""
    waiting, cost, errors = np.ones(rows.height, bool), 0.0, 0.0
    for name, accepts in accepted.items():
        cost += COSTS[name] * waiting.mean()
        errors += (waiting & accepts & (rows[f"correct_{name}"].to_numpy() == 0)).mean()
        waiting = waiting & ~accepts
    return cost + REVIEW * waiting.mean(), errors


def at(rows: pl.DataFrame, cuts: dict[str, float]) -> tuple[float, float]:
    return outcome(
        rows, {name: rows[f"score_{name}"].to_numpy() >= cut for name, cut in cuts.items()}
    )


def search(rows: pl.DataFrame, steps: int, passes) -> dict[str, float]:
    """For each choice of the early thresholds, lower the last while `passes`. Keep the cheapest."""
    *early, last = COSTS
    shares = {name: np.arange(steps) / steps for name in early} | {last: np.arange(1, 51) / 50}
    grid = {name: np.quantile(rows[f"score_{name}"], 1 - shares[name]) for name in COSTS}
    best = (REVIEW, {})
    for places in product(range(steps), repeat=len(early)):
        cuts = {name: grid[name][place] for name, place in zip(early, places, strict=True) if place}
        for cut in grid[last]:
            cost, errors = at(rows, cuts | {last: cut})
            if not passes(errors):
                break
            best = min(best, (cost, cuts | {last: cut}), key=lambda each: each[0])
    return best[1]


def ours(sample: pl.DataFrame, rows: pl.DataFrame, max_error: float) -> tuple[float, float]:
    policy = greenlane.cascade(sample, STAGES, review_cost=REVIEW, max_error=max_error, of="all")
    stage = policy.apply(rows.select("^score_.*$"))["stage"].to_numpy()
    return outcome(rows, {name: stage == name for name in policy.stages})


def union_bound(sample: pl.DataFrame, rows: pl.DataFrame, max_error: float) -> tuple[float, float]:
    def passes(errors: float) -> bool:
        return bdtr(round(errors * LABELS), LABELS, max_error) <= DELTA / 5**2

    return at(rows, search(sample, 5, passes))


def run(options: Namespace) -> dict[str, bool]:
    rows, rng, draws = questions(options), np.random.default_rng(options.seed), options.draws or 200
    methods, limits = {"greenlane": ours, "union bound": union_bound}, (0.02, 0.05, 0.1)
    excess, breaks = dict.fromkeys(methods, 0.0), dict.fromkeys(methods, 0)
    print(f"cost per row\n{'limit':8}{'hindsight':>12}", *(f"{name:>12}" for name in methods))
    for max_error in limits:
        best, _ = at(rows, search(rows, 14, max_error.__ge__))
        samples = [rows[rng.integers(rows.height, size=LABELS)] for _ in range(draws)]
        print(f"{max_error:<8.0%}{best:12.1f}", end="")
        for name, method in methods.items():
            costs, errors = np.transpose([method(sample, rows, max_error) for sample in samples])
            excess[name] += costs.mean() - best
            breaks[name] += int((errors > max_error).sum())
            print(f" {costs.mean():12.1f}", end="")
        print()
    runs, lead = draws * len(limits), options.lead or 1.75
    broken, ratio = breaks["greenlane"], excess["union bound"] / excess["greenlane"]
    return {
        f"limit broken in {broken} of {runs}": broken <= validity.allowed_breaks(runs),
        f"{ratio:.2f}x less excess cost than the union bound ({lead}x)": ratio >= lead,
    }
