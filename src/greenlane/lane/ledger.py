"""The SQLite file in which a lane keeps all that happened. Nothing in it is changed or deleted."""

import sqlite3
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

import msgspec
import polars as pl

from greenlane.errors import InputError
from greenlane.lane.accounts import Account
from greenlane.record import Record

FORMAT = 1
Details = TypeVar("Details", bound=Record)
_APPLICATION = int.from_bytes(b"GLan")
_PATIENCE = 120  # Seconds to wait for another process.
_TABLES = {
    "events": "(number INTEGER PRIMARY KEY, time TEXT NOT NULL, kind TEXT NOT NULL, "
    "batch INTEGER, details TEXT NOT NULL)",
    "contents": "(event INTEGER NOT NULL, name TEXT NOT NULL, content BLOB NOT NULL)",
    "verdicts": "(event INTEGER NOT NULL, batch INTEGER NOT NULL, row INTEGER NOT NULL, "
    "verdict INTEGER NOT NULL, value TEXT, checker TEXT)",
    "accounts": "(event INTEGER NOT NULL, segment TEXT NOT NULL, account TEXT NOT NULL)",
    "ids": "(id TEXT PRIMARY KEY, batch INTEGER NOT NULL, row INTEGER NOT NULL) WITHOUT ROWID",
}
_INDEXES = (
    "events (kind, batch)",
    "events (kind, json_extract(details, '$.digest'))",
    "contents (event, name)",
    "verdicts (batch)",
    "verdicts (checker) WHERE checker NOT NULL",
    "accounts (segment)",
    "accounts (event)",
)
VERDICTS = pl.Schema(
    {
        "event": pl.Int64,
        "row": pl.Int64,
        "verdict": pl.Int8,
        "value": pl.String,
        "checker": pl.String,
    }
)


@dataclass(frozen=True, slots=True)
class Event(Generic[Details]):
    number: int
    time: str
    batch: int
    details: Details


class Ledger:
    """Each kind of event is named after the class of its details, in lower case."""

    def __init__(self, path: Path | None) -> None:
        self.path = None if path is None else str(path)
        self.name = self.path or "the lane"
        self._lock = threading.RLock()
        with self._explained():
            self._sql = sqlite3.connect(
                path or ":memory:", _PATIENCE, isolation_level=None, check_same_thread=False
            )

    def close(self) -> None:
        self._sql.close()

    def __del__(self) -> None:
        if hasattr(self, "_sql"):
            self.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            if getattr(error, "sqlite_errorname", "") == "SQLITE_NOTADB":
                raise self._not_a_lane() from None
            raise InputError(f"Cannot use {self.name}: {error}. Nothing was changed.") from error

    def _not_a_lane(self) -> InputError:
        return InputError(
            f"{self.name} is not a lane. Give the file that `greenlane lane new` made."
        )

    @contextmanager
    def transaction(self, *, write: bool) -> Iterator[None]:
        """See one state of the file throughout. What is written stands wholly or not at all."""
        with self._lock, self._explained():
            if self._sql.in_transaction:
                yield
                return
            self._sql.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            try:
                yield
                self._sql.commit()
            finally:
                self._sql.rollback()

    def is_empty(self) -> bool:
        """Return whether the file holds nothing yet, and refuse one that is no lane of ours."""
        if not self._one("SELECT count(*) FROM sqlite_schema"):
            return True
        if self._one("PRAGMA application_id") != _APPLICATION:
            raise self._not_a_lane()
        if (version := self._one("PRAGMA user_version")) > FORMAT:
            raise InputError(
                f"{self.name} has lane format {version}. Upgrade greenlane to open it."
            )
        return False

    def create(self) -> None:
        self._sql.execute(f"PRAGMA application_id = {_APPLICATION}")
        self._sql.execute(f"PRAGMA user_version = {FORMAT}")
        for table, columns in _TABLES.items():
            self._sql.execute(f"CREATE TABLE {table} {columns}")
            for change in ("UPDATE", "DELETE"):
                self._sql.execute(
                    f"CREATE TRIGGER no_{change}_of_{table} BEFORE {change} ON {table} "
                    "BEGIN SELECT raise(ABORT, 'a ledger is only appended to'); END"
                )
        for number, index in enumerate(_INDEXES):
            self._sql.execute(f"CREATE INDEX index_{number} ON {index}")

    def _one(self, query: str, *values: Any) -> Any:
        found = self._sql.execute(query, values).fetchone()
        return found and found[0]

    @property
    def length(self) -> int:
        return int(self._one("SELECT max(number) FROM events") or 0)

    def append(
        self,
        details: Record,
        batch: int | None = None,
        accounts: Sequence[Account] = (),
        **contents: bytes | None,
    ) -> int:
        """Add an event with the accounts that it changed, and return its number."""
        now, number = datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ"), self.length + 1
        self._sql.execute(
            "INSERT INTO events VALUES (?, ?, ?, ?, ?)",
            (number, now, type(details).__name__.lower(), batch, _json(details)),
        )
        self._sql.executemany(
            "INSERT INTO contents VALUES (?, ?, ?)",
            [(number, name, content) for name, content in contents.items() if content],
        )
        self._sql.executemany(
            "INSERT INTO accounts VALUES (?, ?, ?)",
            [(number, _json(each.key), _json(each)) for each in accounts],
        )
        return number

    def events(
        self,
        kind: type[Details],
        *,
        batch: int | None = None,
        digest: str | None = None,
        last: int = -1,
    ) -> list[Event[Details]]:
        """Return the events of a kind, in order. `last` keeps to those of the latest batches."""
        tests = {"kind": kind.__name__.lower(), "batch": batch}
        tests["json_extract(details, '$.digest')"] = digest
        given = {name: value for name, value in tests.items() if value is not None}
        order = "number" if digest else "batch DESC, number"
        found = self._sql.execute(
            f"SELECT number, time, batch, details FROM events WHERE {' = ? AND '.join(given)} = ? "
            f"ORDER BY {order} DESC LIMIT ?",
            (*given.values(), last),
        )
        return [
            Event(n, time, of, self._decoded(text, kind)) for n, time, of, text in sorted(found)
        ]

    def _decoded(self, text: str, kind: type[Details]) -> Details:
        try:
            return msgspec.json.decode(text, type=kind)
        except msgspec.DecodeError as error:
            raise InputError(f"{self.name} is damaged: {error}. Use a backup.") from None

    def log(self) -> list[tuple[int, str, int]]:
        """Return the number, kind and batch of every event."""
        return self._sql.execute("SELECT number, kind, batch FROM events ORDER BY 1").fetchall()

    def open_batches(self) -> list[int]:
        found = self._sql.execute(
            "SELECT batch FROM events WHERE kind = 'added' "
            "EXCEPT SELECT batch FROM events WHERE kind = 'released' ORDER BY batch"
        )
        return [batch for (batch,) in found]

    def latest(self, *kinds: type[Record]) -> int:
        """Return the number of the last event of one of these kinds, or 0."""
        marks, names = ", ".join("?" * len(kinds)), [kind.__name__.lower() for kind in kinds]
        query = f"SELECT number FROM events WHERE +kind IN ({marks}) ORDER BY number DESC LIMIT 1"
        return int(self._one(query, *names) or 0)

    def details(self, event: int, kind: type[Details]) -> Details:
        return self._decoded(self._one("SELECT details FROM events WHERE number = ?", event), kind)

    def content(self, event: int, name: str) -> bytes:
        query = "SELECT content FROM contents WHERE event = ? AND name = ?"
        return bytes(self._one(query, event, name) or b"")

    def accounts(self, event: int | None = None) -> list[Account]:
        """Return the accounts that an event wrote, or else the latest of every segment."""
        which = (
            "event = ?" if event else "rowid IN (SELECT max(rowid) FROM accounts GROUP BY segment)"
        )
        query = f"SELECT account FROM accounts WHERE {which} ORDER BY rowid"
        found = self._sql.execute(query, (event,) if event else ())
        return [self._decoded(text, Account) for (text,) in found]

    def add_ids(self, batch: int, ids: pl.Series) -> None:
        self._sql.execute(
            "INSERT INTO ids SELECT value, ?, key FROM json_each(?) WHERE value NOT NULL "
            "ORDER BY value",
            (batch, _json(ids.to_list())),
        )

    def find_ids(self, ids: pl.Series) -> pl.DataFrame:
        """Return the `batch` and `row` of each id that is known, with its place `at` in `ids`."""
        found = self._sql.execute(
            "SELECT given.key, batch, row FROM json_each(?) AS given CROSS JOIN ids "
            "ON ids.id = given.value",
            (_json(ids.to_list()),),
        )
        schema = dict.fromkeys(("at", "batch", "row"), pl.Int64)
        return pl.DataFrame(found.fetchall(), schema, orient="row")

    def add_verdicts(self, event: int, verdicts: pl.DataFrame) -> None:
        rows = verdicts.select("batch", "row", "verdict", "value", "checker").iter_rows()
        self._sql.executemany(f"INSERT INTO verdicts VALUES ({event:d}, ?, ?, ?, ?, ?)", rows)

    def verdicts(self, batch: int) -> pl.DataFrame:
        """Return every verdict that was ever given in a batch, in order."""
        query = f"SELECT {', '.join(VERDICTS)} FROM verdicts WHERE batch = ? ORDER BY rowid"
        return pl.DataFrame(self._sql.execute(query, (batch,)).fetchall(), VERDICTS, orient="row")

    def checkers(self) -> list[tuple[str, int]]:
        query = "SELECT checker, count(*) FROM verdicts WHERE checker NOT NULL GROUP BY 1"
        return self._sql.execute(f"{query} ORDER BY 2 DESC, 1").fetchall()


def _json(value: Any) -> str:
    return msgspec.json.encode(value).decode()
