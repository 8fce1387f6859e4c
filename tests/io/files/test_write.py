import errno
import os

import pytest

from greenlane.errors import InputError
from greenlane.io.files.write import write_atomic, write_table
from greenlane.io.sources import open_table

from .samples import ADDED, CSV, convert


@pytest.mark.parametrize("suffix", ["tsv", "csv.gz", "xlsx", "parquet", "arrow", "jsonl", "json"])
def test_every_format_reads_back(tmp_path, suffix):
    frame = open_table(convert(tmp_path, CSV, "in.csv", f"out.{suffix}")).to_polars()
    assert frame.drop("set").rows() == [("00001", 101.5, "a,b", 0.25), ("00002", 7, "=1+1", None)]


def test_standard_output(capsys):
    write_table(open_table({"a": [1, 2]}), {"p": ADDED["p"]}, "-")
    assert capsys.readouterr().out == "a,p\n1,0.25\n2,\n"


@pytest.mark.parametrize(
    ("target", "message"),
    [("in.csv", "is an input"), ("out.doc", "Cannot tell a format"), ("no/o.csv", "no folder")],
)
def test_refusals_create_nothing(tmp_path, target, message):
    with pytest.raises(InputError, match=message):
        convert(tmp_path, CSV, "in.csv", target)
    assert os.listdir(tmp_path) == ["in.csv"]


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_a_link_to_an_input_is_not_replaced(tmp_path, link):
    (source := tmp_path / "in").write_bytes(b"old")
    link(source, tmp_path / "out")
    with pytest.raises(InputError, match="is an input"):
        write_atomic(tmp_path / "out", b"new", inputs=[source])


@pytest.mark.parametrize(
    ("failure", "raised"),
    [
        (OSError(errno.ENOSPC, "No space left"), InputError),
        (KeyboardInterrupt(), KeyboardInterrupt),
    ],
)
def test_a_failure_leaves_the_old_file_whole(tmp_path, failure, raised):
    def write(file):
        file.write(b"half")
        raise failure

    (path := tmp_path / "out").write_bytes(b"old")
    with pytest.raises(raised):
        write_atomic(path, write)
    assert (path.read_bytes(), os.listdir(tmp_path)) == (b"old", ["out"])


def test_permissions_are_ordinary_or_kept(tmp_path):
    (plain := tmp_path / "plain").write_bytes(b"")
    write_atomic(path := tmp_path / "out", b"one")
    assert path.stat().st_mode == plain.stat().st_mode
    path.chmod(0o640)
    write_atomic(path, b"two")
    assert (path.stat().st_mode & 0o777, path.read_bytes()) == (0o640, b"two")
