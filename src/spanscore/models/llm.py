"""Putting one question to any model that ADK can call."""

from __future__ import annotations

from contextlib import aclosing

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.models.registry import LLMRegistry
from google.genai import types
from pydantic import BaseModel

from spanscore.config import ConfigError


def resolve(name: str, valid: str = "a model name that ADK resolves") -> BaseLlm:
    try:
        return LLMRegistry.new_llm(name)
    except Exception:
        raise ConfigError(f"Unknown model {name!r}. Valid: {valid}.") from None


async def ask(llm: BaseLlm, instruction: str, data: str, reply: type[BaseModel]) -> LlmResponse:
    request = LlmRequest(
        model=llm.model,
        contents=[types.Content(role="user", parts=[types.Part(text=data)])],
        config=types.GenerateContentConfig(system_instruction=instruction, temperature=0),
    )
    request.set_output_schema(reply)
    last = LlmResponse()
    async with aclosing(llm.generate_content_async(request)) as responses:
        async for response in responses:
            last = response
    return last


def text_of(response: LlmResponse) -> str:
    parts = (response.content.parts if response.content else None) or ()
    return "".join(part.text or "" for part in parts if not part.thought)
