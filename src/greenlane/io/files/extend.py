"""Add columns to a sheet of the user's own workbook, and leave all else in it as it is.

A workbook is a zip archive of XML (ECMA-376). Libraries that load and save one drop what they do
not model, such as the computed values of formulas, so the sheet's XML is edited in place.
"""

import io
import posixpath
import re
import zipfile
from collections.abc import Iterator, Sequence
from functools import cache
from typing import Any

import polars as pl
from lxml import etree

from greenlane.io.files.encode import SHEET_COLUMNS, flat
from greenlane.io.files.workbook import Origin

Element = Any
Parts = dict[str, bytes]

_PLAIN_WORKBOOK = b"spreadsheetml.sheet.main+xml"  # One with macros may not be named .xlsx.
_SPACE = "{http://www.w3.org/XML/1998/namespace}space"
_UNWRITABLE = re.compile(r"[\x00-\x08\x0b-\x1f\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")


def extended(origin: Origin, added: pl.DataFrame) -> bytes | None:
    """Return the workbook with `added` to the right of its table, or None if that cannot be."""
    if not zipfile.is_zipfile(io.BytesIO(origin.content)):
        return None
    with zipfile.ZipFile(io.BytesIO(origin.content)) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()}
    if _PLAIN_WORKBOOK not in parts.get("[Content_Types].xml", b""):
        return None
    if not added.width:
        return origin.content
    path = _sheet_path(parts, origin.sheet)
    sheet = _parse(parts[path])
    rows = dict(_numbered(sheet.iterfind("{*}sheetData/{*}row")))
    width = max(_width(row) for number, row in rows.items() if number >= origin.header)
    if width + added.width > SHEET_COLUMNS:
        return None
    titles = [cell for _, cell in _numbered(rows[origin.header].iterfind("{*}c")) if len(cell)]
    _append(rows[origin.header], origin.header, width, added.columns, titles[-1].get("s"))
    for number, values in zip(origin.rows, zip(*map(flat, added), strict=True), strict=True):
        _append(rows[number], number, width, values, None)

    last = _letters(width + added.width)
    for element in sheet.findall("{*}dimension"):  # It is optional, and now too small.
        element.set("ref", f"A1:{_letters(max(width + added.width, _ends(element)[1]))}{max(rows)}")
    # Sorting moves only the cells inside a filter or a table, so these must take in the new ones.
    for element in sheet.findall("{*}autoFilter"):
        _widen(element, last)
    for kind, part in _related(parts, path).values():
        if kind.endswith("/table") and _widen_table(
            table := _parse(parts[part]), origin, width, added
        ):
            parts[part] = _serialised(table)
    parts[path] = _serialised(sheet)
    with zipfile.ZipFile(book := io.BytesIO(), "w") as archive:
        for name, content in parts.items():
            archive.writestr(zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED)
    return book.getvalue()


def _parse(xml: bytes) -> Element:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def _serialised(root: Element) -> bytes:
    return bytes(etree.tostring(root, encoding="UTF-8", xml_declaration=True, standalone=True))


def _related(parts: Parts, path: str) -> dict[str, tuple[str, str]]:
    """Return the type and path of each part that the part at `path` refers to, by its id."""
    folder, name = posixpath.split(path)
    links = _parse(parts.get(posixpath.join(folder, "_rels", f"{name}.rels"), b"<none/>"))
    return {
        link.get("Id"): (
            link.get("Type"),
            posixpath.normpath(posixpath.join(folder, link.get("Target"))).lstrip("/"),
        )
        for link in links
    }


def _sheet_path(parts: Parts, title: str) -> str:
    book = next(x for kind, x in _related(parts, "").values() if kind.endswith("/officeDocument"))
    sheet = next(x for x in _parse(parts[book]).iter("{*}sheet") if x.get("name") == title)
    link = next(value for key, value in sheet.items() if key.endswith("}id"))
    return _related(parts, book)[link][1]


@cache
def _letters(column: int) -> str:
    return _letters((column - 1) // 26) + chr(65 + (column - 1) % 26) if column else ""


def _number(reference: str) -> int:
    """Return the column of a cell such as AB12, or the number of a row."""
    letters = reversed(reference.rstrip("0123456789"))
    return sum((ord(x) - 64) * 26**i for i, x in enumerate(letters)) or int(reference)


def _numbered(elements: Iterator[Element]) -> Iterator[tuple[int, Element]]:
    """Number rows or cells. One that does not state its place follows the one before."""
    number = 0
    for element in elements:
        number = _number(element.get("r")) if element.get("r") else number + 1
        yield number, element


def _width(row: Element) -> int:
    """Return the last column in which the row holds something."""
    if len(row) and len(row[-1]) and row[-1].get("r"):
        return _number(row[-1].get("r"))
    return max((number for number, cell in _numbered(row.iterfind("{*}c")) if len(cell)), default=0)


def _ends(area: Element) -> tuple[int, int]:
    """Return the first row and the last column of a range."""
    corners = area.get("ref").replace("$", "").split(":")
    return int(re.sub("[A-Z]", "", corners[0]) or 1), _number(corners[-1])


def _child(parent: Element, tag: str, **attributes: str) -> Element:
    return etree.SubElement(parent, parent.tag[: parent.tag.find("}") + 1] + tag, attributes)


def _append(
    row: Element, number: int, width: int, values: Sequence[Any], style: str | None
) -> None:
    """Write `values` after column `width`, in place of any cells that are only formatted."""
    later = []
    if _width(row) < width or not len(row[-1]):
        for column, cell in list(_numbered(row.iterfind("{*}c"))):
            if column > width:
                row.remove(cell)
                cell.set("r", f"{_letters(column)}{number}")
                later += [cell] * (column > width + len(values))
    row.attrib.pop("spans", None)
    for column, value in enumerate(values, width + 1):
        if value is None or value != value:
            continue
        cell = _child(row, "c", r=f"{_letters(column)}{number}", **({"s": style} if style else {}))
        if isinstance(value, str):
            cell.set("t", "inlineStr")
            _child(_child(cell, "is"), "t", **{_SPACE: "preserve"}).text = _escaped(value)
        else:
            cell.set("t", "b" if isinstance(value, bool) else "n")
            _child(cell, "v").text = repr(value + 0)
    row.extend(later + row.findall("{*}extLst"))


def _escaped(text: str) -> str:
    return _UNWRITABLE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _widen(area: Element, last: str) -> None:
    if _ends(area)[1] < _number(last):
        area.set("ref", re.sub(r":\$?[A-Z]+", f":{last}", area.get("ref")))


def _widen_table(table: Element, origin: Origin, width: int, added: pl.DataFrame) -> bool:
    """Take the added columns into a table that ends where they begin. Its names must differ."""
    columns = table.find("{*}tableColumns")
    names = [name.lower() for name in (*(x.get("name") for x in columns), *added.columns)]
    if _ends(table) != (origin.header, width) or len(set(names)) < len(names):
        return False
    if table.get("tableType", "worksheet") != "worksheet":  # A query owns its columns.
        return False
    for area in (table, *table.findall("{*}autoFilter")):
        _widen(area, _letters(width + added.width))
    for place, name in enumerate(added.columns, max(int(x.get("id")) for x in columns) + 1):
        _child(columns, "tableColumn", id=str(place), name=_escaped(name))
    columns.set("count", str(len(columns)))
    return True
