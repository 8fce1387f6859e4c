"""What a command says when something is wrong."""

import errno
import re
import sys

import polars as pl
import pytest

import greenlane
from greenlane.cli import COMMANDS, run
from greenlane.report.text.page import as_flags


@pytest.fixture
def rows(scored, command):
    rows = scored(3000).drop("risk")
    rows.write_csv("checked.csv")
    rows.drop("correct").write_csv("new.csv")
    greenlane.fit(rows, max_error=0.05).save("policy.json")
    return rows


def test_standard_output_that_is_full_or_closed(rows, monkeypatch, capsys):
    class Full:
        encoding = "utf-8"

        def isatty(self):
            return False

        def write(self, *_):
            raise OSError(errno.ENOSPC, "No space left on device")

        fileno = write

    for stream, words in ((Full(), "No space left"), (None, "closed")):
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            assert run(["audit", "checked.csv"]) == 2
        assert words in capsys.readouterr().err


@pytest.mark.parametrize("name", [*COMMANDS, "questions fit", "questions apply", "questions audit"])
def test_every_setting_is_spelled_as_its_flag(name, command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    flags = set(re.findall(r"^\W*--([a-z-]+)", command(f"{name} --help").out, re.MULTILINE))
    for flag in flags - {"help", "version"}:
        assert as_flags(f"`{flag.replace('-', '_')}`") == f"--{flag}"


def test_other_quoted_words_are_left_alone():
    text = "Expected `object`, got `array`; unknown field `seed`; `plan` cannot."
    assert as_flags(text) == text


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("plan --band 0.9-0.95", "Give the rows too"),
        ("apply policy.json new.csv --seed 3", "Add --spot-check"),
        ("sample new.csv --size 2 --time score", "--time plays no part"),
        ("audit checked.csv --match a=number b=date", "repeat it or use commas"),
        ("apply policy.json other.csv", "add --score conf"),
        ("monitor policy.json other.csv", "add --score conf"),
        (
            "questions fit labels.json --decide json:loads",
            "cannot be called with (text, questions)",
        ),
    ],
)
def test_a_refusal_names_the_remedy(rows, command, line, words):
    rows.rename({"score": "conf"}).write_csv("other.csv")
    done = command(line)
    assert (done.status, words in done.err) == (2, True)


def test_a_lazy_frame_of_a_missing_file_is_bad_input(command):
    with pytest.raises(greenlane.InputError, match="nope"):
        greenlane.audit(pl.scan_csv("nope.csv"))
