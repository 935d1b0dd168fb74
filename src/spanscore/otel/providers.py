"""Where each signal goes: to the provider given, else the application's, else one that spanscore makes.

The global providers are never claimed, since they can be set only once and the application may do so later.
"""

from __future__ import annotations

import os
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from opentelemetry import _logs, metrics, trace
from opentelemetry.sdk._logs import LoggerProvider
from opentelemetry.sdk._logs.export import BatchLogRecordProcessor
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import MetricReader, PeriodicExportingMetricReader
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from spanscore import faults
from spanscore.config import Settings
from spanscore.otel import exporters
from spanscore.otel.exporters import Signal
from spanscore.otel.file_exporter import FileExporter
from spanscore.patches import Patches

_ADK_SCOPE = "gcp.vertex.agent"
_GLOBALS: dict[Signal, Callable[[], Any]] = {
    "traces": trace.get_tracer_provider,
    "metrics": metrics.get_meter_provider,
    "logs": _logs.get_logger_provider,
}


def global_provider(signal: Signal) -> Any:
    provider = _GLOBALS[signal]()
    return None if "Proxy" in type(provider).__name__ else provider


def _queue_size(variable: str) -> int | None:
    """Held spans come in bursts, so the default is larger than the SDK's. None lets the SDK read it."""
    return None if os.environ.get(variable) else 8192


class Providers:
    def __init__(self, settings: Settings, given: dict[Signal, Any]) -> None:
        self._settings = settings
        self._given = given
        self._own: dict[Signal, Any] = {}
        self._lock = threading.Lock()
        self._prepared: set[Signal] = set()
        self._tracers: dict[tuple[Any, ...], trace.Tracer] = {}
        self._redirected: Any = None

    def get(self, signal: Signal) -> Any:
        return self._given.get(signal) or global_provider(signal) or self._own.get(signal)

    def connect(self, patches: Patches, adk_tracer: trace.Tracer) -> None:
        """Send ADK's spans to the provider given, and all spans to ours while there is no other."""
        for method in ("start_span", "start_as_current_span"):
            patches.wrap("opentelemetry.trace", f"ProxyTracer.{method}", self._start_span)
        if given := self._given.get("traces"):
            tracer = given.get_tracer(_ADK_SCOPE, getattr(sys.modules.get("google.adk"), "__version__", None))
            vars(adk_tracer).update(
                start_span=tracer.start_span, start_as_current_span=tracer.start_as_current_span
            )
            self._redirected = adk_tracer

    def _start_span(self, wrapped: Any, proxy: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        own = self._own.get("traces")
        if own is None or global_provider("traces"):
            return wrapped(*args, **kwargs)
        scope = proxy._instrumenting_module_name, proxy._instrumenting_library_version, proxy._schema_url
        if scope not in self._tracers:
            self._tracers[scope] = own.get_tracer(*scope)
        return getattr(self._tracers[scope], wrapped.__name__)(*args, **kwargs)

    def prepare(self, signals: Iterable[Signal] = exporters.SIGNALS) -> None:
        """Make what is still missing. This waits for the first run, to give the application its chance."""
        if self._prepared.issuperset(signals):
            return
        with self._lock:
            for signal in (each for each in signals if each not in self._prepared):
                if self.get(signal) is None and (provider := self._make(signal)):
                    self._own[signal] = provider
                self._prepared.add(signal)

    def _make(self, signal: Signal) -> Any:
        if exporters.is_sdk_disabled():
            faults.warn(
                "OTEL_SDK_DISABLED is true, so OpenTelemetry is off and no span or score is exported."
            )
            return None
        name = self._settings.service_name
        resource, made = (
            Resource.create({"service.name": name} if name else {}),
            exporters.exporters_for(signal),
        )
        if signal == "traces":
            tracing = TracerProvider(resource=resource, shutdown_on_exit=False)
            for exporter in made or ([] if exporters.is_switched_off(signal) else [self._file_exporter()]):
                tracing.add_span_processor(
                    BatchSpanProcessor(exporter, _queue_size("OTEL_BSP_MAX_QUEUE_SIZE"))
                )
            return tracing
        if not made:
            return None
        if signal == "metrics":
            readers = [
                each if isinstance(each, MetricReader) else PeriodicExportingMetricReader(each)
                for each in made
            ]
            return MeterProvider(readers, resource, shutdown_on_exit=False)
        logging = LoggerProvider(resource, shutdown_on_exit=False)
        for exporter in made:
            size = _queue_size("OTEL_BLRP_MAX_QUEUE_SIZE")
            logging.add_log_record_processor(BatchLogRecordProcessor(exporter, max_queue_size=size))
        return logging

    def _file_exporter(self) -> FileExporter:
        folder, cap = Path(self._settings.output_dir).absolute(), self._settings.output_max_mb
        faults.logger.warning(
            "No tracer provider and no OTEL_EXPORTER_OTLP_ENDPOINT: spans go to %s (at most %g MB). "
            "Read them with `spanscore score %s`.",
            folder,
            cap,
            self._settings.output_dir,
        )
        return FileExporter(folder, int(cap * 1_000_000))

    def disconnect(self) -> None:
        if self._redirected is not None:
            for method in ("start_span", "start_as_current_span"):
                vars(self._redirected).pop(method, None)

    def shut_down_own(self) -> None:
        for provider in self._own.values():
            provider.shutdown()
