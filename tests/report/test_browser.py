"""Drive the page in headless Chromium, from a file."""

import json
import os
import shutil
from contextlib import contextmanager

import msgspec
import pytest

import greenlane
from greenlane.cli import run

pytestmark = pytest.mark.browser

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
GREEN = "rgb(28, 122, 75)"


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if not os.environ.get("CI"):
        pytest.importorskip("playwright")
        if chromium is None:
            pytest.skip("Chromium is not on PATH")
    assert chromium, "CI needs Chromium on PATH"
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@contextmanager
def opened(browser, path, **options):
    """Yield the page, then check that it complained of nothing and fetched nothing."""
    page, trouble, requests = browser.new_page(**options), [], []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", lambda error: trouble.append(str(error)))
    page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    yield page
    page.close()
    assert trouble == []
    assert requests == [path.as_uri()]


def shown(page):
    cells = "all => Object.fromEntries(all.map(each => [each.dataset.show, each.innerText]))"
    return page.locator("[data-show]").evaluate_all(cells)


def rounds_to(text, value):
    """Return whether `text` is `value`, to as many decimals as it has."""
    digits = text.replace(",", "").removesuffix("%").removesuffix(" lost")
    value *= 100 if text.endswith("%") else -1 if text.endswith(" lost") else 1
    return abs(float(digits) - value) <= 0.5 * 10 ** -len(digits.partition(".")[2]) + 1e-9


def test_every_stop_of_the_slider_agrees_with_the_json(browser, demo, tmp_path, capsys):
    path = tmp_path / "report.html"
    options = "--max-error 2% --seconds 38 --hourly-rate 24 --error-cost 4 --json --html"
    assert run(["audit", str(demo), *options.split(), str(path)]) == 0
    result = json.loads(capsys.readouterr().out)
    assert {cut["proved"] for cut in result["curve"]} == {True, False}
    with opened(browser, path) as page:
        assert shown(page)["threshold"] == f"{result['proof']['threshold']} and above"
        slider = page.get_by_role("slider")
        slider.press("Home")
        for cut in reversed(result["curve"]):
            seen = shown(page)
            assert float(seen["threshold"].split()[0]) == cut["threshold"]
            assert rounds_to(seen["accepted"], cut["accepted"] / result["rows"])
            for key in ("errors", "error_rate", "error_upper", "hours_saved", "money_saved"):
                assert rounds_to(seen[key], cut[key]), (key, seen, cut)
            assert seen["status"] == ("Proved" if cut["proved"] else "Not proved")
            page.keyboard.press("ArrowRight")


def test_a_click_on_a_green_stretch_lands_on_a_proved_threshold(browser, demo, tmp_path):
    result = greenlane.audit(demo, max_error=0.02)
    cuts = [msgspec.structs.replace(c, proved=i % 3 == 0) for i, c in enumerate(result.curve)]
    msgspec.structs.replace(result, curve=tuple(cuts)).to_html(tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html") as page:
        page.get_by_role("slider").scroll_into_view_if_needed()
        marks = page.locator(".marks i").evaluate_all(
            "all => all.map(each => [getComputedStyle(each).backgroundColor,"
            " each.getBoundingClientRect().toJSON()])"
        )
        assert [color == GREEN for color, _ in marks] == [cut.proved for cut in cuts[::-1]]
        for color, box in marks[1::4]:
            page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            assert shown(page)["status"] == ("Proved" if color == GREEN else "Not proved")


def test_the_page_reads_without_scripts(browser, audit, tmp_path):
    audit.to_html(tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", java_script_enabled=False) as page:
        assert not page.locator("input").is_visible()
        assert page.locator('[data-show="money_saved"]').inner_text() == "190"
        page.locator(".slider summary").click()
        row = page.locator(".slider tr", has_text="0.95 and above").inner_text()
        assert row.split("\t")[1:4] == ["Not proved", "80.0%", "62"]


def test_a_phones_table_keeps_its_header_and_the_chosen_row_in_view(browser, demo, tmp_path):
    greenlane.audit(demo, max_error=0.02, seconds=30).to_html(tmp_path / "report.html")
    phone = {"viewport": {"width": 360, "height": 740}, "forced_colors": "active"}
    with opened(browser, tmp_path / "report.html", **phone) as page:
        page.locator(".slider summary").click()
        assert not page.locator(".moved").is_visible()
        page.get_by_role("slider").press("End")
        assert page.locator(".moved").inner_text() == "The rule itself accepts 0.9867 and above."
        box = page.locator(".slider .scroll").bounding_box()
        for cell in ('th[data-key="status"]', "tr[aria-current] td:nth-child(2)"):
            at = page.locator(cell).bounding_box()
            assert box["y"] <= at["y"] + 1 < box["y"] + box["height"]
            assert at["x"] + at["width"] <= box["x"] + box["width"]
        color = "each => getComputedStyle(each).backgroundColor"
        parts = (".marks .on", ".marks i:not(.on)", "section")
        assert len({page.locator(each).first.evaluate(color) for each in parts}) == 3


def test_awkward_names_neither_run_nor_widen_a_phones_page(browser, hostile_rows, tmp_path):
    rows = hostile_rows | {"<i>who": [name * 30 for name in hostile_rows["<i>who"]]}
    result = greenlane.audit(rows, by="<i>who", max_error=0.2, show_rows=True)
    result.to_html(tmp_path / "report.html")
    with opened(browser, tmp_path / "report.html", viewport={"width": 360, "height": 740}) as page:
        page.locator(".appendix summary").click()
        assert page.evaluate("document.documentElement.scrollWidth") == 360
