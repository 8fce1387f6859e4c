"""Read each kind of rule off its page, apply it by hand to the raw file, and compare."""

import csv
import json
import re
from collections import Counter, defaultdict
from html import unescape

import numpy as np
import polars as pl
import pytest
from scipy.special import softmax

import greenlane

LIMIT = "--score score --correct correct --max-error 5%"
ALONE = " --cluster none"
COSTS = "--review-cost 1 --error-cost 17"
KINDS = {
    "one threshold": LIMIT,
    "by segment": f"{LIMIT} --by field",
    "pooled segments": f"{LIMIT} --by shop --promise overall",
    "a limit each": "--score score --correct correct --by field --max-error total=4%,date=9%",
    "a range unchecked": "--score score --correct partly --max-error 5%",
    "percents": "--score percent --correct correct --max-error 5%",
    "distance": "--score distance --scale distance --all-checked --correct correct --max-error 5%",
    "event": "--score risk --outcome failed --max-error 5%",
    "given threshold": f"{LIMIT} --threshold 0.99",
    "bare threshold": "--score score --correct correct --threshold 0.9 --nonblank note",
    "costs": f"--score score --correct correct {COSTS}",
    "costs by segment": f"--score score --correct correct {COSTS} --by field",
    "budget": "--score score --correct correct --review-budget 30%",
    "recall and reject": "--score score --correct correct --min-recall 80% --min-precision 30%",
    "amount": f"{LIMIT} --amount paid",
    "house rules": f"{LIMIT} --cluster doc --nonblank note --required total,date --by field",
    "documents": "--score score --correct correct --max-error 12% --cluster doc --unit cluster",
}


def simulated(seed, size):
    rng = np.random.default_rng(seed)
    field = rng.choice(["total", "date", "name"], size, p=[0.5, 0.45, 0.05])
    score = rng.beta(5, 0.5, size)
    right = rng.random(size) < score ** np.select([field == "total", field == "date"], [0.7, 2], 25)
    return pl.DataFrame(
        {
            "doc": np.sort(rng.integers(size // 2, size=size)),
            "field": field,
            "score": score,
            "percent": (100 * score).round(2),
            "distance": 7 * (1 - score),
            "risk": 1 - score,
            "paid": rng.lognormal(4, 0.4, size).round(2),
            "note": np.where(rng.random(size) < 0.1, None, "x").tolist(),
            "correct": right,
            "failed": ~right,
            "shop": rng.choice(["a", "b"], size),
            "partly": np.where((score > 0.97) & (score < 0.99), None, right).tolist(),
        }
    )


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    # The plots take most of a page's time, and hold no rule.
    monkeypatch.setattr("greenlane.report.html.svg.svg", lambda _: "")
    simulated(0, 6000).write_csv("checked.csv")
    odd = {"field": ("new", 50), "paid": (-1e6, 31), "score": (None, 41)}
    simulated(1, 2000).with_columns(
        pl.when(pl.int_range(pl.len()) % every == 0).then(pl.lit(value)).otherwise(name).alias(name)
        for name, (value, every) in odd.items()
    ).with_columns(pl.col("paid") * (pl.int_range(pl.len()) % 37 > 0)).write_csv("new.csv")
    return tmp_path


def texts(tag, html):
    found = re.findall(rf"<{tag}(?: [^>]*)?>(.*?)</{tag}>", html, re.DOTALL)
    return [unescape(re.sub("<.*?>", "", each)) for each in found]


def rules_on(html):
    """Yield each stage's first paragraph, its table by segment, and its last paragraph."""
    section = re.search("<h2>The rule</h2>(.*?)</section>", html, re.DOTALL)[1]
    said = texts("p", re.sub('<p class="small">.*?</p>', "", section))
    for lead, table, rest in zip(said[::2], section.split("<table")[1:], said[1::2], strict=True):
        head, *lines = (texts("th", x) + texts("td", x) for x in table.split("<tr>")[1:])
        lines = [dict(zip(head, line, strict=True)) for line in lines]
        yield lead, {line.get("Segment"): line for line in lines}, rest


def within(words, value):
    """Return whether `value` is in a range such as "0.9 and above but below 0.95"."""
    if " but " in words:
        return all(within(each, value) for each in words.split(" but "))
    if not (found := re.search(r"-?\d[\d.]*(e-?\d+)?", words)) or words.startswith("nothing"):
        return words == "any score"
    edge = float(found[0])
    return (value == edge and " and " in words) or (
        value > edge if "above" in words else value < edge
    )


def by_hand(lead, table, rest, rows):
    def named(pattern, text):
        return found[1] if (found := re.search(pattern, text)) else None

    column, by = named("score in '(.*?)'", lead), named("given by '(.*?)'", lead)
    document, amount = named("same '(.*?)'", lead), named("amount in '(.*?)'", rest)
    blank, required = named("blank in '(.*?)'", rest), named("lacks any of (.*)\\.", rest)
    members, apart = defaultdict(list), by if "within each segment" in lead else None
    for row in rows:
        members[row.get(document)].append(row)
    sizes = Counter((row.get(document), row.get(apart)) for row in rows)
    for row in rows:
        line, mates = table.get(row.get(by)), members[row.get(document)]
        scores = [each[column] for each in (mates if "riskiest score" in lead else [row])]
        if not (line and all(scores)):
            yield "review"
            continue
        score = min(map(float, scores))
        cap, most = (
            float(line.get(name, "-").replace("-", "inf"))
            for name in ("Largest amount", "Most rows in a document")
        )
        has = {repr(each["field"]) for each in mates if each[column]} if required else None
        if (
            any(within(gap, score) for gap in line.get("Except scores", "-").split("; "))
            or sizes[row.get(document), row.get(apart)] > most
            or (amount and not 0 < abs(float(row[amount])) <= cap)
            or (blank and not row[blank])
            or (required and not has >= set(required.split(", ")))
        ):
            yield "review"
        elif within(line["Accept"], score):
            yield "accept"
        else:
            yield "reject" if within(line.get("Reject", "-"), score) else "review"


def read(name):
    with open(name, newline="") as file:
        return list(csv.DictReader(file))


def decisions(name):
    return list(greenlane.load("policy.json").apply(name)["decision"])


@pytest.mark.parametrize("kind", KINDS)
def test_the_rule_on_a_page_gives_the_policys_decisions(kind, files, command):
    alone = ALONE * ("cluster" not in KINDS[kind])
    page = f"-o policy.json --html fit.html --seconds 36{alone}"
    assert not command(f"fit checked.csv {KINDS[kind]} {page}").err
    command("show policy.json --html show.html")
    command(f"audit new.csv --policy policy.json --html audit.html{alone}")
    fit, *others = ((files / f"{name}.html").read_text() for name in ("fit", "show", "audit"))
    (rule,) = rules_on(fit)
    assert [list(rules_on(page)) for page in others] == [[rule]] * 2
    assert {"accept", "review"} <= set(decisions("new.csv"))
    for name in ("checked.csv", "new.csv"):
        assert list(by_hand(*rule, read(name))) == decisions(name)
    assert not re.search(r"\d{9}", str(rule[1]))
    assert "<input" not in others[1]

    # Every slider opens on its segment's rule, and counts what that really does.
    assert fit.index("<h2>The rule") < fit.index("<input")
    rows = pl.read_csv("checked.csv").with_columns(decision=pl.Series(decisions("checked.csv")))
    rows = rows.unique("doc") if kind == "documents" else rows
    sliders = fit.split('<div class="slider"')[1:]
    assert len(sliders) == (1 if kind == "pooled segments" else len(rule[1]))
    for slider in sliders:
        shown = dict(re.findall(r'data-show="(\w+)">(.*?)<', slider))
        segment = next(iter(re.findall('"segment">(.*?)<', slider)), None)
        own = rows.filter(field=segment) if segment else rows
        assert rule[1].get(segment, rule[1].get("a"))["Accept"].startswith(shown["threshold"])
        if shown["threshold"] != "nothing":
            assert shown["accepted"] == f"{(own['decision'] != 'review').mean():.1%}"
            assert shown["status"] == (
                "Proved" if re.search("--m..-", KINDS[kind]) else "No promise"
            )
            if kind != "documents":
                assert int(shown["errors"]) == len(own.filter(decision="accept", correct=False))
    hours = float(re.search("Hours saved</dt><dd>(.*?)<", fit)[1])
    assert hours == pytest.approx((rows["decision"] != "review").sum() / 100, abs=0.051)


def test_a_rule_with_2000_segments_and_long_names_is_whole(files, command):
    rng, column, long = np.random.default_rng(0), "the score " * 20 + "itself", "x" * 300
    names = np.repeat([f"{long[: 300 * (at % 100 == 0)]}shop {at} ltd" for at in range(2000)], 14)
    score = rng.uniform(0.5, 1, len(names)).round(2)
    right = rng.random(len(names)) < score**0.3
    pl.DataFrame({"shop": names, column: score, "correct": right}).write_csv("shops.csv")
    line = "fit shops.csv --by shop --review-cost 1 --error-cost 8 -o policy.json --html fit.html"
    assert not command(line, "--score", column).err
    page = (files / "fit.html").read_text()
    (rule,) = rules_on(page)
    assert rule[1].keys() == set(names)
    assert {"accept", "review"} <= set(decisions("shops.csv"))
    assert list(by_hand(*rule, read("shops.csv"))) == decisions("shops.csv")
    assert len(page.encode()) < 1_200_000


def test_a_held_segment_has_no_threshold_in_the_table(files, command):
    command(f"fit checked.csv {LIMIT} --by field{ALONE} -o first.json")
    rows = pl.read_csv("checked.csv")
    rows.with_columns(correct=pl.col("correct") & (pl.col("field") != "date")).write_csv("bad.csv")
    command(f"monitor first.json bad.csv{ALONE} -o policy.json --html monitor.html")
    command(f"audit bad.csv --policy first.json{ALONE} --html audit.html")
    for name in ("monitor", "audit"):
        assert "The rule that no longer holds" in texts("h2", (files / f"{name}.html").read_text())
    (rule,) = rules_on(greenlane.load("policy.json").to_html())
    assert rule[1]["date"]["Accept"] == "nothing (held)"
    assert "accept" in decisions("new.csv")
    assert list(by_hand(*rule, read("new.csv"))) == decisions("new.csv")


def test_a_cascades_page_gives_its_decisions(files):
    small, large = simulated(2, 6000), simulated(3, 6000)
    rows = small.select(score_small="score", correct_small="correct").with_columns(
        score_large=large["score"], correct_large=large["correct"]
    )
    rows.write_csv("both.csv")
    policy = greenlane.cascade(
        "both.csv",
        stages={
            name: {"score": f"score_{name}", "correct": f"correct_{name}", "cost": cost}
            for name, cost in (("small", 0.001), ("large", 0.01))
        },
        review_cost=1,
        max_error=0.05,
    )
    stages = [list(by_hand(*rule, read("both.csv"))) for rule in rules_on(policy.to_html())]
    assert len(stages) == 2
    assert [min(each) for each in zip(*stages, strict=True)] == list(
        policy.apply("both.csv")["decision"]
    )


@pytest.mark.parametrize(
    "settings",
    [f"{LIMIT} --using field", "--score score --correct correct --review-cost 5 --error-cost paid"],
)
def test_a_rule_that_is_no_threshold_offers_none(settings, files, command):
    command(f"fit checked.csv {settings}{ALONE} -o policy.json --html fit.html")
    page = (files / "fit.html").read_text()
    ((lead, table, _),) = rules_on(page)
    assert "greenlane apply" in lead
    assert not re.search(r"\d", table[None]["Accept"])
    assert "<input" not in page


def test_one_segments_threshold_is_not_given_as_that_of_all(files, command, parse):
    costs = "--of all --review-cost 5 --error-cost paid --by field"
    command(f"fit checked.csv {LIMIT} {costs}{ALONE} --html fit.html")
    assert "No single one accept by cost " in parse((files / "fit.html").read_text()).text


def test_a_classifiers_page_gives_a_threshold_only_on_its_own_probability(files, classified):
    rows = classified()
    policy = greenlane.fit(rows, logits="z_*", max_error=0.1, method="temperature")
    ((lead, table, _),) = rules_on(policy.to_html())
    assert "highest class probability" in lead
    tops = softmax(rows.drop("label").to_numpy(), axis=1).max(axis=1)
    accepted = [within(table[None]["Accept"], top) for top in tops]
    assert accepted == list(policy.apply(rows)["decision"] == "accept")
    for settings in ({"set_coverage": 0.9}, {"review_cost": 1, "error_cost": 9}):
        ((lead, table, _),) = rules_on(greenlane.fit(rows, logits="z_*", **settings).to_html())
        assert "greenlane apply" in lead
        assert not re.search(r"\d", table[None]["Accept"])


def test_an_audit_counts_by_amount_and_prices_each_error(files, command):
    settings = f"{LIMIT} --amount paid --nonblank note{ALONE}"
    command(f"fit checked.csv {settings} -o policy.json")
    prices = "--review-cost 5 --error-cost paid --json"
    audit = json.loads(command(f"audit checked.csv {settings} {prices}").out)
    rows = pl.read_csv("checked.csv").with_columns(decision=pl.Series(decisions("checked.csv")))
    accepted = rows.filter(decision="accept")
    lost = accepted.filter("failed")["paid"].sum()
    (cut,) = (x for x in audit["sweep"] if x["threshold"] == audit["proof"]["threshold"])
    assert cut["accepted"] == len(accepted)
    assert cut["error_rate"] == pytest.approx(lost / accepted["paid"].sum())
    assert cut["money_saved"] == pytest.approx(5 * len(accepted) - lost)
    assert audit["proof"]["money_saved"] == pytest.approx(cut["money_saved"])
    plain = greenlane.audit(
        rows, score="score", correct="correct", error_cost="paid", threshold=0.9
    )
    lost = rows.filter("failed", pl.col("score") >= 0.9)["paid"].sum()
    assert plain.sweep[0].error_money == pytest.approx(lost)


def test_an_audit_of_one_threshold_opens_on_it(steps, parse):
    page = parse(greenlane.audit(steps, threshold=0.99).to_html())
    assert "Accept 0.99 and above No promise" in page.text


def test_a_rule_that_loses_money_says_so_and_points_to_the_best(steps, parse):
    audit = greenlane.audit(steps, max_error=0.06, review_cost=0.2, error_cost=10)
    page = parse(audit.to_html())
    assert "This rule loses money" in page.first_screen
    assert "Money lost 300 " in page.first_screen  # 1,600 x 0.2 - 62 x 10.
    assert ("section", {"class": "verdict wait"}) in page.tags
    for text in (page.first_screen, " ".join(audit.to_text().split())):
        assert "proved threshold is 0.99 and above, which saves 180." in text


def test_a_monitor_is_not_green_over_drift_or_segments_left(policy, parse):
    checks = {"score": [0.99] * 400, "correct": [True] * 400, "shop": ["a"] * 390 + ["b"] * 10}
    cases = {
        "good": ({}, "Nothing shows"),
        "left": ({"by": "shop"}, "No alarm, but 1 of 2 segments cannot be judged yet"),
        "drift": ({"new": {"score": [0.7] * 500}}, "No alarm, but new rows have changed"),
    }
    for name, (settings, title) in cases.items():
        result = greenlane.monitor(policy, checks, **settings)
        page = parse(result.to_html())
        assert title in page.text
        assert list(rules_on(result.to_html())) == list(rules_on(policy.to_html()))
        assert (("section", {"class": "verdict good"}) in page.tags) == (name == "good")
        assert result.to_text().startswith("OK." if name == "good" else title)


def test_a_backwards_score_is_named_before_an_unproved_limit(steps, parse):
    rows = steps | {"score": 1.5 - steps["score"]}
    policy = greenlane.fit(rows, max_error=0.02)
    assert policy.to_text().startswith("The score runs backwards.")
    for result in (policy, greenlane.audit(rows, max_error=0.02)):
        assert texts("h1", result.to_html()) == ["The score runs backwards"]


def test_an_unproved_limit_leads_to_a_lane_that_can_be_started(files, command):
    said = " ".join(
        command("fit new.csv --score score --correct correct --max-error 0.1%").out.split()
    )
    command(re.search("`greenlane (lane .*?)`", said)[1])
    assert greenlane.Lane("work.lane").status().terms["max_error"] == 0.001
