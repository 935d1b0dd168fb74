"""Looking into an agent without running it."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

from google.adk.agents import InvocationContext, LlmAgent
from google.adk.agents.readonly_context import ReadonlyContext
from google.adk.apps import App
from google.adk.sessions import InMemorySessionService, Session

from spanscore.sources.adk.prompts import json_schema_of


class Prompt(NamedTuple):
    agent: str
    instruction: str
    tools: list[str]
    output_schema: dict[str, Any] | None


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


async def prompts_of(root: Any, warn: Callable[[str], None]) -> list[Prompt]:
    """Instructions are rendered with empty state, and templates are left as they are."""
    prompts = []
    for agent in (each for each in everything_under(root) if isinstance(each, LlmAgent)):
        session = Session(id="rules", app_name="rules", user_id="rules")
        context = ReadonlyContext(
            InvocationContext(
                session_service=InMemorySessionService(), invocation_id="rules", agent=agent, session=session
            )
        )
        try:
            outermost: Any = agent.root_agent
            shared = (
                (await outermost.canonical_global_instruction(context))[0]
                if isinstance(outermost, LlmAgent)
                else ""
            )
            own = (await agent.canonical_instruction(context))[0]
        except Exception as error:
            warn(
                f"The instruction of {agent.name} needs a real session ({type(error).__name__}: "
                f"{error}), so it is not shown."
            )
            shared = own = ""
        static = agent.static_instruction if isinstance(agent.static_instruction, str) else ""
        tools = tool_names(agent)
        tools += ["transfer_to_agent"] if agent.sub_agents or isinstance(agent.parent_agent, LlmAgent) else []
        prompts.append(
            Prompt(
                agent.name,
                "\n\n".join(filter(None, [shared, static, own])),
                tools,
                json_schema_of(agent.output_schema),
            )
        )
    return prompts
