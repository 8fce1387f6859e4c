"""Tell the quotes that enclose a cell from those that are part of its text."""

import re

import numpy as np

from greenlane.errors import InputError


def _in_quotes(separator: str) -> str:
    """Return the pattern of a cell in quotes. Its group leaves out the spaces around them."""
    return rf' *("[^"]*(?:""[^"]*)*") *(?=[{separator}\n]|\r\n|\Z)'


def first_record(content: bytes, start: int, separator: str) -> bytes:
    """Return the line at offset `start`, with those that its quoted cells run on into."""
    cell = rf"(?:{_in_quotes(separator)}|[^{separator}\n]*)"
    record = re.compile(rf"{cell}(?:[{separator}]{cell})*\r?\n?".encode()).match(content, start)
    return record[0] if record else b""


def is_quoted(body: bytes, separator: str) -> bool:
    """Return whether quotes enclose cells. `body` starts with the header.

    In CSV they do. Spreadsheets quote tab-separated cells too, but other programs, such as
    Tesseract, write them bare, so there the quotes must look like a CSV writer's.
    """
    if separator in ",;" or b'"' not in body or b'"' in (header := body[: body.find(b"\n")]):
        return True
    if not _is_standard(body, separator):
        return False
    mark, enclosed = separator.encode(), body.split(b'"')[1::2]
    held, per_row = b"".join(enclosed), header.count(mark)
    marks, breaks = held.count(mark), held.count(b"\n")
    # Signs that two unrelated quotes enclose the ends of rows, or the separators between cells.
    joins_rows = 2 * marks > per_row * breaks > 0
    joins_cells = marks and body.count(mark) == per_row * (body.rstrip(b"\r\n").count(b"\n") + 1)
    # A writer that leaves the header bare has no cause to quote plain words.
    has_cause = b'""' in body or re.search(rb"[,;|\t\r\n]", held) or held.lower() == held.upper()
    return bool(has_cause and not joins_rows and not joins_cells)


def standard(body: bytes, separator: str, name: str, first_line: int) -> bytes:
    """Return `body` quoted as RFC 4180 says. It starts on `first_line` of the file.

    A cell that is in quotes loses the spaces outside them. Any other quote, such as an inch mark,
    is text.
    """
    if _is_standard(body, separator):
        return body

    def mended(cell: re.Match[bytes]) -> bytes:
        if not cell[1] and cell[0].startswith(b'"') and cell[0].count(b'"') % 2:
            line = first_line + body.count(b"\n", 0, cell.start())
            raise InputError(
                f"{name}, line {line}: cannot tell where a cell ends. Close the quote, and write a "
                'quote inside a quoted cell twice ("").'
            )
        return cell[1] or b'"' + cell[0].replace(b'"', b'""') + b'"'

    end, enclosed = rf"{separator}\n", _in_quotes(separator)
    return re.sub(rf'(?<![^{end}])(?:{enclosed}|[^{end}"]*"[^{end}\r]*)'.encode(), mended, body)


def _is_standard(body: bytes, separator: str) -> bool:
    """Return whether every quote opens a cell, closes one, or is doubled inside one."""
    if b'"' not in body:
        return True
    octets = np.frombuffer(body, np.uint8)
    quotes = np.flatnonzero(octets == ord('"'))
    beside = np.isin(np.arange(256), list(f'{separator}"\r\n'.encode()))
    outer = (octets.take(at, mode="clip") for at in (quotes[::2] - 1, quotes[1::2] + 1))
    return len(quotes) % 2 == 0 and all(beside[each].all() for each in outer)
