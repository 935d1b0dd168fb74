"""Looking into an agent without running it."""

from __future__ import annotations

import re
from collections.abc import Iterator
from typing import Any

from google.adk.apps import App

_REMOTE = ("RemoteA2aAgent", "ManagedAgent", "LangGraphAgent", "AntigravityAgent")
_KEY_FIELDS = ("credential_key", "_credential_key", "external_access_token_key")
_HOLDS_KEYS = re.compile(r"(?:auth|credentials?)_(?:config|manager)$|^_tools$")


def everything_under(root: Any) -> list[Any]:
    """`root`, and at any depth its sub-agents, graph nodes and agents used as tools."""
    found = [root.root_agent if isinstance(root, App) else root]
    for each in found:
        tools = [getattr(tool, "agent", None) for tool in getattr(each, "tools", ())]
        nodes = getattr(getattr(each, "graph", None), "nodes", ())
        for inner in filter(None, (*getattr(each, "sub_agents", ()), *nodes, *tools)):
            if not any(inner is known for known in found):
                found.append(inner)
    return found


def is_remote(agent: Any) -> bool:
    """Whether the agent's model works where no tap sees it. These classes need extras to be imported."""
    return any(each.__name__ in _REMOTE for each in type(agent).__mro__)


def is_delegated_to(agent: Any) -> bool:
    """Whether the agent's input is written by another agent's model."""
    return getattr(agent, "mode", None) == "task" and hasattr(getattr(agent, "parent_agent", None), "tools")


def credential_keys(root: Any) -> Iterator[str]:
    """The state keys under which the tools are set up to find or keep a credential."""
    for tool in (tool for agent in everything_under(root) for tool in getattr(agent, "tools", ())):
        holders = [tool]
        for holder in holders:
            fields = getattr(holder, "__dict__", {})
            yield from (key for name in _KEY_FIELDS if isinstance(key := fields.get(name), str))
            inner = (
                value for name, value in fields.items() if _HOLDS_KEYS.search(name) and len(holders) < 200
            )
            holders += [each for value in inner for each in (value if isinstance(value, list) else [value])]


def tool_names(agent: Any) -> list[str]:
    """A toolset lists its tools only once it has started its server, so those are left out."""
    return [
        name
        for tool in getattr(agent, "tools", ())
        if (name := getattr(tool, "name", None) or getattr(tool, "__name__", None))
    ]
