"""Loading the user's agent."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from spanscore.cli.common import BadInput, load_object
from spanscore.sources.files.adk_events import Agents

AGENT_HELP = "module:root_agent, or an ADK agent folder."


def agent_option(*, required: bool) -> Callable[[Callable[..., None]], Callable[..., None]]:
    return click.option("--agent", required=required, metavar="AGENT", help=AGENT_HELP)


instructions_option = click.option(
    "--agent", metavar="AGENT", help=f"The agent whose instructions a session or eval set lacks: {AGENT_HELP}"
)


def load_agents(reference: str | None) -> Agents | None:
    """What the agent's definition adds to ADK's own files."""
    if reference is None:
        return None
    from spanscore.sources.adk.definitions import NamedAgents  # It imports all of ADK.

    root = load_agent(reference)
    return NamedAgents(root, getattr(root, "plugins", ()))


def load_agent(reference: str) -> Any:
    """An agent, a workflow or an `App`."""
    folder = Path(reference).resolve()
    if not folder.is_dir():
        if reference.endswith(".py"):
            if folder.name == "agent.py" and folder.is_file():
                return load_agent(str(folder.parent))
            reference += ":root_agent"
        if ":" not in reference:
            raise BadInput(f"{reference} is neither an agent folder nor of the form module:root_agent.")
        agent = load_object(reference)
    else:
        from google.adk.cli.utils.agent_loader import AgentLoader

        try:
            agent = AgentLoader(str(folder.parent)).load_agent(folder.name)
        except Exception as error:
            raise BadInput(
                f"Cannot load the agent in {reference}: {type(error).__name__}: "
                f"{' '.join(str(error).split())}"
            ) from None
    if not any(hasattr(agent, mark) for mark in ("root_agent", "graph")):
        raise BadInput(f"{reference} is a {type(agent).__name__}, not an ADK agent, workflow or app.")
    return agent
