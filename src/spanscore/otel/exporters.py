"""Exporters, chosen by the standard `OTEL_*` variables. One that cannot be honoured gets a warning."""

from __future__ import annotations

import logging
import os
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from typing import Any, Literal

from spanscore import faults
from spanscore.otel.rejections import watch_stub, watching_session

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


def is_sdk_disabled() -> bool:
    return os.environ.get("OTEL_SDK_DISABLED", "").strip().lower() == "true"


def exporter_names(signal: Signal) -> list[str]:
    """Those in `OTEL_TRACES_EXPORTER` and its kin that are installed."""
    variable = f"OTEL_{signal.upper()}_EXPORTER"
    given = [name for each in os.environ.get(variable, "").split(",") if (name := each.strip().lower())]
    known = [name for name in given if name in ("otlp", "none") or _installed(signal, name)]
    for name in (each for each in given if each not in known):
        faults.warn(f"{variable} names {name!a}, which is not installed, so it is ignored.")
    return list(dict.fromkeys(known))


def _installed(signal: Signal, name: str) -> EntryPoint | None:
    return next(iter(entry_points(group=f"opentelemetry_{signal}_exporter", name=name)), None)


def is_switched_off(signal: Signal) -> bool:
    return exporter_names(signal) == ["none"]


def endpoint_of(signal: Signal) -> str:
    """Empty if OTLP is not asked for."""
    names, given = exporter_names(signal), exporter_setting(signal, "ENDPOINT")
    if "otlp" not in names:
        return "" if names else given
    return given or f"http://localhost:{4317 if _asked_protocol(signal) == 'grpc' else 4318}"


def _asked_protocol(signal: Signal) -> str:
    return exporter_setting(signal, "PROTOCOL").strip().lower()


def protocol_of(signal: Signal, endpoint: str = "") -> str:
    """When no variable says, port 4317 means gRPC and any other HTTP."""
    if (asked := _asked_protocol(signal)) in _PROTOCOLS:
        return asked
    default = "grpc" if (endpoint or endpoint_of(signal)).rstrip("/").endswith(":4317") else "http/protobuf"
    if asked:
        faults.warn(f"The OTLP protocol {asked!a} is not supported, so {default} is used.")
    return default


def exporters_for(signal: Signal) -> list[Any]:
    """All that the variables ask for. One that cannot be made is left out, with a warning."""
    makers: dict[str, Callable[[], Any]] = (
        {"otlp": partial(otlp_exporter, signal)} if endpoint_of(signal) else {}
    )
    others = (_installed(signal, name) for name in exporter_names(signal) if name not in ("otlp", "none"))
    makers |= {each.name: partial(_load, each) for each in others if each}
    made = []
    for name, make in makers.items():
        try:
            made.append(make())
        except Exception as error:
            faults.warn(
                f"Cannot make the exporter {name} for {signal} ({type(error).__name__}). See its variables."
            )
    return made


def _load(installed: EntryPoint) -> Any:
    return installed.load()()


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
    kind = getattr(import_module(f"opentelemetry.exporter.otlp.proto.{transport}.{module}"), name)
    if transport == "http":
        url = http_url(signal, endpoint) if endpoint else None
        return kind(endpoint=url, timeout=timeout, session=watching_session(signal))
    exporter = kind(endpoint=endpoint or None, timeout=timeout)
    watch_stub(exporter, signal)
    return exporter
