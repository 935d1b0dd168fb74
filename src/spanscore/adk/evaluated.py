"""The agent under ADK's evaluator. A metric is given only its turns, which lack part of each prompt."""

from __future__ import annotations

import sys
from collections.abc import Collection, Mapping
from typing import Any

from google.adk.agents import LlmAgent
from google.adk.apps import App
from pydantic import BaseModel

from spanscore.sources.adk.definitions import DefinedAgents
from spanscore.sources.adk.injected import template_keys
from spanscore.sources.files.adk_events import Agents


class _Evaluated(Agents):
    def __init__(self, defined: DefinedAgents) -> None:
        self._defined = defined

    def prompt_of(self, author: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        agent = self._defined.by_name.get(author)
        if not isinstance(agent, LlmAgent):
            return {} if agent is None else None
        has_gaps = self._defined.code_has_a_say(agent)
        if not (agent.static_instruction and agent.instruction):
            return {"has_gaps": has_gaps}
        # Beside a static one, the instruction goes among the contents, which the evaluator leaves out.
        if not isinstance(agent.instruction, str):
            return {"has_gaps": True}
        return {
            "instruction": agent.instruction,
            "has_gaps": has_gaps or bool(template_keys(agent.instruction)),
        }

    def prompt_inside(self, author: str, tool: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        return self._defined.prompt_inside(author, tool, state)


def agents_named(authors: Collection[str]) -> Agents | None:
    """From the last loaded module whose `app` or `root_agent` has all of these, as the evaluator finds it."""
    for module in reversed(list(sys.modules.values())):
        names = getattr(module, "__dict__", {})
        root = names["app"] if isinstance(names.get("app"), App) else names.get("root_agent")
        if isinstance(root, BaseModel) and (isinstance(root, App) or hasattr(root, "name")):
            defined = DefinedAgents(root, getattr(root, "plugins", ()))
            if authors and set(authors) <= defined.by_name.keys():
                return _Evaluated(defined)
    return None
