"""Sorts a request into what is held for scoring and what goes straight on."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from functools import lru_cache
from typing import Any

from opentelemetry.proto.trace.v1.trace_pb2 import Span as SpanMessage

from spanscore.gateway.messages import SERVICES, Item, holds_content, items_in, request_of, span_of, values_of
from spanscore.gateway.privacy import Cleaner
from spanscore.gateway.store import Arrival, NewEvent, NewSpan
from spanscore.otel.exporters import Signal
from spanscore.record import codec
from spanscore.sources.fields import MALFORMED
from spanscore.sources.otlp.recorded_runs import session_key
from spanscore.sources.otlp.span import Span
from spanscore.sources.otlp.span_runs import session_of
from spanscore.sources.otlp.span_tree import kind_of

_HAS_REMOTE_PARENT = 0x300
_ENTRY_KINDS = (SpanMessage.SPAN_KIND_SERVER, SpanMessage.SPAN_KIND_CONSUMER)


def sort(signal: Signal, request: Any, cleaner: Cleaner) -> Arrival:
    """Raises `ValueError` for a span without proper ids."""
    arrival = Arrival(signal)
    if signal == "traces":
        passing = [item for item in items_in(signal, request) if not _hold(item, arrival)]
        for item in passing:
            cleaner.clean_span(item, keeps_record=True)
        arrival.passing = request_of(signal, passing)
        return arrival
    for _, record in items_in(signal, request) if signal == "logs" else ():
        if record.span_id and holds_content(record):
            body = record.SerializeToString(deterministic=True)
            arrival.events.append(NewEvent(record.trace_id, hashlib.blake2b(body).digest()[:16], body))
        cleaner.clean_log(record)
    arrival.passing = request.SerializeToString()
    return arrival


def _hold(item: Item, arrival: Arrival) -> bool:
    """Of a span that is no step, only its place in the trace is kept."""
    message = item.message
    if (len(message.trace_id), len(message.span_id)) != (16, 8):
        raise ValueError("a span needs a trace id of 16 bytes and a span id of 8")
    span = span_of(message)
    kind, record = kind_of(span), record_key(span)
    is_step, named = bool(kind) or codec.ATTRIBUTE in span.attributes, session_of(span)
    if not is_step:
        message = SpanMessage(
            **{name: getattr(message, name) for name in ("trace_id", "span_id", "parent_span_id")},
            **{name: getattr(message, name) for name in ("kind", "flags", "start_time_unix_nano")},
        )
        if named:
            message.attributes.add(key="session.id").value.string_value = named
    arrival.spans.append(
        NewSpan(
            message.trace_id,
            message.span_id,
            item.origin if is_step else b"",
            message.SerializeToString(),
            is_step,
            span.start_ns,
            f"record {record}" if record else named and f"session {service_of(item.origin)} {named}",
            0 if record else span.start_ns,
            kind == "workflow" or is_top(message),
        )
    )
    return is_step


def record_key(span: Span) -> str | None:
    with suppress(*MALFORMED):
        return session_key(span)
    return None


def is_top(message: Any) -> bool:
    """Whether nothing above the span is to be expected from its process."""
    is_remote = message.flags & _HAS_REMOTE_PARENT == _HAS_REMOTE_PARENT
    return is_remote or message.kind in _ENTRY_KINDS or not any(message.parent_span_id)


@lru_cache(maxsize=256)
def resource_of(origin: bytes) -> dict[str, Any]:
    """It is shared, so it must not be changed."""
    around = SERVICES["traces"].request.FromString(origin).resource_spans
    return values_of(around[0].resource.attributes) if around else {}


def service_of(origin: bytes) -> str:
    return str(resource_of(origin).get("service.name") or "unknown_service")
