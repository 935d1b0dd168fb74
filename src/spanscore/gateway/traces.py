"""Reading the store's traces, from any process."""

from __future__ import annotations

import sqlite3
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from opentelemetry.proto.logs.v1.logs_pb2 import LogRecord
from opentelemetry.proto.trace.v1.trace_pb2 import Span as SpanMessage

from spanscore.gateway.intake import resource_of
from spanscore.gateway.messages import Item, event_of, span_of
from spanscore.gateway.store import FILE_NAME
from spanscore.lazy import lazy
from spanscore.sources.otlp.span import Span
from spanscore.sources.otlp.written_scores import is_scored


class Listed(NamedTuple):
    id: bytes
    version: int
    is_open: bool  # Some of its spans are held.


@dataclass
class Trace:
    """The mappings are by span id. `held` has the time at which each unsent span came."""

    id: bytes
    version: int
    heard: float
    items: dict[str, Item] = field(default_factory=dict)
    spans: dict[str, Span] = field(default_factory=dict)
    held: dict[str, float] = field(default_factory=dict)

    @lazy
    def is_scored(self) -> bool:
        return any(map(is_scored, self.spans.values()))


class Traces:
    def __init__(self, folder: Path) -> None:
        self._database = sqlite3.connect(folder / FILE_NAME)
        self._database.execute("PRAGMA query_only = ON")

    def of_session(self, session: str) -> list[Listed]:
        query = "SELECT trace, version, due NOT NULL FROM traces WHERE session = ? ORDER BY start"
        return [Listed(*row) for row in self._database.execute(query, [session])]

    def read(self, trace_id: bytes) -> Trace:
        """Empty if the trace has been dropped since it was listed."""
        with self._database:
            self._database.execute("BEGIN")
            about, spans, held, events = (
                self._database.execute(f"SELECT {what} WHERE trace = ?{order}", [trace_id]).fetchall()
                for what, order in (
                    ("version, heard FROM traces", ""),
                    ("origin, body FROM spans", ""),
                    ("span, since FROM held", ""),
                    ("body FROM events", " ORDER BY rowid"),
                )
            )
        trace = Trace(trace_id, *(about[0] if about else (0, 0.0)))
        trace.held = {span.hex(): since for span, since in held}
        for origin, body in spans:
            span = span_of(message := SpanMessage.FromString(body))
            span.resource = resource_of(origin)
            trace.items[span.span_id], trace.spans[span.span_id] = Item(origin, message), span
        for record in (LogRecord.FromString(body) for (body,) in events):
            if owner := trace.spans.get(record.span_id.hex()):
                owner.logs.append(event_of(record))
        return trace
