"""Google GenAI's `Content` and its kin, as JSON."""

from __future__ import annotations

from collections.abc import Container
from dataclasses import dataclass
from dataclasses import field as default
from typing import Any

from spanscore import faults
from spanscore.jsonlike import CUT
from spanscore.sources.fields import as_args, field, objects
from spanscore.sources.transcript import Call

# Keys of a part that hold a model's own work, or say something about another key.
_NO_EVIDENCE = (
    "executablecode",
    "toolcall",
    "thoughtsignature",
    "partmetadata",
    "videometadata",
    "mediaresolution",
)


@dataclass
class Message:
    role: str
    text: str = ""
    calls: list[Call] = default(default_factory=list)
    # Call id, name, result.
    results: list[tuple[str | None, str | None, Any]] = default(default_factory=list)
    found: list[Any] = default(default_factory=list)  # By code or a tool that the provider ran.
    has_gaps: bool = False  # Such a tool showed the model more than it reports.
    with_media: list[str | None] = default(default_factory=list)  # The ids of the results that have some.
    has_media: bool = False

    def add_text(self, text: str) -> None:
        self.text += ("\n" if self.text and text else "") + text

    def add_media(self) -> None:
        """A file that a model was shown is evidence that cannot be read."""
        self.has_media = True
        self.text += "" if self.role in ("model", "assistant") else f"\n{CUT}"

    def add_unknown(self, kind: Any) -> None:
        faults.warn_once(
            f"A message has a part of the unknown kind {str(kind)[:40]!a}. Its evidence counts as incomplete."
        )
        if self.role in ("model", "assistant"):
            self.found.append(CUT)
        else:
            self.text += f"\n{CUT}"


def read_content(content: Any) -> Message:
    """Thoughts are left out. A file from the user is marked as evidence that cannot be read."""
    message = Message(str(field(content, "role") or "user"))
    for part in objects(field(content, "parts"), "parts"):
        if call := field(part, "function_call"):
            message.calls.append(read_call(call))
        elif response := field(part, "function_response"):
            message.results.append(
                (field(response, "id"), field(response, "name"), field(response, "response"))
            )
            message.with_media += [field(response, "id")] if response.get("parts") else []
        elif served := field(part, "tool_response"):
            message.found += filter(None, [field(served, "response")])
            message.has_gaps = True
        elif executed := field(part, "code_execution_result"):
            message.found.append(str(field(executed, "output") or ""))
        elif part.get("text") and not part.get("thought"):
            message.text += ("\n" if message.text and message.role == "user" else "") + str(part["text"])
        elif field(part, "inline_data") or field(part, "file_data"):
            message.add_media()
        elif not field(part, "thought") and (kind := _unknown_key(part)):
            message.add_unknown(kind)
    return message


def _unknown_key(part: dict[str, Any]) -> str | None:
    held = (key for key, value in part.items() if value)
    return next((key for key in held if key.replace("_", "").lower() not in _NO_EVIDENCE), None)


def finish_reason(given: Any) -> str | None:
    """Any provider's reason, as text or an enum, in the record's form."""
    reason = str(getattr(given, "name", given) or "").upper()
    return None if reason in ("", "STOP", "END_TURN", "TOOL_CALL", "TOOL_CALLS", "TOOL_USE") else reason[:60]


def read_call(call: Any) -> Call:
    call_id = field(call, "id")
    return Call(
        None if call_id is None else str(call_id), str(field(call, "name")), as_args(field(call, "args"))
    )


def read_grounding(metadata: Any) -> tuple[list[Any], list[str]]:
    """The sources and queries of a built-in search. A supported segment counts as a source."""
    sources: list[Any] = []
    for chunk in objects(field(metadata, "grounding_chunks"), "grounding_chunks"):
        for found in filter(None, (field(chunk, kind) for kind in ("web", "retrieved_context", "maps"))):
            sources += filter(None, (field(found, key) for key in ("title", "uri", "text")))
    for support in objects(field(metadata, "grounding_supports"), "grounding_supports"):
        sources += filter(None, [field(field(support, "segment"), "text")])
    queries = [*(field(metadata, "web_search_queries") or ()), *(field(metadata, "retrieval_queries") or ())]
    return sources, [str(query) for query in queries]


def has_served_tool(tools: Any, kinds: Container[str]) -> bool:
    """Whether a request offers one of these tools, which the provider runs."""
    keys = (key for tool in objects(tools, "tools") for key, value in tool.items() if value is not None)
    return any(key.replace("_", "").lower() in kinds for key in keys)


def read_tools(tools: Any) -> dict[str, dict[str, Any]]:
    declarations = (
        each
        for tool in objects(tools, "tools")
        for each in objects(field(tool, "function_declarations"), "tools")
    )
    return {
        str(each.get("name")): {
            "description": each.get("description") or "",
            "parameters": field(each, "parameters_json_schema") or each.get("parameters") or {},
        }
        for each in declarations
    }
