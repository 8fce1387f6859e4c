"""A lane of simulated scanned invoices: some weeks behind it, one batch open and one to upload."""

from datetime import date, timedelta
from functools import cache
from pathlib import Path

import matplotlib
import numpy as np
import polars as pl
from PIL import Image, ImageDraw, ImageFont
from scipy.special import expit

from greenlane.errors import InputError
from greenlane.io.files.temporary import scratch
from greenlane.io.match import ABSENT
from greenlane.tasks.lane.task import Lane

LEDGER, SCANS, SAMPLE = "demo.lane", "scans", "next-batch.csv"
_WEEKS, _NEW_TEMPLATE = 30, 21  # From that week on, due dates are often misread.
_INVOICES = 40  # A week.
_WIDTH, _HEIGHT = 1000, 1300
_VENDORS = ("Alder Paper Ltd", "Birch Freight", "Cedar Office Supply", "Elm Tools", "Fir & Larch")
_FIELDS = {  # The printed label, and where the value starts.
    "vendor": ("", 80, 90),
    "number": ("Invoice no.", 730, 230),
    "date": ("Date", 730, 275),
    "due_date": ("Due", 730, 320),
    "total": ("Total due", 770, 800),
}
_MISREAD = dict(zip("0123456789aeilor", "8779968130oclian", strict=True))


def make_demo(folder: Path) -> None:
    """Fill `folder`, unless it holds the demo already."""
    if (folder / LEDGER).is_file():
        return
    if folder.exists():
        raise InputError(f"{folder} exists, and is not the demo's. Choose another folder.")
    folder.absolute().parent.mkdir(parents=True, exist_ok=True)
    with scratch(folder.absolute()) as draft:
        (draft / SCANS).mkdir(parents=True)
        _fill(draft)
        draft.rename(folder)


def _fill(folder: Path) -> None:
    rng = np.random.default_rng(0)
    with Lane(
        folder / LEDGER,
        max_error="5%",
        seed=0,
        id=["invoice", "field"],
        cluster="invoice",
        by="field",
    ) as lane:
        for week in range(1, _WEEKS + 1):
            rows = _invoices(rng, week, _INVOICES)
            rows.drop("true_value").write_csv(file := folder / f"week-{week}.csv")
            lane.add(file)
            while (due := lane.to_check()).height:
                truth = rows.select("invoice", "field", "true_value")
                lane.record(
                    due.select("invoice", "field").join(truth, on=["invoice", "field"]),
                    checker="simulated",
                )
            lane.release()
            file.unlink()
        for week, name in enumerate(("today.csv", SAMPLE), _WEEKS + 1):
            invoices = _invoices(rng, week, _INVOICES).partition_by("invoice")
            pl.concat(_scanned(rng, x, folder / SCANS) for x in invoices).write_csv(folder / name)
        lane.add(folder / "today.csv")


def _invoices(rng: np.random.Generator, week: int, invoices: int) -> pl.DataFrame:
    rows = []
    for turn in range(invoices):
        day = date(2025, 1, 6) + timedelta(weeks=week, days=int(rng.integers(5)))
        truth = {
            "vendor": _VENDORS[rng.integers(len(_VENDORS))],
            "number": f"INV-{rng.integers(10_000, 99_999)}",
            "date": day.isoformat(),
            "due_date": (day + timedelta(30)).isoformat() if rng.random() > 0.002 else ABSENT,
            "total": f"{rng.lognormal(6, 1):.2f}",
        }
        for field, value in truth.items():
            is_moved = field == "due_date" and week >= _NEW_TEMPLATE
            sureness = rng.normal(2 if is_moved else 5, 2.5)
            read = _misread(rng, value) if rng.random() > expit(sureness) else value
            read = day.isoformat() if value == ABSENT else read
            rows.append((f"w{week}-{turn + 1:03}", field, read, round(expit(sureness), 4), value))
    return pl.DataFrame(
        rows, ["invoice", "field", "predicted", "score", "true_value"], orient="row"
    )


def _misread(rng: np.random.Generator, value: str) -> str:
    at = rng.choice([at for at, letter in enumerate(value) if letter in _MISREAD])
    return f"{value[:at]}{_MISREAD[value[at]]}{value[at + 1 :]}"


@cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    return ImageFont.truetype(Path(matplotlib.get_data_path(), "fonts/ttf/DejaVuSans.ttf"), size)


def _scanned(rng: np.random.Generator, invoice: pl.DataFrame, folder: Path) -> pl.DataFrame:
    """Draw an invoice's true values, and return its rows with their file and boxes."""
    page, boxes = Image.new("L", (_WIDTH, _HEIGHT), 248), []
    pen = ImageDraw.Draw(page)
    for field, value in invoice.select("field", "true_value").iter_rows():
        (label, x, y), font = _FIELDS[field], _font(40 if field == "vendor" else 24)
        if value != ABSENT:
            pen.text((x - 170, y), label, 100, font)
            pen.text((x, y), value, int(rng.integers(10, 80)), font)
        edges = np.array(pen.textbbox((x, y), value, font)) / ([_WIDTH, _HEIGHT] * 2)
        boxes.append(" ".join(f"{edge:.4f}" for edge in edges))
    pen.text((80, 150), "Simulated invoice", 110, _font(20))
    pen.multiline_text(
        (80, 230), "Bill to\nExample Office\n1 Sample Street", 70, _font(22), spacing=14
    )
    amounts = (float(invoice["true_value"][-1]) * rng.dirichlet([4] * 4)).round(2)
    amounts[-1] += float(invoice["true_value"][-1]) - amounts.sum()
    for line, goods in enumerate(("Materials", "Labour", "Packing", "Delivery")):
        pen.text((80, 500 + 65 * line), goods, 60, _font(22))
        pen.text((770, 500 + 65 * line), f"{amounts[line]:.2f}", 60, _font(22))
    for y in (470, 770):
        pen.line((80, y, 920, y), 120, 2)
    pen.point(rng.integers((_WIDTH, _HEIGHT), size=(1500, 2)).ravel().tolist(), 170)  # Dust.
    name = invoice["invoice"][0] + (".pdf" if rng.random() < 0.3 else ".jpg")
    page.save(folder / name)
    return invoice.drop("true_value").with_columns(file=pl.lit(name), box=pl.Series(boxes))
