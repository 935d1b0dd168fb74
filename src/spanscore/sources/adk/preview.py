"""What each agent's model would be shown, found without running the agent."""

from __future__ import annotations

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from google.adk.agents import InvocationContext, LlmAgent, RunConfig
from google.adk.agents.callback_context import CallbackContext
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.artifacts import InMemoryArtifactService
from google.adk.memory import InMemoryMemoryService
from google.adk.models.llm_request import LlmRequest
from google.adk.plugins.global_instruction_plugin import GlobalInstructionPlugin
from google.adk.sessions import InMemorySessionService, Session
from google.adk.tools.base_toolset import BaseToolset
from google.genai import _transformers

from spanscore.jsonlike import Json
from spanscore.record.steps import ModelCall, SpanRef
from spanscore.sources.adk.inspecting import everything_under, tool_names
from spanscore.sources.adk.prompts import answer_schema, declared_tools, user_text

_TOOLSET_TIMEOUT_S = 30


class _Unfilled(dict[str, Any]):
    """A state that leaves each key of a template as it is."""

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: str) -> str:
        return f"{{{key}}}"


async def prompts_of(root: Any, warn: Callable[[str], None]) -> list[ModelCall]:
    """No callback or tool is run. A toolset's server is started, since only it knows its tools."""
    plugins = [each for each in getattr(root, "plugins", ()) if isinstance(each, GlobalInstructionPlugin)]
    prompts = []
    for agent in (each for each in everything_under(root) if isinstance(each, LlmAgent)):
        if agent.before_model_callback:
            warn(f"{agent.name} has a before_model_callback. What that adds to its instruction is not shown.")
        prompts.append(
            ModelCall(
                name="model",
                agent=agent.name,
                span=SpanRef("", ""),
                instruction=await _instruction(agent, plugins, warn),
                tools=Json.capture(await _tools(agent, warn)),
                output_schema=Json.capture(answer_schema(agent)),
            )
        )
    return prompts


def _context(agent: LlmAgent) -> InvocationContext:
    session = Session(id="rules", app_name="rules", user_id="rules")
    session.state = _Unfilled()
    return InvocationContext(
        session_service=InMemorySessionService(),
        artifact_service=InMemoryArtifactService(),
        memory_service=InMemoryMemoryService(),
        invocation_id="rules",
        agent=agent,
        session=session,
        run_config=RunConfig(),
    )


async def _instruction(
    agent: LlmAgent, plugins: list[GlobalInstructionPlugin], warn: Callable[[str], None]
) -> str:
    context, outermost, request = _context(agent), agent.root_agent, LlmRequest()
    texts = []
    try:
        for plugin in plugins:
            await plugin.before_model_callback(callback_context=CallbackContext(context), llm_request=request)
        texts.append(str(request.config.system_instruction or ""))
        if isinstance(outermost, LlmAgent):
            texts.append((await outermost.canonical_global_instruction(ReadonlyContext(context)))[0])
        if agent.static_instruction:
            texts.append(user_text(_transformers.t_content(agent.static_instruction)))
        texts.append((await agent.canonical_instruction(ReadonlyContext(context)))[0])
    except Exception as error:
        warn(
            f"The instruction of {agent.name} needs a real session ({type(error).__name__}: {error}), "
            "so part of it is not shown."
        )
    return "\n\n".join(filter(None, texts))


async def _tools(agent: LlmAgent, warn: Callable[[str], None]) -> dict[str, Any]:
    """ADK prepares a request as it would in a run, so the tools are those that the model gets."""
    request, bare = LlmRequest(), agent.model_copy(update={"instruction": ""})
    try:
        async with asyncio.timeout(_TOOLSET_TIMEOUT_S):
            async for _ in bare._llm_flow._preprocess_async(_context(bare), request):
                pass
    except Exception as error:
        warn(
            f"The tools of {agent.name} could not be listed ({type(error).__name__}: {error}), so rules"
            " may differ."
        )
        return {name: {} for name in tool_names(agent)}
    finally:
        for toolset in (each for each in agent.tools if isinstance(each, BaseToolset)):
            with suppress(Exception):
                await toolset.close()
    return declared_tools(request)
