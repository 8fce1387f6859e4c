"""Drive the pages in Chromium, against the real command."""

import shutil
import sqlite3
from contextlib import closing

import polars as pl
import pytest
from PIL import Image

import greenlane
from greenlane.serve.access import SECRETS

pytestmark = pytest.mark.servers

FLAGS = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
PHONE = {"viewport": {"width": 360, "height": 640}}
MARKUP = "<img src=x onerror=alert(1)>\"'&"


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "Chromium is not on PATH"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=FLAGS)


@pytest.fixture
def visit(browser, server):
    """Return an opener of pages, each as another person. None may fail or call another site."""
    trouble, contexts = [], []

    def open_page(path, **options):
        contexts.append(browser.new_context(**options))
        page = contexts[-1].new_page()
        page.on("pageerror", lambda error: trouble.append(str(error)))
        page.on("dialog", lambda dialog: (trouble.append(dialog.message), dialog.dismiss()))
        own = (server.url, "blob:", "data:")
        page.on("request", lambda x: x.url.startswith(own) or trouble.append(x.url))
        page.goto(server.url + path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert trouble == []


def start(page, name):
    page.locator("#name:focus").wait_for()
    page.keyboard.type(name)
    page.keyboard.press("Enter")
    page.locator("#answer").wait_for()
    return page


def check_one(page):
    """Judge the value on the screen by keyboard alone, and return it."""
    answer = page.inner_text("#answer")
    if answer.endswith("?"):
        page.keyboard.type(answer[:-1])
    page.keyboard.press("Enter")
    return answer


def check_all(*pages):
    seen = []
    for _ in range(600):
        seen += [check_one(page) for page in pages if page.is_visible("#answer")]
        if all(page.get_by_role("heading", name="All checked").is_visible() for page in pages):
            return seen
        pages[0].wait_for_timeout(40)
    raise AssertionError("The checking did not end.")


def released(lead):
    with lead.expect_download() as download:
        lead.get_by_role("button", name="Release and download").click()
    assert download.value.suggested_filename == "monday-done.csv"
    return pl.read_csv(download.value.path())


def saved(ledger):
    with closing(sqlite3.connect(ledger)) as sql:
        return sql.execute("SELECT row, checker, value FROM verdicts ORDER BY rowid").fetchall()


def test_two_checkers_finish_a_batch_through_a_reload_and_a_kill(
    visit, server, ledger, invoices, tmp_path
):
    (batch := invoices()).write_csv(file := tmp_path / "monday.csv")
    server.start(*(line := ("serve", ledger, "--second-share", "0%")))
    lead = visit("/")
    lead.set_input_files("#batch", file)
    lead.get_by_text("40 rows to check").wait_for()
    ann, bo = start(visit("/check"), "Ann"), start(visit("/check", **PHONE), "Bo")
    seen = [check_one(page) for page in (ann, bo) * 3]
    ann.reload()
    ann.locator("#answer").wait_for()
    seen += [check_one(page) for page in (ann, bo)]
    server.kill()
    seen += [check_one(page) for page in (ann, bo) * 2]
    ann.get_by_text("No answer from the server").wait_for()
    assert len(saved(ledger)) <= 8
    context = bo.context
    bo.close()  # With verdicts that the server never got.
    server.start(*line)
    (bo := context.new_page()).goto(f"{server.url}/check")
    bo.get_by_role("button", name="Start checking").click()
    seen += check_all(ann, bo)
    assert sorted(seen) == sorted(batch["predicted"])
    assert sorted(row for row, *_ in saved(ledger)) == list(range(40))
    lead.bring_to_front()
    assert released(lead)["final"].to_list() == batch["predicted"].str.strip_chars("?").to_list()
    assert greenlane.Lane(ledger).verify().faults == ()


def test_each_key_and_the_box_on_the_scan(visit, server, ledger, invoices, tmp_path):
    Image.new("L", (1000, 1400), 255).save(tmp_path / "w1-0.pdf")
    greenlane.Lane(ledger).add(invoices(3).with_columns(box=pl.lit("0.7 0.8 0.9 0.85")))
    server.start("serve", ledger, "--files", tmp_path)
    page = start(visit("/check", **PHONE), "Ann")
    page.get_by_alt_text("Page 1 of w1-0.pdf").wait_for()
    box, sheet, window = (page.locator(x).bounding_box() for x in ("#box", "#sheet", "#viewport"))
    assert (box["x"] - sheet["x"]) / sheet["width"] == pytest.approx(0.7, abs=0.005)
    assert (box["y"] - sheet["y"]) / sheet["height"] == pytest.approx(0.8, abs=0.005)
    for edge, size in (("x", "width"), ("y", "height")):
        assert window[edge] <= box[edge] <= window[edge] + window[size] - box[size]
    page.locator("#viewport").press("ArrowUp")  # It scrolls, and is no verdict.
    page.click("#viewport")
    page.keyboard.down("ArrowDown")
    page.keyboard.down("ArrowDown")  # Held down.
    page.keyboard.up("ArrowDown")
    assert page.inner_text("#spoken") == "wrong. date: v1-1"
    for key in (
        "Enter",
        "ArrowLeft",
        "Delete",
        "x",
        "Escape",
        "ArrowUp",
        "F2",
        "Backspace",
        "Enter",
    ):
        page.keyboard.press(key)
    page.get_by_role("button", name="Right").click()
    page.keyboard.press("Enter")
    page.get_by_role("heading", name="All checked").wait_for()
    said = {row: value for row, _, value in saved(ledger)}
    assert said == {0: None, 1: "(absent)", 2: None, 3: "v1-3", 4: None, 5: None}
    assert greenlane.Lane(ledger).status().waiting[0].given_up == 1


def test_an_idle_page_gives_its_rows_back(visit, server, ledger, invoices):
    greenlane.Lane(ledger).add(invoices(1))
    server.start("serve", ledger)
    page = visit("/check")
    page.clock.install()
    page.reload()
    start(page, "Ann").clock.fast_forward(301_000)
    page.get_by_text("Paused while you were away").wait_for()
    assert start(visit("/check"), "Bo").inner_text("#answer") == "v1-0"


def test_the_lead_settles_and_cells_and_names_stay_text(visit, server, ledger, invoices, tmp_path):
    batch = invoices(1).with_columns(pl.lit(MARKUP).alias(MARKUP), predicted=pl.lit(MARKUP))
    batch.write_csv(file := tmp_path / "monday.csv")
    greenlane.Lane(ledger).add(file)
    server.start("serve", ledger, "--second-share", "100%")
    assert check_all(start(visit("/check"), MARKUP)) == [MARKUP] * 2
    bo = start(visit("/check"), "Bo")
    assert bo.locator("#context > *").all_inner_texts()[-2:] == [MARKUP] * 2
    bo.keyboard.type(f"{MARKUP}!\n")
    check_all(bo)
    lead = visit("/", **PHONE)
    assert lead.evaluate("document.documentElement.scrollWidth") == 360
    assert lead.get_by_role("button", name=f"Side with {MARKUP}: right").is_visible()
    lead.get_by_role("button", name="Side with Bo").click()
    lead.get_by_text("Settled by the lead: 1").wait_for()
    assert released(lead)["final"].to_list() == [f"{MARKUP}!", MARKUP]
    assert visit("/record").get_by_role("cell", name=MARKUP).is_visible()


def test_secrets_and_bad_uploads(visit, server, ledger, tmp_path):
    secrets = {name: f"the-secret-of-the-{role}" for role, name in SECRETS.items()}
    server.start("serve", ledger, "--max-upload", 1, secrets=secrets)
    page = visit("/")
    for secret, then in (
        ("guess", "That is not the secret"),
        ("the-secret-of-the-checker", "Who is checking?"),
    ):
        page.fill("#secret", secret)
        page.keyboard.press("Enter")
        page.get_by_text(then).wait_for()
    page.goto(server.url)
    page.fill("#secret", "the-secret-of-the-lead")
    page.keyboard.press("Enter")
    page.locator("#batch").wait_for(state="attached")
    page.wait_for_load_state()  # The script that uploads runs after the field is there.
    for content, problem in (("a,b\n1,2\n", "no column"), ("a\n" * 10**7, "larger than 1 MB")):
        (file := tmp_path / "bad.csv").write_text(content)
        page.set_input_files("#batch", file)
        page.get_by_role("alert").get_by_text(problem).wait_for()
