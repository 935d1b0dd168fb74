"""Looking into an agent without running it."""

from __future__ import annotations

from typing import Any

from google.adk.apps import App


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


def tool_names(agent: Any) -> list[str]:
    """A toolset lists its tools only once it has started its server, so those are left out."""
    return [
        name
        for tool in getattr(agent, "tools", ())
        if (name := getattr(tool, "name", None) or getattr(tool, "__name__", None))
    ]
