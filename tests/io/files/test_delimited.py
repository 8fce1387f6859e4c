from decimal import Decimal

import pytest

from greenlane.errors import InputError
from greenlane.io.cells import flags, numbers
from greenlane.io.sources import open_table


@pytest.mark.parametrize("inches", ["5 in", '5"'])
def test_where_gives_the_true_line(opened, inches):
    table = opened(f'Title\n\nwho,score\n"a\nb",1\n\n{inches},2\nd,3\n')
    assert [table.where(row) for row in range(3)] == [f"in.csv, line {n}" for n in (4, 7, 8)]
    assert table.take([2, 0]).where(0) == "in.csv, line 8"
    assert table.column("who")[1] == inches


def test_a_point_among_decimal_commas_is_ambiguous(opened):
    with pytest.raises(InputError, match=r"line 2, column 'n': '2\.016' could be 2\.016 or 2016"):
        numbers(opened("score;n\n0,9;2.016\n0,8;924\n"), "n")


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


def test_only_plain_numbers_are_typed(opened):
    table = opened("a,b,c,d,e\n00001,101.50,12345678901234567,3,1e5\n2,,1,4,2\n")
    assert table.with_columns({}).row(0) == ("00001", 101.5, "12345678901234567", 3, "1e5")


@pytest.mark.parametrize("ending", [",x", ",,,true", "," * 40 + "x", "," * 40])
def test_a_late_long_row_is_named(opened, ending):
    with pytest.raises(InputError, match=r"line 202: \d+ cells"):
        opened("who,score\n" + "a,1\n" * 200 + f"b,1{ending}\nc,1\n")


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


def test_a_break_inside_a_title_is_not_the_files_line_end(opened):
    table = opened('score,"Invoice\nnumber"\r\n0.5,7\r\n')
    assert (table.columns[1], table.dialect.newline) == ("Invoice\nnumber", "\r\n")


@pytest.mark.parametrize("title", ["", "Weekly report\n\n"])
def test_a_wrapped_title_before_the_score_is_one_name(tmp_path, title):
    (path := tmp_path / "a.csv").write_text(f'{title}"Invoice\nnumber",score\nA,0.9\n')
    assert open_table(path, needs=["score"]).columns == ["Invoice\nnumber", "score"]
