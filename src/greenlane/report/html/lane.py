"""A lane's page."""

from greenlane.report.html.sheet import Headline, Pair, Section, Sheet, TableBlock, Text, Tile, Tone
from greenlane.report.plots import charts_of
from greenlane.report.text import lane as grids
from greenlane.report.wording import lane as said
from greenlane.results.lane import LaneFindings
from greenlane.words import count, money, percent, setting

_SHOWN_WORSE = 5


def sheet(lane: LaneFindings) -> Sheet:
    charts = list(charts_of(lane).values())
    sections = [Section("Batch by batch", [Pair(charts)])] if charts else []
    for title, (header, rows), left in (
        ("Waiting", grids.waiting(lane), (1, 4)),
        ("Segments, worst first", grids.segments(lane), (0,)),
        ("Releases", grids.history(lane), (1,)),
        ("Checkers", grids.checkers(lane), (0,)),
    ):
        sections += [Section(title, [TableBlock(header=header, rows=rows, left=left)])] * bool(rows)
    worse = said.worsenings(lane, every=True)
    if rest := worse[_SHOWN_WORSE:]:
        sections.append(Section("What else got worse", [*map(Text, rest)]))
    return Sheet(
        subject=f"Lane {lane.path or 'in memory'}",
        headline=_headline(lane),
        notes=worse[:_SHOWN_WORSE],
        sections=sections,
    )


def _headline(lane: LaneFindings) -> Headline:
    tone: Tone = "bad" if not lane.holds else "good" if lane.units else "wait"
    status, title = {
        "good": ("Proved", "The promise holds"),
        "wait": ("Not begun", "Nothing is released yet"),
        "bad": ("Not proved", "Late corrections put the bound over the limit"),
    }[tone]
    tiles = [Tile("Your limit", setting(lane.terms["max_error"]), "wrong, of all that is released")]
    if lane.units:
        tiles.append(
            Tile(
                "Checked",
                percent(lane.checked_share),
                f"{lane.checked:,} of {count(lane.units, said.noun(lane))}",
            )
        )
        tiles.append(Tile("Errors caught", f"{lane.found:,}"))
    if lane.hours_saved is not None:
        worth = "" if lane.money_saved is None else f"worth {money(lane.money_saved)}"
        tiles.append(Tile("Hours saved", f"{lane.hours_saved:,.1f}", worth))
    step = said.next_step(lane.waiting, lane.path, flags=bool(lane.path))
    return Headline(
        tone=tone,
        status=status,
        title=title,
        statement=said.promise(lane),
        tiles=tiles,
        next_step=f"{said.what_is_missing(lane.waiting)} Run `{step}`".strip(),
        small_print=[text for text in (said.work(lane), said.GUARANTEE) if text],
    )
