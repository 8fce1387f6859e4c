"""Fitting, serving and watching a cascade."""

import json
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.stats import binom

import greenlane
from greenlane import InputError

STAGES = {"junk": {"cost": 5}, "small": {"cost": 1}, "large": {"cost": 15}}
RULE = {"review_cost": 100, "max_error": 0.04, "of": "all"}
ADDED = ["probability", "score_type", "decision", "reason", "stage", "next_stage"]


def fitted(rows, stages=STAGES, **more):
    return greenlane.cascade(rows, stages, **RULE | more)


def accepted(column):
    return pl.coalesce(pl.when(stage=x).then(f"{column}_{x}") for x in ("small", "large"))


def long(rows):
    return pl.concat(
        rows.with_row_index("item").select(
            "item", "kind", model=pl.lit(x), score=f"score_{x}", correct=f"correct_{x}"
        )
        for x in STAGES
    )


@pytest.fixture
def policy(answered):
    return fitted(answered(3000))


def test_a_useless_stage_is_dropped_and_the_figures_are_true(policy, answered):
    assert policy.proved
    assert policy.stages == ("small", "large")
    routed = policy.apply(answered(40_000, seed=1))
    small, large = ((routed["stage"] == name).sum() / 40_000 for name in policy.stages)
    cost = 1 + 15 * (1 - small) + 100 * (1 - small - large)
    assert policy.cascade.cost == pytest.approx(cost, rel=0.1)
    assert 0.025 < routed.select(accepted("risk").sum()).item() / 40_000 < 0.04
    assert (routed["stage"].is_null() == (routed["decision"] == "review")).all()
    seen = policy.verdict.evidence
    assert binom.cdf(seen.errors, 3000 - policy.cascade.taught, 0.04) <= 0.05
    assert "junk 5 - - - not worth its cost" in " ".join(str(policy).split())


def test_no_model_is_asked_if_none_pays_or_the_labels_are_few(answered):
    for policy, words in [
        (fitted(answered(), review_cost=0.5), "no model saves what it costs"),
        (fitted(answered(40)), "it takes 74"),
    ]:
        assert (policy.stages, policy.proved, policy.cascade.cost > 0) == ((), False, True)
        assert words in policy.verdict.statement
        assert set(policy.apply(answered(50))["reason"]) == {"no threshold is safe yet"}
        assert policy.decide({}).next_stage is None
        assert "Keep reviewing" in policy.to_html()


def test_a_flawless_first_model_needs_no_other(answered):
    policy = fitted(answered().with_columns(correct_small=True))
    assert (policy.stages, policy.cascade.cost) == (("small",), pytest.approx(1))


def test_a_long_table_gives_the_same_cascade_in_any_order(policy, answered):
    rows = long(answered(3000)).sample(fraction=1, shuffle=True, seed=0)
    again = fitted(rows, model="model", id="item")
    assert (again.chain[1].segments, again.cascade) == (policy.chain[1].segments, policy.cascade)
    with pytest.raises(InputError, match="both the answer of"):
        fitted(pl.concat([rows, rows.head(1)]), id="item")
    with pytest.raises(InputError, match="differs from the item's other rows"):
        fitted(rows.with_columns(kind="model"), id="item", by="kind")


def agreeing(rows):
    """Neither score says much, but two answers that agree are nearly always right."""
    noise = np.random.default_rng(5).random((2, rows.height))
    stages = {
        x: {"cost": STAGES[x]["cost"], "predicted": f"answer_{x}"} for x in ("small", "large")
    }
    rows = rows.with_columns(score_small=noise[0], score_large=noise[1]).drop("^correct_.*$")
    return rows, stages


def test_a_later_stage_learns_from_agreement(answered):
    rows, stages = agreeing(answered(4000))
    policy = fitted(rows, stages, max_error=0.02)
    assert policy.stages == ("small", "large")
    assert "answer_large = answer_small" in " ".join(str(policy).split())
    later = agreeing(answered(9000, seed=1))[0]
    routed = policy.apply(later).filter(decision="accept")
    check = greenlane.audit(later.rename({"label": "truth"}), policy=policy, label="truth").policy
    assert check.errors == routed.select((accepted("answer") != pl.col("label")).sum()).item()
    assert len(routed) > 0.6 * 9000
    assert routed.select((accepted("answer") != pl.col("label")).sum()).item() < 0.02 * 9000


def test_a_later_stage_is_asked_only_where_it_is_needed(policy, answered):
    rows = answered(300, seed=2)
    whole, first = policy.apply(rows), policy.apply(rows.select("score_small"))
    needed = whole["stage"].ne_missing("small")
    assert (first["next_stage"].eq_missing("large") == needed).all()
    assert set(first.filter(needed).select("decision", "reason").rows()) == {
        ("review", "needs the answer of large")
    }
    second = rows.with_columns(score_large=pl.when(needed).then("score_large"))
    assert_frame_equal(policy.apply(second).select(ADDED), whole.select(ADDED))
    # To skip a stage would send the next one rows that it was not proved on.
    skipped = policy.apply(rows.with_columns(score_small=pl.lit(None, pl.Float64)))
    assert set(skipped["next_stage"]) == {"small"}

    calls = []
    ask = {x: lambda row, x=x: calls.append(x) or row["hidden"][f"score_{x}"] for x in STAGES}
    for row in whole.iter_rows(named=True):
        decision = policy.decide({"hidden": row}, ask=ask).to_dict()
        assert [decision[name] for name in ADDED] == pytest.approx([row[name] for name in ADDED])
    assert [calls.count(name) for name in STAGES] == [0, 300, needed.sum()]
    waiting = policy.decide({"score_small": 0.1})
    assert (waiting.next_stage, waiting.asked) == ("large", ("small",))


def test_a_segment_that_is_reviewed_anyway_asks_no_model(answered):
    rows = answered(4000).with_columns(kind=pl.Series(["rare"] * 20 + ["a"] * 3980))
    policy = fitted(rows, by="kind")
    new = pl.DataFrame({"kind": ["a", "rare", "new"], "score_small": [0.1, 0.1, 0.1]})
    assert policy.apply(new).select("reason", "next_stage").rows() == [
        ("needs the answer of large", "large"),
        ("no threshold is safe yet", None),
        ("unseen segment", None),
    ]
    assert policy.decide({"kind": "rare"}, ask={"small": pytest.fail}).asked == ()
    assert [segment.why for segment in policy.segments] == [None, "too few labels"]


def test_each_segment_may_have_its_own_limit(answered):
    policy = fitted(answered(6000), by="kind", max_error={"a": 0.02, "b": 0.1})
    routed = policy.apply(answered(20_000, seed=1))
    rates = dict(routed.group_by("kind").agg(accepted("risk").fill_null(0).mean()).rows())
    assert rates["a"] < 0.02 < 0.06 < rates["b"] < 0.1


@pytest.mark.parametrize("column", ["score_large", "correct_large"])
def test_a_blank_cannot_hide_an_error(answered, column):
    rows = answered(3000)
    policy = fitted(rows.with_columns(pl.when("correct_large").then(column)), all_checked=True)
    routed = policy.apply(answered(20_000, seed=1))
    assert routed.select(accepted("risk").sum()).item() / 20_000 < 0.04
    assert "counts as wrong" in " ".join(policy.notes)


def test_repeats_count_once_and_as_wrong_if_any_copy_is(policy, answered):
    rows = answered(3000).with_row_index("id")
    assert fitted(pl.concat([rows, rows])).cascade == policy.cascade
    first = rows.with_columns(correct_small=False, correct_junk=False, correct_large=True)
    second = rows.with_columns(correct_small=True, correct_large=False)
    assert not fitted(pl.concat([first, second]), of="accepted").proved


def test_checks_that_follow_the_first_score_are_weighted_and_its_gaps_stop_rows(answered):
    rows, stages = answered(30_000), {x: STAGES[x] for x in ("small", "large")}
    luck, verdicts = pl.Series(np.random.default_rng(9).random(30_000)), pl.col("^correct_.*$")

    def checked(score):
        chance = pl.when(score < 0.3).then(0).when(score < 0.8).then(0.15).otherwise(0.4)
        return rows.with_columns(pl.when(luck < chance).then(verdicts).name.keep())

    policy = fitted(checked(pl.col("score_small")), stages)
    routed = policy.apply(rows)
    assert "weighted" in " ".join(policy.notes)
    assert 0.02 < routed.select(accepted("risk").sum()).item() / 30_000 < 0.04
    assert set(routed.filter(pl.col("score_small") < 0.25)["decision"]) == {"review"}
    with pytest.raises(InputError, match="goes by the score of 'large'"):
        fitted(checked(pl.col("score_large")), stages)


def test_filled_in_rows_and_hidden_documents_prove_nothing(answered):
    rows = answered(6000)
    filled = rows.with_columns(pl.col("correct_small") | (pl.col("score_small") >= 0.8))
    assert "never to have been checked" in fitted(filled).verdict.statement
    with pytest.raises(InputError, match="cluster=invoice"):
        fitted(rows.with_columns(invoice=np.arange(6000) // 4))


def test_it_is_saved_with_vectors_for_every_stage(policy, answered, tmp_path):
    policy.save(path := tmp_path / "p.json")
    assert greenlane.load(path) == policy
    vectors = json.loads(path.read_text())["content"]["vectors"]
    assert {vector["stage"] for vector in vectors} == {None, "small", "large"}
    assert policy.to_dict()["stages"] == ["small", "large"]


def test_nothing_takes_it_for_its_first_stage(policy, answered):
    assert policy.threshold is None
    with pytest.raises(AttributeError, match="chain"):
        _ = policy.knots
    for call, words in [
        (policy.to_mailwoman, "a cascade has several"),
        (policy.plot, "nothing to plot"),
        (lambda: policy.apply(answered(9), score="score_large"), "one `score` cannot"),
        (lambda: greenlane.audit(answered().drop("score_large"), policy=policy), "reach stage"),
        (lambda: greenlane.monitor(policy, answered(), correct="correct_small"), "about one stage"),
        (lambda: greenlane.monitor(policy, answered().drop("correct_large")), "every stage's"),
    ]:
        with pytest.raises(InputError, match=words):
            call()


def test_audit_and_monitor_judge_the_answer_that_was_accepted(policy, answered):
    later = answered(6000, seed=3)
    routed = policy.apply(later).with_columns(correct=accepted("correct"))
    used = routed.drop("^correct_.*$")
    for table in (later, used):
        check = greenlane.audit(table, policy=policy).policy
        assert (check.accepted, check.errors) == (used["stage"].count(), (~used["correct"]).sum())
        assert greenlane.monitor(policy, table).status == "ok"
    worse = later.with_columns(pl.col("correct_large") & (pl.int_range(6000) % 5 > 0))
    assert greenlane.audit(worse, policy=policy).policy.status == "broken"
    held = greenlane.monitor(policy, worse).hold(policy)
    assert set(held.apply(later)["reason"]) == {"held for review"}
    assert "On hold" in held.to_html()


@pytest.mark.parametrize(
    ("stages", "more", "words"),
    [
        (["small", "large"], {}, "has no 'cost'"),
        ({"small": {"cost": 1}}, {}, "from 2 to 6"),
        ("small", {}, "each model's name and columns"),
        (STAGES | {"big": {"cost": 1}}, {}, "'score' of model 'big'"),
        (STAGES | {"junk": {"price": 1}}, {}, "unknown setting 'price'"),
        (STAGES | {"junk": {"cost": -1}}, {}, "above 0"),
        (STAGES, {"review_cost": None}, "cost of a person"),
        (STAGES, {"probs": "score_*"}, "cannot be used with several models"),
    ],
)
def test_bad_settings_are_explained(answered, stages, more, words):
    with pytest.raises(InputError, match=words):
        fitted(answered(100), stages, **more)


def test_the_commands(command, answered, policy):
    answered(3000).write_csv("checked.csv")
    answered(200, seed=1).select("score_small").write_csv("new.csv")
    stages = "--stage junk:cost=5 --stage small:cost=1 --stage large:score=score_large,cost=15"
    line = f"cascade checked.csv {stages} --review-cost 100 --of all --check --max-error"
    assert command(f"{line} 4% -o p.json --html p.html").status == 0
    assert greenlane.load("p.json").chain == policy.chain
    assert "Ask small, then large, then a person" in Path("p.html").read_text()
    assert "A row costs" in command("show p.json").text
    assert "needs the answer of large" in command("apply p.json new.csv -o out.csv").text
    assert command(f"{line} 0.01%").status == 3
    assert "Type it like" in command("cascade checked.csv --stage cost=1").err
