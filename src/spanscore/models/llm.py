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

_without_temperature: set[str] = set()


def resolve(name: str, valid: str = "a model name that ADK resolves") -> BaseLlm:
    try:
        return LLMRegistry.new_llm(name)
    except Exception:
        raise ConfigError(f"Unknown model {name!r}. Valid: {valid}.") from None


async def ask(llm: BaseLlm, instruction: str, data: str, reply: type[BaseModel]) -> LlmResponse:
    """At temperature 0 where the model allows it. Reasoning models, such as gpt-5 and o3, do not."""
    if llm.model not in _without_temperature:
        try:
            return await _ask(llm, instruction, data, reply, temperature=0)
        except Exception as error:
            status = getattr(error, "code", None), getattr(error, "status_code", None)
            if 400 not in status or "temperature" not in str(error).lower():
                raise
            _without_temperature.add(llm.model)
    return await _ask(llm, instruction, data, reply, temperature=None)


def output_tokens(usage: types.GenerateContentResponseUsageMetadata) -> int:
    """Gemini counts thoughts apart from the answer, and LiteLLM within it. The total tells which."""
    both = (usage.candidates_token_count or 0) + (usage.thoughts_token_count or 0)
    by_total = (usage.total_token_count or 0) - (usage.prompt_token_count or 0)
    return min(both, by_total) if by_total > 0 else both


async def _ask(
    llm: BaseLlm, instruction: str, data: str, reply: type[BaseModel], temperature: float | None
) -> LlmResponse:
    request = LlmRequest(
        model=llm.model,
        contents=[types.Content(role="user", parts=[types.Part(text=data)])],
        config=types.GenerateContentConfig(system_instruction=instruction, temperature=temperature),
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
