"""What an agent's definition says about the prompts that a session's events lack.

Where a prompt or a reply may have been made by code, or an agent worked out of sight inside a tool, the model
call is marked as having gaps.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.plugins import BasePlugin
from google.genai import types

from spanscore import faults
from spanscore.jsonlike import Json, clean_text, dumps
from spanscore.lazy import lazy
from spanscore.sources.adk.injected import template_keys
from spanscore.sources.adk.inspecting import everything_under
from spanscore.sources.adk.prompts import user_text
from spanscore.sources.files.adk_events import NO_AUTHOR, Agents

_ADD_TO_THE_PROMPT = (
    "PreloadMemoryTool",
    "LoadArtifactsTool",
    "ExampleTool",
    "UrlContextTool",
    "LoadMcpResourceTool",
)
_MODEL_CALLBACKS = ("before_model_callback", "after_model_callback", "on_event_callback")
_AGENT_CALLBACKS = ("before_agent_callback", "after_agent_callback")


class DefinedAgents(Agents):
    """With `sees_less`, the models saw events that are no longer loaded."""

    def __init__(self, root: Any, plugins: Sequence[BasePlugin], *, sees_less: bool = False) -> None:
        self._sees_less = sees_less
        self._root = root
        self._plugins = plugins
        self._prompts: dict[int, dict[str, Any]] = {}

    @lazy
    def by_name(self) -> dict[str, Any]:
        return {each.name: each for each in reversed(everything_under(self._root))}

    def prompt_of(self, author: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        agent = self.by_name.get(author)
        if agent is None:
            return {"has_gaps": True}
        return self._prompt(agent, state) if isinstance(agent, LlmAgent) else None

    def prompt_inside(self, author: str, tool: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        tools = getattr(self.by_name.get(author), "tools", ())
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

    def speaks_through_code(self, author: str) -> bool:
        return any(self._has_callback(self.by_name.get(author), name) for name in _AGENT_CALLBACKS)

    def code_has_a_say(self, agent: LlmAgent) -> bool:
        """Whether a callback or a tool may add to the contents of a request, or change a reply."""
        return any(self._has_callback(agent, name) for name in _MODEL_CALLBACKS) or any(
            type(tool).__name__ in _ADD_TO_THE_PROMPT for tool in agent.tools
        )

    def _has_callback(self, agent: Any, name: str) -> bool:
        unused = getattr(BasePlugin, name)
        return bool(getattr(agent, name, None)) or any(
            getattr(type(each), name) is not unused for each in self._plugins
        )

    def _defined_prompt(self, agent: LlmAgent) -> dict[str, Any]:
        templates = [getattr(agent.root_agent, "global_instruction", ""), agent.instruction]
        texts = [each for each in templates if isinstance(each, str)]
        static = agent.static_instruction
        is_made_by_code = (
            len(texts) < len(templates)
            or not isinstance(static, str | types.Content | None)
            or self.code_has_a_say(agent)
            or any(key.startswith("temp:") for key in template_keys("\n".join(texts)))
        )
        lines = [
            *texts,
            user_text(static)
            if isinstance(static, types.Content)
            else static
            if isinstance(static, str)
            else "",
            *_descriptions(agent),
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
            "has_gaps": is_made_by_code or self._sees_less,
            "keys": template_keys("\n".join(texts), optional=False),
        }


class NamedAgents(DefinedAgents):
    """The agents that a user names for a saved session or an eval set, whose model calls are then scored."""

    def prompt_of(self, author: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        if author == NO_AUTHOR and author not in self.by_name:
            return self._prompt_of_anyone(state)
        if author not in self.by_name:
            faults.warn_once(
                f"{author[:60]!a} is not one of the agents given, so its instruction is unknown."
            )
        prompt = super().prompt_of(author, state)
        if prompt and "tools" in prompt:
            # A definition does not list a toolset's tools, so the ones that it does list are only evidence.
            prompt["context"] = [dumps(prompt.pop("tools").value)]
            prompt["injected"] = _descriptions(self.by_name[author])
        return prompt

    def _prompt_of_anyone(self, state: Mapping[str, Any]) -> dict[str, Any]:
        """An eval set may not say who spoke. Then every instruction is evidence, and none yields a rule."""
        prompts = [each for name in self.by_name if (each := self.prompt_of(name, state))]
        if len(prompts) == 1:
            return prompts[0]
        texts = [text for each in prompts for text in (each["instruction"], *each["context"])]
        return {"context": texts, "has_gaps": any(each["has_gaps"] for each in prompts)}


def _descriptions(agent: LlmAgent) -> list[str]:
    """What ADK tells a model of its agent and of those that it can hand over to."""
    parent = agent.parent_agent
    near = [agent, *agent.sub_agents, *([parent, *parent.sub_agents] if isinstance(parent, LlmAgent) else ())]
    return [f"{each.name}: {each.description}" for each in near]
