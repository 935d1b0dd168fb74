"""The JSON that Jaeger's UI and query API give. Its times are in microseconds."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from spanscore.sources.fields import objects
from spanscore.sources.otlp.span import Span, hex_id, kind_number, nanoseconds, parent_id, status_number


def read_jaeger(document: dict[str, Any]) -> Iterator[Span]:
    for trace in objects(document.get("data", [document]), "data"):
        resources = {
            key: {"service.name": process.get("serviceName"), **_tags(process.get("tags"))}
            for key, process in (trace.get("processes") or {}).items()
        }
        for span in objects(trace.get("spans"), "spans"):
            tags, start = _tags(span.get("tags")), int(span["startTime"]) * 1000
            parents = [
                each["spanID"]
                for each in objects(span.get("references"), "references")
                if each.get("refType") == "CHILD_OF"
            ]
            yield Span(
                hex_id(span.get("traceID"), 16),
                hex_id(span.get("spanID"), 8),
                parent_id(parents[0] if parents else span.get("parentSpanID")),
                str(span.get("operationName") or ""),
                nanoseconds(start),
                nanoseconds(start + int(span.get("duration") or 0) * 1000),
                kind=kind_number(tags.pop("span.kind", None)),
                status=status_number(
                    tags.pop("otel.status_code", "ERROR" if tags.get("error") is True else None)
                ),
                status_message=str(tags.pop("otel.status_description", "")),
                scope=(str(tags.pop("otel.scope.name", "")), str(tags.pop("otel.scope.version", ""))),
                events=[_event(log) for log in objects(span.get("logs"), "logs")],
                resource=resources.get(span.get("processID"), {}),
                attributes=tags,
            )


def _event(log: dict[str, Any]) -> tuple[str, int, dict[str, Any]]:
    fields = _tags(log.get("fields"))
    return str(fields.pop("event", "log")), nanoseconds(int(log["timestamp"]) * 1000), fields


def _tags(tags: Any) -> dict[str, Any]:
    return {str(tag["key"]): tag.get("value") for tag in objects(tags, "tags")}
