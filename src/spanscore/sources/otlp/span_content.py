"""The content on other instrumentations' spans: ADK's own, the GenAI conventions, and OpenInference."""

from __future__ import annotations

import re
from dataclasses import dataclass
from dataclasses import field as default
from typing import Any

from spanscore.jsonlike import CUT, parse_if_json
from spanscore.sources.fields import as_args, field, objects
from spanscore.sources.genai_content import (
    Message,
    finish_reason,
    has_served_tool,
    read_content,
    read_grounding,
    read_tools,
)
from spanscore.sources.messages import declared_tools, read_message
from spanscore.sources.otlp.cuts import is_cut, opened
from spanscore.sources.transcript import Call

_ADK = "gcp.vertex.agent."
_NO_CONTENT = (None, "{}", "<not specified>", '{"result":"<not specified>"}', "__REDACTED__", "N/A")
_UNREPORTED_TOOLS = ("urlcontext", "mcpservers")


@dataclass
class ModelCall:
    instruction: str = ""
    tools: dict[str, dict[str, Any]] = default(default_factory=dict)
    prompt: list[Message] = default(default_factory=list)
    reply: list[Message] = default(default_factory=list)
    sources: list[Any] = default(default_factory=list)
    queries: list[str] = default(default_factory=list)
    finish_reason: str | None = None
    error: str | None = None
    is_cut: bool = False  # Part of the request is lost.
    may_search: bool = False  # It had a tool that the provider runs, and whose finds the span would not show.
    saw_media: bool = False  # The prompt had a file, which the span may have left out.


def first_value(attributes: dict[str, Any], *keys: str) -> Any:
    return next((opened(attributes[key]) for key in keys if attributes.get(key) not in _NO_CONTENT), None)


def read_tool_call(attributes: dict[str, Any]) -> tuple[dict[str, Any] | None, Any]:
    """The arguments and the result, each None when the span lacks it."""
    args = first_value(
        attributes, _ADK + "tool_call_args", "gen_ai.tool.call.arguments", "gen_ai.tool.args", "input.value"
    )
    result = first_value(attributes, _ADK + "tool_response", "gen_ai.tool.call.result", "output.value")
    if result is None:
        result = opened(attributes.get("gen_ai.output"))  # any-agent's.
    if documents := _numbered(attributes, "retrieval.documents"):
        result = [opened(each.get("document.content")) for each in documents]
    return None if args is None or is_cut(args) else as_args(args), result


def call_id_of(attributes: dict[str, Any]) -> str | None:
    ids = (attributes.get(key) for key in ("gen_ai.tool.call.id", "gen_ai.tool_call.id", "tool.id"))
    return next((str(each) for each in ids if each and each not in _NO_CONTENT), None)


def read_model_call(attributes: dict[str, Any]) -> ModelCall | None:
    """From the first form that has a whole prompt, else from the first that has anything."""
    found = None
    for read in (_adk, _conventions, _flattened):
        call = read(attributes)
        if call.prompt and not call.is_cut:
            found = call
            break
        found = found or (call if call.prompt or call.reply or call.is_cut else None)
    if found:
        system = [message.text for message in found.prompt if message.role == "system"]
        found.instruction = found.instruction or "\n\n".join(system)
        found.finish_reason = found.finish_reason or _finish_reason_in(attributes)
    return found


def _finish_reason_in(attributes: dict[str, Any]) -> str | None:
    given = first_value(
        attributes, "gen_ai.response.finish_reasons", "llm.finish_reason", "gen_ai.completion.0.finish_reason"
    )
    return finish_reason(given[0] if given and isinstance(given, list | tuple) else given)


def _adk(attributes: dict[str, Any]) -> ModelCall:
    request, response = (
        first_value(attributes, _ADK + "llm_request"),
        first_value(attributes, _ADK + "llm_response"),
    )
    config, contents = field(request, "config"), objects(field(request, "contents"), "contents")
    system = field(config, "system_instruction")
    # ADK drops a file from the request without a mark. The count of tokens by kind still tells of it.
    tokens = objects(field(field(response, "usage_metadata"), "prompt_tokens_details"), "token details")
    return ModelCall(
        system if isinstance(system, str) else read_content(system).text,
        read_tools(field(config, "tools")),
        [read_content(content) for content in contents],
        [read_content({"role": "model"} | content) for content in filter(None, [field(response, "content")])],
        *read_grounding(field(response, "grounding_metadata")),
        finish_reason(field(response, "finish_reason")),
        str(field(response, "error_code") or "") or None,
        is_cut=is_cut(request),
        may_search=has_served_tool(field(config, "tools"), _UNREPORTED_TOOLS),
        saw_media=any(each.get("modality") in ("IMAGE", "AUDIO", "VIDEO", "DOCUMENT") for each in tokens)
        or any(each.get("role") == "user" and not each.get("parts") for each in contents),
    )


def _conventions(attributes: dict[str, Any]) -> ModelCall:
    keys = ("system_instructions", "tool.definitions", "input.messages", "output.messages")
    system, tools, prompt, reply = (first_value(attributes, f"gen_ai.{key}") for key in keys)
    if not isinstance(system, str):
        system = read_message({"role": "system", "parts": _objects_in(system)}).text
    return ModelCall(
        "" if is_cut(system) else system,
        declared_tools(_objects_in(tools)),
        [read_message(message) for message in _objects_in(prompt)],
        [read_message({"role": "assistant"} | each) for each in _objects_in(reply)] or _any_agent(attributes),
        finish_reason=finish_reason(field(next(iter(_objects_in(reply)), None), "finish_reason")),
        is_cut=any(map(is_cut, (system, tools, prompt))),
        may_search=_has_served_tool(_objects_in(tools)),
    )


def _objects_in(value: Any) -> list[dict[str, Any]]:
    return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []


def _has_served_tool(tools: list[dict[str, Any]]) -> bool:
    return any(tool.get("type") not in (None, "function", "custom") for tool in tools)


def _any_agent(attributes: dict[str, Any]) -> list[Message]:
    """any-agent's reply is a text, or a list of calls."""
    reply = first_value(attributes, "gen_ai.output")
    calls = [
        Call(None, str(each["tool.name"]), as_args(each.get("tool.args")))
        for each in _objects_in(reply)
        if "tool.name" in each
    ]
    if reply is None or is_cut(reply):
        return []
    return [Message("assistant", "" if calls else str(attributes["gen_ai.output"]), calls)]


def _flattened(attributes: dict[str, Any]) -> ModelCall:
    """OpenInference's `llm.input_messages.0.message.role`, and the older `gen_ai.prompt.0.role`."""
    schemas = [parse_if_json(each.get("tool.json_schema")) for each in _numbered(attributes, "llm.tools")]
    schemas += [
        each | {"parameters": parse_if_json(each.get("parameters"))}
        for each in _numbered(attributes, "llm.request.functions")
    ]
    given = _numbered(attributes, "llm.input_messages") or _numbered(attributes, "gen_ai.prompt")
    made = _numbered(attributes, "llm.output_messages") or _numbered(attributes, "gen_ai.completion")
    prompt, reply = (
        [_from_fields(each, "user") for each in given],
        [_from_fields(each, "assistant") for each in made],
    )
    whole = [message for message in prompt if message.role != "system" or not is_cut(message.text)]
    return ModelCall(
        "",
        declared_tools(_objects_in(schemas)),
        whole,
        [message for message in reply if not is_cut(message.text)],
        is_cut=len(whole) < len(prompt),
        may_search=_has_served_tool(_objects_in(schemas)),
    )


def _from_fields(given: dict[str, Any], role: str) -> Message:
    fields = {key.removeprefix("message."): value for key, value in given.items()}
    calls = [
        {key.rpartition(".")[2]: value for key, value in each.items()}
        for each in _numbered(fields, "tool_calls")
    ]
    parts = [
        {"type": each.get("message_content.type", "text"), "text": _marked(each.get("message_content.text"))}
        for each in _numbered(fields, "contents")
    ]
    text = [{"type": "text", "text": _marked(fields["content"])}] if fields.get("content") else []
    return read_message(
        {
            "role": fields.get("role") or role,
            "content": text + parts,
            "tool_calls": [call | {"name": str(call.get("name"))} for call in calls],
            "tool_call_id": fields.get("tool_call_id"),
            "name": fields.get("name"),
        }
    )


def _marked(text: Any) -> str:
    return str(text or "") + (CUT if is_cut(opened(text)) else "")


def _numbered(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    pattern = re.compile(rf"{re.escape(prefix)}\.(\d{{1,6}})\.(.+)")
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if match := pattern.fullmatch(key):
            items.setdefault(int(match[1]), {})[match[2]] = value
    return [items[number] for number in sorted(items)]
