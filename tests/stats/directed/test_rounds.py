"""The package as `sample` and `fit` use it: count a pool, draw rounds, read them and prove."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pytest

from greenlane.errors import InputError
from greenlane.stats.directed import (
    Campaign,
    Census,
    DrawnChecks,
    Pool,
    chances,
    next_places,
    priorities,
    prove_pool,
    read_tickets,
    rows_at,
    shortlist,
    split_size,
    usual_total,
    write_tickets,
)
from greenlane.stats.directed.order import Queues
from greenlane.stats.scales import Axis
from greenlane.stats.tally import UNCHECKED

ROWS, LIMIT = 2000, 0.1
POSITION = np.arange(ROWS)
SMOOTH = 1 - POSITION / ROWS
TIED = -(POSITION // 250).astype(float)
RISING = (np.random.default_rng(0).random(ROWS) > 0.6 * (POSITION / ROWS) ** 3).astype(int)


def just_over(extra: np.ndarray | int = 0) -> np.ndarray:
    """Return verdicts with 1 + `extra` errors too many among the top rows, however many."""
    errors = np.maximum.accumulate((POSITION + 1) // 10 + 1 + extra)
    return (np.diff(errors, prepend=0) == 0).astype(int)


class Round(NamedTuple):
    rows: np.ndarray
    tickets: list[str]


def counted(rank: np.ndarray, key: np.ndarray, batches: int = 1) -> Pool:
    census = Census(Axis("raw"))
    for batch in np.array_split(np.arange(len(rank)), batches):
        census.add(rank[batch], key[batch])
    return census.pool()


def draw_round(
    rank: np.ndarray,
    size: int,
    checks: DrawnChecks | None = None,
    *,
    max_error: float | None = None,
    seed: int = 0,
    key: np.ndarray | None = None,
) -> Round:
    """Draw a round from a pool in memory."""
    key = np.arange(len(rank)) if key is None else key
    pool = counted(rank, key)
    if checks is None:
        total = min(usual_total(size, max_error, 0.05, 1), len(rank))
        plan = {"seed": seed, "total": total, "aimed": max_error is not None, "sizes": pool.sizes}
        checks = DrawnChecks.none(Campaign(fingerprint=pool.fingerprint, **plan))
    slices, places = next_places(checks, size, max_error, 0.05)
    return Round(
        rows_at(pool, rank, priorities(checks.campaign, key), slices, places),
        write_tickets(checks.campaign, slices, places, pool.edges[slices]),
    )


def rounds(
    rank: np.ndarray,
    right: np.ndarray,
    seed: int,
    *,
    count: int = 3,
    size: int = 60,
    aim: float | None = LIMIT,
    checker: Callable[[np.ndarray], np.ndarray] = lambda verdict: verdict,
) -> Iterator[DrawnChecks]:
    tickets, verdicts, checks = [], [], None
    for turn in range(count):
        draw = draw_round(rank, size, checks, max_error=aim, seed=seed + turn)
        tickets += draw.tickets
        verdicts += checker(right[draw.rows]).tolist()
        checks = read_tickets(tickets, np.array(verdicts))
        yield checks


def proved(checks: DrawnChecks, alpha: float = 0.05) -> list[float]:
    proof = prove_pool(checks, LIMIT, alpha)
    return proof.edges[proof.proved].tolist()


def skips_the_wrong(verdict: np.ndarray) -> np.ndarray:
    return np.where(verdict == 1, 1, UNCHECKED)


def stops_at_the_third_error(verdict: np.ndarray) -> np.ndarray:
    return np.where(np.cumsum(verdict == 0) < 3, verdict, UNCHECKED)


HARD_CASES = {
    "flat": (SMOOTH, just_over(), {}),
    "wavy": (SMOOTH, just_over(-np.round(8 * np.sin(POSITION / 150) ** 4).astype(int)), {}),
    "bad top": (SMOOTH, np.r_[np.zeros(20, int), np.ones(179, int), just_over()[199:]], {}),
    "good top": (SMOOTH, np.r_[np.ones(630, int), np.zeros(70, int), just_over()[700:]], {}),
    "ties": (TIED, just_over(), {}),
    "many rounds": (SMOOTH, just_over(), {"count": 6, "size": 30}),
    "another limit": (SMOOTH, just_over(), {"aim": 0.2}),
    "no limit": (SMOOTH, just_over(), {"aim": None}),
    "skipped rows": (SMOOTH, just_over(), {"checker": skips_the_wrong}),
    "half done": (SMOOTH, just_over(), {"checker": stops_at_the_third_error}),
}


@pytest.mark.parametrize("case", HARD_CASES)
def test_promise_holds_for_a_user_who_fits_after_every_round(case: str) -> None:
    # At a large alpha, few trials are enough to show an excess.
    (rank, right, settings), trials, alpha = HARD_CASES[case], 120, 0.3

    def breaks(checks: DrawnChecks) -> bool:
        accepted = (right[rank >= edge] for edge in proved(checks, alpha))
        return any(10 * (rows == 0).sum() > len(rows) for rows in accepted)

    broken = [any(map(breaks, rounds(rank, right, seed, **settings))) for seed in range(trials)]
    assert np.mean(broken) <= alpha + 3 * np.sqrt(alpha * (1 - alpha) / trials)


@pytest.mark.parametrize("rank", [SMOOTH, TIED])
def test_most_of_a_safe_top_is_proved(rank: np.ndarray) -> None:
    possible = np.flatnonzero(np.cumsum(1 - RISING) <= LIMIT * (POSITION + 1))[-1]
    edges = [proved([*rounds(rank, RISING, seed)][-1]) for seed in range(30)]
    assert np.mean([(rank >= min(some, default=np.inf)).sum() for some in edges]) > 0.7 * possible


def test_later_rounds_leave_a_hopeless_bottom_alone() -> None:
    *_, checks = rounds(SMOOTH, (POSITION < 700).astype(int), 0)
    assert np.mean(checks.edge[120:] >= 0.6) > 0.9


def test_each_queue_is_a_uniform_sample() -> None:
    counts, trials = [], 1000
    for seed in range(trials):
        campaign = Campaign(fingerprint=0, seed=seed, total=1, aimed=False, sizes=(20, 30, 50))
        queues = Queues.of(campaign, 40)
        counts.append(np.sum(queues.members[-1] // queues.times.shape[1] == 0))
    variance = 40 * 0.2 * 0.8 * 60 / 99  # Hypergeometric: 40 of 100 rows, 20 of them in the slice.
    assert np.mean(counts) == pytest.approx(8, abs=4 * np.sqrt(variance / trials))
    assert np.var(counts) == pytest.approx(variance, rel=4 * np.sqrt(2 / trials))


def test_sorting_repeating_and_deleting_blank_rows_change_nothing() -> None:
    draw = draw_round(SMOOTH, 400, seed=1)
    verdict = np.where(np.arange(400) < 300, RISING[draw.rows], UNCHECKED)
    tickets, kept = np.array(draw.tickets), np.random.default_rng(0).permutation(600) % 300
    expected = proved(read_tickets(draw.tickets, verdict))
    found = proved(read_tickets(tickets[kept].tolist(), verdict[kept]))
    assert found
    assert found == [edge for edge in expected if edge in found]
    assert min(found) == min(expected)


def test_hiding_errors_or_a_round_proves_no_more() -> None:
    *_, checks = rounds(SMOOTH, RISING, 2)
    for kept in (checks.verdict == 1, np.arange(180) // 60 != 0, np.arange(180) // 60 != 1):
        parts = {
            name: getattr(checks, name)[kept] for name in ("slice", "place", "edge", "verdict")
        }
        assert set(proved(replace(checks, **parts))) <= set(proved(checks))


def test_rows_left_out_are_drawn_again_and_checked_rows_are_not() -> None:
    first = draw_round(SMOOTH, 100)
    checks = read_tickets(first.tickets[10:], RISING[first.rows[10:]])
    assert prove_pool(checks, LIMIT, 0.05).missing > 0
    again = set(draw_round(SMOOTH, 50, checks, seed=9).rows)
    assert again & set(first.rows) == set(first.rows[:10])


@pytest.mark.parametrize("rows", [1, 7, 130])
def test_checking_a_whole_pool_settles_it(rows: int) -> None:
    right = (np.arange(rows) % 10 != 9).astype(int)
    *_, checks = rounds(SMOOTH[:rows], right, 0, count=4, size=50)
    assert len(checks.place) == rows
    assert prove_pool(checks, LIMIT, 0.05).proved.all()


def test_keys_let_the_pool_be_reordered() -> None:
    checks, order = next(rounds(TIED, RISING, 0)), np.random.default_rng(0).permutation(ROWS)
    moved = draw_round(TIED[order], 50, checks, max_error=LIMIT, key=order)
    assert order[moved.rows].tolist() == draw_round(TIED, 50, checks, max_error=LIMIT).rows.tolist()
    assert counted(TIED[order], order).fingerprint == checks.campaign.fingerprint
    assert counted(TIED[order], POSITION).fingerprint != checks.campaign.fingerprint
    with pytest.raises(InputError, match="same id"):
        draw_round(TIED, 50, key=POSITION // 2)


@pytest.mark.parametrize("rows", [2000, 120_000], ids=["exact", "on the grid"])
def test_batches_give_the_same_pool_and_their_shortlists_the_same_rows(rows: int) -> None:
    rank, key = np.random.default_rng(0).normal(size=rows), np.arange(rows)
    pool, batched = counted(rank, key), counted(rank, key, batches=7)
    assert (batched.sizes, batched.fingerprint) == (pool.sizes, pool.fingerprint)
    assert batched.edges.tolist() == pool.edges.tolist()
    assert np.cumsum(pool.sizes).tolist() == [np.sum(rank >= edge) for edge in pool.edges]

    whole = draw_round(rank, 200)
    checks = read_tickets(whole.tickets, np.ones(200, int))
    priority, wanted = priorities(checks.campaign, key), (checks.slice, checks.place)
    batches = np.array_split(key, 7)
    kept = np.concatenate([b[shortlist(pool, rank[b], priority[b], *wanted)] for b in batches])
    assert kept[rows_at(pool, rank[kept], priority[kept], *wanted)].tolist() == whole.rows.tolist()


def test_mixed_tickets_are_refused() -> None:
    one, other = (draw_round(SMOOTH, 5, seed=seed).tickets[0] for seed in (0, 1))
    with pytest.raises(InputError, match="2 separate draws"):
        read_tickets([one, other], np.ones(2, int))


def test_a_seed_always_gives_the_same_tickets_and_order() -> None:
    # Worksheets outlive releases: a change here needs a new ticket version.
    draw = draw_round(SMOOTH, 4)
    assert draw.rows.tolist() == [815, 1193, 1281, 568]
    assert draw.tickets[0] == "gl1_139865fc_0_4_0_20x100_40_0_3fe2e5604189374c_b579c3b3"


def test_weights_undo_the_aiming() -> None:
    estimates, plain = [], []
    for seed in range(60):
        *_, checks = rounds(SMOOTH, RISING, seed, size=150)
        estimates.append(np.sum((checks.verdict == 0) / chances(checks)) / ROWS)
        plain.append(np.mean(checks.verdict == 0))
    tolerance = 4 * np.std(estimates) / np.sqrt(len(estimates))
    assert np.sum(1 / chances(checks)) == pytest.approx(ROWS)
    assert np.mean(estimates) == pytest.approx(1 - RISING.mean(), abs=tolerance)
    assert np.mean(plain) < 1 - RISING.mean() - tolerance


def test_segments_share_a_round_equally_up_to_their_size() -> None:
    assert split_size(101, np.array([5000, 10, 0, 300])).tolist() == [46, 10, 0, 45]
    assert split_size(100, np.array([3, 4])).tolist() == [3, 4]
