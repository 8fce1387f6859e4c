import gzip
import io
import json
from datetime import date

import polars as pl
import pytest
import xlsxwriter

from greenlane.errors import InputError
from greenlane.tables.cells import flags, names, numbers
from greenlane.tables.table import Reading, open_table

CLEAN = "who,score,correct\nSøren,0.9,yes\nZoë,0.25,no\nFrançois,0.5,\n"
GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace("yes", "WAHR").replace("no", "FALSCH")
ROWS = [
    {"who": "Søren", "score": 0.9, "correct": True},
    {"who": "Zoë", "score": 0.25, "correct": False},
    {"who": "François", "score": 0.5},
]
LINES = "\n".join(map(json.dumps, ROWS))


@pytest.fixture
def opened(tmp_path):
    def save_and_open(content, name="in.csv", **reading):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return open_table(path, hints=["score", "correct", "total"], reading=Reading(**reading))

    return save_and_open


def contents(table):
    codes, who = names(table, "who")
    scores, correct = numbers(table, "score").values, flags(table, "correct").values
    return [who[code] for code in codes], scores.tolist(), correct.tolist()


EXPECTED = (["Søren", "Zoë", "François"], [0.9, 0.25, 0.5], [1, 0, -1])


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for row, cells in enumerate(rows):
                for place, cell in enumerate(cells):
                    style = {"num_format": "yyyy-mm-dd"} if isinstance(cell, date) else {}
                    sheet.write(row, place, cell, book.add_format(style))
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "german": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": GERMAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "spaces": CLEAN.replace(",", " , ").replace("score", "SCORE"),
    "quotes after spaces": 'score, "who", correct\n0.9, "Søren", 1\n0.25, "Zoë", 0\n.5, "François"',
    "spare separators": CLEAN.replace("yes", "yes,,"),
    "title": 'sep=;\nExport, 5" forms, March\n\n' + GERMAN,
    "total": CLEAN + ",,\nTotal,1.65,\n\nExported by Ann\n",
    "rule": CLEAN.replace("Søren", "---,-,\nSøren"),
    "repeated header": CLEAN.replace("Zoë", "who,score,correct\nZoë"),
    "json lines": LINES,
    "json array": json.dumps(ROWS, indent=2),
    "json wrapper": json.dumps({"count": 3, "rows": ROWS}),
    "json columns": json.dumps(pl.DataFrame(ROWS).to_dict(as_series=False)),
    "json nan": LINES[:-1] + ', "correct": NaN}',
    "xlsx": workbook(a=[list(ROWS[0]), *(row.values() for row in ROWS)]),
}


@pytest.mark.parametrize("form", SAVED)
def test_every_way_of_saving_gives_the_same_table(opened, form):
    assert contents(opened(SAVED[form])) == EXPECTED


def test_notes_say_what_was_done(opened):
    assert opened(CLEAN).notes == ()
    assert opened(SAVED["cp1252"]).notes == ("in.csv: read as cp1252.",)
    assert opened("Title\n" + CLEAN + "\nTotal,1.65,\n").notes == (
        "in.csv: left out 1 row above the header, 1 blank row, "
        "1 total or note row at the end ('Total').",
    )


@pytest.mark.parametrize("last", ["total,0.5,1", "total,0.5,\ntotal,0.5,", "iban,,"])
def test_a_last_row_that_may_be_data_is_kept(opened, last):
    table = opened(f"field,score,correct\ntotal,0.9,1\ndate,0.8,0\n{last}\n")
    assert (table.height, table.notes) == (3 + last.count("\n"), ())


def test_a_row_of_data_is_not_taken_for_the_header(opened):
    assert opened("a,b,c\ntotal,0.9,correct\n").columns == ["a", "b", "c"]


def test_a_named_encoding(opened):
    table = opened("who,score\nŁódź,1\n".encode("cp1250"), encoding="cp1250")
    assert table.column("who").to_list() == ["Łódź"]


@pytest.mark.parametrize("inches", ["5 in", '5"'])
def test_where_gives_the_true_line(opened, inches):
    table = opened(f'Title\n\nwho,score\n"a\nb",1\n\n{inches},2\nd,3\n')
    assert [table.where(row) for row in range(3)] == [f"in.csv, line {n}" for n in (4, 7, 8)]
    assert table.take([2, 0]).where(0) == "in.csv, line 8"
    assert table.column("who")[1] == inches


def test_where_in_json(opened):
    assert opened("\n" + LINES, "in.jsonl").where(1) == "in.jsonl, line 3"
    assert opened(SAVED["json array"], "in.json").where(1) == "in.json, line 7"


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


def test_a_point_among_decimal_commas_is_ambiguous(opened):
    with pytest.raises(InputError, match=r"line 2, column 'n': '2\.016' could be 2\.016 or 2016"):
        numbers(opened("score;n\n0,9;2.016\n0,8;924\n"), "n")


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


@pytest.mark.parametrize("last", ["0.50,1", "50%,yes", "0.50,1\n\nTotal,"])
def test_a_large_file_keeps_its_text(opened, last):
    body = "".join(f"{i:05},0.250,0\n" for i in range(90_000))
    content = f"who,score,correct\n{body}\né,{last}".replace("Total,", ",,\nTotal,9,")
    table = opened(content.encode("cp1252" if "%" in last else "utf-8"))
    assert table.height == 90_001
    assert table.where(90_000) == "in.csv, line 90003"
    assert flags(table, "correct").values.sum() == 1
    assert numbers(table, "score").values[0] == 0.25
    assert table.take([90_000, 1]).frame().rows() == [
        ("é", *last.split("\n")[0].split(",")),
        ("00001", "0.250", "0"),
    ]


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


def test_a_workbook(opened):
    rows = [
        [],
        [None, "March"],
        [None, "id", "score", "day", "n"],
        [None, "001", 0.123456789012, date(2024, 3, 1), 4],
        [],
        [None, "002", "n/a", date(2024, 3, 2), 5],
        [None, "Total", 1, None, 9],
    ]
    content = workbook(cover=[["Read me", "first"]], data=rows)
    table = opened(content, "in.xlsx")
    assert table.frame().rows() == [
        ("001", "0.123456789012", date(2024, 3, 1), 4),
        ("002", "n/a", date(2024, 3, 2), 5),
    ]
    assert table.where(1) == "in.xlsx, row 6"
    assert "read sheet 'data', not 'cover'" in table.notes[0]
    assert opened(content, sheet="Cover").columns == ["Read me", "first"]
    with pytest.raises(InputError, match=r"no sheet 'x'\. It has 'cover', 'data'"):
        opened(content, sheet="x")


def test_only_plain_numbers_are_typed(opened):
    table = opened("a,b,c,d,e\n00001,101.50,12345678901234567,3,1e5\n2,,1,4,2\n")
    assert table.with_columns({}).row(0) == ("00001", 101.5, "12345678901234567", 3, "1e5")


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
