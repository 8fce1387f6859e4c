import pytest

from .samples import CLEAN, SAVED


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
    ("first", "rows"),
    [(",$,-", 2), (",kg,", 2), ("a,kg,", 3), (",kg,0.5", 3), (",,high", 3), (",n/a,", 3)],
)
def test_a_row_of_units_is_left_out_only_if_it_holds_nothing_else(opened, first, rows):
    table = opened(f"who,weight,score\n{first}\nb,12,0.9\nc,7,0.8\n")
    assert (table.height, len(table.notes)) == (rows, 3 - rows)
