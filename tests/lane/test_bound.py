"""The parts of the lane's bound, against root finding, whole numbers and exact enumeration."""

import hashlib
import math
from fractions import Fraction
from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy.optimize import brentq
from scipy.stats import binom, chisquare

from greenlane.lane.accounts import Account, counted_wrong, net_charges, standing, walk_bound
from greenlane.lane.book import Book
from greenlane.lane.bound import (
    RATES,
    charge,
    mixture_bound,
    reserves,
    rules_out,
    walk_chance,
    walk_risk,
)
from greenlane.lane.planner import walk_length
from greenlane.lane.units import GIVEN_UP, STEPS, Batch, Round, Units, Walk, draw
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG

NO_CHARGES = np.zeros(len(RATES))


def units_of(amount):
    n = len(amount)
    return Units(
        of_row=np.arange(n),
        segment=np.zeros(n, int),
        keys=[()],
        amount=np.array(amount, float),
        forced=np.zeros(n, bool),
        features=pl.DataFrame({"score": np.zeros(n)}),
    )


def round_of(number, steps, drawn, share=1.0, **walk):
    shares = np.array([share])
    return Round(number=number, steps=np.array(steps), shares=shares, drawn=drawn, **walk)


def account_of(alpha, likeliest):
    return Account(
        key=(),
        alpha=alpha,
        walk_alpha=0,
        unit=1,
        reserves=tuple(reserves(alpha, likeliest)),
        charges=tuple(NO_CHARGES),
    )


def every_draw(steps):
    """Yield each set of drawn units that can happen, with its probability."""
    chance = np.array(steps) / STEPS
    for drawn in map(np.array, product([False, True], repeat=len(steps))):
        if probability := np.where(drawn, chance, 1 - chance).prod():
            yield drawn, probability


def verdicts_on(checked, wrong):
    return np.where(checked, np.where(wrong, WRONG, RIGHT), UNCHECKED)


@pytest.mark.parametrize("chance", [1 / STEPS, 0.01, 0.3, 0.9, 1 - 1 / STEPS])
def test_charge_makes_the_factor_fair_or_is_infinite(chance):
    for bet in [*RATES, 10.0, 12.0]:
        missed = (1 - chance) * math.exp(bet)
        expected = math.inf
        if missed < 1:
            expected = brentq(lambda c, m=missed: chance * math.exp(-c) + m - 1, 0, 60, xtol=1e-15)
        assert charge(np.array(bet), np.array(chance)) == pytest.approx(expected, rel=1e-6)


@pytest.mark.parametrize(
    ("bet", "chance", "expected"),
    [(0.5, 1, 0), (1e100, 1, 0), (0, 0.5, 0), (1e100, 0.5, math.inf), (0.1, 0, math.inf)],
)
def test_charge_at_the_edges(bet, chance, expected):
    assert charge(np.array(float(bet)), np.array(float(chance))) == expected


@pytest.mark.parametrize("alpha", [0.5, 0.05, 1e-9])
@pytest.mark.parametrize("likeliest", [1e-7, 0.02, 3])
def test_the_weights_sum_to_one(alpha, likeliest):
    weights = [math.exp(-each) / alpha for each in reserves(alpha, likeliest)]
    assert math.fsum(weights) == pytest.approx(1, rel=1e-12)
    assert min(weights) > 0


@pytest.mark.parametrize("dead", [0, 5, 23])
@pytest.mark.parametrize("size", [0.1, 30, 1e5])
def test_mixture_bound_is_where_the_mixture_reaches_one_over_alpha(size, dead):
    own = reserves(0.05, 0.05) / RATES + np.random.default_rng(1).normal(size, size / 3, len(RATES))
    own[:dead] = np.inf

    def excess(errors):
        return math.fsum(math.exp(r * (errors - b)) for r, b in zip(RATES, own, strict=True)) - 1

    root = brentq(excess, -1e7, own.min() + 1, xtol=1e-10, maxiter=500)
    assert root - 1e-7 <= mixture_bound(own) <= root + 1e-5
    assert rules_out(root + 1e-3 - own)
    assert not rules_out(root - 1e-3 - own)


def test_nothing_is_ruled_out_once_every_bet_is_lost():
    lost = np.full(len(RATES), np.inf)
    assert mixture_bound(lost) == np.inf
    assert not rules_out(1e300 - lost)


def test_the_martingale_has_mean_one_however_the_later_checks_are_chosen():
    """A pilot, a bet whose chances depend on it, then checks by someone who knows the truth."""
    amount, wrong = np.array([1, 0.2, 3, 0, 1.5]), np.array([1, 1, 1, 1, 0], bool)
    units, mean, pilot = units_of(amount), 0, [20_000, 9_000, 0, 0, 30_000]
    for first, p_first in every_draw(pilot):
        steps = np.where(first, STEPS, 50_000 if first[0] else 25_000)
        for second, p_second in every_draw(steps):
            third = second | (wrong & (np.arange(5) == second.sum() % 3))
            checked = third | (np.arange(5) == 2) & ~second[1]
            rounds = [
                round_of(1, pilot, first, 0),
                round_of(2, steps, second),
                round_of(3, third * STEPS, third, 0),
            ]
            batch = Batch(
                number=1, units=units, verdicts=verdicts_on(checked, wrong), rounds=rounds
            )
            charges = net_charges(batch, 0, 1, counted_wrong(batch.outcomes))
            mean += p_first * p_second * np.exp(RATES * (amount @ (wrong & ~checked) - charges))
    within_reach = (1 - 25_000 / STEPS) * np.exp(RATES * 3) < 1
    assert 0 < within_reach.sum() < len(RATES)
    assert mean[within_reach] == pytest.approx(1, rel=1e-10)
    assert np.all(mean[~within_reach] < 1)


def test_an_open_batch_is_never_counted_above_its_true_factors():
    """Whatever is drawn, wrong, unanswered or given up, the later batch's bound is no lower."""
    amount, chance, steps = np.array([1, 2.5]), 40_000 / STEPS, [40_000] * 2
    live, account = (1 - chance) * np.exp(RATES * 2.5) < 1, account_of(0.05, 0.3)
    later = Batch(
        number=2,
        units=units_of([1] * 400),
        verdicts=verdicts_on(np.arange(400) < 240, False),
        rounds=[round_of(2, [40_000] * 400, np.arange(400) < 240)],
    )
    missed = np.exp(RATES[live, None] * amount)
    cases = product(
        every_draw(steps), product([False, True], repeat=2), product(range(3), repeat=2)
    )
    for (drawn, _), wrong, said in cases:
        verdicts = np.choose(said, [verdicts_on(True, wrong), UNCHECKED, GIVEN_UP])
        rounds = [round_of(1, steps, drawn)]
        earlier = Batch(number=1, units=units_of(amount), verdicts=verdicts, rounds=rounds)
        book = Book(max_error=0.05, alpha=0.05, seed="", whole=False, open={1: earlier, 2: later})
        book.accounts[()] = account
        factors = np.where(drawn, (1 - (1 - chance) * missed) / chance, missed)
        start = np.exp(-np.array(account.reserves)[live]) * factors[:, list(wrong)].prod(axis=1)
        exact = brentq(lambda w, s=start: s @ np.exp(RATES[live] * w) - 1, -50, 200)
        bound = book.standings(later)[0].after.bound
        assert bound >= exact - 1e-6
        if all(s == 0 and (d or not w) for s, d, w in zip(said, drawn, wrong, strict=True)):
            assert bound == pytest.approx(exact)


def test_a_round_counts_once_a_later_one_has_bet_on_a_released_batch():
    drawn = np.arange(400) < 200

    def batch(number, errors):
        verdicts = verdicts_on(drawn, np.arange(400) < errors)
        rounds = [round_of(number, [STEPS // 2] * 400, drawn)]
        return Batch(number=number, units=units_of([1] * 400), verdicts=verdicts, rounds=rounds)

    def bound(errors, released):
        book = Book(max_error=0.5, alpha=0.05, seed="", accounts={(): account_of(0.05, 0.3)})
        book.open = {1: batch(1, 0), 2: batch(2, errors), 3: batch(3, 0)}
        for number in released:
            book.settle(book.open[number], [])
        return book.standings(book.open[1])[0].after.bound

    assert bound(20, released=[]) == bound(0, released=[])
    assert bound(20, released=[3]) > bound(0, released=[3]) + 20


@pytest.mark.parametrize("checker", ["plain", "volunteers", "gives up errors", "gives up any"])
@pytest.mark.parametrize("whole", [True, False])
def test_exact_chance_that_a_release_breaks_the_limit(checker, whole):
    """Units are alike, so the number of errors that are drawn is all that varies."""
    n, steps, alpha, max_error = 200, 30_000, 0.3, 0.0525
    units, account, worst = units_of([1] * n), account_of(alpha, 0.3), 0
    for errors in range(11, 36, 2):
        wrong, risk = np.arange(n) < errors, 0
        for found in range(errors + 1):
            drawn = (np.arange(n) < found) | (np.arange(n) >= 120)
            verdicts = verdicts_on(drawn, wrong)
            if checker == "volunteers":
                verdicts[found : min(found + 3, errors)] = WRONG
            elif checker == "gives up errors":
                verdicts[: min(found, 2)] = GIVEN_UP
            elif checker == "gives up any":
                verdicts[[errors - 1, 100, 101]] = GIVEN_UP
            rounds = [round_of(1, [steps] * n, drawn)]
            batch = Batch(number=1, units=units, verdicts=verdicts, rounds=rounds)
            now = standing(account, batch, 0, verdicts, NO_CHARGES, max_error, whole=whole)
            through = np.sum(wrong & (verdicts != WRONG))
            assert now.covered == (now.after.bound <= max_error * n)
            risk += binom.pmf(found, errors, steps / STEPS) * (through > now.after.bound)
        worst = max(worst, risk)
    assert alpha / 30 < worst <= alpha


@pytest.mark.parametrize(("most", "allowed"), [(0, 0), (3, 0), (2, 4), (60, 7), (400, 31)])
@pytest.mark.parametrize("chance", [Fraction(1, 20), Fraction(3, 5)])
def test_walk_risk_is_the_negative_binomial_tail(most, allowed, chance):
    trials = most + allowed + 1
    exact = sum(
        math.comb(trials, k) * chance**k * (1 - chance) ** (trials - k) for k in range(allowed + 1)
    )
    assert walk_risk(most, allowed, float(chance)) == pytest.approx(float(exact), rel=1e-9)


@pytest.mark.parametrize("alpha", [0.46, 0.046, 1e-5])
@pytest.mark.parametrize("most", [0, 2, 50, 100, 20_000])
def test_a_planned_walk_spends_its_alpha_and_no_more(most, alpha):
    allowed = walk_length(most, alpha)
    chance = walk_chance(most, allowed, alpha)
    assert 0 < chance <= 1
    assert 0.999 * alpha < binom.cdf(allowed, most + allowed + 1, chance) <= alpha


@pytest.mark.parametrize("checker", ["plain", "volunteers", "gives up"])
def test_the_walk_fails_exactly_as_often_as_it_says(checker):
    wrong, order = (
        np.array([1, 1, 0, 1, 1, 1, 0, 1, 1], bool),
        np.array([4, 0, 1, 8, 2, 6, 3, 5, 7]),
    )
    steps, walk, units = [STEPS] + [26_214] * 8, Walk(0, 3, 1), units_of([1] * 9)
    risk = 0
    for drawn, probability in every_draw(steps):
        verdicts = verdicts_on(drawn | (np.arange(9) == 1) & (checker == "volunteers"), wrong)
        if checker == "gives up":
            verdicts[drawn & np.isin(np.arange(9), [1, 4])] = GIVEN_UP
        rounds = [round_of(1, steps, drawn, walks=(walk,), order=order)]
        batch = Batch(number=1, units=units, verdicts=verdicts, rounds=rounds)
        most, after = walk_bound(batch, 0, verdicts)
        verdicts[after] = verdicts_on(True, wrong)[after]
        risk += probability * (np.sum(wrong & (verdicts == UNCHECKED)) > most)
    assert risk == pytest.approx(0.6**5 + 5 * 0.4 * 0.6**4)  # At most 1 drawn of the first 5.


def test_draws_follow_from_the_hash_in_whole_numbers():
    steps = np.r_[0, STEPS, np.random.default_rng(0).integers(0, STEPS, 3000)].astype(np.uint16)
    stream = hashlib.shake_128(b"a seed:7").digest(4 * len(steps))
    expected = [
        int.from_bytes(stream[4 * at : 4 * at + 4], "little") * STEPS < step * 2**32
        for at, step in enumerate(steps.tolist())
    ]
    assert draw("a seed", 7, steps).tolist() == expected
    assert expected[:2] == [False, True]


def test_draws_have_their_chance_and_are_independent_across_units_rounds_and_seeds():
    steps = np.full(100_001, STEPS // 5, np.uint16)
    own, next_round, other_seed = draw("1", 1, steps), draw("1", 2, steps), draw("2", 1, steps)
    pattern = 8 * own[:-1:2] + 4 * own[1::2] + 2 * next_round[:-1:2] + other_seed[:-1:2]
    expected = [50_000 * math.prod(each) for each in product([0.8, 0.2], repeat=4)]
    assert chisquare(np.bincount(pattern), expected).pvalue > 0.001
