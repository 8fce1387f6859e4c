"""Read the terminal as a person would, and do what it says."""

import re
import shlex

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane.report import write_text
from greenlane.report.text.page import Page


@pytest.fixture
def rows(command):
    rng, size = np.random.default_rng(0), 6000
    score = rng.beta(5, 0.6, size).round(3)
    right = rng.random(size) < score
    rows = pl.DataFrame(
        {
            "bill no": np.arange(size) // 2,
            "shop": np.repeat(rng.choice(["a", "b", "c"], size // 2), 2),
            "score": score,
            "gap": (1 - score).round(3),
            "correct": right,
            "fraud": ~right,
        }
    )
    rows.write_csv("checked.csv")
    rows.drop("correct", "fraud").write_csv("new.csv")
    return rows


@pytest.mark.parametrize(
    "settings",
    ["--max-error 5%", "--min-recall 70%", "--score gap --outcome fraud --max-error 2% --of all"],
)
def test_the_step_after_a_proof_leads_to_a_monitor_that_can_judge(rows, command, settings):
    said = command(f"fit checked.csv {settings} --cluster none -o policy.json").text
    command("apply policy.json new.csv --spot-check 50% -o routed.csv")
    column = re.search("yes or no in a column '(.*?)'", said)[1]
    due = pl.col("spot_check") | ((pl.col("decision") == "review") & ("sends to review" in said))
    pl.read_csv("routed.csv").with_columns(pl.when(due).then(rows[column])).write_csv("done.csv")
    watched = command("monitor policy.json done.csv --cluster none")
    assert (watched.status, watched.err) == (0, "")
    assert watched.text.startswith("OK.")


def test_the_lane_that_is_offered_keeps_the_limit_that_was_asked_for(rows, command):
    said = command(
        "fit checked.csv --score gap --scale distance --all-checked --by shop --unit cluster "
        "--max-error 0.1% --confidence-level 99% --cluster",
        "bill no",
    ).out
    offered = re.search("`greenlane (lane .*)`", said)[1]  # On one line, to be pasted.
    assert not command("", *shlex.split(offered)).err
    assert not command("lane add work.lane new.csv").err
    status = greenlane.Lane("work.lane").status()
    asked = {"max_error": 0.001, "confidence_level": 0.99, "unit": "cluster", "scale": "distance"}
    assert asked.items() <= status.terms.items()
    assert (status.terms["score"], list(status.terms["by"])) == ("gap", ["shop"])


@pytest.mark.parametrize("task", ["fit", "audit"])
@pytest.mark.parametrize("limit", ["2%", "30%"])
def test_a_backwards_score_is_turned_round_before_anything_else(rows, command, task, limit):
    line = f"{task} checked.csv --score gap --scale raw --max-error {limit} --cluster none"
    said = command(line).text
    assert "--scale distance" in re.search(r"Next: .*?\. .*?\. ", said)[0]
    assert not re.search("greenlane (lane|apply)", said)


def test_the_checks_needed_are_of_all_segments_together():
    def needed(shops):
        rows = {
            "shop": np.repeat(np.arange(shops), 400),
            "score": np.full(400 * shops, 0.9),
            "correct": np.arange(400 * shops) % 40 > 0,
        }
        return greenlane.fit(rows, by="shop", max_error=0.03).verdict.labels_needed

    # Each shop needs as many as one alone, or more, as they share the chance of a false proof.
    assert needed(20) >= 20 * needed(1) > 20 * 400


def test_a_saved_policys_fate_comes_before_the_worth_of_its_probabilities(rows, command, parse):
    command("fit checked.csv --max-error 5% --cluster none -o policy.json")
    rows.with_columns(correct=rows["correct"].shuffle(0)).write_csv("bad.csv")
    said = command("audit bad.csv --policy policy.json --cluster none --html page.html").text
    assert said.index("limit is broken") < said.index("Next: Go back") < said.index("Does ")
    with open("page.html") as page:
        assert "Does the score" not in said + parse(page.read()).text


@pytest.mark.parametrize("task", [greenlane.fit, greenlane.audit])
def test_the_terminal_gives_each_segments_way_and_its_rejections(rows, task):
    settings = {"score": "gap", "outcome": "fraud", "by": "shop", "cluster": "none"}
    settings |= {"min_recall": 0.7, "min_precision": 0.25}
    text = task(rows, **settings).to_text()
    assert re.search("worst.* Accept up to", text)
    for segment in greenlane.fit(rows, **settings).stage.segments:
        cells = f"{segment.threshold} and below +above {segment.reject_threshold}"
        assert re.search(f"^{segment.key[0]} +{cells}$", text, re.MULTILINE)


@pytest.mark.parametrize("by", [None, "shop"])
def test_a_threshold_on_a_corrected_probability_is_not_offered_as_a_number(classified, by):
    rows = classified().with_columns(shop=pl.int_range(pl.len()) % 2)
    policy = greenlane.fit(rows, logits="z_*", by=by, review_cost=1, error_cost=8)
    assert policy.stage.segments[0].threshold == pytest.approx(0.875, abs=1e-4)
    assert "0.875" not in policy.to_text()
    assert policy.to_text().startswith("By the corrected probability")


@pytest.mark.parametrize("width", [40, 60])
def test_a_narrow_terminal_loses_no_figure(audit, policy, alarm, width):
    for result in (audit, policy, alarm):
        narrow, wide = (
            write_text(result, Page(detail=True, flags=True, width=each)) for each in (width, 80)
        )
        assert max(map(len, narrow.splitlines())) <= width
        assert set(re.findall(r"\d[\d.,]*", narrow)) == set(re.findall(r"\d[\d.,]*", wide))
