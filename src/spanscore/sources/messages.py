"""A message in any form: OpenAI's chats and Responses, Anthropic, Gemini or the GenAI conventions."""

from __future__ import annotations

from typing import Any

from spanscore.jsonlike import parse_if_json
from spanscore.sources.fields import as_args, field, objects
from spanscore.sources.genai_content import Message, read_content, read_tools
from spanscore.sources.transcript import Call

_TEXTS = ("text", "input_text", "output_text", "refusal")
_THOUGHTS = ("thinking", "redacted_thinking", "reasoning")
_MEDIA = (
    *("image", "image_url", "input_image", "audio", "input_audio", "video", "document"),
    *("file", "input_file", "file_data", "blob", "uri", "image_generation_call"),
)
_CALLS = ("tool_use", "tool_call", "function_call", "custom_tool_call")
_RESULTS = ("tool_result", "tool_call_response", "function_call_output", "custom_tool_call_output")
# Of tools that the provider runs. What these parts report is less than the model was shown.
_SERVED = (
    *("server_tool_use", "server_tool_call", "server_tool_call_response", "web_search_tool_result"),
    *("web_search_call", "file_search_call", "code_interpreter_call"),
)
_PART_KEYS = {
    "type",
    "text",
    "annotations",
    "citations",
    "cache_control",
    "source",
    "image_url",
    "detail",
    "file_id",
    "file_data",
}
ROLES = ("system", "developer", "user", "assistant", "model", "tool", "function")
_SYNONYMS = {
    "model": "assistant",
    "ai": "assistant",
    "human": "user",
    "developer": "system",
    "function": "tool",
}


def are_messages(items: Any) -> bool:
    return isinstance(items, list) and any(field(each, "role") in ROLES for each in items)


def read_message(given: dict[str, Any]) -> Message:
    """The role is `system`, `user`, `assistant` or `tool`, unless the message has an unknown one."""
    if "role" not in given and "type" in given:
        # An item of OpenAI's Responses is a message of one part.
        message = Message("user" if given["type"] in _RESULTS else "assistant")
        _add_part(message, given)
        return message
    parts = objects(given.get("parts"), "parts")
    if parts and not any("type" in part for part in parts):
        message = read_content(given)
        message.role = _SYNONYMS.get(message.role, message.role)
        return message
    role = str(given.get("role"))
    message = Message(_SYNONYMS.get(role, role), has_media=bool(given.get("audio")))
    content = parts or given.get("content") or given.get("refusal")
    if message.role == "tool" and not parts:
        result = _result(given.get("content"))
        message.results.append((_id(given, "tool_call_id", "id"), given.get("name"), result))
        return message
    for part in _parts(content):
        _add_part(message, part)
    legacy = [{"function": given["function_call"]}] if given.get("function_call") else None
    message.calls += map(_call, objects(given.get("tool_calls") or legacy, "tool_calls"))
    return message


def declared_tools(tools: Any) -> dict[str, dict[str, Any]]:
    functions = (tool.get("function") or tool.get("custom") or tool for tool in objects(tools, "tools"))
    return read_tools(tools) | {
        str(each["name"]): {
            "description": each.get("description") or "",
            "parameters": each.get("parameters") or each.get("input_schema") or {},
        }
        for each in functions
        if isinstance(each, dict) and "name" in each
    }


def _parts(content: Any) -> list[dict[str, Any]]:
    if content is None or isinstance(content, str):
        return [{"text": content}] if content else []
    if not isinstance(content, list):
        raise ValueError("a message's content is text or a list of parts")
    return [part if isinstance(part, dict) else {"text": part} for part in content]


def _add_part(message: Message, part: dict[str, Any]) -> None:
    kind = part.get("type", "text" if "text" in part else next(iter(part), "text"))
    if kind in _TEXTS:
        message.add_text(str(part.get("text") or part.get("content") or part.get("refusal") or ""))
        # Where a citation's source is not in the log, a built-in search found it.
        message.has_gaps |= bool(part.get("annotations") or part.get("citations"))
    elif kind in _CALLS:
        message.calls.append(_call(part))
    elif kind in _RESULTS:
        result = _result(
            next((part[key] for key in ("content", "output", "response", "result") if key in part), None)
        )
        result = {"error": result} if part.get("is_error") else result
        message.results.append((_id(part, "tool_use_id", "call_id", "id"), part.get("name"), result))
    elif kind == "document" and field(part.get("source"), "type") == "text":
        message.found.append(part["source"].get("data"))
    elif kind in _MEDIA:
        message.add_media()
    elif kind in _SERVED:
        message.found += filter(None, (part.get(key) for key in ("content", "results", "outputs")))
        message.has_gaps = True
    elif kind not in _THOUGHTS:
        message.add_unknown(kind)


def _call(given: dict[str, Any]) -> Call:
    call = given.get("function") or given.get("custom") or given
    if not isinstance(call, dict) or not isinstance(call.get("name"), str):
        raise ValueError("a tool call has no name")
    return Call(_id(given, "call_id", "id"), call["name"], as_args(call.get("arguments", call.get("input"))))


def _id(holder: dict[str, Any], *keys: str) -> str | None:
    return next((str(holder[key]) for key in keys if holder.get(key) is not None), None)


def _result(content: Any) -> Any:
    """Data as it is, and a list of parts as their text. An image among them is marked as unreadable."""
    if not isinstance(content, list) or not any(map(_is_a_part, content)):
        return parse_if_json(content)
    shown = Message("user")
    for part in _parts(content):
        _add_part(shown, part)
    return [shown.text, *shown.found] if shown.found else parse_if_json(shown.text)


def _is_a_part(item: Any) -> bool:
    """A tool's own records may have a `type` too, so the other keys must be a part's as well."""
    kind = field(item, "type")
    return kind in (*_TEXTS, *_MEDIA) and len(item) > 1 and item.keys() <= _PART_KEYS
