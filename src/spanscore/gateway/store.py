"""All that the gateway has acknowledged, in one SQLite file. Its bodies are OTLP protobuf.

`spans` and `events` are evidence, and stay after they were sent. `held` names the spans that wait for their
scores, and `outbox` has the requests that wait for the backend. A trace's `version` counts its rows.
"""

from __future__ import annotations

import sqlite3
import time
import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from spanscore.config import ConfigError
from spanscore.otel.exporters import Signal

VERSION = 1
FILE_NAME = "gateway.sqlite"
_SCHEMA = f"""
BEGIN;
CREATE TABLE traces (
    trace BLOB PRIMARY KEY, session TEXT, shard INT, named_at INT, start INT,
    has_top INT, version INT, heard REAL, due REAL
) WITHOUT ROWID;
CREATE INDEX traces_by_session ON traces (session, start);
CREATE INDEX traces_by_due ON traces (due) WHERE due NOT NULL;
CREATE TABLE spans (trace BLOB, span BLOB, origin BLOB, body BLOB, UNIQUE (trace, span));
CREATE TABLE events (trace BLOB, digest BLOB, body BLOB, UNIQUE (trace, digest));
CREATE TABLE held (trace BLOB, span BLOB, since REAL, PRIMARY KEY (trace, span)) WITHOUT ROWID;
CREATE TABLE outbox (id INTEGER PRIMARY KEY, signal TEXT, body BLOB);
CREATE INDEX outbox_by_signal ON outbox (signal);
PRAGMA user_version = {VERSION};
COMMIT;
"""
_LAST = 2**63 - 1
_NOTE_SPAN = """
INSERT INTO traces VALUES (:trace, :session, :shard, :named_at, :start, :is_top, 1, :now, NULL)
ON CONFLICT DO UPDATE SET
    session = iif(:named_at < named_at, :session, session), shard = iif(:named_at < named_at, :shard, shard),
    named_at = min(named_at, :named_at), start = min(start, :start), has_top = has_top OR :is_top,
    version = version + 1, heard = :now
"""
_SCHEDULE = """
UPDATE traces SET due = min(coalesce(due, 1e99), iif(has_top, :settled, :overdue))
WHERE trace = :trace AND EXISTS (SELECT 1 FROM held WHERE trace = :trace)
"""


class NewSpan(NamedTuple):
    trace: bytes
    span: bytes
    origin: bytes
    body: bytes
    is_held: bool
    start: int
    session: str | None
    named_at: int  # A trace belongs to the session with the least of these.
    is_top: bool  # The trace may now be whole.


class NewEvent(NamedTuple):
    trace: bytes
    digest: bytes
    body: bytes


@dataclass
class Arrival:
    signal: Signal
    passing: bytes = b""
    spans: list[NewSpan] = field(default_factory=list)
    events: list[NewEvent] = field(default_factory=list)


@dataclass
class Changes:
    """What scoring did. `due` has each trace that was read, its version then, and when to look again."""

    sent: list[tuple[bytes, bytes]] = field(default_factory=list)
    due: list[tuple[bytes, int, float | None]] = field(default_factory=list)
    outbox: list[tuple[Signal, bytes]] = field(default_factory=list)


class Limits(NamedTuple):
    wait: float  # For the rest of a run, since the last span of its trace came.
    keep: float  # How long a finished session stays as evidence.
    max_bytes: int

    @property
    def settle(self) -> float:
        """For stragglers, once a run looks whole."""
        return min(self.wait, 1.0)


class Full(Exception):
    pass


class Store:
    """The one writer, for one thread at a time. Raises `ConfigError` if the folder cannot be used."""

    def __init__(self, folder: Path, limits: Limits) -> None:
        self._limits, self._lock = limits, FileLock(folder / "lock", timeout=2, thread_local=False)
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self._lock.acquire()
            (folder / FILE_NAME).touch(0o600)
            self._database = sqlite3.connect(folder / FILE_NAME, check_same_thread=False)
            self._open(folder)
        except Timeout:
            raise ConfigError(f"Another gateway uses {folder}. Give each its own --data-dir.") from None
        except (OSError, sqlite3.Error) as error:
            raise ConfigError(f"Cannot use {folder}: {getattr(error, 'strerror', None) or error}.") from None

    def _open(self, folder: Path) -> None:
        database, version = self._database, self._number("PRAGMA user_version")
        if version > VERSION:
            raise ConfigError(
                f"The store in {folder} has version {version}. This spanscore reads {VERSION}; upgrade it."
            )
        database.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA journal_size_limit = 64000000;"
            + ("" if version else _SCHEMA)
        )
        # Senders could not reach a gateway that was down, so every wait starts again.
        with database:
            database.execute("UPDATE traces SET heard = ?1, due = ?1 WHERE due NOT NULL", [time.time()])
            database.execute("UPDATE held SET since = ?", [time.time()])

    def add(self, arrival: Arrival) -> None:
        """It is on disk when this returns. Raises `Full`, and `sqlite3.Error` if the disk itself is."""
        self._make_room()
        now, execute = time.time(), self._database.execute
        with self._database:
            touched = {each.trace for each in arrival.spans if self._add_span(each, now)}
            for event in arrival.events:
                if execute("INSERT OR IGNORE INTO events VALUES (?, ?, ?)", event).rowcount:
                    self._note(NewSpan(event.trace, b"", b"", b"", False, _LAST, None, _LAST, False), now)
                    touched.add(event.trace)
            times = {"settled": now + self._limits.settle, "overdue": now + self._limits.wait}
            self._database.executemany(_SCHEDULE, [{"trace": trace, **times} for trace in touched])
            self._post([(arrival.signal, arrival.passing)])

    def _add_span(self, span: NewSpan, now: float) -> bool:
        if not self._database.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?)", span[:4]).rowcount:
            return False
        if span.is_held:
            self._database.execute("INSERT INTO held VALUES (?, ?, ?)", (span.trace, span.span, now))
        self._note(span, now)
        return True

    def _note(self, span: NewSpan, now: float) -> None:
        session = span.session or f"trace {span.trace.hex()}"
        named = {"session": session, "named_at": span.named_at if span.session else _LAST}
        self._database.execute(
            _NOTE_SPAN, span._asdict() | named | {"shard": zlib.crc32(session.encode()), "now": now}
        )

    def due_sessions(self, shard: int, shards: int, count: int) -> list[str]:
        query = "SELECT session FROM traces WHERE due <= ? AND shard % ? = ? ORDER BY due LIMIT ?"
        rows = self._database.execute(query, (time.time(), shards, shard, count))
        return list(dict.fromkeys(session for (session,) in rows))

    def apply(self, changes: Changes) -> None:
        """A span leaves `held` and enters the outbox at once, so a crash neither loses nor strands it."""
        with self._database:
            self._database.executemany("DELETE FROM held WHERE trace = ? AND span = ?", changes.sent)
            # A trace that has grown since it was read stays due, unless nothing of it is held any more.
            self._database.executemany(
                "UPDATE traces SET due = ?3 WHERE trace = ?1 "
                "AND (version = ?2 OR NOT EXISTS (SELECT 1 FROM held WHERE trace = ?1))",
                changes.due,
            )
            self._post(changes.outbox)

    def _post(self, requests: Iterable[tuple[Signal, bytes]]) -> None:
        self._database.executemany(
            "INSERT INTO outbox (signal, body) VALUES (?, ?)", [each for each in requests if each[1]]
        )

    def outgoing(self, signal: Signal, max_bytes: int) -> dict[int, bytes]:
        """The oldest requests that fit, and at least one."""
        found: dict[int, bytes] = {}
        rows = self._database.execute("SELECT id, body FROM outbox WHERE signal = ? ORDER BY id", [signal])
        for number, body in rows:
            max_bytes -= len(body)
            if found and max_bytes < 0:
                break
            found[number] = body
        rows.close()
        return found

    def delivered(self, numbers: Sequence[int]) -> None:
        with self._database:
            self._database.executemany("DELETE FROM outbox WHERE id = ?", [(each,) for each in numbers])

    def forget_old(self) -> bool:
        """Drop some finished sessions that are past their time. False when there is none."""
        return self._forget(time.time() - self._limits.keep, self.size)

    def _make_room(self) -> None:
        while (size := self.size) > self._limits.max_bytes:
            if not self._forget(time.time(), size - self._limits.max_bytes * 9 // 10):
                raise Full

    def _forget(self, before: float, wanted_bytes: int) -> bool:
        execute, target = self._database.execute, self.size - wanted_bytes
        query = "SELECT session FROM traces GROUP BY session HAVING max(heard) < ? AND count(due) = 0"
        sessions = execute(f"{query} ORDER BY max(heard) LIMIT 2000", [before]).fetchall()
        with self._database:
            for session in sessions:
                for table in ("spans", "events", "traces"):
                    traces = "SELECT trace FROM traces WHERE session = ?"
                    execute(f"DELETE FROM {table} WHERE trace IN ({traces})", session)
                if self.size <= target:
                    break
        return bool(sessions)

    @property
    def size(self) -> int:
        pages = self._number("PRAGMA page_count") - self._number("PRAGMA freelist_count")
        return pages * self._number("PRAGMA page_size")

    def backlog(self) -> dict[str, int]:
        counts = {table: self._number(f"SELECT count(*) FROM {table}") for table in ("held", "outbox")}
        return counts | {"size": self.size}

    def is_drained(self) -> bool:
        """Whether all that could go out in the next moment has gone."""
        soon = self._database.execute("SELECT 1 FROM traces WHERE due <= ?", [time.time() + 1]).fetchone()
        return not soon and not self._number("SELECT count(*) FROM outbox")

    def _number(self, query: str) -> int:
        return int(self._database.execute(query).fetchone()[0])

    def close(self) -> None:
        self._database.close()
        self._lock.release()
