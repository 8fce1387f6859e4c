"""Read filled-in worksheets as checks of a pool, whatever a spreadsheet has done to them."""

from collections.abc import Sequence
from dataclasses import replace

import msgspec
import numpy as np

from greenlane import words
from greenlane.checks.repeats import merge
from greenlane.checks.rows import Rows
from greenlane.checks.worksheets.draw import Draw, band_name
from greenlane.checks.worksheets.roles import ticket_texts
from greenlane.checks.worksheets.ticket import CHANCE, TICKET, Design, Ticket
from greenlane.errors import InputError
from greenlane.io.class_scores import class_columns, read_logits
from greenlane.io.keys import Key
from greenlane.io.roles import Columns, several
from greenlane.io.scores import Scores
from greenlane.io.table import Table
from greenlane.policy.classes import own_scores
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.directed import DrawnChecks, chances, read_tickets
from greenlane.stats.tally import RIGHT, UNCHECKED, WRONG, members

_AS_PLAIN = (
    "A first round drawn without `max_error` or `by` is a plain random sample: to use it as "
    f"one, delete its columns {TICKET!r} and {CHANCE!r}."
)


def top_classes(table: Table, columns: Columns) -> tuple[Scores, Ints]:
    """Return each row's top probability, and its class."""
    found = class_columns(table, columns.probs or columns.logits or "")
    found.pop(columns.label or "", None)
    scores = own_scores(read_logits(table, list(found), "probs" if columns.probs else "logits"))
    return scores, scores.logits.top_ids()


def is_worksheet(table: Table) -> bool:
    return any(map(table.find, (TICKET, CHANCE)))


def from_sheets(rows: Rows, covers: str | None = None) -> Rows:
    """Return the rows of worksheets, each once, with their `draw`.

    Their weights describe the pool, and prove nothing.
    """
    rows, tickets = _ticketed(rows)
    design = tickets[0].design
    columns, notes = _columns(rows, design), list(rows.notes)
    rank = np.array([ticket.stub.rank for ticket in tickets])
    _refuse_other_scores(rows, rank)
    verdict = rows.verdict
    if columns.probs or columns.logits:
        answers = top_classes(rows.table, columns)[1][rows.positions]
        if (moved := answers != [ticket.stub.answer for ticket in tickets]).any():
            verdict = np.where(moved, UNCHECKED, verdict).astype(np.int8)
            notes.append(
                f"Rounding has changed the top class of {words.count(moved.sum(), 'row')}, "
                "which count as unchecked."
            )
    keys = sorted({ticket.stub.segment for ticket in tickets})
    code = {key: place for place, key in enumerate(keys)}
    segment = np.array([code[ticket.stub.segment] for ticket in tickets])
    unit = np.unique([f"{s} {t.turn}" for s, t in zip(segment.tolist(), tickets, strict=True)],
                     return_inverse=True)[1]  # fmt: skip
    rows = replace(
        rows,
        columns=columns,
        rank=rank,
        verdict=verdict,
        segment=segment if columns.by else None,
        segment_keys=keys,
        cluster=unit if design.unit == "cluster" else rows.cluster,
    )
    part = np.array([ticket.stub.part for ticket in tickets])
    merged = merge(
        replace(rows, notes=tuple(notes)), unit.astype(np.int64) * (part.max() + 1) + part
    )
    kept = np.searchsorted(rows.positions, merged.positions)
    tickets = [tickets[row] for row in kept.tolist()]
    future = _covers_future(merged, design, covers)
    rows, checks = _as_checks(merged, tickets, unit[kept], future)
    draw = Draw(design=design, checks=checks, tickets=tickets, future=future)
    return replace(rows, draw=draw).noted(_note(draw))


def _covers_future(rows: Rows, design: Design, covers: str | None) -> bool:
    """Future rows can be promised only from rows that are independent."""
    cluster = None if design.thinned or design.unit == "cluster" else rows.cluster
    independent = cluster is None or len(np.unique(cluster)) == len(cluster)
    if covers == "pool" and design.thinned:
        raise InputError(
            "`covers=pool` needs a draw from all of the pool, and this took one row to a document. "
            "Leave it out."
        )
    if covers == "future" and not independent:
        raise InputError(
            f"`covers=future` needs independent rows, but some of these share their "
            f"{' and '.join(rows.columns.cluster)}. Start a new draw with it, or state "
            "`cluster=none` if such rows do not fail together."
        )
    return covers == "future" if covers else design.future and independent


def _ticketed(rows: Rows) -> tuple[Rows, list[Ticket]]:
    """Return the rows that have a ticket, and their tickets. No other row may have a verdict."""
    table = rows.table
    if table.find(TICKET) is None or rows.count is not None:
        raise InputError(
            f"{table.name} is a worksheet, but its column {TICKET!r} is gone, and without that "
            f"its rows prove nothing. Restore it from the original. {_AS_PLAIN}"
        )
    texts = ticket_texts(table).gather(rows.positions)
    bare = texts.is_null().to_numpy()
    if len(plain := rows.positions[bare & (rows.verdict != UNCHECKED)]) or bare.all():
        raise InputError(
            f"{table.where(int(plain[0]) if len(plain) else 0)} has no {TICKET!r}, so "
            "`greenlane sample` did not draw it. Worksheets cannot be mixed with other checked "
            f"rows: give one kind or the other. {_AS_PLAIN}"
        )
    rows = rows.take(~bare)
    pairs = zip(texts.drop_nulls(), rows.positions.tolist(), strict=True)
    tickets = [Ticket.read(text, table.where(row)) for text, row in pairs]
    for ticket, row in zip(tickets, rows.positions.tolist(), strict=True):
        if ticket.design != tickets[0].design:
            raise InputError(
                f"{table.where(int(rows.positions[0]))} and {table.where(row)} come from separate "
                "draws, which cannot be combined. Use one of them, and continue it by passing "
                "its worksheets as `checked`."
            )
    return rows, tickets


def _columns(rows: Rows, design: Design) -> Columns:
    """Return the columns with the draw's segments and records. Refuse roles that it cannot bear."""
    columns = rows.columns
    if rows.axis.event != ("outcome" in design.roles):
        needed = "without" if rows.axis.event else "with"
        raise InputError(f"The worksheets were drawn {needed} `outcome`. Do the same here.")
    for role in ("by", "cluster") if design.unit == "cluster" or design.thinned else ("by",):
        given, drawn = getattr(columns, role), several(design.roles.get(role))
        if given and given != drawn and role not in columns.guessed:
            how = f"`{role}={','.join(drawn)}`" if drawn else f"no `{role}`"
            raise InputError(
                f"`{role}={','.join(given)}` does not fit these worksheets, which were drawn with "
                f"{how}. Leave it out, or start a new draw with it."
            )
        columns = msgspec.structs.replace(columns, **{role: drawn})
    return columns


def _refuse_other_scores(rows: Rows, drawn: Floats) -> None:
    fits = _is_shortened(rows.rank, drawn)
    if rows.axis.scale == "percent":  # A spreadsheet saves 93% as 0.93.
        fits |= _is_shortened(100 * rows.rank, drawn)
    if not fits.all():
        row = int(fits.argmin())
        now, then = (
            words.on_scale(rows.axis.flip(float(each[row])), rows.axis.scale)
            for each in (rows.rank, drawn)
        )
        raise InputError(
            f"{rows.table.where(int(rows.positions[row]))} has a score of {now}, but was drawn "
            f"with {then}. Worksheets vouch only for their own scores, so not for another `score` "
            f"or a `policy`. If columns were sorted apart, restore the file. {_AS_PLAIN}"
        )


def _is_shortened(value: Floats, exact: Floats) -> Bools:
    """Return whether each value could be the exact one, cut or rounded to fewer digits."""
    gap = np.abs(value - exact)
    # A top probability that is worked out from rounded cells is not itself round.
    fits: Bools = gap <= 0.011 * np.abs(exact)
    for decimals in range(16):
        is_round = np.abs(value.round(decimals) - value) <= 1e-15 * np.abs(value)
        fits |= is_round & (gap < 10.0**-decimals)
    return fits


def _as_checks(
    rows: Rows, tickets: Sequence[Ticket], unit: Ints, future: bool
) -> tuple[Rows, dict[Key, DrawnChecks]]:
    """Return the rows with weights, and each segment's checks."""
    first = np.unique(unit, return_index=True)[1]
    erred = rows.wrong
    if rows.misses_part is not None and tickets[0].design.unit == "cluster":
        erred |= rows.misses_part
    wrong = np.bincount(unit, erred) > 0
    # A record is right only if all the parts that it was drawn with are here and right.
    right = np.bincount(unit, rows.verdict == RIGHT) == [tickets[row].stub.parts for row in first]
    verdict = np.select([wrong, right], [WRONG, RIGHT], UNCHECKED).astype(np.int8)
    weight, checks = np.zeros(len(first)), {}
    groups = members(None if rows.segment is None else rows.segment[first], len(rows.segment_keys))
    for key, own in zip(rows.segment_keys, groups, strict=True):
        read = read_tickets([tickets[row].turn for row in first[own]], verdict[own])
        checks[key] = replace(read, campaign=replace(read.campaign, future=future))
        weight[own] = np.nan_to_num(tickets[first[own][0]].stub.stands_for / chances(read))
    settled = np.where((verdict == UNCHECKED)[unit], UNCHECKED, rows.verdict).astype(np.int8)
    return replace(rows, verdict=settled, weight=weight[unit]), checks


def _note(draw: Draw) -> str:
    design = draw.design
    text = (
        f"These are worksheets from a pool of {words.count(design.rows, design.noun)}"
        f"{' (one to a document)' * design.thinned}, with "
        f"{draw.checked:,} checks done and {design.total:,} planned. "
        "Rates are weighted to the pool."
    )
    if absent := design.segments - len(draw.checks):
        text += f" They have no row from {words.count(absent, 'segment')} of it."
    if design.band:
        text += f" They say nothing of scores outside the band {band_name(design)}."
    return text
