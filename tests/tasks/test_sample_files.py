import re
import zipfile
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest

import greenlane
from greenlane.engines.batches import batches
from greenlane.io.files import file_parts, streams

SAVED = Path(__file__).with_name("test_sample_v1.csv")
LINE = np.arange(400)
POOL = pl.DataFrame({"line": LINE, "sure": (400 - LINE) / 401, "shop": LINE % 2})


def test_a_worksheet_of_version_1_is_still_read_and_continued():
    # If this fails, worksheets in use have changed their meaning: add a version, and keep this one.
    policy = greenlane.fit(SAVED, max_error=0.3)
    assert [segment.threshold for segment in policy.segments] == [0.58, 0.53]
    following = greenlane.sample(POOL, size=6, checked=SAVED)
    assert sorted(following["line"]) == [280, 292, 301, 357, 358, 387]


def test_a_workbook_hides_the_score_and_offers_yes_or_no(command, scored):
    greenlane.fit(scored(), max_error=0.1).apply(scored().drop("correct", "risk")).with_columns(
        text=pl.lit("=1+1")
    ).write_csv("pool.csv")
    assert command("sample pool.csv --size 20 -o sheet.xlsx").status == 0
    sheet = greenlane.read("sheet.xlsx")
    with zipfile.ZipFile("sheet.xlsx") as book:
        xml = ElementTree.fromstring(book.read("xl/worksheets/sheet1.xml"))
    runs = [col for col in xml.findall(".//{*}col") if col.get("hidden") == "1"]
    hidden = {
        place for col in runs for place in range(int(col.get("min")), int(col.get("max")) + 1)
    }
    shown = [name for place, name in enumerate(sheet.columns, 1) if place not in hidden]
    assert shown == ["text", "correct"]
    assert sheet["text"].to_list() == ["=1+1"] * 20
    rule = xml.find(".//{*}dataValidation")
    assert (rule.get("sqref"), rule[0].text) == ("B2:B21", '"yes,no"')
    assert xml.find(".//{*}pane").get("state") == "frozen"


def test_csv_keeps_its_cells_and_puts_the_score_last(command):
    lines = [f"0,{500 + line};{line:05}" for line in range(400)]
    Path("pool.csv").write_text("\n".join(["score;invoice", *lines]))
    header, *rows = command("sample pool.csv --size 5").out.splitlines()
    assert header == "invoice;correct;score;greenlane_chance;greenlane_ticket"
    assert all(re.match(r"00\d{3};;0,\d{3};0,0125;gw2~", row) for row in rows)


def test_a_worksheet_is_never_written_over(command):
    POOL.write_csv("pool.csv")
    line = "sample pool.csv --score sure --size 5 -o sheet.csv"
    assert command(line).status == 0
    again = command(line)
    assert (again.status, "may hold verdicts" in again.err) == (2, True)


@pytest.mark.parametrize("suffix", ["csv", "parquet"])
def test_a_streamed_file_gives_the_same_worksheet(scored, tmp_path, monkeypatch, suffix):
    path, pool = tmp_path / f"pool.{suffix}", scored(5000).with_row_index("line")
    pool.write_csv(path) if suffix == "csv" else pool.write_parquet(path, row_group_size=700)
    whole = greenlane.sample(path, size=50, max_error=0.1)
    monkeypatch.setattr(streams, "LARGE_BYTES", 0)
    monkeypatch.setattr(file_parts, "PART_ROWS", 700)
    monkeypatch.setattr(file_parts, "PART_BYTES", 40_000)
    assert len(list(batches(path, {}))) > 3
    assert greenlane.sample(path, size=50, max_error=0.1).equals(whole)
