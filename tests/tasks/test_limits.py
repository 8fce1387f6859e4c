"""Every kind of limit through every task."""

import json

import msgspec
import numpy as np
import polars as pl
import pytest
from scipy.special import expit

import greenlane
from greenlane import InputError

RULES = {
    "all": {"max_error": 0.05, "of": "all"},
    "recall": {"min_recall": 0.7},
    "precision": {"min_precision": 0.7},
    "both ends": {"max_error": 0.12, "min_recall": 0.6, "min_precision": 0.7},
    "amount": {"max_error": 0.15, "amount": "total", "min_precision": 0.6},
    "each": {"max_error": {"a": 0.1, "b": 0.2}, "by": "shop"},
    "house": {"min_recall": 0.7, "nonblank": "value", "required": "x", "cluster": "lot"},
}
STRUCTURES = {
    "plain": {},
    "segments": {"by": "shop"},
    "clusters and weights": {"cluster": "lot", "weight": "w"},
    "records": {"cluster": "lot", "unit": "cluster"},
}


def table(seed=0, count=2000, *, harm=0.0):
    """Documents of two rows. With `harm`, that share of them goes against its lower score."""
    rng, doc = np.random.default_rng(seed), np.arange(2 * count) // 2
    odds = rng.normal(2.5, 4, 2 * count)
    correct, risky = rng.random(len(doc)) < expit(odds), odds.reshape(-1, 2).min(axis=1) < 2
    correct = np.where((rng.random(count) < harm)[doc], risky[doc], correct)
    return pl.DataFrame(
        {
            "score": expit(odds),
            "correct": correct,
            "lot": doc,
            "field": np.where(rng.random(len(doc)) < 0.03, "z", np.resize(["x", "y"], len(doc))),
            "shop": rng.choice(["a", "b"], count)[doc],
            "total": rng.lognormal(4, 0.6, count)[doc].round(2),
            "w": 1.0 + doc % 2,
            "value": np.where(rng.random(len(doc)) < 0.03, "", "v"),
        }
    )


@pytest.mark.parametrize("structure", STRUCTURES)
@pytest.mark.parametrize("rule", RULES)
def test_every_task_tells_the_same_story(rule, structure, tmp_path):
    rows, settings = table(), RULES[rule] | STRUCTURES[structure]
    policy = greenlane.fit(rows, method="platt", **settings)
    assert policy.proved
    policy.save(tmp_path / "policy.json")
    routed, seen = greenlane.load(tmp_path / "policy.json").apply(rows), policy.verdict.evidence
    weight = rows["w"] if "weight" in settings else pl.ones(len(rows), eager=True)
    for decision, share in (("accept", seen.accepted_share), ("reject", seen.rejected_share)):
        decided = routed["decision"].cast(pl.String) == decision
        assert weight.filter(decided).sum() / weight.sum() == pytest.approx(share)
    if not policy.reads_records:
        one_by_one = [policy.decide(row).decision for row in rows.head(25).to_dicts()]
        assert one_by_one == routed["decision"].head(25).to_list()
    assert "catches" in str(policy)
    report = greenlane.audit(rows, **settings)
    assert (report.proved, report.proof.verdict) == (True, policy.verdict)
    assert greenlane.audit(table(1), policy=policy).policy.status != "broken"
    assert greenlane.monitor(policy, table(1)).status != "alarm"
    harmed = table(2, harm=0.8).drop([] if "cluster" in settings else "lot")
    assert greenlane.audit(harmed, policy=policy).policy.status == "broken"
    assert greenlane.monitor(policy, harmed).status == "alarm"


@pytest.mark.parametrize("rule", RULES)
def test_plans_and_pages(rule, tmp_path, monkeypatch):
    monkeypatch.setattr("greenlane.tasks.plan.projection._RUNS", (3, 3))
    rows, settings = table(count=600), RULES[rule]
    policy, plan = greenlane.fit(rows, **settings), greenlane.plan(rows, **settings)
    assert plan.accepted_share == pytest.approx(policy.verdict.evidence.decided_share)
    assert plan.accepted_share <= plan.accepted_ceiling
    assert all(abs(x.accepted_share - plan.accepted_ceiling) < 0.08 for x in plan.steps[-1:])
    result = {"each": greenlane.monitor, "both ends": greenlane.monitor}.get(rule)
    result = result(policy, rows) if result else policy
    result.to_html(tmp_path / "page.html")
    words = "There is no" if result is not policy else "confidence, at"
    assert words in (tmp_path / "page.html").read_text()


@pytest.mark.parametrize(
    "more",
    [
        {"using": "total"},
        {"by": "shop", "promise": "overall"},
        {"base_rate": 0.8},
        {"review_cost": 1, "error_cost": 20},
        {"review_budget": 0.3},
        {"threshold": 0.95},
    ],
    ids=str,
)
@pytest.mark.parametrize("rule", ["all", "both ends", "amount"])
def test_limits_combine_with_the_other_settings(rule, more):
    policy = greenlane.fit(table(), method="platt", **RULES[rule], **more)
    routed = policy.apply(table(1, 5000))
    accepted, rejected = (
        routed.filter(pl.col("decision").cast(str) == x) for x in ("accept", "reject")
    )
    assert len(accepted) > 2500
    assert accepted["correct"].mean() > 0.85
    assert rule == "all" or rejected["correct"].mean() < 0.45


def test_a_review_budget_does_not_count_rejected_rows():
    policy = greenlane.fit(table(), min_precision=0.9, review_budget=0.3)
    assert (policy.apply(table())["decision"] == "review").mean() == pytest.approx(0.3, abs=0.005)


def test_an_amount_leaves_the_probability_alone_and_a_larger_one_is_reviewed():
    policy = greenlane.fit(table(), max_error=0.1, amount="total")
    plain = greenlane.fit(table())
    assert policy.apply(table(1))["probability"].equals(plain.apply(table(1))["probability"])
    totals = [50, -50, 5e7, -5e7, None, 0]
    decided = [policy.decide({"score": 0.999, "total": total}).decision for total in totals]
    assert decided == ["accept"] * 2 + ["review"] * 4


@pytest.mark.parametrize(
    ("name", "roles"), [("predicted", {}), ("read", {"predicted": "read", "label": "total"})]
)
def test_the_models_own_answer_is_no_amount(name, roles):
    read = pl.when("correct").then("total").otherwise(0.01)
    with pytest.raises(InputError, match="own answer"):
        greenlane.fit(table().with_columns(read.alias(name)), max_error=0.1, amount=name, **roles)


def test_each_row_is_priced_by_its_own_cost():
    policy = greenlane.fit(table(), review_cost=2, error_cost="total")
    routed = policy.apply(table())
    cheap = (1 - routed["probability"]) * routed["total"] < 2
    assert (routed["decision"] == "accept").equals(cheap)
    assert policy.verdict.evidence.accepted_share == pytest.approx(cheap.mean())


def test_removing_a_weak_row_does_not_get_a_record_accepted():
    policy = greenlane.fit(table(), max_error=0.1, **STRUCTURES["records"], required=["x", "y"])
    record = {"score": [0.9999, 0.9999], "field": ["x", "y"], "lot": [1, 1]}
    assert policy.apply(record)["decision"].to_list() == ["accept"] * 2
    assert policy.apply(pl.DataFrame(record).head(1))["reason"][0].startswith("record lacks")


@pytest.mark.parametrize("rule", ["all", "recall", "precision", "amount"])
def test_spot_checks_seldom_mislead_at_the_limit(rule, allowed_breaks):
    """The policy's limit is set to what it truly achieves."""
    settings = {"max_error": 0.15, "amount": "total"} if rule == "amount" else RULES[rule]
    policy = greenlane.fit(table(), **settings)
    truth = policy.apply(table(1, 100_000)).with_columns(pl.col("decision").cast(str))
    wrong, accept, size = ~pl.col("correct"), pl.col("decision") == "accept", pl.col("total")
    name, rate = {
        "all": ("max_error", (wrong & accept).mean()),
        "recall": ("min_recall", 1 - accept.filter(wrong).mean()),
        "precision": ("min_precision", wrong.filter(pl.col("decision") == "reject").mean()),
        "amount": ("max_error", size.filter(wrong & accept).sum() / size.filter(accept).sum()),
    }[rule]
    tight = msgspec.structs.replace(policy.rule, **{name: truth.select(rate).item()})
    policy = msgspec.structs.replace(policy, rule=tight)

    def checks(seed, harm=0.0):
        routed = policy.apply(table(seed, harm=harm).drop("lot"), spot_check=0.2, seed=seed)
        seen = pl.col("spot_check") | (pl.col("decision") == "review")
        return routed.with_columns(pl.when(seen).then("correct"))

    runs = [checks(seed) for seed in range(2, 42)]
    audits = [greenlane.audit(rows, policy=policy).policy.status for rows in runs]
    alarms = [greenlane.monitor(policy, rows).status for rows in runs].count("alarm")
    assert max(alarms, audits.count("proved"), audits.count("broken")) <= allowed_breaks(40)
    assert greenlane.monitor(policy, checks(2, 0.4)).status == "alarm"


def test_a_recall_is_not_judged_from_one_side_alone():
    policy = greenlane.fit(table(), min_recall=0.7)
    routed = policy.apply(table(1))
    with pytest.raises(InputError, match="no check of the rows that were not accepted"):
        greenlane.monitor(policy, routed.filter(decision="accept"))
    assert greenlane.monitor(policy, routed.filter(decision="review")).status == "insufficient"
    reviews = routed.with_columns(pl.when(decision="review").then("correct"))
    assert greenlane.monitor(policy, reviews).status == "insufficient"
    assert not greenlane.audit(reviews, policy=policy).proved


def test_limits_for_classes_are_watched_class_by_class(classified):
    limits = {"a": 0.1, "*": 0.2}
    policy = greenlane.fit(classified(4000), logits="z_*", max_error=limits)
    assert json.loads(policy.to_json())["content"]["rule"]["segment_limits"] == limits
    fresh = classified(4000, seed=1)
    assert policy.decide(fresh.row(0, named=True)).decision == policy.apply(fresh)["decision"][0]
    spoilt = fresh.with_columns(label=pl.col("label").replace("a", "b"))
    assert "a" in [alarm.segment for alarm in greenlane.monitor(policy, spoilt).alarms]
    checks = greenlane.audit(spoilt, policy=policy).policy.limits
    assert [each.segment for each in checks if each.status == "broken"] == ["a"]
    assert greenlane.audit(fresh, logits="z_*", max_error=limits).proved


def test_the_command_line(command):
    table().write_csv("rows.csv")
    done = command("fit rows.csv --by shop --max-error a=5%,b=20% --min-precision 80% -o p.json")
    assert "5% for 'a', 20% for 'b'" in done.text
    assert "reject" in command("apply p.json rows.csv -o routed.csv").text
    assert command("fit rows.csv --min-recall 99.99% --check").status == 3
    assert command("plan --min-recall 90%").text.startswith("29 errors")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"of": "all"}, "Add `max_error"),
        ({"amount": "total"}, "Add `max_error"),
        ({"nonblank": "value"}, "part of a rule"),
        ({"max_error": {"a": 0.1}}, "needs `by`"),
        ({"max_error": {"c": 0.1}, "by": "shop"}, "the segments are 'a', 'b'"),
        ({"max_error": "a=1%,a=2%", "by": "shop"}, "each segment once"),
        ({"max_error": {"a": 5}, "by": "shop"}, "not a share"),
        ({"max_error": {"a": 0.1}, "by": "shop", "promise": "overall"}, "one threshold"),
        ({"max_error": 0.1, "amount": "shop"}, "a number"),
        ({"max_error": 0.1, "amount": "score", **STRUCTURES["records"]}, "varies within a record"),
        ({"max_error": 0.1, "required": "x"}, "names each record"),
        ({"max_error": 0.1, "required": "q", "cluster": "lot"}, "Correct the name"),
        ({"max_error": 0.1, "nonblank": "correct"}, "holds the truth"),
        ({"max_error": 0.1, "review_cost": 1, "error_cost": "total"}, "of=all"),
    ],
    ids=str,
)
def test_what_is_refused_says_why(settings, message):
    with pytest.raises(InputError, match=message):
        greenlane.fit(table(count=200), **settings)
