"""The content on other instrumentations' spans: ADK's own, the GenAI conventions, and OpenInference."""

from __future__ import annotations

import re
from dataclasses import dataclass
from dataclasses import field as default
from typing import Any

from spanscore.jsonlike import parse_if_json
from spanscore.sources.fields import as_args, field, objects
from spanscore.sources.files.chat import declared_tools
from spanscore.sources.genai_content import Message, finish_reason, read_content, read_grounding, read_tools
from spanscore.sources.transcript import Call

_ADK = "gcp.vertex.agent."
_NO_CONTENT = (None, "{}", "<not specified>", "__REDACTED__", "N/A")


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


def first_value(attributes: dict[str, Any], *keys: str) -> Any:
    return next(
        (parse_if_json(attributes[key]) for key in keys if attributes.get(key) not in _NO_CONTENT), None
    )


def read_tool_call(attributes: dict[str, Any]) -> tuple[dict[str, Any] | None, Any]:
    """The arguments and the result, each None when the span lacks it."""
    args = first_value(attributes, _ADK + "tool_call_args", "gen_ai.tool.call.arguments", "input.value")
    result = first_value(attributes, _ADK + "tool_response", "gen_ai.tool.call.result", "output.value")
    if documents := _numbered(attributes, "retrieval.documents"):
        result = [each.get("document.content") for each in documents]
    return None if args is None else as_args(args), result


def read_model_call(attributes: dict[str, Any]) -> ModelCall | None:
    for read in (_adk, _conventions, _flattened):
        if (call := read(attributes)).prompt or call.reply:
            system = [message.text for message in call.prompt if message.role in ("system", "developer")]
            call.instruction = call.instruction or "\n\n".join(system)
            call.finish_reason = call.finish_reason or _finish_reason_in(attributes)
            return call
    return None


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
    config = field(request, "config")
    system = field(config, "system_instruction")
    return ModelCall(
        system if isinstance(system, str) else read_content(system).text,
        read_tools(field(config, "tools")),
        [read_content(content) for content in objects(field(request, "contents"), "contents")],
        [read_content(content) for content in filter(None, [field(response, "content")])],
        *read_grounding(field(response, "grounding_metadata")),
        finish_reason(field(response, "finish_reason")),
        str(field(response, "error_code") or "") or None,
    )


def _conventions(attributes: dict[str, Any]) -> ModelCall:
    def listed(key: str) -> list[dict[str, Any]]:
        value = first_value(attributes, key)
        return [each for each in value if isinstance(each, dict)] if isinstance(value, list) else []

    system, reply = first_value(attributes, "gen_ai.system_instructions"), listed("gen_ai.output.messages")
    return ModelCall(
        system
        if isinstance(system, str)
        else _from_parts({"parts": listed("gen_ai.system_instructions")}).text,
        declared_tools(listed("gen_ai.tool.definitions")),
        [_from_parts(message) for message in listed("gen_ai.input.messages")],
        [_from_parts(message) for message in reply],
        finish_reason=finish_reason(reply[0].get("finish_reason")) if reply else None,
    )


def _from_parts(given: dict[str, Any]) -> Message:
    message = Message(str(given.get("role")))
    for part in objects(given.get("parts"), "parts"):
        if part.get("type") == "text":
            message.text += str(part.get("content") or "")
        elif part.get("type") in ("blob", "file", "uri"):
            message.has_media = True
        elif part.get("type") == "tool_call":
            message.calls.append(Call(part.get("id"), str(part.get("name")), as_args(part.get("arguments"))))
        elif part.get("type") == "tool_call_response":
            message.results.append(
                (part.get("id"), part.get("name"), parse_if_json(part.get("response", part.get("result"))))
            )
    return message


def _flattened(attributes: dict[str, Any]) -> ModelCall:
    """OpenInference's `llm.input_messages.0.message.role`, and the older `gen_ai.prompt.0.role`."""
    schemas = [parse_if_json(each.get("tool.json_schema")) for each in _numbered(attributes, "llm.tools")]
    schemas += [
        each | {"parameters": parse_if_json(each.get("parameters"))}
        for each in _numbered(attributes, "llm.request.functions")
    ]
    prompt = _numbered(attributes, "llm.input_messages") or _numbered(attributes, "gen_ai.prompt")
    reply = _numbered(attributes, "llm.output_messages") or _numbered(attributes, "gen_ai.completion")
    tools = declared_tools([schema for schema in schemas if isinstance(schema, dict)])
    return ModelCall(
        "", tools, [_from_fields(each) for each in prompt], [_from_fields(each) for each in reply]
    )


def _from_fields(given: dict[str, Any]) -> Message:
    fields = {key.removeprefix("message."): value for key, value in given.items()}
    parts = [each.get("message_content.text") for each in _numbered(fields, "contents")]
    message = Message(
        str(fields.get("role")), "".join(map(str, filter(None, [fields.get("content"), *parts])))
    )
    for each in _numbered(fields, "tool_calls"):
        call = {key.rpartition(".")[2]: value for key, value in each.items()}
        message.calls.append(Call(call.get("id"), str(call.get("name")), as_args(call.get("arguments"))))
    if message.role == "tool":
        message.results.append((fields.get("tool_call_id"), fields.get("name"), parse_if_json(message.text)))
        message.text = ""
    return message


def _numbered(attributes: dict[str, Any], prefix: str) -> list[dict[str, Any]]:
    pattern = re.compile(rf"{re.escape(prefix)}\.(\d{{1,6}})\.(.+)")
    items: dict[int, dict[str, Any]] = {}
    for key, value in attributes.items():
        if match := pattern.fullmatch(key):
            items.setdefault(int(match[1]), {})[match[2]] = value
    return [items[number] for number in sorted(items)]
