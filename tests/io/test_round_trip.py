"""`apply` keeps every row and cell, between any two formats. Other libraries write and read."""

import csv
import json
from datetime import UTC, datetime
from decimal import Decimal, InvalidOperation

import numpy as np
import openpyxl
import pyarrow as pa
import pytest
from pyarrow import feather, parquet

import greenlane

PIECES = [*"ab7 ,;|\t\n\"'€é株\\{<&", "  ", "total", "NA", "😀"]
MAKERS = {
    "text": lambda rng: "".join(rng.choice(PIECES, rng.integers(1, 6))),
    "field": lambda rng: str(rng.choice(["total", "Sum", "date"])),
    "code": lambda rng: f"{rng.integers(200):03}",
    "version": lambda rng: f"1.{rng.integers(8, 12)}",
    "price": lambda rng: f"{rng.integers(2000) / 20:.2f}",
    "long": lambda rng: f"0.{rng.integers(10**17, 10**18)}123",
    "zoned": lambda rng: str(datetime.fromtimestamp(rng.integers(2**31), UTC)),
    "id": lambda rng: str(rng.integers(2**62)),
    "count": lambda rng: int(rng.integers(-5, 500)),
    "amount": lambda rng: round(rng.normal(0, 100), 6),
}
FORMATS = ["csv", "tsv", "jsonl", "json", "xlsx", "parquet", "arrow"]


def made_up(rng):
    """Return rows with a score each, and some blanks among their other cells."""
    names = rng.permutation([*rng.choice(list(MAKERS), 6, replace=False), "score"]).tolist()

    def cell(name):
        if name == "score":
            return round(rng.random(), 4)
        return None if rng.random() < 0.2 else MAKERS[name](rng)

    return [{name: cell(name) for name in names} for _ in range(rng.integers(1, 12))]


def write(rows, path):
    grid = [list(rows[0]), *(list(row.values()) for row in rows)]
    match path.suffix:
        case ".csv" | ".tsv":
            with path.open("w", newline="", encoding="utf-8") as file:
                csv.writer(file, "excel" if path.suffix == ".csv" else "excel-tab").writerows(grid)
        case ".jsonl":
            path.write_text("\n".join(map(json.dumps, rows)))
        case ".json":
            path.write_text(json.dumps({"rows": rows}, indent=1))
        case ".xlsx":
            book = openpyxl.Workbook()
            for line in grid:
                book.active.append(line)
            book.save(path)
        case suffix:
            save = parquet.write_table if suffix == ".parquet" else feather.write_feather
            save(pa.Table.from_pylist(rows), path)


def read(path):
    match path.suffix:
        case ".csv" | ".tsv":
            with path.open(newline="", encoding="utf-8") as file:
                marks = "\t" if path.suffix == ".tsv" else ","
                return list(csv.DictReader(file, delimiter=marks))
        case ".jsonl" | ".json":
            text = path.read_text(encoding="utf-8")
            text = text if path.suffix == ".json" else f"[{','.join(text.splitlines())}]"
            return json.loads(text, parse_float=Decimal)
        case ".xlsx":
            header, *lines = openpyxl.load_workbook(path).active.rows
            return [{x.value: shown(y) for x, y in zip(header, row, strict=True)} for row in lines]
    return (parquet if path.suffix == ".parquet" else feather).read_table(path).to_pylist()


def shown(cell):
    """Return a number as the sheet shows it."""
    places = cell.number_format.count("0") - 1
    return cell.value if places < 1 else f"{cell.value:.{places}f}"


def is_same(given, found):
    """Text must be spelt as it was. A number need only be equal."""
    if given is None or isinstance(given, str):
        return (given or "") == ("" if found is None else str(found))
    try:
        return Decimal(str(given)) == Decimal(str(found))
    except InvalidOperation:
        return False


@pytest.mark.parametrize("source", FORMATS)
@pytest.mark.parametrize("target", FORMATS)
def test_apply_keeps_every_row_and_cell(scored, command, tmp_path, source, target):
    greenlane.fit(scored(300), threshold=0.5).save("policy.json")
    rng = np.random.default_rng([FORMATS.index(source), FORMATS.index(target)])
    for trial in range(4):
        rows, out = made_up(rng), tmp_path / f"out{trial}.{target}"
        write(rows, tmp_path / f"in.{source}")
        assert command(f"apply policy.json in.{source} -o", out).status == 0
        for given, found in zip(rows, read(out), strict=True):
            assert list(found)[: len(given)] == list(given)
            assert {x: (y, found[x]) for x, y in given.items() if not is_same(y, found[x])} == {}
            assert found["decision"] == ("accept" if given["score"] >= 0.5 else "review")
