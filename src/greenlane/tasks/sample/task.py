"""sample: which rows should be checked next?"""

import zlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, Unpack, overload

import msgspec
import numpy as np
import polars as pl

from greenlane import settings, words
from greenlane.arguments import pick, vet_arguments
from greenlane.checks.worksheets.draw import Draw
from greenlane.checks.worksheets.ticket import CHANCE, TICKET, Design, Stub, Ticket
from greenlane.errors import InputError
from greenlane.io.keys import Key
from greenlane.io.memory import PandasOrArrow
from greenlane.io.roles import Roles
from greenlane.io.table import Data
from greenlane.options import LimitOptions, SampleOptions
from greenlane.policy.schema import Rule
from greenlane.stats import directed
from greenlane.stats.arrays import Floats, Ints
from greenlane.stats.directed import Campaign, DrawnChecks, Pool
from greenlane.stats.tally import members
from greenlane.tasks.sample.pool import Batch, Places, PoolReader, digests
from greenlane.tasks.sample.setup import documents, drawn_roles, open_pool, read_checked
from greenlane.tasks.sample.worksheet import Worksheet

_MOST = 1_000_000  # Rows in one round: about what a sheet holds.


@overload
def sample(
    pool: PandasOrArrow, *, size: int, checked: Data = None, **options: Unpack[SampleOptions]
) -> PandasOrArrow: ...
@overload
def sample(
    pool: Data, *, size: int, checked: Data = None, **options: Unpack[SampleOptions]
) -> pl.DataFrame: ...
@vet_arguments()
def sample(pool: Data, *, size: int, checked: Data = None, **options: Unpack[SampleOptions]) -> Any:
    """Draw the next rows to check. `fit` and `audit` recognise the filled-in worksheets.

    With `max_error` the draw aims at proving that limit, and otherwise it is even. `correct`,
    `outcome` or `label` names the column to fill in, which the pool need not have. Without `id`,
    the pool must keep its order.

    Args:
        pool: All the rows to be decided, the same in every round, checked ones included.
        size: How many rows to draw; with `unit="cluster"`, how many documents.
        checked: Every earlier worksheet from this pool, filled in. Settings are recalled from it.

    Returns:
        The drawn rows in random order, in the kind of table given, with a blank column to fill in,
        `greenlane_chance` and `greenlane_ticket`. It is short of `size` if the pool runs out.
    """
    return draw_worksheet(pool, size, checked, options).to_table()


@dataclass(frozen=True, slots=True)
class _Round:
    """One segment's part of a round."""

    earlier: DrawnChecks
    wanted: Places  # The new places, then the earlier ones.
    turns: list[str]
    chance: Floats


def draw_worksheet(pool: Data, size: int, checked: Data, options: SampleOptions) -> Worksheet:
    """Do what `sample` does, and keep what is needed to write and describe the worksheet."""
    size, roles = settings.whole("size", size, 1), pick(options, Roles)
    seed, total, covers = options["seed"], options["total"], options["covers"]
    if size > _MOST:
        raise InputError(f"`size={size}` is over the limit of {_MOST:,} for one round.")
    sheets = None if checked is None else read_checked(checked, roles)
    earlier, rule = sheets.design if sheets else None, Rule()
    if earlier:
        rule = Rule(max_error=earlier.max_error, confidence_level=earlier.confidence_level)
    rule = msgspec.structs.replace(rule, **pick(options, LimitOptions))
    max_error = rule.max_error
    source = open_pool(pool, roles, earlier, unit=options["unit"], band=options["band"])
    if earlier:
        _refuse_changes(earlier, source, total, covers)
    future, notes = earlier is not None and earlier.future, list[str]()
    if earlier and earlier.thinned:
        source.thinning = source.thin(earlier.seed)
    elif earlier is None and (covers == "future" if covers else max_error is None or total == size):
        future, notes = _for_future(source, seed % 2**32, 0 if covers else total or size)
    pools = source.count()
    alpha = (1 - rule.confidence_level) / len(pools)
    rows = sum(sum(each.sizes) for each in pools.values())
    mark = zlib.crc32(repr([(key, each.fingerprint) for key, each in pools.items()]).encode())
    opening = 0 if total else size
    if earlier is None:
        _check_first_round(size, total, len(pools))
        total = min(total or directed.usual_total(size, rule.max_error, alpha, len(pools)), rows)
    design = earlier or Design(
        roles=drawn_roles(source, roles),
        id=source.id,
        unit="cluster" if source.records else "row",
        band=source.band,
        max_error=rule.max_error,
        confidence_level=rule.confidence_level,
        seed=seed % 2**32,
        total=total or rows,
        aimed=rule.max_error is not None and (total or rows) > size,
        segments=len(pools),
        rows=rows,
        scored=source.scored.total(),
        fingerprint=mark,
        opening=opening,
        future=future,
    )
    if (design.fingerprint, design.rows) != (mark, rows):
        raise _another_pool(source, design, rows)
    rounds = _plan_rounds(design, pools, sheets, size, rule.max_error, alpha)
    batch = source.fetch({key: each.wanted for key, each in rounds.items()})
    sheet = _worksheet(source, batch, design, rounds, sheets, rule.max_error)
    return replace(sheet, notes=(*sheet.notes, *notes))


def _for_future(source: PoolReader, seed: int, least: int) -> tuple[bool, list[str]]:
    """Thin the pool to one row of each document, unless that leaves under `least` rows to draw."""
    if source.records or not (columns := documents(source)):
        return True, []
    source.columns = msgspec.structs.replace(own := source.columns, cluster=columns)
    thinning, name = source.thin(seed), " and ".join(columns)
    if (kept := int(thinning.kept.sum())) < least and not thinning.kept.all():
        source.columns = own
        return False, [
            f"Rows of one {name} may fail together, and this pool has only {kept:,} that can be "
            "drawn apart. So a promise will cover this pool only. For one about future rows, use "
            "a pool with more of them, or `cluster=none` if its rows are independent."
        ]
    source.thinning = thinning
    return True, [f"At most one row of each {name} is drawn, since its rows may fail together."]


def _check_first_round(size: int, total: int | None, segments: int) -> None:
    if total is not None and total < size:
        raise InputError(
            f"`total={total}` counts every round, so it cannot be below `size={size}`."
        )
    if size < segments:
        raise InputError(
            f"`size={size}` cannot reach all {segments:,} segments. Draw more, or leave out `by`."
        )


def _refuse_changes(
    design: Design, source: PoolReader, total: int | None, covers: str | None
) -> None:
    for name, same in (
        ("covers", covers is None or (covers == "future") == design.future),
        ("unit", source.records == (design.unit == "cluster")),
        ("band", source.band == design.band),
        ("id", source.id == design.id),
        ("total", total is None or min(total, design.rows) == design.total),
    ):
        if not same:
            raise InputError(
                f"`{name}` was fixed by the first round, and differs here. Leave it out, or leave "
                "out `checked` to start a new draw."
            )


def _another_pool(source: PoolReader, design: Design, rows: int) -> InputError:
    cause = f"it has {words.count(rows, design.noun)} to draw from, and had {design.rows:,}"
    ordered = not (source.id or source.records)
    if rows == design.rows:
        cause = "its cells or the order of its rows differ" if ordered else "its cells differ"
    return InputError(
        f"{source.first.name} is not the pool that the worksheets were drawn from: {cause}. Give "
        "the pool as it was, checked rows included."
        + " A draw that starts with `id=COLUMN` allows any order."
        * ordered
    )


def _plan_rounds(
    design: Design,
    pools: Mapping[Key, Pool],
    sheets: Draw | None,
    size: int,
    max_error: float | None,
    alpha: float,
) -> dict[Key, _Round]:
    rows = np.array([sum(pool.sizes) for pool in pools.values()])
    totals = directed.split_size(design.total, rows).tolist()
    openings = directed.split_size(design.opening, rows).tolist()
    so_far = {}
    for (key, pool), total, opening in zip(pools.items(), totals, openings, strict=True):
        campaign = Campaign(
            fingerprint=pool.fingerprint,
            seed=design.seed,
            total=max(total, 1),
            aimed=design.aimed,
            sizes=pool.sizes,
            opening=opening,
            future=design.future,
        )
        so_far[key] = (sheets and sheets.checks.get(key)) or DrawnChecks.none(campaign)
    left = rows - [np.sum(checks.counts()) for checks in so_far.values()]
    if sheets and max_error is not None and len(pools) > 1:
        # A segment that is accepted in full leaves its share to the others.
        proofs = (directed.prove_pool(checks, max_error, alpha) for checks in so_far.values())
        open_ = left * [p.accepted[p.proved].max(initial=0) < p.pool_rows for p in proofs]
        left = open_ if open_.any() else left
    rounds = {}
    for (key, checks), share in zip(so_far.items(), directed.split_size(size, left), strict=True):
        pool, slices, places = pools[key], checks.slice[:0], checks.place[:0]
        if share:
            slices, places = directed.next_places(checks, int(share), max_error, alpha)
        edges = pool.edges[slices]
        rounds[key] = _Round(
            checks,
            Places(pool, checks.campaign, np.r_[slices, checks.slice], np.r_[places, checks.place]),
            directed.write_tickets(checks.campaign, slices, places, edges),
            directed.chances_when_done(checks, slices, places, edges),
        )
    return rounds


def _worksheet(
    source: PoolReader,
    batch: Batch,
    design: Design,
    rounds: Mapping[Key, _Round],
    sheets: Draw | None,
    max_error: float | None,
) -> Worksheet:
    new: list[tuple[float, int, Key, str, float]] = []
    old: list[Ints] = []
    rng = np.random.default_rng([design.seed, sheets.checked if sheets else 0])
    for key, own in rounds.items():
        units, wanted, count = (
            batch.units.get(key, np.zeros(0, np.intp)),
            own.wanted,
            len(own.turns),
        )
        priority = directed.priorities(wanted.campaign, batch.key[units])
        found = units[
            directed.rows_at(wanted.pool, batch.rank[units], priority, wanted.slices, wanted.places)
        ]
        # Segments are interleaved, each in its own order, so a sheet can be done from the top.
        when = np.sort(rng.random(count))
        new += zip(when, found[:count].tolist(), [key] * count, own.turns, own.chance, strict=True)
        old.append(found[count:])
    parts = _Parts(batch)
    if sheets and not source.id:
        # The fingerprint cannot see rows with the same score change places.
        now = digests(batch.table.take(parts.rows(np.concatenate(old))), source.columns)
        if not {ticket.stub.digest for ticket in sheets.tickets} <= set(now):
            raise _another_pool(source, design, design.rows)
    new.sort()
    rows = parts.rows(np.array([entry[1] for entry in new], np.intp))
    marks = iter(zip(digests(batch.table.take(rows), source.columns), rows.tolist(), strict=True))
    tickets, chances = [], []
    for _, unit, key, turn, chance in new:
        stands_for = source.thinning.largest[key] if source.thinning else 1
        cells = [next(marks) for _ in range(parts.size(unit))]
        # Parts are numbered by their content, so that sorting the pool does not renumber them.
        number = {cell: place for place, cell in enumerate(sorted(cells))}
        for digest, row in cells:
            stub = Stub(
                segment=key,
                scored=source.scored[key],
                rank=float(batch.row_rank[row]),
                answer=int(batch.answer[row]),
                part=number[digest, row],
                parts=len(cells),
                digest=digest,
                stands_for=stands_for,
            )
            tickets.append(str(Ticket(turn, design, stub)))
        chances += [chance / stands_for] * len(cells)
    return Worksheet(
        table=batch.table,
        rows=rows,
        first=source.first,
        columns=source.columns,
        bookkeeping={
            CHANCE: pl.Series(chances, dtype=pl.Float64),
            TICKET: pl.Series(tickets, dtype=pl.String),
        },
        design=design,
        drawn=len(new),
        checked=sheets.checked if sheets else 0,
        max_error=max_error,
        notes=tuple(source.notes(design.noun)),
    )


class _Parts:
    """The rows of each unit."""

    def __init__(self, batch: Batch) -> None:
        record = batch.record
        self.members = None if record is None else members(record, len(batch.key))
        self.everyone = np.arange(0 if record is None else len(record))

    def size(self, unit: int) -> int:
        return 1 if self.members is None else len(self.everyone[self.members[unit]])

    def rows(self, units: Ints) -> Ints:
        if self.members is None or not len(units):
            return units
        return np.concatenate([self.everyone[self.members[unit]] for unit in units.tolist()])
