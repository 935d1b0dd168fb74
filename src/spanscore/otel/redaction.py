"""Redacting the content that ADK and other instrumentors put on spans and log events."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from typing import Any

from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.trace import Status

from spanscore.credentials import without_credentials
from spanscore.jsonlike import parse_if_json
from spanscore.otel.attributes import Privacy
from spanscore.otel.events import EVENT_NAME
from spanscore.otel.hold import enriched

# collector/overlays/strip-content.yaml deletes the same attributes.
CONTENT_KEYS = (
    "gcp[.]vertex[.]agent[.](llm_request|llm_response|tool_call_args|tool_response|data)$",
    "gen_ai[.](input[.]messages|output[.]messages|system_instructions|tool[.]call[.](arguments|result))$",
    "(input|output)[.]value$|tool[.]parameters$|(retrieval|embedding|reranker)[.].*(content|text|query|metadata)$",
    "llm[.]((input|output)_messages|prompts|prompt_template|choices|invocation_parameters|function_call)",
    "gen_ai[.](retrieval[.]|output$|tool[.]args$|event[.]content$|prompt$|completion$|(prompt|completion)[.][0-9])",
    "traceloop[.]entity[.](input|output)$|langfuse[.].*[.](input|output|status_message)$|error[.]message$",
    "exception[.](message|stacktrace)$",
)
IS_CONTENT = re.compile("|".join(CONTENT_KEYS))


def needs_cleaning(span: ReadableSpan, privacy: Privacy) -> bool:
    """OpenInference exports a user's message whole, and so a credential that it carries."""
    scope = span.instrumentation_scope
    return privacy.redact is not None or (scope is not None and scope.name.startswith("openinference"))


def cleaned_span(span: ReadableSpan, privacy: Privacy) -> ReadableSpan:
    cleaned = enriched(span, {}, replaced=cleaned_attributes(span.attributes, privacy))
    if not (span.events or span.status.description):
        return cleaned
    copy = object.__new__(type(span))
    vars(copy).update(vars(cleaned))
    if span.status.description:
        copy._status = Status(span.status.status_code, privacy.redacted(span.status.description))
    copy._events = [
        Event(
            each.name,
            {**(each.attributes or {}), **cleaned_attributes(each.attributes, privacy)},
            each.timestamp,
        )
        for each in span.events
    ]
    return copy


def clean_log_record(record: Any, privacy: Privacy) -> None:
    """Changes a GenAI event in place, before any processor has it. spanscore's own are redacted already."""
    name = record.event_name or (record.attributes or {}).get("event.name") or ""
    if name.startswith(("gen_ai.", "gcp.", "adk.")) and name != EVENT_NAME:
        record.body = privacy.redacted(record.body)
        if cleaned := cleaned_attributes(record.attributes, privacy):
            record.attributes = {**record.attributes, **cleaned}


def cleaned_attributes(attributes: Mapping[str, Any] | None, privacy: Privacy) -> dict[str, Any]:
    """JSON is opened first, since its escapes would hide a value from a pattern."""
    cleaned = {}
    for key, given in (attributes or {}).items():
        if IS_CONTENT.match(key):
            value = parse_if_json(given)
            safe = privacy.redacted(without_credentials(value))
            if safe != value:
                cleaned[key] = safe if value is given else json.dumps(safe, ensure_ascii=False, default=str)
    return cleaned
