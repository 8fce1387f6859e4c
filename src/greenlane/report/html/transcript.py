"""Turn a result's terminal text into paragraphs and tables, so that it is worded only once."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from greenlane.record import Findings
from greenlane.report import write_text
from greenlane.report.html.sheet import Block, Section, TableBlock, Text
from greenlane.report.text.page import Page


@dataclass(kw_only=True)
class Transcript(Page):
    blocks: list[Block] = field(default_factory=list)

    def say(
        self,
        text: str,
        *,
        style: str | None = None,
        indent: int = 0,
        hang: int = 0,
        verbatim: bool = False,
    ) -> None:
        self.blocks.append(Text(text, strong=style in ("strong", "good", "bad")))

    def table(
        self, header: Sequence[str], rows: Sequence[Sequence[str]], left: Sequence[int] = (0,)
    ) -> None:
        self.blocks.append(TableBlock(header=header, rows=rows, left=left))


def transcribe(result: Findings) -> list[Block]:
    page = Transcript(detail=True)
    write_text(result, page)
    return page.blocks


def for_analysts(result: Findings) -> Section:
    return Section("Every figure, for an analyst", transcribe(result), folded=True)
