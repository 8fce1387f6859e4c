"""Each kind of limit holds where it is hardest, and is worth having. True risks are known."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from scipy.stats import binom

import greenlane

RISK, SIZE = pl.col("risk"), pl.col("total")
ACCEPT, REJECT = pl.col("decision") == "accept", pl.col("decision") == "reject"
BROKEN = {
    "all": ({"max_error": 0.05, "of": "all"}, (RISK * ACCEPT).mean() > 0.05),
    "recall": ({"min_recall": 0.8}, (RISK * ACCEPT).sum() > 0.2 * RISK.sum()),
    "precision": ({"min_precision": 0.8}, (RISK * REJECT).sum() < 0.8 * REJECT.sum()),
    "amount": (
        {"max_error": 0.1, "amount": "total"},
        (RISK * SIZE * ACCEPT).sum() > 0.1 * (SIZE * ACCEPT).sum(),
    ),
    "recall of money": (
        {"min_recall": 0.7, "amount": "total"},
        (RISK * SIZE * ACCEPT).sum() > 0.3 * (RISK * SIZE).sum(),
    ),
}
BROKEN["three at once"] = (
    {"max_error": 0.05, "of": "all", "min_recall": 0.8, "min_precision": 0.8},
    BROKEN["all"][1] | BROKEN["recall"][1] | BROKEN["precision"][1],
)


def documents(rng, count, size=1):
    """The rows of a document share their fate. Larger amounts are wrong more often."""
    odds, total, luck = rng.normal(1.5, 4, count), rng.normal(size=count), rng.random(count)
    risk = expit(0.5 * total - odds)
    columns = {"score": expit(odds), "correct": luck > risk, "risk": risk, "doc": np.arange(count)}
    columns |= {"total": np.exp(0.7 * total), "shop": rng.integers(2, size=count)}
    return pl.DataFrame(columns)[np.repeat(np.arange(count), size)]


def trial(draw, future, settings, broken, runs):
    """Return the runs that broke the limit, and the mean share that skipped review."""
    breaks, share = 0, 0.0
    for _ in range(runs):
        routed = greenlane.fit(draw(), method="none", **settings).apply(future)
        each = routed.group_by(settings.get("by") or pl.lit(0)).agg(broken.alias("broken"))
        breaks += each["broken"].any()
        share += routed.select((ACCEPT | REJECT).mean()).item() / runs
    return breaks, share


@pytest.mark.parametrize("structure", ["plain", "segments", "clusters", "weights"])
@pytest.mark.parametrize("kind", BROKEN)
def test_each_limit_holds_at_its_edge(kind, structure, allowed_breaks):
    """The risk rises smoothly, so the widest threshold proved is always close to a false one."""
    rng, (settings, broken) = np.random.default_rng(0), BROKEN[kind]
    future = documents(rng, 30_000).drop("correct")

    def draw():
        if structure != "weights":
            return documents(rng, 2000, 3 if structure == "clusters" else 1)
        rows = documents(rng, 4000).with_columns(w=1.0 + 3 * (pl.col("score") > 0.7))
        return rows.filter(rng.random(4000) < 1 / rows["w"].to_numpy())

    more = {"segments": {"by": "shop"}, "clusters": {"cluster": "doc"}, "weights": {"weight": "w"}}
    breaks, share = trial(draw, future, settings | more.get(structure, {}), broken, 60)
    assert breaks <= allowed_breaks(60)
    assert share > (0.25 if kind == "precision" else 0.45)


@pytest.mark.parametrize(("risk", "least"), [(0.795, 0), (0.97, 0.9)])
def test_nothing_is_rejected_just_short_of_the_precision(risk, least, allowed_breaks):
    rng, future = np.random.default_rng(1), pl.DataFrame({"score": np.linspace(0, 1, 99)})
    breaks, share = trial(
        lambda: {"score": rng.random(800), "correct": rng.random(800) > risk},
        future.with_columns(risk=risk),
        *BROKEN["precision"],
        200,
    )
    assert (breaks <= allowed_breaks(200), share >= least) == (True, True)


@pytest.mark.parametrize("of", ["all", "errors"])
def test_a_share_of_a_total_stops_where_the_binomial_tail_says(of):
    rows = documents(np.random.default_rng(2), 900).sort("score", descending=True)
    missed = np.cumsum(~rows["correct"].to_numpy())
    total, settings = (900, {"max_error": 0.1, "of": "all"})
    if of == "errors":
        total, settings = missed[-1], {"min_recall": 0.9}
    wanted = np.count_nonzero(binom.cdf(missed, total, 0.1) <= 0.05)
    policy = greenlane.fit(rows, **settings)
    assert (policy.apply(rows)["decision"] == "accept").sum() == wanted
    assert policy.verdict.evidence.errors_caught == pytest.approx(
        1 - missed[wanted - 1] / missed[-1]
    )


def test_a_band_is_rejected_whole_or_not_at_all():
    bands = {"low": [0, 0.3, 0.6, 0.9], "high": [0.3, 0.6, 0.9, 1], "rows": [300] * 4}
    policy = greenlane.fit(bands | {"correct": [10, 150, 250, 299]}, min_precision=0.93)
    assert policy.segments[0].reject_threshold == 0.3


def test_huge_amounts_that_no_check_saw_are_reviewed(allowed_breaks):
    """One row in 1,000 holds most of the money and is wrong half the time."""
    rng = np.random.default_rng(3)

    def draw(count=1500):
        rows, huge = documents(rng, count), pl.Series(rng.random(count) < 0.001)
        return rows.with_columns(
            total=pl.when(huge).then(1e5).otherwise("total"),
            risk=pl.when(huge).then(0.5).otherwise("risk"),
            correct=pl.when(huge).then(pl.Series(rng.random(count) < 0.5)).otherwise("correct"),
        )

    breaks, share = trial(draw, draw(30_000), *BROKEN["amount"], 100)
    assert (breaks <= allowed_breaks(100), share > 0.45) == (True, True)


@pytest.mark.parametrize(("kind", "factor"), [("amount", 0), ("recall of money", 1000)])
def test_misread_amounts_buy_no_allowance(kind, factor, allowed_breaks):
    """Wrong rows show 0, or those sure to be reviewed show far too much. `total` is the truth."""
    rng, (settings, broken) = np.random.default_rng(8), BROKEN[kind]

    def draw(count=2000):
        rows = documents(rng, count).with_columns(risk=~pl.col("correct"))
        misread = RISK & ((pl.col("score") < 0.01) | (factor == 0))
        return rows.with_columns(read=pl.when(misread).then(SIZE * factor).otherwise(SIZE))

    breaks, share = trial(draw, draw(30_000), settings | {"amount": "read"}, broken, 40)
    assert (breaks <= allowed_breaks(40), share > 0.45) == (True, True)


def test_uneven_shares_of_alpha_add_up_and_ignore_the_verdicts():
    rows = documents(np.random.default_rng(9), 3000).with_columns(shop=pl.col("doc") % 7 // 2)
    settings = {"max_error": {0: 0.02, 1: 0.1, "*": 0.3}, "by": "shop", "method": "none"}
    alphas, shuffled = (
        [segment.alpha for segment in greenlane.fit(each, **settings).chain[0].segments]
        for each in (rows, rows.with_columns(pl.col("correct").shuffle(0)))
    )
    assert sum(alphas) == pytest.approx(0.05)
    assert alphas == shuffled
    assert alphas[0] > alphas[1] > alphas[3] > alphas[2]


def test_each_segment_keeps_its_own_limit(allowed_breaks):
    rng, limits = np.random.default_rng(4), {0: 0.03, 1: 0.15}
    limit = pl.col("shop").first().replace_strict(limits)
    broken = (RISK * ACCEPT).sum() > limit * ACCEPT.sum()
    settings, future = {"max_error": limits, "by": "shop"}, documents(rng, 40_000)
    breaks, share = trial(lambda: documents(rng, 3000), future, settings, broken, 150)
    assert (breaks <= allowed_breaks(150), share > 0.52) == (True, True)


def test_each_predicted_class_keeps_its_own_limit(allowed_breaks):
    """Answers of "fraud" are few and over-confident, so one pooled limit would hide them."""
    rng = np.random.default_rng(5)

    def draw(count):
        odds = rng.normal(-5, 5, count)
        truth = expit(np.where(odds > 0, odds / 2, odds))
        label = np.where(rng.random(count) < truth, "fraud", "ok")
        columns = {"p_ok": expit(-odds), "p_fraud": expit(odds), "label": label}
        return pl.DataFrame(columns | {"risk": np.where(odds > 0, 1 - truth, truth)})

    def outcomes(limit, runs):
        fits = (greenlane.fit(draw(4000), probs="p_*", max_error=limit) for _ in range(runs))
        accepted = (x.apply(future).filter(ACCEPT) for x in fits)
        return [
            x.group_by("predicted").agg(RISK.mean(), pl.len()).sort("predicted") for x in accepted
        ]

    future = draw(20_000)
    assert outcomes(0.05, 1)[0]["risk"][0] > 0.12
    each = outcomes({"*": 0.02, "fraud": 0.12}, 30)
    limit = pl.col("predicted").replace_strict({"ok": 0.02, "fraud": 0.12})
    assert sum(x.select((limit < RISK).any()).item() for x in each) <= allowed_breaks(30)
    assert np.mean([x.filter(predicted="fraud")["len"].sum() for x in each]) > 400


@pytest.mark.parametrize("rule", [{"nonblank": "value"}, {"required": "total"}], ids=str)
@pytest.mark.parametrize(("risk", "least"), [(0.051, 0), (0.01, 0.45)])
def test_house_rules_are_inside_the_proof(rule, risk, least, allowed_breaks):
    """The rows that a rule reviews are all right, so they would flatter the others."""
    rng = np.random.default_rng(6)

    def draw(count=1500):
        odd = np.arange(count) % 2 == 1
        columns = {"score": rng.random(count), "correct": odd | (rng.random(count) > risk)}
        columns |= {"value": np.where(odd, "", "x"), "field": np.where(odd, "date", "total")}
        return pl.DataFrame(columns | {"risk": risk * ~odd, "doc": np.arange(count)})

    settings = {"max_error": 0.05, "cluster": "doc", **rule}
    breaks, share = trial(draw, draw(400), settings, RISK.filter(ACCEPT).mean() > 0.05, 80)
    assert (breaks <= allowed_breaks(80), least <= share <= 0.5) == (True, True)


def test_unreadable_verdicts_count_neither_as_caught_nor_as_rightly_rejected():
    rows = documents(np.random.default_rng(7), 3000).cast({"correct": pl.String})
    unread = (pl.col("score") < 0.2) & (pl.col("doc") % 2 == 0)
    rows = rows.with_columns(correct=pl.when(unread).then(pl.lit("?!")).otherwise("correct"))
    known = greenlane.fit(rows.remove(unread), min_recall=0.8)
    policy = greenlane.fit(rows, min_recall=0.8, skip_invalid=True)
    assert policy.threshold == pytest.approx(known.threshold, abs=0.005)
    assert not greenlane.fit(rows, min_precision=0.8, skip_invalid=True).proved


def test_a_recall_pays_for_a_few_errors_that_may_be_hidden_but_not_for_many():
    rng = np.random.default_rng(11)
    risk = expit(rng.normal(-5, 2.5, 20_000))
    outcome = rng.random(20_000) < risk

    def fitted(line, **more):
        rows = {"score": risk, "outcome": outcome & (risk > line)}
        return greenlane.fit(rows, min_recall=0.9, method="none", **more)

    few = fitted(0.005)
    assert "count as errors" in few.notes[0]
    assert 0.005 < few.threshold < fitted(0.005, all_checked=True).threshold
    assert not fitted(0.02).proved


def filled_in(rng, count, line):
    """Events under `line` were marked as none without a check."""
    risk = expit(rng.normal(-5, 2.5, count))
    outcome = (rng.random(count) < risk) & (risk > line)
    return pl.DataFrame({"score": risk, "outcome": outcome, "risk": risk})


@pytest.mark.parametrize(("count", "line", "least"), [(1000, 0.05, 0), (8000, 0.005, 10)])
def test_no_threshold_slips_under_the_errors_that_may_be_hidden(count, line, least):
    """Were they put next to the line, a slightly stricter threshold would pay for none."""
    rng, missed = np.random.default_rng(12), []
    future = filled_in(rng, 50_000, line)
    for _ in range(60):
        policy = greenlane.fit(filled_in(rng, count, line), min_recall=0.9, method="none")
        if policy.proved and any("count as errors" in note for note in policy.notes):
            missed.append(policy.apply(future).select((RISK * ACCEPT).sum() / RISK.sum()).item())
    assert len(missed) >= least
    assert max(missed, default=0) <= 0.1


@pytest.mark.parametrize("more", [{"by": "shop"}, {"amount": "shop"}, {"using": "shop"}], ids=str)
def test_hidden_errors_are_not_charged_to_rows_that_a_rule_could_pass_over(more):
    rows = filled_in(np.random.default_rng(11), 20_000, 0.005)
    rows = rows.with_columns(shop=1 + pl.int_range(pl.len()) % 2)
    assert not greenlane.fit(rows, min_recall=0.9, method="none", **more).proved
    assert greenlane.fit(rows, min_recall=0.9, method="none", all_checked=True, **more).proved
