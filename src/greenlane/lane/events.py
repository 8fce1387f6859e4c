"""The details of each kind of event in a ledger, and how arrays are kept beside them."""

import io
from typing import Literal

import msgspec
import numpy as np
import polars as pl

from greenlane.io.keys import Key
from greenlane.io.table import Dialect
from greenlane.lane.intake import Layout
from greenlane.lane.risk import RiskModel
from greenlane.lane.terms import Terms
from greenlane.lane.units import Round, Units, Walk
from greenlane.record import Record

Kind = Literal["polars", "pandas", "arrow"]


class Opened(Record, frozen=True):
    terms: Terms
    version: str  # Of greenlane.


class Warmed(Record, frozen=True):
    source: str
    checks: int


class Place(Record, frozen=True):
    """Where in its workbook a batch was."""

    sheet: str
    header: int
    rows: list[int]


class Added(Record, frozen=True, kw_only=True):
    source: str
    digest: str
    rows: int  # That can get a verdict.
    given: int  # The rest stand for required fields that were missing.
    rows_so_far: int
    columns: tuple[str, ...]
    layout: Layout
    keys: tuple[Key, ...]
    kind: Kind
    dialect: Dialect | None
    is_json: bool  # Its rows are kept as the text of their objects.
    place: Place | None
    model_id: str | None


class Drawn(Record, frozen=True):
    round: int
    shares: tuple[float, ...]
    walks: tuple[Walk, ...]


class Recorded(Record, frozen=True):
    source: str | None  # A file's name.
    digest: str | None
    batches: tuple[int, ...]


class Tally(Record, frozen=True, kw_only=True):
    """One segment of a released batch, in units."""

    key: Key
    units: int
    checked: int
    found: int
    given_up: int
    errors: float  # An unbiased estimate of those that it came with.
    variance: float


class Released(Record, frozen=True):
    rows: int
    rows_checked: int
    tallies: tuple[Tally, ...]
    bound: float  # On the share of errors in all that is released so far.
    last_bet: int  # The round after which the martingale was read.


class Amended(Record, frozen=True):
    """Verdicts were changed on which a release rests."""

    units: int


def packed(frame: pl.DataFrame) -> bytes:
    frame.write_ipc(content := io.BytesIO(), compression="zstd")
    return content.getvalue()


def unpacked(content: bytes) -> pl.DataFrame:
    return pl.read_ipc(io.BytesIO(content))


def pack_units(units: Units) -> dict[str, bytes | None]:
    own = {"segment": units.segment, "amount": units.amount, "forced": units.forced}
    grouped = not np.array_equal(units.of_row, np.arange(len(units.segment)))
    return {
        "units": packed(pl.DataFrame(own).hstack(units.features)),
        "unit_of_row": packed(pl.DataFrame({"unit": units.of_row})) if grouped else None,
    }


def unpack_units(units: bytes, of_row: bytes, keys: tuple[Key, ...]) -> Units:
    frame = unpacked(units)
    return Units(
        of_row=unpacked(of_row)["unit"].to_numpy() if of_row else np.arange(frame.height),
        segment=frame["segment"].to_numpy(),
        keys=keys,
        amount=frame["amount"].to_numpy(),
        forced=frame["forced"].to_numpy(),
        features=frame.drop("segment", "amount", "forced"),
    )


def pack_round(round_: Round) -> tuple[Drawn, bytes]:
    own = {"steps": round_.steps, "drawn": round_.drawn, "order": round_.order}
    frame = pl.DataFrame({name: values for name, values in own.items() if values is not None})
    return Drawn(round_.number, tuple(round_.shares.tolist()), round_.walks), packed(frame)


def unpack_round(details: Drawn, content: bytes) -> Round:
    frame = unpacked(content)
    return Round(
        number=details.round,
        steps=frame["steps"].to_numpy(),
        shares=np.array(details.shares),
        drawn=frame["drawn"].to_numpy(),
        walks=details.walks,
        order=frame["order"].to_numpy() if details.walks else None,
    )


def pack_model(model: RiskModel) -> bytes:
    lower = model.covariance[np.tril_indices(len(model.mean))]
    arrays = [each.astype("<f8").tobytes() for each in (model.mean, model.prior, lower)]
    return msgspec.msgpack.encode([model.checks, list(model.terms.items()), *arrays])


def unpack_model(content: bytes) -> RiskModel:
    checks, terms, *arrays = msgspec.msgpack.decode(content)
    mean, prior, lower = (np.frombuffer(each, "<f8") for each in arrays)
    covariance, places = np.zeros((len(mean), len(mean))), np.tril_indices(len(mean))
    covariance[places] = covariance.T[places] = lower
    return RiskModel(
        terms={tuple(name): at for name, at in terms},
        mean=mean,
        covariance=covariance,
        prior=prior,
        checks=checks,
    )
