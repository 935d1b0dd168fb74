"""A trace as Langfuse exports it or gives it through its API: a list of observations."""

from __future__ import annotations

import hashlib
import json
import re
from collections.abc import Iterator
from typing import Any

from spanscore.jsonlike import parse_if_json
from spanscore.sources.fields import field, objects
from spanscore.sources.messages import are_messages
from spanscore.sources.otlp.flat_spans import time_of
from spanscore.sources.otlp.span import Span

_KINDS = {"GENERATION": "LLM", "TOOL": "TOOL", "RETRIEVER": "RETRIEVER", "AGENT": "AGENT", "CHAIN": "CHAIN"}


def is_observation(document: Any) -> bool:
    return all(field(document, key) for key in ("id", "trace_id", "type", "start_time"))


def read_langfuse(document: dict[str, Any]) -> Iterator[Span]:
    trace = document.get("trace") or document
    listed = [document] if is_observation(document) else document.get("observations", document.get("data"))
    for observation in objects(listed, "observations"):
        metadata, parent = _opened(observation.get("metadata")), field(observation, "parent_observation_id")
        # Where OpenTelemetry made the observation, its span's own attributes are among the metadata.
        own = dict(_opened(field(metadata, "attributes")) or {})
        attributes = _native(observation, trace, None if own else observation.get("name")) | own
        start = time_of(field(observation, "start_time"))
        yield Span(
            _id(field(observation, "trace_id") or trace["id"], 32),
            _id(observation["id"], 16),
            _id(parent, 16) if parent else None,
            str(observation.get("name") or ""),
            start,
            time_of(field(observation, "end_time")) or start,
            {key: _as_attribute(value) for key, value in attributes.items() if value is not None},
            status=2 if observation.get("level") == "ERROR" else 0,
            status_message=str(field(observation, "status_message") or ""),
            resource=dict(_opened(field(metadata, "resource_attributes")) or {}),
        )


def _native(observation: dict[str, Any], trace: dict[str, Any], name: Any) -> dict[str, Any]:
    kind = _KINDS.get(str(observation.get("type")))
    given, made = _opened(observation.get("input")), _opened(observation.get("output"))
    attributes = {"openinference.span.kind": kind, "session.id": field(trace, "session_id")}
    if kind != "LLM":
        named = "tool.name" if kind == "TOOL" else "agent.name"
        return attributes | {named: name, "input.value": given, "output.value": made}
    prompt = field(given, "messages") or given
    return attributes | {
        "gen_ai.request.model": observation.get("model"),
        "gen_ai.tool.definitions": field(given, "tools"),
        "gen_ai.input.messages": _as_messages(prompt, "user"),
        "gen_ai.output.messages": _as_messages(made, "assistant"),
    }


def _as_messages(value: Any, role: str) -> Any:
    if isinstance(value, str):
        return [{"role": role, "content": value}]
    return next((each for each in (value, [value]) if are_messages(each)), None)


def _opened(value: Any) -> Any:
    """An export may hold JSON as text, and that text as JSON once more."""
    if isinstance(value, str) and re.fullmatch(r'"[{\[].*"', value, re.S):
        value = next(iter(parse_if_json(f"[{value}]")))
    return parse_if_json(value)


def _as_attribute(value: Any) -> Any:
    return json.dumps(value, separators=(",", ":")) if isinstance(value, dict | list) else value


def _id(value: Any, digits: int) -> str:
    """Langfuse's older clients let an id be any text."""
    text = str(value).lower().replace("-", "")
    is_hex = re.fullmatch(f"[0-9a-f]{{{digits}}}", text)
    return text if is_hex else hashlib.blake2b(str(value).encode(), digest_size=digits // 2).hexdigest()
