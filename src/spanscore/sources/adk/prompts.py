"""Reading what a model was shown from ADK's request."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.genai import types
from pydantic import TypeAdapter

from spanscore.jsonlike import CUT, Json, clean_text
from spanscore.record.fingerprints import fingerprint

_OTHER_AGENTS_WORDS = "For context:"
_INSTRUCTION_START, _INSTRUCTION_END = "<<<BEGIN_SYSTEM_INSTRUCTION>>>", "<<<END_SYSTEM_INSTRUCTION>>>"
_MAX_CONTENTS = 24
# Tools that the provider runs, and whose finds no response holds in full.
_UNREPORTED_TOOLS = ("url_context", "mcp_servers")


def user_text(content: types.Content | None) -> str:
    """A file is evidence that cannot be read, so it is marked like a value that was cut."""
    parts = (content.parts if content else None) or ()
    return clean_text(
        "\n".join(part.text or CUT for part in parts if part.text or part.inline_data or part.file_data)
    )


def read_prompt(request: LlmRequest, agent: Any, message: str, task: str = "") -> dict[str, Any]:
    """The fields of a `ModelCall` that say what it was shown.

    `message` is the user's, which is known. `task` is what another model asked, which is no evidence.
    """
    system = request.config.system_instruction
    instruction = (
        system if isinstance(system, str) else user_text(system) if isinstance(system, types.Content) else ""
    )
    context = []
    for text in _injected_texts(request.contents, message):
        if _INSTRUCTION_START in text:
            instruction += (
                "\n\n" + text.rpartition(_INSTRUCTION_START)[2].partition(_INSTRUCTION_END)[0].strip()
            )
        elif _is_unmarked_instruction(text, agent):
            instruction += f"\n\n{text}"
        elif text != task:
            context.append(text)
    return {
        "instruction": clean_text(instruction),
        "template": _template_of(agent),
        "context": context,
        "tools": Json.capture(declared_tools(request)),
        "output_schema": Json.capture(answer_schema(agent)),
        "has_gaps": bool(request.config.cached_content or _has_tool(request, _UNREPORTED_TOOLS)),
    }


def _template_of(agent: Any) -> str:
    parts = getattr(agent.root_agent, "global_instruction", ""), agent.static_instruction, agent.instruction
    return fingerprint("\n".join(_as_written(part) for part in parts if part))


def _as_written(instruction: Any) -> str:
    """What a function returns may differ with each user, so its name and its fixed texts stand for it."""
    if not callable(instruction):
        return instruction if isinstance(instruction, str) else repr(instruction)
    function = getattr(instruction, "func", instruction)
    code = getattr(function, "__code__", None)
    if code is None:
        return type(function).__qualname__
    texts = (*code.co_consts, *map(function.__globals__.get, code.co_names))
    return "\n".join([code.co_qualname, *(each for each in texts if isinstance(each, str))])


def _is_unmarked_instruction(text: str, agent: Any) -> bool:
    """ADK 1 puts an instruction that has a static one beside it among the contents, with no mark."""
    template = agent.instruction if agent.static_instruction else None
    opening = template.partition("{")[0] if isinstance(template, str) else ""
    return bool(opening) and text.startswith(opening)


def answer_schema(agent: Any) -> dict[str, Any] | None:
    """A task agent's schema is for what it hands back, and its text is for the user."""
    is_task = getattr(agent, "mode", None) == "task"
    return None if is_task else json_schema_of(getattr(agent, "output_schema", None))


def _has_tool(request: LlmRequest, kinds: tuple[str, ...]) -> bool:
    return any(getattr(tool, kind, None) is not None for tool in request.config.tools or () for kind in kinds)


def declared_tools(request: LlmRequest) -> dict[str, dict[str, Any]]:
    return {
        each.name: _declared(each)
        for tool in request.config.tools or ()
        for each in getattr(tool, "function_declarations", None) or ()
    }


def _declared(function: types.FunctionDeclaration) -> dict[str, Any]:
    schema = function.parameters_json_schema or (
        function.parameters and function.parameters.model_dump(mode="json", exclude_none=True)
    )
    return {"description": function.description or "", "parameters": schema or {}}


def _injected_texts(contents: list[types.Content], message: str) -> list[str]:
    """Text in the user's role that the user did not write: memory, a node's input, a callback's documents."""
    texts, is_past_message = [], False
    for content in reversed(contents[-_MAX_CONTENTS:]):
        if content.role != "user" and is_past_message:
            break
        parts = content.parts or ()
        if content.role == "user" and parts and not (parts[0].text or "").startswith(_OTHER_AGENTS_WORDS):
            text = user_text(content)
            is_past_message |= text == message
            if text and text != message:
                texts.append(text)
    # An instruction beside a static one lies before the turn's calls, however many there are.
    if not any(_INSTRUCTION_START in text for text in texts):
        older = (
            each.parts[0].text for each in contents[:-_MAX_CONTENTS] if each.role == "user" and each.parts
        )
        texts += [clean_text(text) for text in older if text and _INSTRUCTION_START in text]
    if (
        contents
        and contents[0].role == "user"
        and (first := user_text(contents[0])) not in (message, "", *texts)
    ):
        texts += [] if first.startswith(_OTHER_AGENTS_WORDS) else [first]
    return texts[::-1]


def json_schema_of(schema: Any) -> dict[str, Any] | None:
    if schema is None:
        return None
    if isinstance(schema, dict):
        with suppress(ValueError):
            schema = types.Schema.model_validate(schema)
    if isinstance(schema, types.Schema):
        converted: dict[str, Any] = schema.json_schema.model_dump(
            mode="json", by_alias=True, exclude_none=True
        )
        return converted
    return schema if isinstance(schema, dict) else _schema_of_type(schema)


@lru_cache(maxsize=256)
def _schema_of_type(annotation: Any) -> dict[str, Any]:
    return TypeAdapter(annotation).json_schema()
