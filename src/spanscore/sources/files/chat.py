"""Chat transcripts in the form of OpenAI (chats and Responses), Anthropic or Gemini."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from spanscore.jsonlike import Json
from spanscore.record.builder import RecordedRun
from spanscore.sources.fields import field, objects, release_in
from spanscore.sources.genai_content import Message, finish_reason, has_served_tool
from spanscore.sources.messages import ROLES, are_messages, declared_tools, read_message
from spanscore.sources.transcript import Transcript

_LISTS = ("messages", "contents", "input", "items")
_SEARCHES = ("googlesearch", "googlesearchretrieval", "googlemaps", "retrieval", "filesearch", "urlcontext")


def is_chat(document: dict[str, Any]) -> bool:
    """Many things have an `input` or `items`, so those must look like messages."""
    lists = (document.get(key) for key in ("input", "items", "output"))
    return bool(document.keys() & {"messages", "contents"}) or any(map(are_messages, lists))


def read_chat(document: dict[str, Any]) -> list[RecordedRun]:
    session_id = document.get("id")
    transcript = Transcript(None if session_id is None else str(session_id), "agent", one_agent=True)
    config = document.get("config") or document
    offered = field(config, "tools")
    tools, may_search = Json.of(declared_tools(offered)), has_served_tool(offered, _SEARCHES)
    instructions: list[str] = []
    context: list[Any] = []  # What came for the next model call, besides a user's own words.
    model = document.get("model") or field(document, "model_version")
    for message, ending, at in _messages(document, config):
        transcript.message_index = at
        if message.role == "assistant":
            transcript.model(
                transcript.speaker("agent"),
                message.text,
                message.calls,
                model,
                instruction="\n\n".join(instructions),
                tools=tools,
                sources=[*context, *message.found] or None,
                finish_reason=finish_reason(ending),
                has_media=message.has_media,
                has_gaps=message.has_gaps or may_search,
            )
            context = []
        elif message.role == "system":
            instructions.append(message.text)
        elif message.role in ("user", "tool"):
            context += message.found
            if not message.results:
                transcript.user(message.text)
            elif message.text:
                context.append(message.text)
        else:
            raise ValueError(f"a message's role is one of {', '.join(ROLES)}, not {message.role!r:.40}")
        for result in message.results:
            if call := transcript.result(*result):
                call["has_media"] = result[0] in message.with_media
    runs = transcript.runs()
    for run in runs:
        run.fields["release"] = release_in(attributes_of(document))
    return [run.build() for run in runs]


def attributes_of(document: dict[str, Any]) -> dict[str, Any]:
    """A chat's own plain fields, and those of its `metadata`."""
    metadata = document.get("metadata")
    fields = document | (metadata if isinstance(metadata, dict) else {})
    return {key: value for key, value in fields.items() if isinstance(value, str | int | float)}


def _messages(document: dict[str, Any], config: Any) -> Iterator[tuple[Message, Any, int]]:
    """Each message with its finish reason and index. The items of an OpenAI response are joined."""
    joined: tuple[Message, Any, int] | None = None
    was_an_item = False
    system = document.get("system") or document.get("instructions") or field(config, "system_instruction")
    if system:
        yield read_message({"parts": field(system, "parts"), "content": system, "role": "system"}), None, 0
    for at, given in enumerate(_listed(document)):
        message, is_an_item = read_message(given), "role" not in given and "type" in given
        if joined and joined[0].role == message.role == "assistant" and (is_an_item or was_an_item):
            reply = joined[0]
            reply.add_text(message.text)
            reply.calls += message.calls
            reply.found += message.found
            reply.has_gaps |= message.has_gaps
            reply.has_media |= message.has_media
        else:
            yield from filter(None, [joined])
            joined = message, given.get("finish_reason") or given.get("stop_reason"), at
        was_an_item = is_an_item
    yield from filter(None, [joined])


def _listed(document: dict[str, Any]) -> Iterator[dict[str, Any]]:
    key = next((key for key in _LISTS if key in document), "messages")
    if key == "input" and isinstance(document[key], str):
        yield {"role": "user", "content": document[key]}
    else:
        yield from objects(document.get(key), key)
    if key == "input" or are_messages(document.get("output")):
        yield from objects(document.get("output"), "output")
    for candidate in objects(document.get("candidates"), "candidates")[:1]:
        yield {
            **candidate.get("content", {}),
            "role": "model",
            "finish_reason": field(candidate, "finish_reason"),
        }
