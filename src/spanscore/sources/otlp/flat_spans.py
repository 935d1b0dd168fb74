"""Spans as plain objects with a dictionary of attributes, as from the SDK's `to_json()` or `adk web`."""

from __future__ import annotations

from datetime import UTC, datetime, timedelta
from typing import Any

from spanscore.sources.fields import field
from spanscore.sources.otlp.decoding import attributes
from spanscore.sources.otlp.span import Span, hex_id, kind_number, nanoseconds, parent_id, status_number

_EPOCH = datetime.fromtimestamp(0, UTC)


def is_flat_span(document: dict[str, Any]) -> bool:
    return field(document.get("context", document), "span_id") is not None and "name" in document


def read_flat_span(span: dict[str, Any]) -> Span:
    ids, status, scope = span.get("context", span), span.get("status"), span.get("scope")
    own = span.get("attributes") or {}
    return Span(
        hex_id(_id(field(ids, "trace_id")), 16),
        hex_id(_id(field(ids, "span_id")), 8),
        parent_id(
            _id(
                field(span, "parent_span_id")
                or field(span, "parent_id")
                or field(span.get("parent"), "span_id")
            )
        ),
        str(span["name"]),
        time_of(field(span, "start_time") or field(span, "start_time_unix_nano")),
        time_of(field(span, "end_time") or field(span, "end_time_unix_nano")),
        dict(own) if isinstance(own, dict) else attributes(own),
        kind_number(span.get("kind")),
        status_number(field(status, "code") or field(status, "status_code")),
        str(field(status, "description") or field(status, "message") or ""),
        resource=dict(field(span.get("resource"), "attributes") or {}),
        scope=(str(field(scope, "name") or ""), str(field(scope, "version") or "")),
    )


def _id(value: Any) -> Any:
    return f"{value:x}" if isinstance(value, int) else value


def time_of(value: Any) -> int:
    if isinstance(value, str) and not value.isdecimal():
        moment = datetime.fromisoformat(value)
        value = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(microseconds=1) * 1000
    return nanoseconds(value)
