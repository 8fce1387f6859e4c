"""The lane's promise in seeded simulations, where the truth about every row is known.

The confidence level is low, so that a few dozen lanes show both sides: the promise is broken no
more often than it may be, and what is let through comes close to the limit.
"""

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import binom, sem

from greenlane import InputError, Lane
from greenlane.lane.book import Book
from greenlane.lane.units import GIVEN_UP, Batch, Round, Units
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG

ALPHA, LIMIT = 0.3, 0.1


class Office:
    """Works a `Book`, and counts what truly leaves it wrong."""

    def __init__(self, seed, **terms):
        self.rng = np.random.default_rng(seed)
        self.book = Book(max_error=LIMIT, alpha=ALPHA, seed=str(seed), **terms)
        self.batches, self.wrong = {}, {}
        self.through, self.total = Counter(), Counter()
        self.broken, self.closest = False, 0.0

    def add(self, n, *, level=-1.9, slope=1.2, segment=None, amount=None, forced=0.0):
        score, number = self.rng.normal(size=n), len(self.batches) + 1
        names, codes = np.unique(np.zeros(n, int) if segment is None else segment, False, True)
        features = {"score": score}
        if segment is not None:
            features["category"] = segment.astype(str)
        units = Units(
            of_row=np.arange(n),
            segment=codes,
            keys=[(str(name),) for name in names],
            amount=np.ones(n) if amount is None else amount,
            forced=self.rng.random(n) < forced,
            features=pl.DataFrame(features),
        )
        batch = Batch(number=number, units=units, verdicts=np.full(n, UNCHECKED, np.int8))
        self.batches[number] = batch
        self.wrong[number] = self.rng.random(n) < expit(level - slope * score)
        self.book.admit(batch, self.book.new_accounts(units))
        self.book.next_rounds()
        return batch

    def answer(self, batch, rows):
        batch.verdicts[rows] = np.where(self.wrong[batch.number], WRONG, RIGHT)[rows]

    def check(self, verdicts=answer, skipped=lambda batch: False):
        """Give verdicts until none is asked for, other than on `skipped` rows."""
        self.book.next_rounds()
        while due := [
            x for x in self.book.open.values() if (x.pending & ~np.array(skipped(x))).any()
        ]:
            for batch in due:
                verdicts(self, batch, batch.pending & ~np.array(skipped(batch)))
            self.book.next_rounds()

    def release(self, only=None):
        for batch, accounts in self.book.releasable(only):
            self.book.learn(batch)
            through = self.wrong[batch.number] & (batch.verdicts != WRONG)
            for own, account in zip(batch.units.members, accounts, strict=True):
                self.through[account.key] += batch.units.amount[own] @ through[own]
                caught = np.isin(batch.verdicts[own], [WRONG, GIVEN_UP]) & (not self.book.whole)
                self.total[account.key] += batch.units.amount[own] @ ~caught
                self.judge(account)
                assert account.bound <= LIMIT * account.total + 1e-6

    def judge(self, account):
        """The stated bound is within the limit, so to pass it is the stricter event."""
        through = self.through[account.key]
        self.broken |= through > account.bound * account.unit + 1e-6
        self.closest = max(self.closest, through / self.total[account.key] / LIMIT)

    def work(self, n, verdicts=answer, **rows):
        batch = self.add(n, **rows)
        self.check(verdicts)
        self.release()
        return batch

    def result(self):
        verdicts = np.concatenate([each.verdicts for each in self.batches.values()])
        held = sum(len(each.verdicts) for each in self.book.open.values())
        surplus = sum(x.charges[-1] * x.unit for x in self.book.accounts.values())
        surplus -= self.through.total()
        checked = np.mean(verdicts != UNCHECKED)
        return Run(self.broken, self.closest, checked, held / len(verdicts), surplus)


@dataclass
class Run:
    broken: bool
    closest: float  # The highest share of errors at any release, as a part of the limit.
    checked: float
    held: float = 0.0
    surplus: float = 0.0  # The smallest bet's charges, less the errors that were let through.


def assert_promise(runs, *, closest, checked, held=0.0):
    assert sum(each.broken for each in runs) <= binom.isf(0.005, len(runs), ALPHA)
    # A mixture fails far less often than it may, so a bias could hide in that count. But by
    # Jensen's inequality the charges are on average no less than the errors, and here nearly equal.
    surplus = [each.surplus for each in runs]
    assert np.mean(surplus) >= -3.5 * sem(surplus)
    assert np.median([each.closest for each in runs]) > closest
    assert np.mean([each.checked for each in runs]) < checked
    assert np.mean([each.held for each in runs]) <= held


def steady(seed):
    office = Office(seed)
    for _ in range(5):
        office.work(2000)
    return office.result()


def small_uneven_batches(seed):
    office = Office(seed)
    for n in (3, 60, 1, 400, 15, 900, 7, 120):
        office.work(n, forced=0.02)
    return office.result()


def drift(seed):
    """Once the lane trusts the scores, the errors move to the rows that look safest."""
    office = Office(seed)
    for level, slope in [(-2.6, 1.5)] * 2 + [(-1.8, -1.5), (-1.6, 0), (-1.8, 1.5)]:
        office.work(2000, level=level, slope=slope)
    return office.result()


def errors_that_follow_the_draws(seed):
    """A batch may depend on the past: it is worse whenever the lane has been lucky."""
    office = Office(seed)
    for _ in range(5):
        office.work(2000, level=-1.4 if office.closest > 0.8 else -1.9, slope=0.3)
    return office.result()


def segments(seed):
    """One is worse than the others, and two turn up late."""
    office = Office(seed, segmented=True)
    for kinds in (2, 2, 3, 4):
        segment = office.rng.integers(kinds, size=3000)
        office.work(3000, segment=segment, level=np.where(segment == 1, -1.2, -1.9))
    return office.result()


def amounts(seed):
    """Large amounts are more often wrong, and all grow after the typical one is fixed."""
    office = Office(seed, whole=False)
    for scale in (10, 10, 40, 40):
        size = office.rng.normal(size=3000)
        office.work(3000, amount=scale * np.exp(size), level=-2.1 + 0.4 * size)
    return office.result()


def luckiest_batch_first(seed):
    """Batches that found the most errors are left open for as long as possible."""
    office = Office(seed)
    office.work(2000)
    batches = [office.add(2000) for _ in range(4)]
    office.check()
    for batch in sorted(batches, key=lambda each: np.sum(each.verdicts == WRONG)):
        office.release([batch.number])
        office.check()
    office.release()
    return office.result()


def skipped_errors(seed):
    """Checkers leave drawn errors of one batch unanswered while later ones go out."""
    office = Office(seed)
    office.work(2000)
    slow = office.add(2000)
    for _ in range(3):
        office.add(2000)
        office.check(skipped=lambda each: office.wrong[each.number] & (each is slow))
        office.release()
    office.check()
    office.release()
    return office.result()


def knowing_checkers(office, batch, rows):
    """They give up some drawn errors, and volunteer some undrawn ones or give those up too."""
    wrong, luck = office.wrong[batch.number], office.rng.random(len(rows))
    unseen = ~batch.drawn & (batch.verdicts == UNCHECKED)
    office.answer(batch, rows | unseen & wrong & (luck < 0.1))
    batch.verdicts[rows & wrong & (luck < 0.08) | unseen & (luck > 0.998)] = GIVEN_UP


def given_up_and_volunteered(seed):
    office = Office(seed)
    for _ in range(4):
        office.work(2000, knowing_checkers)
    return office.result()


def changed_before_release(seed):
    """Errors are first passed and good rows failed. Later rounds are drawn on those verdicts."""

    def hasty(office, batch, rows):
        office.answer(batch, rows)
        batch.verdicts[rows & (office.rng.random(len(rows)) < 0.5)] = RIGHT
        batch.verdicts[office.rng.random(len(rows)) < 0.005] = WRONG

    office = Office(seed)
    for _ in range(4):
        batch = office.add(2000)
        office.check(hasty)
        batch.verdicts[~batch.drawn] = UNCHECKED
        office.answer(batch, batch.drawn)
        office.check()
        office.release()
    return office.result()


def changed_after_release(seed):
    """Half of a batch's drawn errors are passed, and that is only admitted after its release."""

    def lenient(office, batch, rows):
        office.answer(batch, rows)
        batch.verdicts[rows & (office.rng.random(len(rows)) < 0.5)] = RIGHT

    office = Office(seed)
    office.work(2000)
    batch = office.work(2000, lenient)
    passed = office.wrong[batch.number] & (batch.verdicts == RIGHT)
    office.broken, office.closest = False, 0.0  # Nothing is promised while verdicts are false.
    for account in office.book.amend(
        batch, batch.verdicts, np.where(passed, GIVEN_UP, batch.verdicts)
    ):
        office.judge(account)
    for _ in range(2):
        office.work(2000)
    return office.result()


def pool(seed):
    office = Office(seed, expected_rows=2000)
    assert any(each.walks for each in office.work(2000, forced=0.02).rounds)
    return office.result()


def pool_with_misleading_scores(seed):
    office = Office(seed, expected_rows=2000)
    office.work(2000, knowing_checkers, level=-1.7, slope=-0.3)
    return office.result()


def pool_in_segments_and_then_more(seed):
    office = Office(seed, expected_rows=3000, segmented=True)
    first = office.work(3000, segment=np.arange(3000) % 3)
    second = office.work(1000, segment=np.arange(1000) % 4)
    assert [len(each.walks) for each in first.rounds[:2]] == [0, 3]  # A pilot comes first.
    assert not any(each.walks for each in first.rounds[2:] + second.rounds)
    return office.result()


def documents_through_a_ledger(seed):
    """A document's fields tend to be wrong together, and each has a score of its own."""
    rng, run = np.random.default_rng(seed), Run(False, 0.0, 0.0)
    lane = Lane(max_error=LIMIT, confidence_level=1 - ALPHA, unit="cluster", id="id", seed=seed)
    document = np.repeat(np.arange(2400), rng.integers(1, 5, 2400))
    score = rng.normal(size=2400)[document] + rng.normal(0, 0.5, len(document))
    wrong, through = rng.random(len(score)) < expit(-2.8 - 1.2 * score), 0
    rows = pl.DataFrame({"id": np.arange(len(score)), "document": document, "score": score})
    for end in (800, 1600, 2400):
        batch = rows.filter((document >= end - 800) & (document < end))
        done = lane.run(batch, knowing(wrong))
        assert done.group_by("document").agg(pl.col("checked").n_unique())["checked"].max() == 1
        through += done.filter(let_through(done, wrong))["document"].n_unique()
        run.broken |= through / end > lane.status().bound + 1e-9
        run.closest = max(run.closest, through / end / LIMIT)
        run.checked += done["checked"].mean() / 3
    assert not lane.verify().faults
    return run


@pytest.mark.parametrize(
    ("lane", "lanes", "closest", "checked"),
    [
        (steady, 80, 0.6, 0.5),
        (small_uneven_batches, 50, 0.4, 0.7),
        (drift, 60, 0.6, 0.6),
        (errors_that_follow_the_draws, 60, 0.7, 0.55),
        (segments, 40, 0.6, 0.65),
        (amounts, 60, 0.5, 0.4),
        (luckiest_batch_first, 60, 0.6, 0.5),
        (skipped_errors, 50, 0.6, 0.5),
        (changed_before_release, 60, 0.6, 0.5),
        (changed_after_release, 60, 0.7, 0.55),
        (pool, 200, 0.8, 0.4),
        (pool_in_segments_and_then_more, 50, 0.8, 0.7),
        (documents_through_a_ledger, 15, 0.5, 0.65),
    ],
)
def test_the_promise_holds_and_is_not_vacuous(lane, lanes, closest, checked):
    assert_promise([lane(seed) for seed in range(lanes)], closest=closest, checked=checked)


@pytest.mark.parametrize("lane", [given_up_and_volunteered, pool_with_misleading_scores])
def test_checkers_who_know_the_truth_and_the_draws_cannot_break_it(lane):
    assert_promise([lane(seed) for seed in range(80)], closest=0.55, checked=0.7, held=0.05)


def test_the_walk_uses_all_of_its_alpha():
    """With errors to spare the walk is exact, so too few failures would be a fault as well."""
    broken = 0
    for seed in range(400):
        office = Office(seed, expected_rows=400)
        office.work(400, level=-0.8, slope=0)
        broken += office.broken
    assert binom.ppf(0.001, 400, 0.92 * ALPHA) <= broken <= binom.isf(0.001, 400, ALPHA)


def test_segments_share_alpha_however_many_turn_up():
    office = Office(0, segmented=True)
    for kinds in (2, 3, 3, 10, 11, 60):
        office.work(120, segment=np.arange(120) % kinds)
    risks = [
        np.exp(-np.array(x.reserves)).sum() + x.walk_alpha for x in office.book.accounts.values()
    ]
    assert len(risks) == 60
    assert 0.75 * ALPHA < sum(risks) < ALPHA


def test_a_clean_run_cannot_pay_for_a_bad_week():
    office = Office(0)
    for _ in range(4):
        office.work(20_000, level=-50)
    (account,) = office.book.accounts.values()
    assert LIMIT * account.total - account.bound > 1000
    for _ in range(40):
        office.work(100, level=50)
    assert office.through.total() <= 150 + LIMIT * 4000


def test_forfeited_allowance_is_not_spent_by_the_release_that_needs_no_chance():
    office = Office(0)
    for _ in range(4):
        office.work(20_000, level=-50)
    nothing = {"steps": np.zeros(100, int), "shares": np.zeros(1), "drawn": np.zeros(100, bool)}
    for _ in range(10):
        batch = office.add(100, level=50)
        batch.rounds[:] = [Round(number=office.book.rounds, **nothing)]
        office.release()
    assert 0 < office.through.total() <= 150 + LIMIT * 1000


# Single cases, through the public interface.


def rows_from(start, n, **columns):
    score = np.random.default_rng(start).random(n)
    return pl.DataFrame({"id": np.arange(start, start + n), "score": score, **columns})


def knowing(wrong):
    return lambda rows: ~wrong[rows["id"].to_numpy()]


def let_through(done, wrong):
    return wrong[done["id"].to_numpy()] & ~done["checked"].to_numpy()


def tell(lane, ids, correct):
    lane.record(pl.DataFrame({"id": ids, "correct": np.broadcast_to(correct, len(ids)).copy()}))


def check_all(lane, wrong, skipped=()):
    while len(ids := np.setdiff1d(lane.to_check()["id"], skipped)):
        tell(lane, ids, ~wrong[ids])


def lane_with_a_clean_start(amount=None):
    """Return a lane that has released rows 0 to 5,999, and the truth about 10,000."""
    lane = Lane(max_error=0.02, id="id", seed=1, **({"amount": "amount"} if amount else {}))
    wrong = np.zeros(10_000, bool)
    for start in (0, 2000, 4000):
        lane.run(rows_from(start, 2000, amount=amount), knowing(wrong))
    return lane, wrong


def test_reopening_adding_again_and_changing_verdicts_never_redraw(tmp_path):
    with Lane(tmp_path / "lane", max_error=0.02, id="id", seed=1) as lane:
        lane.add(rows_from(0, 2000))
        drawn = lane.to_check()["id"].sort()
    with Lane(tmp_path / "lane") as lane:
        lane.add(rows_from(0, 2000).reverse())
        for verdict in ("no", "cannot tell", "yes", "undo"):
            tell(lane, drawn[:5], verdict)
        with pytest.raises(InputError, match="Nothing was released"):
            lane.release()
        assert 5 < len(drawn) < 2000
        assert lane.to_check()["id"].sort().equals(drawn)


def test_a_release_does_not_keep_resting_on_verdicts_of_an_open_batch_that_were_changed():
    lane, wrong = lane_with_a_clean_start()
    wrong[8000:] = np.arange(2000) % 3 == 0
    lane.add(rows_from(6000, 2000))
    drawn = lane.to_check()["id"].to_numpy()
    lane.add(rows_from(8000, 2000))
    tell(lane, mistaken := np.setdiff1d(np.arange(6000, 8000), drawn), False)
    check_all(lane, wrong, skipped=drawn[:1])
    done = []
    with suppress(InputError):
        done.append(lane.release())
    tell(lane, mistaken, True)
    check_all(lane, wrong)
    done.append(lane.release())
    assert let_through(pl.concat(done), wrong).sum() / 10_000 <= lane.status().bound


@pytest.mark.parametrize("seed", range(2))
def test_later_batches_make_room_for_one_that_given_up_rows_hold(seed):
    lane = Lane(max_error=0.02, id="id", seed=seed)
    wrong = np.random.default_rng(seed).random(10_000) < 0.05
    lane.add(rows_from(0, 200))
    tell(lane, np.arange(20), "cannot tell")
    check_all(lane, wrong)
    released = set()
    for start in range(500, 10_000, 500):  # They are allowed 190 errors between them.
        lane.add(rows_from(start, 500))
        check_all(lane, wrong)
        with suppress(InputError):
            released.update(lane.release()["id"])
    assert 0 in released


def test_a_document_that_comes_in_pieces_is_not_counted_as_several():
    lane = Lane(max_error=LIMIT, id="id", unit="cluster", seed=1)
    wrong, spoilt = np.random.default_rng(1).random(10_000) < 0.06, np.zeros(2000, bool)
    for start in range(0, 10_000, 2000):
        try:
            done = lane.run(rows_from(start, 2000, document=np.arange(2000)), knowing(wrong))
        except InputError:  # To refuse the later pieces keeps the promise too.
            break
        spoilt |= let_through(done, wrong)
    assert 0 < spoilt.mean() <= LIMIT


def test_a_misread_amount_that_was_caught_earns_no_allowance():
    lane, wrong = lane_with_a_clean_start(amount=100.0)
    wrong[6000:8000] = np.arange(2000) % 3 == 0
    done = lane.run(rows_from(6000, 2000, amount=np.r_[1e8, [100.0] * 1999]), knowing(wrong))
    assert done["checked"][0]
    assert let_through(done, wrong).sum() / 8000 <= 0.02


def test_an_amount_of_zero_does_not_have_everything_checked():
    lane, wrong = lane_with_a_clean_start(amount=100.0)
    done = lane.run(rows_from(6000, 2000, amount=np.r_[0, [100.0] * 1999]), knowing(wrong))
    assert done["checked"].mean() < 0.3


def test_run_finishes_a_batch_while_an_earlier_one_is_ready_but_not_released():
    lane, wrong = Lane(max_error=0.02, id="id", seed=1), np.zeros(5500, bool)
    wrong[5000::20] = True
    lane.add(rows_from(0, 5000))
    check_all(lane, wrong)
    assert lane.run(rows_from(5000, 500), knowing(wrong)).height == 500


def test_verify_agrees_when_one_table_changes_a_released_batch_and_answers_an_open_one():
    lane, wrong = lane_with_a_clean_start()
    lane.add(rows_from(6000, 200))
    slow = lane.to_check()["id"].max()
    lane.add(rows_from(8000, 2000))
    tell(lane, np.arange(8000, 9500), True)
    check_all(lane, wrong, skipped=[slow])
    checked = lane.release(5).filter("checked")["id"]
    tell(lane, [*checked[:20], slow], [False] * 20 + [True])
    assert lane.verify().faults == ()
