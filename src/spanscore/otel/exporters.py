"""OTLP exporters, chosen by the standard `OTEL_EXPORTER_OTLP_*` variables."""

from __future__ import annotations

import logging
import os
from importlib import import_module
from typing import Any, Literal

from spanscore.config import ConfigError, not_one_of

Signal = Literal["traces", "metrics", "logs"]
SIGNALS: tuple[Signal, ...] = ("traces", "metrics", "logs")

_PROTOCOLS = {"grpc": "grpc", "http/protobuf": "http"}
_CLASSES = {
    "traces": ("trace_exporter", "OTLPSpanExporter"),
    "metrics": ("metric_exporter", "OTLPMetricExporter"),
    "logs": ("_log_exporter", "OTLPLogExporter"),
}


def exporter_setting(signal: Signal, name: str) -> str:
    return os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_{name}") or os.environ.get(
        f"OTEL_EXPORTER_OTLP_{name}", ""
    )


def is_switched_off(signal: Signal) -> bool:
    return os.environ.get(f"OTEL_{signal.upper()}_EXPORTER", "").strip().lower() == "none"


def endpoint_of(signal: Signal) -> str:
    return "" if is_switched_off(signal) else exporter_setting(signal, "ENDPOINT")


def protocol_of(signal: Signal, endpoint: str = "") -> str:
    """When no variable says, port 4317 means gRPC and any other HTTP."""
    is_grpc_port = (endpoint or endpoint_of(signal)).rstrip("/").endswith(":4317")
    protocol = exporter_setting(signal, "PROTOCOL").strip() or ("grpc" if is_grpc_port else "http/protobuf")
    if protocol not in _PROTOCOLS:
        raise ConfigError(not_one_of("OTEL_EXPORTER_OTLP_PROTOCOL", protocol, _PROTOCOLS))
    return protocol


def http_url(signal: Signal, endpoint: str = "") -> str:
    """A signal's own variable is used as it is. Any other endpoint gets the signal's path."""
    own = os.environ.get(f"OTEL_EXPORTER_OTLP_{signal.upper()}_ENDPOINT")
    if own and endpoint in ("", own):
        return own
    return f"{(endpoint or endpoint_of(signal)).rstrip('/').removesuffix('/v1/traces')}/v1/{signal}"


def accepts_traces() -> bool:
    """Whether the configured endpoint takes an empty export."""
    exporter = otlp_exporter("traces", timeout=2)
    logging.disable(logging.CRITICAL)  # The exporter would log the URL, which may hold a secret.
    try:
        return bool(exporter.export([]).name == "SUCCESS")
    except OSError:
        return False
    finally:
        logging.disable(logging.NOTSET)
        exporter.shutdown()


def otlp_exporter(signal: Signal, endpoint: str = "", timeout: float | None = None) -> Any:
    """`endpoint` is a base URL to use instead of that in the variables."""
    transport = _PROTOCOLS[protocol_of(signal, endpoint)]
    module, name = _CLASSES[signal]
    if endpoint and transport == "http":
        endpoint = http_url(signal, endpoint)
    return getattr(import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"), name)(
        endpoint=endpoint or None, timeout=timeout
    )
