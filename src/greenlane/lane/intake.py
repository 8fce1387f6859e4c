"""Read a batch: find its columns, name its rows, and make the units that are drawn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from greenlane.errors import InputError
from greenlane.io import cells
from greenlane.io.amounts import CURRENCY
from greenlane.io.keys import Key, limit_segments, read_clusters, read_segments, read_side
from greenlane.io.match import is_absent
from greenlane.io.roles import HINTS, fitting
from greenlane.io.scores import Fault
from greenlane.io.sources import Reading, open_table
from greenlane.io.table import Data, Table
from greenlane.io.wide import by_field
from greenlane.lane.normal_scores import Reference, normal_scores
from greenlane.lane.terms import Terms
from greenlane.lane.units import Units
from greenlane.record import Record
from greenlane.stats.arrays import Bools, Floats, Ints
from greenlane.stats.records import Records
from greenlane.stats.scales import NO_SCORE
from greenlane.words import listed

CATEGORY = "category "  # Begins the name of such a feature.
_BETWEEN = "\x1f"  # The parts of an id.


class Layout(Record, frozen=True, kw_only=True):
    """The columns of one batch that are found by their names, unless the lane names them."""

    score: str | None
    predicted: str | None
    cluster: tuple[str, ...]
    field: str | None


def open_batch(data: Data, terms: Terms, reading: Reading) -> Table:
    named = (terms.score, terms.predicted, terms.amount, terms.must_check)
    needs = [*filter(None, named), *terms.id, *terms.by, *terms.using, *(terms.cluster or ())]
    table = open_table(data, needs=needs, hints=HINTS, reading=reading)
    if not table.height:
        raise InputError(f"{table.name} has no rows, so nothing was added.")
    return table


def lane_rows(table: Table, terms: Terms) -> Table:
    """Return the rows that get a verdict each: the fields, if `table` has a row per document."""
    return by_field(table, {"score": terms.score, "id": False}, terms.required)


def layout_of(rows: Table, terms: Terms) -> Layout:
    def column(role: str, given: str | None) -> str | None:
        found = [rows.column(given).name] if given else fitting(rows, role)
        if len(found) > 1:
            raise InputError(
                f"{rows.name} has several columns that could be the {role}: {listed(found)}. Drop "
                f"one, or make the lane with `{role}={found[0]}`."
            )
        return next(iter(found), None)

    named = fitting(rows, "cluster")[:1] if terms.cluster is None else terms.cluster
    cluster = (
        ["document"]
        if rows.fields and not terms.cluster
        else [rows.column(name).name for name in named]
    )
    if not cluster and (terms.unit == "cluster" or terms.required):
        raise InputError(
            f"No column of {rows.name} is named like a document. Call it 'document', or make the "
            "lane with `cluster=COLUMN`."
        )
    return Layout(
        score=column("score", terms.score),
        predicted=column("predicted", terms.predicted),
        cluster=tuple(cluster),
        field=next(iter(fitting(rows, "part") or terms.by[:1]), None),
    )


def texts(table: Table, column: str) -> pl.Series:
    """Return each cell's name, which is the same in a file and in a frame. Blank is ""."""
    stored = cells.scalars(table, column)
    if stored.dtype.is_integer():
        return stored.cast(pl.String).fill_null("")
    plain = r"^[!-~]([ -~]*[!-~])?$"
    odd = r"\.0+$|^(?i:true|false)$"
    is_text = stored.dtype == pl.String and not stored.has_nulls()
    if is_text and (stored.str.contains(plain) & ~stored.str.contains(odd)).all():
        return stored
    codes, names = cells.names(table, column)
    return pl.Series(column, names, dtype=pl.String).gather(codes)


def answers_of(rows: Table, layout: Layout, terms: Terms) -> Table | None:
    """Return each row's `answer`, and the `segment` that says how to compare it."""
    if layout.predicted is None:
        return None
    segment = next(iter(terms.by), layout.field or layout.predicted)
    columns = {"answer": texts(rows, layout.predicted), "segment": texts(rows, segment)}
    return Table.of(pl.DataFrame(columns))


def ids_of(table: Table, columns: Sequence[str]) -> pl.Series:
    """Return each row's id as one text, or null if all of its parts are blank."""
    parts = pl.DataFrame({str(at): texts(table, name) for at, name in enumerate(columns)})
    joined = parts.select(pl.concat_str(pl.all(), separator=_BETWEEN)).to_series()
    return joined.replace(_BETWEEN * (len(columns) - 1), None)


def own_ids(table: Table, columns: Sequence[str]) -> pl.Series:
    """Return the ids of a batch's rows, each of which must have its own."""
    ids, named = ids_of(table, columns), listed(columns)
    if ids.has_nulls():
        row = int(ids.is_null().arg_true()[0])
        raise InputError(f"{table.where(row)} has no id in {named}. Give every row one.")
    if ids.n_unique() < len(ids):
        row = int((~ids.is_first_distinct()).arg_true()[0])
        first = int((ids == ids[row]).arg_true()[0])
        raise InputError(
            f"{table.where(first)} and {table.where(row)} have the same id in {named}: "
            f"{shown_id(ids[row])}. Drop a repeated row, or make the lane with more columns in "
            f"`id`."
        )
    return ids


def shown_id(text: str) -> str:
    return listed(text.split(_BETWEEN))


def missing_fields(rows: Table, layout: Layout, terms: Terms) -> pl.DataFrame:
    """Return a row, with no value, for each required field that a document lacks."""
    if not terms.required:
        return pl.DataFrame()
    if layout.field is None:
        raise InputError(f"`required` needs a column 'field', which {rows.name} lacks.")
    fields, documents = texts(rows, layout.field), Records.of(read_clusters(rows, layout.cluster))
    first = np.unique(documents.record, return_index=True)[1]
    shared = [c for c in (*layout.cluster, *terms.by, *terms.using) if rows.find(c) != layout.field]
    added = []
    for name in terms.required:
        lacking = first[~documents.any((fields == name).to_numpy()) & documents.named]
        if rows.fields and len(lacking):
            raise InputError(f"{rows.name} has no columns for the required field {name!r}.")
        own = {rows.column(c).name: rows.column(c).gather(lacking) for c in shared}
        own[rows.column(layout.field).name] = pl.repeat(name, len(lacking), eager=True)
        added.append(pl.DataFrame(own))
    return pl.concat(added)


@dataclass(frozen=True, kw_only=True)
class Intake:
    units: Units
    references: dict[str, Reference]  # Of the numeric features, for the next batch.


def read_units(
    rows: Table,
    layout: Layout,
    terms: Terms,
    references: Mapping[str, Reference],
    *,
    model_id: str | None = None,
    given: int | None = None,
) -> Intake:
    """Return what is drawn. Rows after the first `given` were added, and must be checked."""
    score = _scores(rows, layout.score, terms.scale)
    amount = _amounts(rows, terms.amount) if terms.amount else np.ones(rows.height)
    forced = np.isnan(amount) | _marked(rows, layout, terms)
    forced |= np.isnan(score) | (np.arange(rows.height) >= (given or rows.height))
    segment: Ints = np.zeros(rows.height, np.int32)
    keys: list[Key] = [()]
    if terms.by:
        segment, keys = read_segments(rows, terms.by)
        limit_segments(rows, terms.by, keys)
    amount = np.nan_to_num(np.abs(amount))
    of_row: Ints = np.arange(rows.height)
    numbers, categories, sample = {"score": score}, {}, of_row
    for column in dict.fromkeys((*terms.by, *terms.using)):
        side = read_side(rows, column)
        if side.names is None and column not in terms.by:
            numbers[f"number {column}"] = np.asarray(side.values, float)
        else:
            categories[CATEGORY + column] = texts(rows, column)
    if model_id is not None:
        categories["model"] = pl.repeat(model_id, rows.height, eager=True)
    if terms.unit == "cluster":  # A document is as safe as its weakest row, and its size.
        records = Records.of(read_clusters(rows, layout.cluster))
        of_row, sample = records.record, records.weakest(score)
        for row in np.flatnonzero(segment != segment[sample][of_row])[:1].tolist():
            raise InputError(
                f"{rows.where(row)} is in another segment than the rest of its document. With "
                "`unit=cluster`, `by` must name something that a whole document shares."
            )
        forced = records.any(forced)
        amount = np.bincount(of_row, amount).astype(float) if terms.amount else np.ones(len(sample))
        numbers["size"] = records.sizes[of_row] * 1.0
    features, following = {}, dict(references)
    for name, values in numbers.items():
        features[name], reference = normal_scores(values[sample], references.get(name))
        following |= {name: reference} if reference else {}
    frame = pl.DataFrame(features | {name: x.gather(sample) for name, x in categories.items()})
    units = Units(
        of_row=of_row,
        segment=segment[sample],
        keys=keys,
        amount=amount,
        forced=forced,
        features=frame,
    )
    return Intake(units=units, references=following)


def _numbers(rows: Table, column: str, what: str) -> Floats:
    read = cells.numbers(rows, column)
    infinite = np.flatnonzero(np.isinf(read.values) & (what != "a score"))
    if len(faulty := np.union1d(read.invalid, infinite)):
        raise Fault(column, faulty, what).error(
            rows, "Correct it, or leave it blank to have the row checked."
        )
    return np.asarray(read.values.clip(-1e100, 1e100))


def _amounts(rows: Table, column: str) -> Floats:
    if (written := rows.column(column)).dtype == pl.String:
        codes, values = cells.distinct(written)
        bare = pl.Series(column, [x and CURRENCY.sub("", x) for x in values], dtype=pl.String)
        rows = Table.of(bare.gather(codes).to_frame()).described_as(rows)
    return _numbers(rows, column, "an amount")


def _scores(rows: Table, column: str | None, scale: str | None) -> Floats:
    """Return numbers that are higher for surer rows. Only their order matters."""
    if column is None:
        return np.zeros(rows.height)
    score = _numbers(rows, column, "a score")
    if scale not in ("logit", "logprob", "raw") and not np.any((score < 0) & (score != NO_SCORE)):
        score[score == NO_SCORE] = np.nan
    return -score if scale == "distance" else score


def _marked(rows: Table, layout: Layout, terms: Terms) -> Bools:
    """Return the rows that the user wants checked, and required fields that have no value."""
    marked = np.zeros(rows.height, bool)
    if terms.must_check:
        flags = cells.flags(rows, terms.must_check)
        marked |= flags.values == 1
        marked[flags.invalid] = True  # Such as an x, or the reason.
    if terms.required and layout.predicted and layout.field:
        codes, answers = cells.names(rows, layout.predicted)
        blank = np.array([not answer or is_absent(answer) for answer in answers])[codes]
        marked |= blank & texts(rows, layout.field).is_in(terms.required).to_numpy()
    return marked
