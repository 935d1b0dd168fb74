"""Earlier turns, taken from the ADK session, since they may have run in another process.

A session's events lack the prompts, so those are filled in from the agents' definitions. Where a prompt was
made by code, or an agent worked out of sight inside a tool, the model call is marked as having gaps.
"""

from __future__ import annotations

from collections.abc import Hashable, Mapping, Sequence
from itertools import dropwhile
from typing import Any

from google.adk.agents import InvocationContext, LlmAgent
from google.adk.events import Event
from google.adk.plugins import BasePlugin
from google.genai import types

from spanscore.jsonlike import Json, clean_text, freeze
from spanscore.lazy import lazy
from spanscore.record.builder import RecordedRun
from spanscore.sources.adk.events import captured_state
from spanscore.sources.adk.guard import GUARD_ACTION
from spanscore.sources.adk.injected import template_keys
from spanscore.sources.adk.inspecting import everything_under
from spanscore.sources.adk.prompts import user_text
from spanscore.sources.files.adk_events import Agents, read_events

_ADD_TO_THE_PROMPT = ("PreloadMemoryTool", "LoadArtifactsTool", "ExampleTool")


class SessionHistory:
    """The first `length` of a session's events, which came before one run. ADK changes none of them later."""

    def __init__(self, context: InvocationContext, length: int, state: Mapping[str, Json], root: Any) -> None:
        self._events = tuple(context.session.events)
        self._length = length
        self._state = state
        self._agents = _DefinedAgents(root, tuple(context.plugin_manager.plugins))
        self.marker: Hashable = self._events[-1].id if self._events else None, context.invocation_id

    def ends_with(self, marker: Any) -> bool:
        return self._after(marker) == []

    def since(self, marker: Any) -> Sequence[RecordedRun] | None:
        unread = self._after(marker)
        return None if unread is None else self._read(unread, self._length - len(unread))

    def _after(self, marker: Any) -> list[Event] | None:
        """The events after the run with this marker, or None if it is not among them."""
        event_id, invocation_id = marker
        at = next((at for at in reversed(range(self._length)) if self._events[at].id == event_id), None)
        if at is None:
            return None
        later = self._events[at + 1 : self._length]
        return list(
            dropwhile(lambda each: each.invocation_id == invocation_id and each.author != "user", later)
        )

    def whole(self) -> Sequence[RecordedRun]:
        return self._read(self._events[: self._length], 0) if self._length else []

    def _read(self, events: Sequence[Event], start: int) -> list[RecordedRun]:
        # The session has only its last state. What no event has set since was there from the start.
        changed = {key for event in self._events[start:] for key in event.actions.state_delta}
        state = {key: value for key, value in self._state.items() if key not in changed}
        for event in self._events[:start]:
            state |= captured_state(
                {key: event.actions.state_delta[key] for key in changed & event.actions.state_delta.keys()}
            )
        documents = [_as_json(event) for event in events if GUARD_ACTION not in (event.custom_metadata or ())]
        return [
            run.build()
            for run in read_events(documents, None, "session", state, self._agents, keep_last=True)
        ]


def _as_json(event: Event) -> dict[str, Any]:
    """What `read_events` reads of an event. A whole `model_dump` would take several times as long."""
    actions, content = event.actions, event.content
    document = {
        "author": event.author,
        "branch": event.branch,
        "partial": event.partial,
        "content": content
        and {"role": content.role, "parts": [_part_as_json(part) for part in content.parts or ()]},
        "actions": {"state_delta": captured_state(actions.state_delta), "compaction": actions.compaction},
        "output": freeze(vars(event).get("output")),
    }
    for name in ("grounding_metadata", "output_transcription"):
        if value := getattr(event, name):
            document[name] = value.model_dump(exclude_none=True)
    if node := vars(event).get("node_info"):
        document["node_info"] = {"path": node.path}
    return document


def _part_as_json(part: types.Part) -> dict[str, Any]:
    if call := part.function_call:
        return {"function_call": {"id": call.id, "name": call.name, "args": freeze(call.args)}}
    if result := part.function_response:
        return {
            "function_response": {
                "id": result.id,
                "name": result.name,
                "response": Json.capture(result.response),
            }
        }
    if executed := part.code_execution_result:
        return {"code_execution_result": {"output": freeze(executed.output)}}
    return {
        "text": clean_text(part.text or ""),
        "thought": part.thought,
        "inline_data": bool(part.inline_data or part.file_data),
    }


class _DefinedAgents(Agents):
    """What the application's agents say about the prompts of earlier turns."""

    def __init__(self, root: Any, plugins: Sequence[BasePlugin]) -> None:
        self._root = root
        self._plugins = plugins
        self._prompts: dict[int, dict[str, Any]] = {}

    @lazy
    def _by_name(self) -> dict[str, Any]:
        return {each.name: each for each in reversed(everything_under(self._root))}

    def prompt_of(self, author: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        agent = self._by_name.get(author)
        if agent is None:
            return {"has_gaps": True}
        return self._prompt(agent, state) if isinstance(agent, LlmAgent) else None

    def prompt_inside(self, author: str, tool: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        tools = getattr(self._by_name.get(author), "tools", ())
        inner = next((each.agent for each in tools if hasattr(each, "agent") and each.name == tool), None)
        if inner is None:
            return None
        if not isinstance(inner, LlmAgent):
            return {"agent": inner.name, "has_gaps": True}
        prompt = self._prompt(inner, state)
        could_look = bool(inner.tools or inner.sub_agents or inner.code_executor)
        return prompt | {"agent": inner.name, "has_gaps": prompt["has_gaps"] or could_look}

    def _prompt(self, agent: LlmAgent, state: Mapping[str, Any]) -> dict[str, Any]:
        if id(agent) not in self._prompts:
            self._prompts[id(agent)] = self._defined_prompt(agent)
        prompt = dict(self._prompts[id(agent)])
        # A key that the template needs and the events lack had a first value, which has been replaced since.
        prompt["has_gaps"] |= any(key not in state for key in prompt.pop("keys"))
        return prompt

    def _defined_prompt(self, agent: LlmAgent) -> dict[str, Any]:
        templates = [getattr(agent.root_agent, "global_instruction", ""), agent.instruction]
        texts = [each for each in templates if isinstance(each, str)]
        static = agent.static_instruction
        parent = agent.parent_agent
        near = [
            agent,
            *agent.sub_agents,
            *([parent, *parent.sub_agents] if isinstance(parent, LlmAgent) else ()),
        ]
        is_made_by_code = (
            len(texts) < len(templates)
            or not isinstance(static, str | types.Content | None)
            or agent.before_model_callback is not None
            or any(
                type(each).before_model_callback is not BasePlugin.before_model_callback
                for each in self._plugins
            )
            or any(type(tool).__name__ in _ADD_TO_THE_PROMPT for tool in agent.tools)
        )
        lines = [
            *texts,
            user_text(static)
            if isinstance(static, types.Content)
            else static
            if isinstance(static, str)
            else "",
            *(f"{each.name}: {each.description}" for each in near),
        ]
        tools = {
            str(getattr(tool, "name", None) or getattr(tool, "__name__", "")): {
                "description": getattr(tool, "description", None) or tool.__doc__
            }
            for tool in agent.tools
        }
        return {
            "instruction": clean_text("\n\n".join(lines)),
            "tools": Json.capture(tools),
            "has_gaps": is_made_by_code,
            "keys": template_keys("\n".join(texts), optional=False),
        }
