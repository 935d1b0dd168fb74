"""Answering an agent's tool calls, and if asked its model calls, from a recording."""

from __future__ import annotations

import copy
import inspect
from collections.abc import AsyncGenerator, Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from google.adk.models.base_llm import BaseLlm
from google.adk.models.llm_request import LlmRequest
from google.adk.models.llm_response import LlmResponse
from google.adk.tools.agent_tool import AgentTool
from google.genai import types

from spanscore.jsonlike import NULL, dumps, freeze
from spanscore.patches import Patches
from spanscore.record.steps import BaseStep, ModelCall, ToolCall
from spanscore.run import Run
from spanscore.scorers.loops.calls import normalised
from spanscore.scorers.tool_calls import CONTROL_TOOLS

_PLUGINS = "google.adk.plugins.plugin_manager"


class Playback:
    """One recorded session. It is wired in below the plugins, which `AgentTool` can switch off."""

    def __init__(self, runs: Sequence[Run], live_tools: Collection[str], *, recorded_model: bool) -> None:
        records = (step.record for run in runs for step in run.steps)
        self._calls = [step for step in records if isinstance(step, ToolCall) and _was_answered(step)]
        self._live_tools = live_tools
        self._recorded_model = recorded_model
        self._used: set[int] = set()  # By the `id` of the step.
        self._turn: list[BaseStep] = []
        self._answers: dict[str | None, Any] = {}
        self._real_models: dict[int, tuple[Any, Any]] = {}
        self.divergences: list[str] = []

    def start_turn(self, run: Run) -> None:
        self._turn, self.divergences = [step.record for step in run.steps], []

    @contextmanager
    def wired_in(self) -> Iterator[None]:
        patches = Patches()
        patches.wrap(_PLUGINS, "PluginManager.run_before_tool_callback", self._before_tool)
        patches.wrap(_PLUGINS, "PluginManager.run_after_tool_callback", self._after_tool)
        if self._recorded_model:
            patches.wrap(_PLUGINS, "PluginManager.run_before_model_callback", self._before_model)
        try:
            if patches.missing:
                raise RuntimeError(
                    f"This ADK has no {patches.missing[0]}, so real tools could not be held back."
                )
            yield
        finally:
            patches.undo()
            for agent, model in self._real_models.values():
                agent.model = model

    async def _before_tool(self, wrapped: Any, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        tool, tool_args, context = kwargs["tool"], kwargs["tool_args"], kwargs["tool_context"]
        asked = freeze(tool_args)
        answer = await wrapped(*args, **kwargs)
        if answer is not None or tool.name in self._live_tools or _only_steers(tool):
            return answer
        # The agent's own checks come first, since one of them may be the repair that is being tried.
        for callback in getattr(context._invocation_context.agent, "canonical_before_tool_callbacks", ()):
            answer = callback(tool=tool, args=tool_args, tool_context=context)
            if (answer := await answer if inspect.isawaitable(answer) else answer) is not None:
                return answer
        answer = self._answers[context.function_call_id] = self._recorded_answer(tool.name, asked, context)
        return answer

    async def _after_tool(self, wrapped: Any, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        """A recorded result has been through the application's callbacks once already."""
        answer = self._answers.pop(kwargs["tool_context"].function_call_id, None)
        return await wrapped(*args, **kwargs) if answer is None else answer

    def _recorded_answer(self, name: str, args: dict[str, Any], context: Any) -> dict[str, Any]:
        wanted = normalised(args)
        same = [call for call in self._calls if call.name == name and normalised(call.args) == wanted]
        if not same:
            self.divergences.append(f"{name}({dumps(args)[1:-1][:200]}) is not in the recording")
            return {"error": f"{name} is not available with these arguments."}
        same = [call for call in same if any(call is step for step in self._turn)] or same
        call = next((call for call in same if id(call) not in self._used), same[-1])
        self._used.add(id(call))
        context.state.update({key: value.copy() for key, value in call.state_delta.items()})
        context.actions.escalate = call.escalated or None
        context.actions.skip_summarization = call.skips_summary or None
        context.actions.transfer_to_agent = call.route
        result = {"error": call.error} if call.result == NULL else call.result.copy()
        return result if isinstance(result, dict) else {"result": result}

    def _before_model(self, wrapped: Any, _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
        agent = kwargs["callback_context"]._invocation_context.agent
        if not isinstance(agent.model, _RecordedLlm):
            self._real_models[id(agent)] = agent, agent.model
            agent.model = _RecordedLlm(
                model=kwargs["llm_request"].model or "recorded", agent=agent.name, playback=self
            )
        return wrapped(*args, **kwargs)

    def next_reply(self, agent: str) -> LlmResponse:
        replies = [step for step in self._turn if isinstance(step, ModelCall) and id(step) not in self._used]
        # A chat transcript does not name its agent.
        reply = next((step for step in replies if step.agent in (agent, "agent", None)), None)
        parts = [types.Part(text=reply.text)] if reply and reply.text else []
        if reply is None:
            self.divergences.append(f"the recording has no more replies for {agent}")
        else:
            self._used.add(id(reply))
            calls = (step for step in self._turn if isinstance(step, ToolCall) and step.issued_by is reply)
            parts += [
                types.Part.from_function_call(name=call.name, args=copy.deepcopy(dict(call.args)))
                for call in calls
            ]
        content = types.Content(role="model", parts=parts or [types.Part(text="")])
        return LlmResponse(
            content=content, finish_reason=types.FinishReason.STOP, grounding_metadata=_grounding(reply)
        )


class _RecordedLlm(BaseLlm):
    agent: str
    playback: Any

    async def generate_content_async(
        self, llm_request: LlmRequest, stream: bool = False
    ) -> AsyncGenerator[LlmResponse, None]:
        yield self.playback.next_reply(self.agent)


def _grounding(reply: ModelCall | None) -> types.GroundingMetadata | None:
    if reply is None or not (reply.sources.value or reply.queries):
        return None
    texts = (source if isinstance(source, str) else dumps(source) for source in reply.sources.value)
    chunks = [
        types.GroundingChunk(retrieved_context=types.GroundingChunkRetrievedContext(text=text))
        for text in texts
    ]
    return types.GroundingMetadata(web_search_queries=list(reply.queries), grounding_chunks=chunks)


def _was_answered(call: ToolCall) -> bool:
    return call.guard_action != "blocked" and (call.result != NULL or call.error is not None)


def _only_steers(tool: Any) -> bool:
    """Another agent, whose own tools are answered in turn, or ADK's own means of transfer and exit."""
    maker = (
        getattr(tool, "func", type(tool)).__module__ if tool.name in CONTROL_TOOLS else type(tool).__module__
    )
    return maker.startswith("google.adk.") and (isinstance(tool, AgentTool) or tool.name in CONTROL_TOOLS)


def outside_changes(previous: Run, run: Run) -> dict[str, Any]:
    """The state that changed between two turns, and so not by the agent."""
    left = dict(previous.state)
    for step in previous.in_finish_order():
        left |= {key: value.value for key, value in step.record.state_delta.items()}
    return {key: value for key, value in run.state.items() if key not in left or left[key] != value}
