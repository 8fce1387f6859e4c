"""Lay out paragraphs and tables in 80 columns. Users' text cannot steer the terminal."""

import re
import textwrap
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import takewhile

from greenlane.options import all_options

WIDTH = 80
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_OWN_FLAGS = (
    "batch check checked decide detail dialect even_bins features html json new output policy "
    "models question size split stages table to"
)
_SETTINGS = "|".join([*all_options(), *_OWN_FLAGS.split()])
# msgspec quotes the fields of a file in the same way, as in "unknown field `seed`".
_SETTING = re.compile(rf"(?<!field )`({_SETTINGS})(?:=([^`]*))?`")
_STYLES = {"strong": "1", "good": "1;32", "bad": "1;31", "warning": "33"}


def printable(text: str) -> str:
    """Return `text` with control characters spelled out."""
    return _CONTROL.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def as_flags(text: str) -> str:
    """Rewrite the settings that a message names as the command line spells them.

    >>> as_flags("Use `max_error=2%` or `skip_invalid=True`.")
    'Use --max-error 2% or --skip-invalid.'
    """

    def flag(found: re.Match[str]) -> str:
        value = "" if found[2] in (None, "True") else found[2]
        value = f'"{value}"' if re.search(r"[\s*]", value) else value
        return f"--{found[1].replace('_', '-')} {value}".strip()

    return _SETTING.sub(flag, text)


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _cut(text: str, width: int) -> str:
    """Shorten text in the middle, since similar names tend to differ at an end."""
    if _width(text) <= width:
        return text
    head, tail = text[: width // 2], text[-(width // 2) :]
    while _width(head + tail) > width - 2:
        head, tail = (head[:-1], tail) if _width(head) > _width(tail) else (head, tail[1:])
    return f"{head}..{tail}"


def _without_shared_start(text: str, others: Collection[str], width: int) -> str:
    """Drop the start that `text` shares with the others that would be shortened alike."""
    twins = [other for other in others if _cut(other, width) == _cut(text, width)]
    shared = max(len(list(takewhile(lambda x: len(set(x)) == 1, zip(*twins, strict=False)))) - 4, 0)
    return text if len(twins) == 1 else f"..{text[shared:]}"


@dataclass(kw_only=True)
class Page:
    detail: bool = False
    flags: bool = False  # Name settings as the command line does.
    color: bool = False
    lines: list[str] = field(default_factory=list)

    def text(self) -> str:
        return "\n".join(self.lines).strip("\n")

    def gap(self) -> None:
        if self.lines and self.lines[-1]:
            self.lines.append("")

    def say(
        self,
        text: str,
        *,
        style: str | None = None,
        indent: int = 0,
        hang: int = 0,
        verbatim: bool = False,
    ) -> None:
        """Add a paragraph. `style` is strong, good, bad or warning."""
        wrapped = textwrap.wrap(
            printable(as_flags(text) if self.flags and not verbatim else text),
            WIDTH,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_on_hyphens=False,
        )
        self.lines += [self._styled(line, style) for line in wrapped]

    def notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.say(f"Note: {note}", style="warning", hang=6)

    def table(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)
    ) -> None:
        """Add a table. The columns in `left` hold text and give way if it is too wide."""
        # Rich's tables cut text at the end, which can make two names look the same.
        cells = [[printable(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        while sum(widths) + 2 * (len(widths) - 1) > WIDTH and left:
            widest = max(left, key=widths.__getitem__)
            if widths[widest] <= 8:
                break
            widths[widest] = min(widths[widest] - 1, WIDTH)
        for place in left:  # Two names are never shortened to the same text.
            whole = {row[place] for row in cells}
            if len({_cut(cell, widths[place]) for cell in whole}) < len(whole):
                for row in cells[1:]:
                    row[place] = _without_shared_start(row[place], whole, widths[place])
        for number, row in enumerate(cells):
            padded = []
            for place, (cell, width) in enumerate(zip(row, widths, strict=True)):
                cell = _cut(cell, width)
                room = " " * (width - _width(cell))
                padded.append(cell + room if place in left else room + cell)
            self.lines.append(
                self._styled("  ".join(padded).rstrip(), None if number else "strong")
            )

    def _styled(self, line: str, style: str | None) -> str:
        return f"\x1b[{_STYLES[style]}m{line}\x1b[0m" if self.color and style else line
