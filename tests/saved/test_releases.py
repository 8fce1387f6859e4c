"""What each release saved still opens, and gives the answers that it gave then."""

import json
import runpy
from pathlib import Path

import polars as pl
import pytest

import greenlane

HERE = Path(__file__).parent
RELEASES = sorted(path.parent for path in HERE.glob("*/answers.json"))
each_release = pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)


def rounded(value):
    return json.loads(json.dumps(value), parse_float=lambda text: round(float(text), 9))


@each_release
def test_saved_files_answer_as_they_did(folder):
    now = runpy.run_path(str(HERE / "save_release.py"))["answers"](folder)
    then = json.loads((folder / "answers.json").read_text())
    assert now.keys() == then.keys()
    for kind in then:
        assert rounded(now[kind]) == rounded(then[kind]), kind


@each_release
def test_a_policy_is_the_same_once_saved_again(folder, tmp_path):
    for path in folder.glob("policy-*.json"):
        (policy := greenlane.load(path)).save(tmp_path / path.name)
        again = greenlane.load(tmp_path / path.name)
        assert again == policy
        assert again.to_text(detail=True) == policy.to_text(detail=True)
    (saved := greenlane.questions.load(folder / "questions.json")).save(tmp_path / "q.json")
    assert greenlane.questions.load(tmp_path / "q.json") == saved


@each_release
def test_an_edited_file_is_refused(folder, tmp_path):
    for name in ("policy-score.json", "questions.json"):
        (tmp_path / name).write_text((folder / name).read_text().replace("0.1,", "0.2,", 1))
        with pytest.raises(greenlane.InputError, match="checksum"):
            greenlane.load(tmp_path / name)


@each_release
def test_a_blank_workbook_can_be_filled_in(folder):
    sheet = greenlane.read(folder / "blank.xlsx").with_columns(correct=pl.lit("yes"))
    assert greenlane.fit(sheet, max_error=0.05).proved
