import io

import numpy as np
import polars as pl
import pytest
from PIL import Image

import greenlane
from greenlane.serve.demo import LEDGER, SAMPLE, SCANS, make_demo
from greenlane.serve.scans import Scans


@pytest.fixture
def folder(tmp_path):
    (folder := tmp_path / "scans" / "may").mkdir(parents=True)
    for name in ("two.pdf", "two.tif"):
        white, black = (Image.new("L", (200, 300), shade) for shade in (255, 0))
        white.save(folder / name, save_all=True, append_images=[black])
    Image.new("RGBA", (200, 300)).save(folder / "clear.png")
    Image.fromarray(np.full((300, 200), 2**15, np.uint16)).save(folder / "deep.png")
    white.save(tmp_path / "outside.png")
    (folder / "link.png").symlink_to(tmp_path / "outside.png")
    (folder / "notes.txt").write_text("private")
    (folder / "torn.pdf").write_text("%PDF-1.7")
    (folder / "page.png").write_text("<html>")
    return folder.parent


@pytest.mark.parametrize(
    ("file", "page", "pages", "shade"),
    [
        ("two.pdf", 1, 2, 255),
        ("two.pdf", 2, 2, 0),
        ("two.tif", 2, 2, 0),
        ("clear.png", 1, 1, 255),
        ("deep.png", 1, 1, 128),
    ],
)
def test_a_page_comes_as_a_picture(file, page, pages, shade, client_of, folder):
    answer = client_of(files=folder).get(f"/api/scan?file=may/{file}&page={page}")
    image = Image.open(io.BytesIO(answer.content))
    assert (answer.headers["x-pages"], image.height / image.width) == (str(pages), 1.5)
    assert image.convert("L").getpixel((50, 50)) == pytest.approx(shade, abs=2)


def test_nothing_but_scans_under_the_folder_is_served(client_of, folder):
    client = client_of(files=folder)
    outside = ["../outside.png", str(folder.parent / "outside.png"), "may/link.png"]
    for file in (*outside, "may/notes.txt", "may", "", "a\0.png", "a" * 999 + ".png"):
        assert client.get("/api/scan", params={"file": file}).status_code == 404, file
    for query in ("torn.pdf", "page.png", "two.pdf&page=3", "two.tif&page=3"):
        assert "cannot be shown" in client.get(f"/api/scan?file=may/{query}").json()["detail"]
    assert client_of().get("/api/scan?file=may/two.pdf").status_code == 404


@pytest.mark.filterwarnings("ignore")  # Pillow warns of some damage, and reads on.
@pytest.mark.parametrize("kind", ["tif", "gif"])
def test_a_scan_cut_off_anywhere_is_shown_or_explained(kind, client_of, folder):
    first, second = (Image.new("L", (8, 8), shade) for shade in (255, 0))
    first.save(path := folder / f"cut.{kind}", save_all=True, append_images=[second])
    whole, client, statuses = path.read_bytes(), client_of(files=folder), set()
    for length in range(len(whole), 0, -len(whole) // 50):
        path.write_bytes(whole[:length])
        statuses.add(client.get(f"/api/scan?file={path.name}").status_code)
    assert statuses == {200, 400}


@pytest.mark.parametrize(("kind", "white"), [(np.int32, 60_000), (np.float32, 1)])
def test_a_scan_of_32_bits_keeps_its_ink(kind, white, client_of, folder):
    levels = np.repeat([white / 4, white], 512).reshape(32, 32).astype(kind)
    Image.fromarray(levels).save(folder / "wide.tif")
    shown = Image.open(io.BytesIO(client_of(files=folder).get("/api/scan?file=wide.tif").content))
    assert np.asarray(shown.convert("L"))[[4, 28], 4] == pytest.approx([64, 255], abs=3)


def test_a_row_names_its_file_page_and_box(folder):
    place = Scans(folder).place
    found = place({"page": "2", "box": "0.1 0.2 0.3 0.4"}, "may/two#2")
    assert (found.file, found.page, found.box) == ("may/two.pdf", 2, (0.1, 0.2, 0.3, 0.4))
    found = place({"File name": "may/clear.png", "box": "10 20 30 40"}, "may/two")
    assert (found.file, found.page, found.box) == ("may/clear.png", 1, None)
    assert place({"file": "missing.png"}, "may/two") is None


def test_the_demo_has_a_history_scans_and_a_batch_to_upload(client_of, tmp_path):
    make_demo(home := tmp_path / "demo")
    client = client_of(home / LEDGER, files=home / SCANS)
    assert "due_date" in [change.segment for change in greenlane.Lane(home / LEDGER).status().worse]
    assert "The promise holds" in client.get("/").text
    assert client.get("/charts/errors.svg").text.startswith("<svg")
    items = client.post("/api/turns", json={"checker": "Ann"}).json()["items"]
    assert items
    for scan in (row["scan"] for item in items for row in item):
        page = Image.open(io.BytesIO(client.get(f"/api/scan?file={scan['file']}").content))
        assert np.asarray(page.crop(np.multiply(scan["box"], page.size * 2).tolist())).min() < 120
    assert all((home / SCANS / name).is_file() for name in pl.read_csv(home / SAMPLE)["file"])
