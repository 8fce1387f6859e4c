"""The main path and the report's slider in Firefox. Playwright drives only its own build of it."""

import shutil
import socket

import polars as pl
import pytest
from PIL import Image

import greenlane

pytestmark = pytest.mark.servers
ENTER, END, HOME, LEFT, DOWN = "\ue007", "\ue010", "\ue011", "\ue012", "\ue015"  # WebDriver's keys.


@pytest.fixture(scope="module")
def downloads(tmp_path_factory):
    return tmp_path_factory.mktemp("downloads")


@pytest.fixture(scope="module")
def firefox(downloads, tmp_path_factory):
    from marionette_driver.marionette import Marionette

    program = shutil.which("firefox-esr") or shutil.which("firefox")
    assert program, "Firefox is not on PATH"
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    own = Marionette(
        bin=program,
        port=port,
        headless=True,
        gecko_log=str(tmp_path_factory.mktemp("firefox") / "log"),
        prefs={"browser.download.folderList": 2, "browser.download.dir": str(downloads)},
    )
    own.start_session()
    yield own
    own.quit(in_app=True)
    own.cleanup()


def until(firefox, condition):
    from marionette_driver import Wait

    return Wait(firefox, timeout=30).until(lambda _: condition())


def find(firefox, selector):
    def shown():
        return [x for x in firefox.find_elements("css selector", selector) if x.is_displayed()]

    return until(firefox, shown)[0]


def press(firefox, keys):
    firefox.actions.sequence("key", "keyboard").send_keys(keys).perform()


def test_upload_check_and_download(firefox, downloads, server, ledger, invoices, tmp_path):
    (batch := invoices(4)).write_csv(file := tmp_path / "monday.csv")
    Image.new("L", (100, 140), 255).save(tmp_path / "w1-0.png")
    server.start("serve", ledger, "--files", tmp_path)
    firefox.navigate(server.url)
    firefox.find_element("id", "batch").send_keys(str(file))
    find(firefox, "#check-1").click()
    find(firefox, "#name:focus")
    press(firefox, f"Ann{ENTER}")
    find(firefox, "img[alt='Page 1 of w1-0.png']")
    press(firefox, DOWN + LEFT)
    for answer in batch["predicted"]:
        until(firefox, lambda answer=answer: find(firefox, "#answer").text == answer)
        press(firefox, answer[:-1] * answer.endswith("?") + ENTER)
    until(firefox, lambda: find(firefox, "#ending").text == "All checked")
    firefox.navigate(server.url)
    find(firefox, "#release-1").click()
    done = downloads / "monday-done.csv"
    until(firefox, lambda: done.exists() and done.stat().st_size)
    assert pl.read_csv(done)["final"].to_list() == batch["predicted"].str.strip_chars("?").to_list()


def test_the_slider_of_the_report_moves(firefox, scored, tmp_path):
    greenlane.audit(scored().drop("risk"), max_error=0.05).to_html(path := tmp_path / "report.html")
    firefox.navigate(path.as_uri())
    firefox.execute_script("arguments[0].focus()", [find(firefox, "input[type=range]")])
    figures = []
    for key in (HOME, END, HOME):
        press(firefox, key)
        figures.append([x.text for x in firefox.find_elements("css selector", "[data-show]")])
    assert figures[0] == figures[2] != figures[1]
