"""OTLP traces and logs as JSON or protobuf, and Tempo's export, which has older names for the same things."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.logs.v1.logs_pb2 import LogsData
from opentelemetry.proto.trace.v1.trace_pb2 import TracesData

from spanscore.sources.fields import field, objects
from spanscore.sources.otlp import content_events
from spanscore.sources.otlp.span import (
    ContentLog,
    Span,
    hex_id,
    kind_number,
    nanoseconds,
    parent_id,
    status_number,
)


def parse_protobuf(message: bytes) -> dict[str, Any]:
    """A message does not name its signal. Logs do not parse as traces, or only as spans without an id."""
    with suppress(DecodeError):
        traces = TracesData.FromString(message)
        if all(
            span.span_id
            for each in traces.resource_spans
            for group in each.scope_spans
            for span in group.spans
        ):
            return {"resourceSpans": []} | MessageToDict(traces)
    try:
        return {"resourceLogs": []} | MessageToDict(LogsData.FromString(message))
    except DecodeError:
        raise ValueError("not OTLP traces or logs in protobuf") from None


def read_content_logs(document: dict[str, Any]) -> Iterator[ContentLog]:
    for batch in objects(field(document, "resource_logs"), "resourceLogs"):
        for group in objects(field(batch, "scope_logs"), "scopeLogs"):
            for record in objects(field(group, "log_records"), "logRecords"):
                fields = attributes(record.get("attributes"))
                name = str(field(record, "event_name") or fields.get("event.name"))
                if name in content_events.NAMES and field(record, "span_id"):
                    time_ns = nanoseconds(field(record, "time_unix_nano")) or nanoseconds(
                        field(record, "observed_time_unix_nano")
                    )
                    yield ContentLog(
                        hex_id(field(record, "trace_id"), 16),
                        hex_id(field(record, "span_id"), 8),
                        (name, time_ns, fields | {"body": _value(record.get("body"))}),
                    )


def read_otlp(document: dict[str, Any]) -> Iterator[Span]:
    for batch in objects(field(document, "resource_spans") or document.get("batches"), "resourceSpans"):
        resource = attributes(field(batch.get("resource"), "attributes"))
        for group in objects(
            field(batch, "scope_spans") or field(batch, "instrumentation_library_spans"), "scopeSpans"
        ):
            scope = group.get("scope") or field(group, "instrumentation_library")
            for span in objects(group.get("spans"), "spans"):
                yield _span(
                    span, resource, (str(field(scope, "name") or ""), str(field(scope, "version") or ""))
                )


def _span(span: dict[str, Any], resource: dict[str, Any], scope: tuple[str, str]) -> Span:
    return Span(
        hex_id(field(span, "trace_id"), 16),
        hex_id(field(span, "span_id"), 8),
        parent_id(field(span, "parent_span_id")),
        str(span.get("name") or ""),
        nanoseconds(field(span, "start_time_unix_nano")),
        nanoseconds(field(span, "end_time_unix_nano")),
        attributes(span.get("attributes")),
        kind_number(span.get("kind")),
        status_number(field(span.get("status"), "code")),
        str(field(span.get("status"), "message") or ""),
        [
            (
                str(event.get("name")),
                nanoseconds(field(event, "time_unix_nano")),
                attributes(event.get("attributes")),
            )
            for event in objects(span.get("events"), "events")
        ],
        [
            (
                hex_id(field(link, "trace_id"), 16),
                hex_id(field(link, "span_id"), 8),
                attributes(link.get("attributes")),
            )
            for link in objects(span.get("links"), "links")
        ],
        resource,
        scope,
    )


def attributes(pairs: Any) -> dict[str, Any]:
    return {str(pair["key"]): _value(pair.get("value")) for pair in objects(pairs, "attributes")}


def _value(holder: Any) -> Any:
    for key, value in holder.items() if isinstance(holder, dict) else ():
        kind = key.removesuffix("Value").removesuffix("_value")
        if kind in ("string", "bool", "bytes"):
            return value
        if kind in ("int", "double"):
            return int(value) if kind == "int" else float(value)
        if kind == "array":
            return [_value(item) for item in field(value, "values") or ()]
        if kind == "kvlist":
            return attributes(field(value, "values"))
    return None
