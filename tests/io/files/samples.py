"""One small table, saved in many ways."""

import gzip
import io
import json
from datetime import date

import polars as pl
import xlsxwriter

from greenlane.io.cells import flags, names, numbers
from greenlane.io.files.write import write_table
from greenlane.io.sources import open_table

CLEAN = "who,score,correct\nSøren,0.9,yes\nZoë,0.25,no\nFrançois,0.5,\n"


GERMAN = CLEAN.replace(",", ";").replace(".", ",").replace("yes", "WAHR").replace("no", "FALSCH")


ROWS = [
    {"who": "Søren", "score": 0.9, "correct": True},
    {"who": "Zoë", "score": 0.25, "correct": False},
    {"who": "François", "score": 0.5},
]


LINES = "\n".join(map(json.dumps, ROWS))


def contents(table):
    codes, who = names(table, "who")
    scores, correct = numbers(table, "score").values, flags(table, "correct").values
    return [who[code] for code in codes], scores.tolist(), correct.tolist()


EXPECTED = (["Søren", "Zoë", "François"], [0.9, 0.25, 0.5], [1, 0, -1])


def workbook(**sheets):
    with xlsxwriter.Workbook(content := io.BytesIO()) as book:
        for title, rows in sheets.items():
            sheet = book.add_worksheet(title)
            for row, cells in enumerate(rows):
                for place, cell in enumerate(cells):
                    style = {"num_format": "yyyy-mm-dd"} if isinstance(cell, date) else {}
                    sheet.write(row, place, cell, book.add_format(style))
    return content.getvalue()


SAVED = {
    "clean": CLEAN,
    "german": GERMAN,
    "tabs": CLEAN.replace(",", "\t"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "mac": CLEAN.replace("\n", "\r"),
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "cp1252": GERMAN.encode("cp1252"),
    "gzip": gzip.compress(CLEAN.encode()),
    "spaces": CLEAN.replace(",", " , ").replace("score", "SCORE"),
    "quotes after spaces": 'score, "who", correct\n0.9, "Søren", 1\n0.25, "Zoë", 0\n.5, "François"',
    "spare separators": CLEAN.replace("yes", "yes,,"),
    "many spare separators": CLEAN.replace("yes", "yes" + ", " * 30),
    "utf-16 without a mark": CLEAN.encode("utf-16-be"),
    "quoted tabs": '"who"\tscore\tcorrect\n"Søren"\t0.9\t1\n"Zoë"\t0.25\t0\n"François"\t0.5\t\n',
    "title": 'sep=;\nExport, 5" forms, March\n\n' + GERMAN,
    "total": CLEAN + ",,\nTotal,1.65,\n\nExported by Ann\n",
    "rule": CLEAN.replace("Søren", "---,-,\nSøren"),
    "repeated header": CLEAN.replace("Zoë", "who,score,correct\nZoë"),
    "json lines": LINES,
    "json array": json.dumps(ROWS, indent=2),
    "json wrapper": json.dumps({"count": 3, "rows": ROWS}),
    "json columns": json.dumps(pl.DataFrame(ROWS).to_dict(as_series=False)),
    "json nan": LINES[:-1] + ', "correct": NaN}',
    "xlsx": workbook(a=[list(ROWS[0]), *(row.values() for row in ROWS)]),
}


ADDED = {"p": pl.Series([0.25, None]), "set": pl.Series([["=a", "b"], ["-1"]])}


CSV = 'id,amount,note\n00001,101.50,"a,b"\n00002,7,=1+1\n'


def convert(folder, content, source, target):
    (folder / source).write_bytes(content.encode())
    write_table(open_table(folder / source), ADDED, folder / target)
    return folder / target
