"""What a lane will cost at some volumes, found by running one on rows like the user's."""

from collections.abc import Callable

import numpy as np
import polars as pl
from scipy.special import ndtri

from greenlane.checks.checks import Checks
from greenlane.errors import InputError
from greenlane.record import reason
from greenlane.results.plan import PlanFindings, Volume
from greenlane.stats.tally import RIGHT, UNCHECKED
from greenlane.tasks.lane.task import Lane
from greenlane.tasks.plan.price import Price, explained

Population = Callable[[np.random.Generator, int], pl.DataFrame]
AUROC = 0.85  # Of a score that is not known.
_BATCHES, _MOST_BATCHES, _MOST_ROWS = 20, 40, 200_000  # The last two are simulated, at most.
_RUNS = 3


def like_checks(checks: Checks) -> Population:
    rows = checks.rows
    known = np.flatnonzero(rows.verdict != UNCHECKED)
    if not len(known):
        raise InputError(f"No row of {rows.table.name} is checked. Give `accuracy` in its place.")
    mass = np.ones(len(rows.rank))
    for factor in (rows.count, rows.weight):
        mass = mass if factor is None else mass * factor
    segment = np.zeros(len(mass), int) if rows.segment is None else rows.segment
    frame = pl.DataFrame({"score": rows.rank, "right": rows.verdict == RIGHT, "segment": segment})
    return lambda rng, size: frame[rng.choice(known, size, p=mass[known] / mass[known].sum())]


def binormal(accuracy: float) -> Population:
    def draw(rng: np.random.Generator, size: int) -> pl.DataFrame:
        right = rng.random(size) < accuracy
        score = rng.normal(np.sqrt(2) * ndtri(AUROC) * right)
        return pl.DataFrame({"score": score, "right": right, "segment": np.zeros(size, int)})

    return draw


def for_lane(
    population: Population,
    checks: Checks | None,
    *,
    rows: int,
    batch_rows: int | None,
    max_error: float,
    level: float,
    price: Price,
    rng: np.random.Generator,
) -> PlanFindings:
    batch_rows = min(batch_rows or -(-rows // _BATCHES), rows)
    by = "segment" if checks and checks.segments > 1 else None

    def share(total: int) -> float:
        size = min(batch_rows, total, _MOST_ROWS // (1 if batch_rows >= total else 4))
        batches = min(round(total / min(batch_rows, total)), _MOST_BATCHES, _MOST_ROWS // size)
        lane = Lane(
            max_error=max_error,
            confidence_level=level,
            expected_rows=size if batches == 1 else total,
            id="line",
            by=by,
            scale="raw",
            seed=int(rng.integers(2**31)),
        )
        shares = [
            lane.run(batch, lambda drawn: drawn["right"])["checked"].to_numpy().mean()
            for turn in range(batches)
            for batch in [population(rng, size).with_row_index("line", turn * size)]
        ]
        # What lies beyond the simulation is checked like its later half.
        simulated = min(size * batches / total, 1)
        return float(
            simulated * np.mean(shares) + (1 - simulated) * np.mean(shares[batches // 2 :])
        )

    own = float(np.median([share(rows) for _ in range(_RUNS)]))
    shares = {max(rows // 10, 1): share(max(rows // 10, 1)), rows: own, 10 * rows: share(10 * rows)}
    needed = round(own * rows)
    source = reason("lane_like_checks") if checks else reason("lane_binormal", auroc=AUROC)
    return PlanFindings(
        question="lane",
        reasons=explained(
            [reason("lane", rows=rows, batch=batch_rows, checks=needed, share=own)],
            [source, reason("lane_simulated", runs=_RUNS), *price.arithmetic(needed)],
            [*(checks.notes if checks else ()), reason("lane_projection")],
        ),
        **price.of(needed),
        **price.of(None, "_textbook"),
        confidence_level=level,
        max_error=max_error,
        volumes=tuple(
            Volume(rows=total, share=part, **price.of(round(part * total)))
            for total, part in shares.items()
        ),
        columns=checks.rows.columns if checks else None,
        unit="cluster" if checks and checks.rows.size is not None else "row",
    )
