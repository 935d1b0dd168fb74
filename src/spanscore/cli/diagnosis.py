"""For `spanscore doctor`: whether spans and scores can get where they are meant to go."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import requests

from spanscore.config import Settings
from spanscore.otel import exporters
from spanscore.sinks.views.sink import VIEWS

_SECRET_IN_URL = re.compile(r"(?<=//)[^/]*(?=@)|(?<=\?).+")
_LENGTH_LIMITS = ("OTEL_SPAN_ATTRIBUTE_VALUE_LENGTH_LIMIT", "OTEL_ATTRIBUTE_VALUE_LENGTH_LIMIT")


class Finding(NamedTuple):
    check: str
    status: str
    detail: str
    fix: str = ""


def hidden(text: str) -> str:
    return _SECRET_IN_URL.sub("***", text)


def destinations(settings: Settings) -> Iterator[Finding]:
    if exporters.is_sdk_disabled():
        yield Finding(
            "endpoint", "problem", "OpenTelemetry is off, so nothing is exported", "Unset OTEL_SDK_DISABLED."
        )
    else:
        yield _endpoint(settings)
        yield _gateway(settings)
    yield from map(_view, settings.annotate)
    if not settings.annotate:
        yield Finding("score views", "note", "none", "For Phoenix, Langfuse or MLflow, set annotate.")
    if limit := next(filter(os.environ.get, _LENGTH_LIMITS), None):
        records = settings.capture_content or settings.record_only
        detail = f"{limit} cuts reasons, and breaks recordings: they cannot be scored again or replayed"
        yield Finding("limits", "problem" if records else "note", detail, f"Unset {limit}.")


def _endpoint(settings: Settings) -> Finding:
    endpoint, names = exporters.endpoint_of("traces"), exporters.exporter_names("traces")
    if names and not endpoint:
        return Finding("endpoint", "note", f"none: OTEL_TRACES_EXPORTER is {', '.join(names)}")
    if not endpoint:
        folder = Path(settings.output_dir).absolute()
        nearest = next(each for each in (folder, *folder.parents) if each.exists())
        if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
            fix = "Set output_dir to a folder that can be written, or set OTEL_EXPORTER_OTLP_ENDPOINT."
            return Finding("endpoint", "problem", f"none, and {folder} cannot be written", fix)
        detail = f"none: spans go to the application's provider, or else to {settings.output_dir}"
        return Finding("endpoint", "note", detail, "To reach a Collector, set OTEL_EXPORTER_OTLP_ENDPOINT.")
    where = f"{hidden(endpoint)} over {exporters.protocol_of('traces')}"
    if exporters.accepts_traces():
        return Finding("endpoint", "ok", f"{where} answers")
    fix = (
        "Start the Collector, and check the headers and OTEL_EXPORTER_OTLP_PROTOCOL: grpc is port "
        "4317, http/protobuf 4318."
    )
    return Finding("endpoint", "problem", f"{where} did not accept an empty export", fix)


def _gateway(settings: Settings) -> Finding:
    endpoint, is_gateway = exporters.endpoint_of("traces"), False
    if endpoint and exporters.protocol_of("traces") != "grpc":
        with suppress(OSError, ValueError):
            url = exporters.http_url("traces").removesuffix("/v1/traces") + "/healthz"
            verify = exporters.exporter_setting("traces", "CERTIFICATE") or True
            answer = requests.get(url, timeout=2, allow_redirects=False, verify=verify)
            is_gateway = answer.text.startswith("spanscore gateway")
    if is_gateway:
        role = (
            "it scores this agent's runs"
            if settings.record_only
            else "it leaves this agent's own scores alone"
        )
        return Finding("gateway", "ok", f"the endpoint is a gateway, and {role}")
    if not settings.record_only:
        return Finding("gateway", "ok", "not needed: runs are scored in process")
    detail = "record_only is set and no gateway answers, so runs may go out unscored, with their content"
    fix = "Export to `spanscore serve`. Over gRPC or behind a Collector, this check cannot see it."
    return Finding("gateway", "note" if endpoint else "problem", detail, fix)


def _view(name: str) -> Finding:
    view, check = VIEWS[name](), f"score view {name}"
    try:
        status = view.send("GET", view.probe).status_code
    except OSError:
        return Finding(
            check, "problem", f"{hidden(view.url)} does not answer", "Start it, or correct its URL."
        )
    if status == 200:
        return Finding(check, "ok", f"{hidden(view.url)} answers")
    return Finding(check, "problem", f"{hidden(view.url)} answers {status}", "Check its URL and credentials.")
