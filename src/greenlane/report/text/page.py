"""Lay out paragraphs and tables in 80 columns or fewer. Users' text cannot steer the terminal."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import zip_longest

from greenlane.options import all_options

WIDTH = 80
_NARROWEST = 8  # A column of text is wrapped no further.
_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_OWN_FLAGS = (
    "batch cells check checked decide detail dialect even_bins features html json new output "
    "policy models question size split stages table to"
)
_SETTINGS = "|".join([*all_options(), *_OWN_FLAGS.split()])
# msgspec quotes the fields of a file in the same way, as in "unknown field `seed`".
_SETTING = re.compile(rf"(?<!field )`({_SETTINGS})(?:=([^`]*))?`")
_COMMAND = re.compile("`greenlane [^`]*`")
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


def _wrapped(text: str, width: int) -> list[str]:
    if _width(text) <= width:
        return [text]
    from rich.cells import chop_cells

    return [part for line in textwrap.wrap(text, width) for part in chop_cells(line, width)]


@dataclass(kw_only=True)
class Page:
    detail: bool = False
    flags: bool = False  # Name settings as the command line does.
    color: bool = False
    width: int = WIDTH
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
        text = printable(as_flags(text) if self.flags and not verbatim else text)
        # A command stays on one line: pasted from two, it would run without its last options.
        text, commands = _COMMAND.subn(lambda found: found[0].replace(" ", "\0"), text)
        wrapped = textwrap.wrap(
            text,
            self.width,
            initial_indent=" " * indent,
            subsequent_indent=" " * (indent + hang),
            break_long_words=not commands,
            break_on_hyphens=False,
        )
        self.lines += [self._styled(line.replace("\0", " "), style) for line in wrapped]

    def notes(self, notes: Sequence[str]) -> None:
        for note in notes:
            self.say(f"Note: {note}", style="warning", hang=6)

    def table(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)
    ) -> None:
        """Add a table. If it is too wide, the text in the columns `left` wraps.

        If that is not enough, its last columns follow as a table of their own.
        """
        cells = [[printable(cell) for cell in row] for row in (header, *rows)]
        widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
        while sum(widths) + 2 * (len(widths) - 1) > self.width:
            widest = max(left, key=widths.__getitem__, default=None)
            if widest is not None and widths[widest] > _NARROWEST:
                widths[widest] = min(widths[widest] - 1, self.width)
            elif len(widths) > 2:
                half = len(widths) // 2 + 1
                for kept in ([*range(half)], [0, *range(half, len(widths))]):
                    self.gap()
                    first, *others = ([row[at] for at in kept] for row in (header, *rows))
                    self.table(first, others, [kept.index(at) for at in left if at in kept])
                return
            else:
                break
        for number, row in enumerate(cells):
            for line in zip_longest(*map(_wrapped, row, widths), fillvalue=""):
                padded = []
                for place, (cell, width) in enumerate(zip(line, widths, strict=True)):
                    room = " " * (width - _width(cell))
                    padded.append(cell + room if place in left else room + cell)
                text = "  ".join(padded).rstrip()
                self.lines.append(self._styled(text, None if number else "strong"))

    def _styled(self, line: str, style: str | None) -> str:
        return f"\x1b[{_STYLES[style]}m{line}\x1b[0m" if self.color and style else line
