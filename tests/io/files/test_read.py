import gzip
import io
import json

import polars as pl
import pytest
import xlsxwriter

from greenlane.errors import InputError
from greenlane.io.sources import open_table

from .samples import CLEAN, EXPECTED, GERMAN, LINES, ROWS, SAVED, contents


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(opened, form):
    assert contents(opened(SAVED[form])) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("score,correct\n0.5,1\n0,9,1\n", "in.csv, line 3: 3 cells"),
        ('who,score\na,1\n"b,2\nc,3\n', "in.csv, line 3: cannot tell where a cell ends"),
        ("\n \n", "in.csv is empty"),
        (b"%PDF-1.7\n", "not a table"),
        (gzip.compress(CLEAN.encode())[:-9], "is damaged"),
        (b"PAR1\x15 cut short", "is damaged"),
        (SAVED["xlsx"][:500], "cannot be read as a workbook"),
        (LINES[:-3], "line 3: not valid JSON"),
        (json.dumps(ROWS)[:-1], "not valid JSON"),
        (LINES + "\n7", "line 4: 7 is not an object"),
    ],
    ids=range(10),
)
def test_a_broken_file_is_refused(opened, content, message):
    with pytest.raises(InputError, match=message):
        opened(content)


def test_missing_things_are_named(opened, tmp_path):
    with pytest.raises(InputError, match=r"no column 'scor'\. Did you mean 'score'"):
        opened(CLEAN).column("scor")
    with pytest.raises(InputError, match="2 columns named 'score'"):
        opened("score,score\n1,2\n").column("score")
    with pytest.raises(InputError, match=r"Did you mean .*in\.csv"):
        open_table(tmp_path / "im.csv")
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="is a folder with no table"):
        open_table(tmp_path / "empty")


def test_several_files(tmp_path):
    (tmp_path / "a.csv").write_text("who,score,correct\nSøren,0.9,1\n", encoding="utf-8")
    (tmp_path / "b.csv").write_text("Score;who;correct\n0,25;Zoë;0\n", encoding="utf-8")
    pl.DataFrame({"who": ["François"], "score": [0.5]}).write_parquet(tmp_path / "c.parquet")
    table = open_table([tmp_path / "*.csv", tmp_path / "a.csv", tmp_path / "c.parquet"])
    assert contents(table) == EXPECTED
    assert [table.where(1), table.where(2)] == ["b.csv, line 2", "c.parquet, row 1"]
    assert (table.starts, table.take([1, 2]).starts) == ((0, 1, 2), (0, 0, 1))
    assert [path.name for path in table.paths] == ["a.csv", "b.csv", "c.parquet"]
    with pytest.raises(InputError, match=r"c\.parquet has no column 'correct'"):
        open_table(tmp_path / "*", needs=["correct"])


def test_standard_input(monkeypatch):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(GERMAN.encode())))
    assert contents(open_table("-")) == EXPECTED


def test_limits(opened):
    with xlsxwriter.Workbook(far := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "score")
        sheet.write("XFD1048576", "stray")
    for content, message in [
        (far.getvalue(), "spans more than 50,000,000 cells"),
        ("c," * 50_001 + "\n", "more than 50,000 columns"),
        ("a,b\n1," + "x" * 10_000_001, "line 2, column 'b': the cell is longer"),
        ("a,b\n1," + "x" * 21_000_000, "line 2 is longer"),
        ('{"a":' * 101 + "1" + "}" * 101, "nested more than 100"),
        ("[" * 100_000, "nested more than 100"),
    ]:
        with pytest.raises(InputError, match=message):
            opened(content)
