"""OTLP's protobuf messages, taken apart into single items and put together again."""

from __future__ import annotations

import base64
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from opentelemetry.proto.collector.logs.v1 import logs_service_pb2 as logs
from opentelemetry.proto.collector.metrics.v1 import metrics_service_pb2 as metrics
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2 as traces
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue

from spanscore.otel.exporters import Signal
from spanscore.sources.otlp import content_events
from spanscore.sources.otlp.span import Event, Span

_MAX_NS = 2**63 - 1


class Service(NamedTuple):
    name: str
    request: Any
    response: Any
    levels: tuple[str, str, str]  # The fields that hold its resources, their scopes, and their items.


SERVICES: dict[Signal, Service] = {
    "traces": Service(
        "opentelemetry.proto.collector.trace.v1.TraceService",
        traces.ExportTraceServiceRequest,
        traces.ExportTraceServiceResponse,
        ("resource_spans", "scope_spans", "spans"),
    ),
    "logs": Service(
        "opentelemetry.proto.collector.logs.v1.LogsService",
        logs.ExportLogsServiceRequest,
        logs.ExportLogsServiceResponse,
        ("resource_logs", "scope_logs", "log_records"),
    ),
    "metrics": Service(
        "opentelemetry.proto.collector.metrics.v1.MetricsService",
        metrics.ExportMetricsServiceRequest,
        metrics.ExportMetricsServiceResponse,
        ("resource_metrics", "scope_metrics", "metrics"),
    ),
}


class Item(NamedTuple):
    """A span, a log record or a metric. `origin` is a request with its resource, its scope and no item."""

    origin: bytes
    message: Any


def items_in(signal: Signal, request: Any) -> Iterator[Item]:
    service = SERVICES[signal]
    resources, scopes, items = service.levels
    for resource in getattr(request, resources):
        for scope in getattr(resource, scopes):
            empty = service.request()
            around = getattr(empty, resources).add(resource=resource.resource, schema_url=resource.schema_url)
            getattr(around, scopes).add(scope=scope.scope, schema_url=scope.schema_url)
            origin = empty.SerializeToString()
            yield from (Item(origin, each) for each in getattr(scope, items))


def request_of(signal: Signal, given: Iterable[Item]) -> bytes:
    """Requests of one signal can be joined end to end, and are then one request."""
    service, lists = SERVICES[signal], dict[bytes, Any]()
    resources, scopes, items = service.levels
    request = service.request()
    for origin, message in given:
        if origin not in lists:
            request.MergeFromString(origin)
            lists[origin] = getattr(getattr(getattr(request, resources)[-1], scopes)[0], items)
        lists[origin].append(message)
    return bytes(request.SerializeToString())


def values_of(pairs: Iterable[KeyValue]) -> dict[str, Any]:
    return {pair.key: value_of(pair.value) for pair in pairs}


def value_of(holder: AnyValue) -> Any:
    kind = holder.WhichOneof("value")
    if kind == "array_value":
        return [value_of(each) for each in holder.array_value.values]
    if kind == "kvlist_value":
        return values_of(holder.kvlist_value.values)
    if kind == "bytes_value":
        return base64.b64encode(holder.bytes_value).decode()
    return getattr(holder, kind) if kind else None


def set_value(holder: AnyValue, value: Any) -> None:
    if isinstance(value, str):
        holder.string_value = value if value.isascii() else value.encode(errors="replace").decode()
    elif isinstance(value, bool):
        holder.bool_value = value
    elif isinstance(value, int):
        holder.int_value = value
    elif isinstance(value, float):
        holder.double_value = value
    elif isinstance(value, Mapping):
        holder.kvlist_value.Clear()
        add_values(holder.kvlist_value.values, value)
    elif value is not None:
        holder.array_value.Clear()
        for each in value:
            set_value(holder.array_value.values.add(), each)


def add_values(pairs: Any, values: Mapping[str, Any]) -> None:
    for key, value in values.items():
        set_value(pairs.add(key=key).value, value)


def remove_values(pairs: Any, keys: Iterable[str]) -> None:
    unwanted = set(keys)
    for at in reversed(range(len(pairs)) if unwanted else ()):
        if pairs[at].key in unwanted:
            del pairs[at]


def span_of(message: Any) -> Span:
    """As far as scoring reads it."""
    return Span(
        message.trace_id.hex(),
        message.span_id.hex(),
        message.parent_span_id.hex() if any(message.parent_span_id) else None,
        message.name,
        min(message.start_time_unix_nano, _MAX_NS),
        min(message.end_time_unix_nano, _MAX_NS),
        values_of(message.attributes),
        message.kind,
        message.status.code,
        message.status.message,
        [(each.name, each.time_unix_nano, values_of(each.attributes)) for each in message.events],
    )


def event_name(record: Any) -> str:
    named = (pair.value.string_value for pair in record.attributes if pair.key == "event.name")
    return record.event_name or next(named, "")


def holds_content(record: Any) -> bool:
    return event_name(record) in content_events.NAMES


def event_of(record: Any) -> Event:
    time_ns = record.time_unix_nano or record.observed_time_unix_nano
    return event_name(record), time_ns, values_of(record.attributes) | {"body": value_of(record.body)}
