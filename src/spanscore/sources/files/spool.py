"""Gathers spans on disk, so that an archive of any size and order comes back a session at a time."""

from __future__ import annotations

import hashlib
import pickle
import sqlite3
from collections.abc import Iterator
from itertools import groupby

from spanscore.sources.otlp.recorded_runs import session_key
from spanscore.sources.otlp.span import ContentLog, Span
from spanscore.sources.otlp.span_runs import session_of

# A recorded span belongs to its record's session. Any other goes with its trace: to a record there,
# else to the first session that a span names, else alone.
_BY_SESSION = """
CREATE TABLE homes AS
SELECT trace, min(record) AS record, (
    SELECT session FROM spans AS s WHERE s.trace = spans.trace AND session NOT NULL ORDER BY start LIMIT 1
) AS session
FROM spans GROUP BY trace;
CREATE TABLE places AS
SELECT spans.rowid AS row, start, homes.session AS session,
    coalesce('r' || spans.record, 'r' || homes.record, 's' || homes.session, 't' || trace) AS home
FROM spans JOIN homes USING (trace);
"""
_IN_ORDER = (
    "SELECT home, session, row FROM places ORDER BY min(start) OVER (PARTITION BY home), home, start, row"
)


class Spool:
    """Raises `sqlite3.Error` when the temporary folder is full or cannot be written."""

    def __init__(self) -> None:
        # An empty name makes a temporary database that SQLite deletes on close.
        self._database = sqlite3.connect("")
        self._database.executescript(
            "PRAGMA journal_mode = OFF; CREATE TABLE spans (trace, span, start, session, record, "
            "PRIMARY KEY (trace, span));"
            "CREATE TABLE bodies (row INTEGER PRIMARY KEY, place, body);"
            "CREATE TABLE logs (trace, span, digest, body, UNIQUE (trace, span, digest))"
        )
        self.count = 0

    def add(self, span: Span, place: str) -> None:
        """A span that is already there is dropped."""
        keys = span.trace_id, span.span_id, span.start_ns, session_of(span), session_key(span)
        cursor = self._database.execute("INSERT OR IGNORE INTO spans VALUES (?, ?, ?, ?, ?)", keys)
        if cursor.rowcount:
            self.count += 1
            self._database.execute(
                "INSERT INTO bodies VALUES (?, ?, ?)", (cursor.lastrowid, place, pickle.dumps(span))
            )

    def add_log(self, log: ContentLog) -> None:
        digest = hashlib.blake2b(repr(log.event).encode(errors="replace"), digest_size=16).digest()
        self._database.execute(
            "INSERT OR IGNORE INTO logs VALUES (?, ?, ?, ?)",
            (log.trace_id, log.span_id, digest, pickle.dumps(log.event)),
        )

    def sessions(self) -> Iterator[tuple[str, str | None, list[Span]]]:
        """For each session, the earliest first: where its first span was read, its id, and its spans."""
        self._database.executescript(_BY_SESSION)
        for _, group in groupby(self._database.execute(_IN_ORDER), lambda row: row[0]):
            rows = list(group)
            bodies = [
                self._database.execute("SELECT place, body FROM bodies WHERE row = ?", (row[2],)).fetchone()
                for row in rows
            ]
            yield bodies[0][0], rows[0][1], [self._with_logs(pickle.loads(body)) for _, body in bodies]

    def _with_logs(self, span: Span) -> Span:
        query = "SELECT body FROM logs WHERE trace = ? AND span = ? ORDER BY rowid"
        span.logs = [
            pickle.loads(body) for (body,) in self._database.execute(query, (span.trace_id, span.span_id))
        ]
        return span

    def close(self) -> None:
        self._database.close()
