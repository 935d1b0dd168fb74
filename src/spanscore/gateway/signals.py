"""The gateway's metrics and log events, as OTLP requests for the outbox."""

from __future__ import annotations

import uuid
from collections.abc import Callable, Mapping
from typing import Any, Generic, TypeVar

from opentelemetry import trace
from opentelemetry._logs import Logger, NoOpLogger
from opentelemetry.exporter.otlp.proto.common.metrics_encoder import encode_metrics
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.resources import Resource

from spanscore.gateway.messages import SERVICES, add_values
from spanscore.otel.attributes import Privacy
from spanscore.otel.exporters import Signal
from spanscore.otel.metrics import OTHER, Metrics

_MAX_SERVICES = 100

Sinks = TypeVar("Sinks")


class EventBuffer(NoOpLogger):
    """Writes protobuf at once. The SDK's records and their encoding would cost a third of scoring."""

    def __init__(self, resource: Mapping[str, Any]) -> None:
        super().__init__("spanscore")
        self._resource = resource
        self._start()

    def _start(self) -> None:
        self._request = SERVICES["logs"].request()
        around = self._request.resource_logs.add()
        add_values(around.resource.attributes, self._resource)
        self._records = around.scope_logs.add(scope={"name": "spanscore"}).log_records

    def emit(self, *_: Any, **fields: Any) -> None:
        record = self._records.add(
            time_unix_nano=fields["timestamp"],
            observed_time_unix_nano=fields["timestamp"],
            event_name=fields["event_name"],
            severity_number=fields["severity_number"].value,
        )
        add_values(record.attributes, fields["attributes"])
        if "body" in fields:
            record.body.string_value = fields["body"]
        if (ids := trace.get_current_span(fields.get("context")).get_span_context()).is_valid:
            record.trace_id, record.span_id = ids.trace_id.to_bytes(16), ids.span_id.to_bytes(8)
            record.flags = ids.trace_flags

    def take(self) -> bytes:
        if not self._records:
            return b""
        request = self._request
        self._start()
        return bytes(request.SerializeToString())


class ServiceSignals:
    """Under the sender's service name. Each process counts for itself, so each is its own instance."""

    def __init__(self, service: str, privacy: Privacy, wanted: frozenset[Signal]) -> None:
        resource = {"service.name": service, "service.instance.id": str(uuid.uuid4())}
        self.privacy, self.has_metrics, self.has_logs = privacy, "metrics" in wanted, "logs" in wanted
        self._reader, self._events = InMemoryMetricReader(), EventBuffer(resource)
        self.metrics = Metrics(MeterProvider([self._reader], Resource(resource), shutdown_on_exit=False))
        self.logger: Logger = self._events

    def take(self, *, with_metrics: bool) -> list[tuple[Signal, bytes]]:
        data = self._reader.get_metrics_data() if with_metrics and self.has_metrics else None
        metrics = encode_metrics(data).SerializeToString() if data else b""
        return [("metrics", metrics), ("logs", self._events.take())]


class Services(Generic[Sinks]):
    """The signals of each service, with the sinks that `make` builds on them."""

    def __init__(
        self, make: Callable[[ServiceSignals], Sinks], privacy: Privacy, wanted: frozenset[Signal]
    ) -> None:
        self._make, self._privacy, self._wanted = make, privacy, wanted
        self._known: dict[str, tuple[ServiceSignals, Sinks]] = {}

    def __getitem__(self, service: str) -> Sinks:
        if service not in self._known and len(self._known) >= _MAX_SERVICES:
            service = OTHER
        if service not in self._known:
            signals = ServiceSignals(service, self._privacy, self._wanted)
            self._known[service] = signals, self._make(signals)
        return self._known[service][1]

    def sinks(self) -> list[Sinks]:
        return [sinks for _, sinks in self._known.values()]

    def take(self, *, with_metrics: bool) -> list[tuple[Signal, bytes]]:
        every = (signals.take(with_metrics=with_metrics) for signals, _ in self._known.values())
        return [request for requests in every for request in requests if request[1]]
