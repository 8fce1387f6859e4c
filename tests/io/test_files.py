import gzip
import io
import json
from datetime import date, datetime, time
from decimal import Decimal

import openpyxl
import polars as pl
import pytest
import xlsxwriter

from greenlane.errors import InputError
from greenlane.io.cells import flags, names, numbers
from greenlane.io.sources import Reading, open_table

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
    "many spare separators": CLEAN.replace("yes", "yes" + ", " * 30),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "quoted tabs": '"who"\tscore\tcorrect\n"Søren"\t0.9\t1\n"Zoë"\t0.25\t0\n"François"\t0.5\t\n',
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
        [None, "Total", None, None, 9],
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


@pytest.mark.parametrize("mark", ["€", "ACME® ", "株式会社", "\x1b[31m€", "\0é"])
@pytest.mark.parametrize("plain", [0, 20_000])
def test_valid_utf8_is_utf8(opened, mark, plain):
    cells = ["1"] * plain + [f"{mark}{n * 37.41:.2f}" for n in range(500)]
    table = opened("who,score\n" + "".join(f"{cell},0.5\n" for cell in cells))
    assert (table.column("who").to_list(), table.notes) == (cells, ())


@pytest.mark.parametrize(
    ("scores", "last", "is_kept"),
    [
        ((0.9, 0.8), "total,,0.05", True),
        ((0.9, 0.8), "\ntotal,12.5,1", True),
        ((0.9, 0.8), "Average,,0.85", True),
        ((0.9, 0.8), "total,12.5,", True),
        ((0.9, 0.8), "total,,", True),
        ((0.9, 0.8), "Total,,1.7", False),
        (("90 %", "80 %"), "total,,5 %", True),
        ((90, 80), "Total,,170", False),
        ((-2.5, 8), "total,,-170", True),
    ],
)
@pytest.mark.parametrize("title", ["score", "z_a"])
def test_a_row_with_a_valid_score_is_no_total(opened, title, scores, last, is_kept):
    table = opened(f"field,total,{title}\ndate,x,{scores[0]}\nname,y,{scores[1]}\n{last}\n")
    assert table.height == 2 + is_kept


@pytest.mark.parametrize(
    "words",
    [['"Keep', "it", 'dry"'], ['"', "a", '"'], ['"Keep"', "it", ""], ['5"', '"a"', '""'], ['"a']],
)
@pytest.mark.parametrize("line", ["{0}\t{1}\t0.5", "{0}\t0.5\t{1}", "{1}\t{0}\t0.5"])
def test_quotes_in_a_bare_tsv_are_text(opened, words, line):
    lines = [line.replace("0.5", "score").format("id", "who")]
    lines += [line.format(number, word) for number, word in enumerate(words)]
    assert opened("\n".join(lines)).column("who").fill_null("").to_list() == words


def test_a_pair_of_quotes_in_a_tsv_joins_no_cells(opened):
    assert opened('a\tb\tscore\n"x\ty"\t0.5\n').frame().rows() == [('"x', 'y"', "0.5")]


@pytest.mark.parametrize("cell", ["a\nb", "a\tb", 'say "a"', "a\n\tb", '"'])
def test_a_tsv_from_a_csv_writer_is_unquoted(opened, cell):
    frame = pl.DataFrame({"id": ["1", "2"], "score": ["0.5", "1"], "who": [cell, "c"]})
    assert opened(frame.write_csv(separator="\t")).frame().equals(frame)


def test_a_stray_quote_alters_no_cell(opened):
    table = opened('who,score\n  in ,1\n5" pipe,1\n"a, b",1\n"Best" Buy,1\n6",1\n "c" ,1\n')
    assert table.column("who").to_list() == ["  in ", '5" pipe', "a, b", '"Best" Buy', '6"', "c"]


@pytest.mark.parametrize("ending", [",x", ",,,true", "," * 40 + "x", "," * 40])
def test_a_late_long_row_is_named(opened, ending):
    with pytest.raises(InputError, match=r"line 202: \d+ cells"):
        opened("who,score\n" + "a,1\n" * 200 + f"b,1{ending}\nc,1\n")


def test_a_subfolder_is_named_and_can_be_read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("in/a.csv", "in/2026/may/b.csv", "in/scans/c.png", "in/_temporary/d.csv"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("score\n0.99\n")
    note = "Did not read the tables in 'in/2026'. 'in/**/*.csv' takes them in."
    assert open_table("in").notes == open_table("in/*").notes == (note,)
    both = open_table(["in", "in/2026/may"])
    assert (both.height, both.notes) == (2, ())
    with pytest.raises(InputError, match=r"no table of its own.*'in/2026/\*\*/\*\.csv'"):
        open_table("in/2026")
    assert open_table("in/2026/**/*.csv").height == 1


@pytest.mark.parametrize("state", ["hidden", "veryHidden"])
def test_a_hidden_sheet_is_read_only_by_name(opened, state):
    content = workbook(old=[["score", "correct"], [0.5, 0]], new=[["score"], [0.9], [0.8]])
    book = openpyxl.load_workbook(io.BytesIO(content))
    book["old"].sheet_state, book.active = state, 1
    book.save(saved := io.BytesIO())
    table = opened(saved.getvalue())
    assert (table.height, "read sheet 'new', not 'old'" in table.notes[0]) == (2, True)
    assert opened(saved.getvalue(), sheet="old").height == 1


def test_times_and_errors_in_a_workbook(opened):
    book = openpyxl.Workbook()
    book.active.append(["at", "when", "ratio"])
    book.active.append([time(9, 30), datetime(2026, 8, 2), "#DIV/0!"])
    book.active.append([time(10, 0), datetime(2026, 8, 2, 5), 0.5])
    book.save(saved := io.BytesIO())
    table = opened(saved.getvalue())
    assert table.frame().row(0) == ("09:30:00", datetime(2026, 8, 2), None)
    assert table.to_polars()["ratio"].to_list() == ["#DIV/0!", "0.5"]


@pytest.mark.parametrize(
    ("cells", "values"),
    [
        (["1.10", "1.1"], None),
        (["1.10", "1.9"], None),
        (["0.12345678901234567890123", "1"], None),
        (["123456789012345.678"], None),
        (["1.10", "1.25"], [Decimal("1.10"), Decimal("1.25")]),
        (
            ["0.30000000000000004", "1.0", "1.2345678901234568e-05"],
            [0.1 + 0.2, 1.0, 1.2345678901234568e-05],
        ),
    ],
)
def test_a_column_is_typed_only_if_no_cell_changes(opened, cells, values):
    frame = opened("x,score\n" + "".join(f"{cell},{cell}\n" for cell in cells)).to_polars()
    assert list(map(repr, frame["x"])) == list(map(repr, values or cells))
    assert frame["score"].to_list() == list(map(float, cells))


@pytest.mark.parametrize("indent", [None, 4])
def test_a_wrapper_in_a_file_named_jsonl(opened, indent):
    assert contents(opened(json.dumps({"data": ROWS}, indent=indent), "in.jsonl")) == EXPECTED


def test_a_lone_object_with_a_score_is_a_row(tmp_path):
    (path := tmp_path / "in.json").write_text('{"guess": {"p": 1}, "lines": [{"p": 0}, {"p": 0}]}')
    assert open_table(path, needs=["guess/p"]).column("guess/p").to_list() == [1]


@pytest.mark.parametrize(
    ("first", "rows"),
    [(",$,-", 2), (",kg,", 2), ("a,kg,", 3), (",kg,0.5", 3), (",,high", 3), (",n/a,", 3)],
)
def test_a_row_of_units_is_left_out_only_if_it_holds_nothing_else(opened, first, rows):
    table = opened(f"who,weight,score\n{first}\nb,12,0.9\nc,7,0.8\n")
    assert (table.height, len(table.notes)) == (rows, 3 - rows)
