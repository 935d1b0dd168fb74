"""Chat transcripts in OpenAI's form: `messages`, and optionally `tools` and `id`."""

from __future__ import annotations

from typing import Any

from spanscore.jsonlike import CUT, Json, parse_if_json
from spanscore.record.builder import RecordedRun
from spanscore.sources.fields import as_args, objects
from spanscore.sources.genai_content import finish_reason
from spanscore.sources.transcript import Call, Transcript

_ROLES = ("system", "developer", "user", "assistant", "tool", "function")


def read_chat(document: dict[str, Any]) -> list[RecordedRun]:
    session_id = document.get("id")
    transcript = Transcript(None if session_id is None else str(session_id), "agent", one_agent=True)
    tools = Json.of(declared_tools(document.get("tools")))
    instructions: list[str] = []
    for message in objects(document["messages"], "messages"):
        role, content = message.get("role"), message.get("content")
        if role in ("system", "developer"):
            instructions.append(_text(content))
        elif role == "user":
            transcript.user(_text(content))
        elif role == "assistant":
            legacy = [{"function": message["function_call"]}] if message.get("function_call") else None
            calls = [_call(call) for call in objects(message.get("tool_calls") or legacy, "tool_calls")]
            text = _text(content or message.get("refusal"))
            transcript.model(
                transcript.speaker("agent"),
                text,
                calls,
                instruction="\n\n".join(instructions),
                tools=tools,
                finish_reason=finish_reason(message.get("finish_reason")),
                has_media=bool(message.get("audio")),
            )
        elif role in ("tool", "function"):
            is_data = isinstance(content, dict) or (isinstance(content, list) and not _are_parts(content))
            result = content if is_data else parse_if_json(_text(content))
            transcript.result(message.get("tool_call_id"), message.get("name"), result)
        else:
            raise ValueError(f"a message's role is one of {', '.join(_ROLES)}, not {role!r:.40}")
    return [run.build() for run in transcript.runs()]


def declared_tools(tools: Any) -> dict[str, dict[str, Any]]:
    functions = (tool.get("function", tool) for tool in objects(tools, "tools"))
    return {
        str(each["name"]): {
            "description": each.get("description") or "",
            "parameters": each.get("parameters") or {},
        }
        for each in functions
        if isinstance(each, dict) and "name" in each
    }


def _call(call: dict[str, Any]) -> Call:
    function = call.get("function", call)
    if not isinstance(function, dict) or not isinstance(function.get("name"), str):
        raise ValueError("a tool call has no name")
    return Call(
        None if call.get("id") is None else str(call["id"]),
        function["name"],
        as_args(function.get("arguments")),
    )


def _are_parts(content: list[Any]) -> bool:
    return bool(content) and all(isinstance(part, dict) and part.get("type") == "text" for part in content)


def _text(content: Any) -> str:
    """An image or a file is evidence that cannot be read, so it is marked like a value that was cut."""
    if content is None or isinstance(content, str):
        return content or ""
    if not isinstance(content, list):
        raise ValueError("a message's content is text or a list of parts")
    parts = [part if isinstance(part, dict) else {"text": part} for part in content]
    return "\n".join(
        str(part.get("text", CUT)) for part in parts if part.get("type") not in ("thinking", "reasoning")
    )
