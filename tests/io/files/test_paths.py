import pytest

from greenlane.errors import InputError
from greenlane.io.sources import open_table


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
