import re
import subprocess
import sys
from collections import Counter
from typing import ClassVar

import matplotlib
import numpy as np
import pytest

import greenlane
from greenlane.report.html import write_page
from greenlane.tasks.result import Result

MEGABYTE = 1_000_000


def test_first_screen_has_the_verdict_the_savings_and_the_next_step(audit, parse):
    top = parse(audit.to_html()).first_screen
    assert "Proved 50.0% of rows can skip review" in top
    assert "With 95% confidence, at most 2% of accepted rows are wrong." in top
    assert "Threshold 0.99 accept this score and above" in top
    assert "0.20% 2 of 1,000 accepted" in top
    assert "Hours saved 10.0 per 2,000 rows" in top  # 1,000 reviews of 36 seconds.
    assert "Money saved 190 after the cost of errors" in top  # 1,000 x 0.2 - 2 x 5.
    assert "Next step To save this rule, run greenlane fit" in top


def test_a_limit_that_is_not_proved_says_what_it_would_take(steps, parse):
    few = greenlane.audit({name: cells[::20] for name, cells in steps.items()}, max_error=0.02)
    top, verdict = parse(few.to_html()).first_screen, few.proof.verdict
    assert "Not proved yet Keep reviewing every row for now" in top
    assert "Checked so far 100 rows" in top
    assert f"Checks needed {verdict.labels_needed:,} " in top
    assert f"Provable today {100 * verdict.provable_limit:g}%" in top


@pytest.mark.parametrize(
    ("change", "title", "step"),
    [
        (lambda s: s, "The score points to the errors, but do not", "max_error=2%"),
        (lambda s: 1.5 - s, "The score runs backwards", "which way the score runs"),
        (np.ones_like, "The score does not point to the errors", "Ask for a better one"),
    ],
)
def test_without_a_limit_there_is_still_a_verdict(steps, parse, change, title, step):
    result = greenlane.audit(steps | {"score": change(steps["score"])})
    top = parse(result.to_html()).first_screen
    assert title in top
    assert step in top.partition("Next step")[2]
    assert "Wrong 13.1%" in top


def test_the_chance_of_an_event_accepts_low_scores(steps, parse):
    rows = {"score": (1 - steps["score"]).round(2), "outcome": ~steps["correct"]}
    page = parse(greenlane.audit(rows, max_error=0.02).to_html())
    assert "Threshold 0.01 accept this score and below" in page.first_screen
    assert "Accept 0.01 and below Proved" in page.text


def test_a_policy_makes_a_page_by_itself(policy, parse):
    page = parse(policy.to_html())
    assert "50.0% of rows can skip review" in page.text
    assert "Before correction After correction" in page.text
    assert "input" not in page.names


def test_a_policy_keeps_its_own_verdict_beside_an_audit(steps, audit, parse):
    loose = greenlane.fit(steps, threshold=0.95)
    page = parse(loose.to_html(audit=audit))
    assert "No error limit is promised 80.0% of rows skip review" in page.first_screen
    assert "Threshold 0.95 " in page.first_screen
    assert "Hours saved 16.0 " in page.first_screen
    assert "Money saved 10.00 " in page.first_screen  # 1,600 x 0.2 - 62 x 5.
    assert "Proved" not in page.text  # The audit's proof is not this policy's.


def test_a_policy_and_its_audit_share_the_proof(policy, audit, parse):
    page = parse(policy.to_html(audit=audit))
    assert "Money saved 190 " in page.first_screen
    assert "Accept 0.99 and above Proved" in page.text


def test_only_a_policy_takes_an_audit(audit):
    with pytest.raises(greenlane.InputError, match="for a policy's page"):
        audit.to_html(audit=audit)


def test_a_saved_policy_that_fails_on_new_rows_is_called_broken(steps, policy, parse):
    worse = steps | {"correct": steps["correct"] & (np.arange(2000) >= 98)}
    top = parse(greenlane.audit(worse, policy=policy).to_html()).first_screen
    assert "Broken The 2% limit no longer holds" in top
    assert "accepts 1,000, with 100 errors" in top


def test_an_alarm_says_when_and_the_held_policy_drops_its_promise(alarm, policy, parse):
    page = parse(alarm.to_html())
    assert "Alarm The promise no longer holds" in page.text
    assert "Errors found 16.7% 50 of 300" in page.text
    assert f"Overall 2026-01-21 {alarm.alarms[0].time}" in page.text
    held = parse(alarm.hold(policy).to_html()).text
    assert "On hold All rows are back in review" in held
    assert "can skip review" not in held


def test_row_values_appear_only_on_request(steps, parse):
    rows = steps | {"account": [f"secret-{row}" for row in range(2000)]}
    assert "secret-" not in greenlane.audit(rows).to_html()
    assert "secret-998" in parse(greenlane.audit(rows, show_rows=True).to_html()).text


def test_users_text_stays_text(hostile, hostile_rows, parse):
    html = greenlane.audit(hostile_rows, by="<i>who", show_rows=True).to_html()
    page = parse(html)
    assert page.names.count("script") == 1
    assert "img" not in page.names
    assert "“<i>who”" in page.text
    assert not re.search("[\x00-\x08\x0e-\x1f\u202e]", html)
    assert all(name in page.texts for name in hostile if name.isprintable())
    plots = "".join(re.findall("<svg.*?</svg>", html))
    assert r"$\nope{$ & $5" in parse(plots).texts


def test_the_page_is_self_contained_and_its_plots_do_not_clash(audit, parse):
    page = parse(audit.to_html())
    links = [v for _, each in page.tags for k, v in each.items() if k.endswith(("href", "src"))]
    ids = [each["id"] for _, each in page.tags if "id" in each]
    assert page.names.count("svg") == 3
    assert page.names.count("style") == 1
    assert len(ids) == len(set(ids))
    assert {link for link in links if link.removeprefix("#") not in ids} == {"data:,"}


def test_the_page_is_the_same_whatever_the_callers_plot_style(audit, tmp_path):
    with matplotlib.rc_context({"text.usetex": True, "axes.facecolor": "black"}):
        styled = audit.to_html(tmp_path / "report.html")
        assert matplotlib.rcParams["axes.facecolor"] == "black"
    assert styled == audit.to_html() == (tmp_path / "report.html").read_text(encoding="utf-8")


def test_settings_are_spelled_for_the_caller(audit, parse):
    assert "show_rows=True" in parse(audit.to_html()).texts
    assert "--show-rows" in parse(write_page(audit, flags=True)).texts


@pytest.mark.parametrize("padding", ["", "long name " * 60], ids=["short names", "long names"])
def test_many_segments_cost_a_megabyte_at_most_beside_their_names(parse, padding):
    rows = np.arange(4000)
    names = [f"{padding}{row // 2}" for row in rows]
    result = greenlane.audit({"score": rows / 4000, "correct": rows % 3 > 0, "s": names}, by="s")
    html = result.to_html()
    texts = Counter(parse(html).texts)
    assert {texts[name] for name in names if padding} <= {2}  # For the lead and for the analyst.
    assert set(names) <= texts.keys()
    assert len(html.encode()) < MEGABYTE + 2 * 2000 * len(padding)


def test_many_classes_stay_under_a_megabyte(parse):
    label = np.arange(1000)
    answer = np.where(label == 7, 3, label)
    rows = {"z": 9 * np.eye(1000)[answer], "label": label}
    html = greenlane.audit(rows, logits="z", label="label").to_html()
    assert len(html.encode()) < MEGABYTE
    assert "7 taken for 3" in parse(html).texts


@pytest.mark.parametrize(
    ("rows", "settings"),
    [
        ({"score": [1.0], "correct": [False]}, {}),
        ({"score": [0.0, 1.0] * 10, "correct": [True] * 20}, {}),
        ({"score": [-40, 7, 300] * 10, "correct": [False, True, True] * 10}, {"scale": "raw"}),
        ({"low": [0, 0.9], "high": [0.9, 1], "rows": [50, 900], "correct": [20, 899]}, {}),
    ],
    ids=["one row", "no errors", "raw", "band counts"],
)
def test_odd_data_gives_a_page_with_no_stray_values(rows, settings, parse):
    result = greenlane.audit(rows, max_error=0.02, **settings)
    fitted = greenlane.fit(rows, max_error=0.02, **settings)
    for html in (result.to_html(), fitted.to_html()):
        assert not re.search(r"\b(nan|inf|None(?! of))\b", parse(html).text)


def test_a_view_with_no_page_falls_back_to_its_text(monkeypatch, parse):
    class Note(Result, frozen=True):
        view: ClassVar[str] = "note"

    class Writer:
        @staticmethod
        def write(_, page):
            page.say("Check <b>40</b> rows.")
            page.table(["Band", "Rows"], [["top", "40"]])

    monkeypatch.setitem(sys.modules, "greenlane.report.text.note", Writer)
    assert "Check <b>40</b> rows. Band Rows top 40" in parse(Note().to_html()).text
    assert "Check <b>40</b> rows." in parse(Note()._repr_html_()).text


def test_a_notebook_gets_no_style_sheet_and_no_script(audit, parse):
    cell = parse(audit._repr_html_())
    assert "50.0% of rows can skip review" in cell.text
    assert not {"style", "script", "link", "html"} & set(cell.names)
    images = [each["src"] for name, each in cell.tags if name == "img"]
    assert [image[:26] for image in images] == ["data:image/svg+xml;base64,"] * 3


def test_drawing_libraries_load_only_for_a_page_and_pyplot_never(demo):
    script = """if True:
        import sys, greenlane, greenlane.cli.output
        result = greenlane.audit(sys.argv[1])
        result.to_text()
        assert not {"matplotlib", "jinja2"} & set(sys.modules)
        result.to_html()
        assert "matplotlib.pyplot" not in sys.modules
    """
    subprocess.run([sys.executable, "-c", script, demo], check=True)
