import sys

import pytest


def test_a_named_encoding(opened):
    table = opened("who,score\nŁódź,1\n".encode("cp1250"), encoding="cp1250")
    assert table.column("who").to_list() == ["Łódź"]


@pytest.mark.parametrize("mark", ["€", "ACME® ", "株式会社", "\x1b[31m€", "\0é"])
@pytest.mark.parametrize("plain", [0, 20_000])
def test_valid_utf8_is_utf8(opened, mark, plain):
    cells = ["1"] * plain + [f"{mark}{n * 37.41:.2f}" for n in range(500)]
    table = opened("who,score\n" + "".join(f"{cell},0.5\n" for cell in cells))
    assert (table.column("who").to_list(), table.notes) == (cells, ())


def test_ascii_needs_no_detection(opened, monkeypatch):
    monkeypatch.setitem(sys.modules, "chardet", None)
    assert opened("who,score\nAnn,1\n").dialect.encoding == "ascii"


def test_utf16_of_ascii_letters_is_not_ascii(opened):
    table = opened("who,score\nAnn,0.9\nBob,0.5\n".encode("utf-16-le"))
    assert table.column("who").to_list() == ["Ann", "Bob"]
