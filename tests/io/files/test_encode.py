import json
import zipfile
from datetime import UTC, datetime

import openpyxl
import polars as pl
import pytest

from greenlane.io.files.write import write_table
from greenlane.io.sources import open_table

from .samples import ADDED, CSV, convert


def test_csv_carries_cells_as_they_are_and_adds_no_formula(tmp_path):
    assert convert(tmp_path, CSV, "in.csv", "out.csv").read_text() == (
        'id,amount,note,p,set\n00001,101.50,"a,b",0.25,\'=a|b\n00002,7,=1+1,,-1\n'
    )


def test_csv_keeps_its_dialect_and_header(tmp_path):
    out = convert(tmp_path, "\ufeff;x;x\r\n1;0,50;é\r\n2;;\r\n", "in.csv", "out.csv")
    assert out.read_bytes().decode() == "\ufeff;x;x;p;set\r\n1;0,50;é;0,25;'=a|b\r\n2;;;;-1\r\n"


def test_json_objects_keep_their_text(tmp_path):
    lines = '{"a": 101.50, "b": {"c": [1e2]}}\n{"a": 12345678901234567890123, "d": "=x"}\n'
    assert convert(tmp_path, lines, "in.jsonl", "out.jsonl").read_text() == (
        '{"a": 101.50, "b": {"c": [1e2]},"p":0.25,"set":["=a","b"]}\n'
        '{"a": 12345678901234567890123, "d": "=x","p":null,"set":["-1"]}\n'
    )
    rows = pl.read_csv(convert(tmp_path, lines, "in.jsonl", "out.csv"), infer_schema=False)
    assert rows["a"].to_list() == ["101.50", "12345678901234567890123"]
    assert rows["d"].to_list() == [None, "'=x"]


def test_csv_to_json(tmp_path):
    text = convert(tmp_path, CSV, "in.csv", "out.json").read_text()
    assert '"id":"00001","amount":101.50,' in text
    assert [row["set"] for row in json.loads(text)] == [["=a", "b"], ["-1"]]


def test_a_workbook_has_no_formula(tmp_path):
    with zipfile.ZipFile(convert(tmp_path, CSV, "in.csv", "out.xlsx")) as book:
        assert b"<f>" not in book.read("xl/worksheets/sheet1.xml")


@pytest.mark.parametrize(
    ("codec", "mark"),
    [("cp1252", ""), ("utf-16-le", "\ufeff"), ("utf-16-be", "\ufeff"), ("cp1250", "")],
)
@pytest.mark.parametrize("target", ["out.csv", "-"])
def test_csv_keeps_its_encoding_even_if_that_was_guessed_wrong(
    tmp_path, capsysbinary, codec, mark, target
):
    city = "Plzeň" if codec == "cp1250" else "Besançon €"
    (source := tmp_path / "in.csv").write_bytes(f"{mark}a, b\n{city}, 1\nx,2\n".encode(codec))
    out = tmp_path / target
    write_table(open_table(source), {"p": ADDED["p"]}, "-" if target == "-" else out)
    written = capsysbinary.readouterr().out or out.read_bytes()
    assert written == f"{mark}a, b,p\n{city}, 1,0.25\nx,2,\n".encode(codec)


def test_text_that_the_encoding_lacks_makes_the_output_utf8(tmp_path):
    (source := tmp_path / "in.csv").write_bytes("a\nBesançon\n".encode("cp1252"))
    (other := tmp_path / "more.csv").write_bytes("a\nŁódź\n".encode())
    write_table(open_table(source), {"b": pl.Series(["株"])}, out := tmp_path / "out.csv")
    assert out.read_bytes().decode() == "\ufeffa,b\nBesançon,株\n"
    write_table(open_table([source, other]), {}, out)
    assert out.read_bytes().decode() == "\ufeffa\nBesançon\nŁódź\n"


def test_a_bare_tsv_stays_bare(tmp_path):
    out = convert(tmp_path, 'n\tword\n1\t"Keep\n2\tdry"\n', "in.tsv", "out.tsv")
    assert [line.split("\t")[1] for line in out.read_text().splitlines()[1:]] == ['"Keep', 'dry"']


@pytest.mark.parametrize("beside_csv", [False, True])
def test_text_from_json_is_never_a_formula(tmp_path, beside_csv):
    risky = ["-2+3+A1", "\t=1+1", " @SUM(A1)", "+A1", "-1+cmd|x!A0"]
    inert = ["+47 22 33 44 55", "-", "-1,200.50 EUR", "-$5", "-1e-5"]
    (tmp_path / "a.jsonl").write_text("\n".join(json.dumps({"a": x}) for x in risky + inert))
    if beside_csv:
        (tmp_path / "b.csv").write_text("a\n")
    write_table(open_table(tmp_path / "*"), {}, out := tmp_path / "out.csv")
    assert pl.read_csv(out)["a"].to_list() == ["'" + x for x in risky] + inert


def test_numbers_in_wrapped_and_nested_json_keep_their_digits(tmp_path):
    long = "0.12345678901234567890123"
    text = f'{{"rows": [{{"a": {long}, "b": {{"c": [1.10]}}}}, {{"a": 1.5}}]}}'
    assert (
        f'{long},"{{""c"": [1.10]}}"' in convert(tmp_path, text, "in.json", "out.csv").read_text()
    )
    assert pl.read_parquet(convert(tmp_path, text, "in.json", "o.parquet"))["a"][0] == long


def test_what_a_sheet_cannot_hold_is_text(tmp_path):
    columns = {
        "zoned": pl.Series([datetime(2026, 8, 2, 7, tzinfo=UTC)]).dt.convert_time_zone(
            "Europe/Oslo"
        ),
        "fine": pl.Series([1_000_000_001], dtype=pl.Datetime("ns")),
        "decimal": pl.Series(["0.12345678901234567891"]).cast(pl.Decimal(38, 20)),
        "id": [2**60],
        "infinite": [float("inf")],
        "float": [0.1 + 0.2],
        "list": [["a|b", "c"]],
    }
    write_table(open_table(pl.DataFrame(columns)), {}, out := tmp_path / "out.xlsx")
    assert list(openpyxl.load_workbook(out).active.values)[1] == (
        "2026-08-02 09:00:00+02:00",
        "1970-01-01 00:00:01.000000001",
        "0.12345678901234567891",
        str(2**60),
        "inf",
        0.1 + 0.2,
        '["a|b", "c"]',
    )
