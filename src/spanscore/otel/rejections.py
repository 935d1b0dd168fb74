"""A backend may accept a request and reject what is in it. The SDK's exporters do not look."""

from __future__ import annotations

import os
from contextlib import suppress
from typing import Any

import requests
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from spanscore import faults


def rejected_in(response: bytes, signal: str) -> int:
    """Warns of them too. The answer has the same shape for every signal. Its message may quote a span."""
    with suppress(DecodeError):
        if (count := ExportTraceServiceResponse.FromString(response).partial_success.rejected_spans) > 0:
            faults.warn(f"The backend accepted an export of {signal}, but rejected some or all of it.")
            return count
    return 0


def _count(response: bytes, signal: str) -> None:
    if rejected_in(response, signal):
        faults.counts["export"] += 1


def watching_session(signal: str) -> requests.Session | None:
    """None if the SDK is set to get its session from a provider of credentials."""
    if any(name.startswith("OTEL_PYTHON_EXPORTER_OTLP_HTTP") for name in os.environ):
        return None
    session = requests.Session()
    session.hooks["response"].append(
        lambda answer, **_: _count(answer.content, signal) if answer.ok else None
    )
    return session


def watch_stub(exporter: Any, signal: str) -> None:
    """The gRPC exporter has no hook. This lasts until it makes a new stub after a lost connection."""
    stub = getattr(exporter, "_client", None)
    if export := getattr(stub, "Export", None):

        def watched(*args: Any, **kwargs: Any) -> Any:
            response = export(*args, **kwargs)
            _count(response.SerializeToString(), signal)
            return response

        vars(stub)["Export"] = watched
