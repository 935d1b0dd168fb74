"""Prompts and replies that come as log events or span events, turned into the conventions' attributes."""

from __future__ import annotations

from typing import Any

from spanscore.jsonlike import parse_if_json
from spanscore.sources.fields import field
from spanscore.sources.otlp.span import Span

_PROMPT, _REPLY = "gen_ai.input.messages", "gen_ai.output.messages"
_ROLES = {f"gen_ai.{role}.message": role for role in ("system", "user", "assistant", "tool")}
_CHOICE = "gen_ai.choice"
_DETAILS = "gen_ai.client.inference.operation.details"
NAMES = frozenset((*_ROLES, _CHOICE, _DETAILS))
_LEFT_OUT = ("<elided>", "<not_serializable>")


def attributes_with_events(span: Span) -> dict[str, Any]:
    """What the span itself has wins."""
    found: dict[str, Any] = {}
    for name, _, fields in sorted([*span.events, *span.logs], key=lambda event: event[1]):
        if name == _DETAILS:
            found |= fields
        elif name in _ROLES and (message := _message(fields, _ROLES[name])):
            found[_PROMPT] = [*found.get(_PROMPT, ()), message]
        elif name == _CHOICE and (message := _message(fields, "assistant")):
            found[_REPLY] = [message]  # A stream's last event has the whole reply.
    return found | span.attributes


def _message(fields: dict[str, Any], role: str) -> dict[str, Any] | None:
    body = parse_if_json(fields.get("body") or fields.get("gen_ai.event.content")) or fields
    if not isinstance(body, dict):
        body = {"content": body}
    inner = parse_if_json(body.get("message"))
    message = inner if isinstance(inner, dict) else {"content": inner} if inner else body
    content = message.get("content")
    if content in _LEFT_OUT or (content is None and not _has_arguments(message)):
        return None
    # ADK sends each of Gemini's contents as a user's message, with the true role inside.
    message = content if isinstance(content, dict) and "parts" in content else message
    return {"role": role, "finish_reason": body.get("finish_reason")} | {
        key: value for key, value in message.items() if value is not None
    }


def _has_arguments(message: dict[str, Any]) -> bool:
    calls = message.get("tool_calls")
    return isinstance(calls, list) and any(field(field(call, "function"), "arguments") for call in calls)
