"""Reading what a model was shown from ADK's request."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any

from google.adk.models.llm_request import LlmRequest
from google.genai import types
from pydantic import TypeAdapter

from spanscore.jsonlike import CUT, Json, clean_text

_OTHER_AGENTS_WORDS = "For context:"
_INSTRUCTION_START, _INSTRUCTION_END = "<<<BEGIN_SYSTEM_INSTRUCTION>>>", "<<<END_SYSTEM_INSTRUCTION>>>"
_MAX_CONTENTS = 24


def user_text(content: types.Content | None) -> str:
    """A file is evidence that cannot be read, so it is marked like a value that was cut."""
    parts = (content.parts if content else None) or ()
    return clean_text(
        "\n".join(part.text or CUT for part in parts if part.text or part.inline_data or part.file_data)
    )


def read_prompt(request: LlmRequest, message: str, output_schema: Any) -> dict[str, Any]:
    """The fields of a `ModelCall` that say what it was shown. `message` is the user's, which is known."""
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
        else:
            context.append(text)
    return {
        "instruction": clean_text(instruction),
        "context": context,
        "tools": Json.capture(declared_tools(request)),
        "output_schema": Json.capture(json_schema_of(output_schema)),
    }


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
