import json

import pytest

from greenlane.io.sources import open_table

from .samples import EXPECTED, LINES, ROWS, SAVED, contents


def test_where_in_json(opened):
    assert opened("\n" + LINES, "in.jsonl").where(1) == "in.jsonl, line 3"
    assert opened(SAVED["json array"], "in.json").where(1) == "in.json, line 7"


@pytest.mark.parametrize("indent", [None, 4])
def test_a_wrapper_in_a_file_named_jsonl(opened, indent):
    assert contents(opened(json.dumps({"data": ROWS}, indent=indent), "in.jsonl")) == EXPECTED


def test_a_lone_object_with_a_score_is_a_row(tmp_path):
    (path := tmp_path / "in.json").write_text('{"guess": {"p": 1}, "lines": [{"p": 0}, {"p": 0}]}')
    assert open_table(path, needs=["guess/p"]).column("guess/p").to_list() == [1]
