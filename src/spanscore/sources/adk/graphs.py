"""How ADK's agents and graphs arrange their children."""

from __future__ import annotations

from typing import Any

from google.adk.agents import LoopAgent, ParallelAgent, SequentialAgent

from spanscore.record.steps import Shape

_AGENT_SHAPES: tuple[tuple[type, Shape], ...] = (
    (LoopAgent, "loop"),
    (ParallelAgent, "parallel"),
    (SequentialAgent, "sequence"),
)
_DEFAULT_ROUTE = "__DEFAULT__"


def shape_of(subject: Any) -> Shape | None:
    if edges := _edges(subject):
        is_cyclic = any(
            edge.route is not None and _reaches(edges, edge.to_node.name, edge.from_node.name)
            for edge in edges
        )
        return "cycle" if is_cyclic else "graph"
    return next((shape for kind, shape in _AGENT_SHAPES if isinstance(subject, kind)), None)


def routes_from(workflow: Any, node: str) -> list[str] | None:
    """The routes that have an edge from `node`, or None when a route without one is no mistake.

    That is so with a default edge, and where every edge leads back: there, any other route is the way out.
    """
    edges = _edges(workflow)
    routed = [edge for edge in edges if edge.from_node.name == node and edge.route is not None]
    routes = [
        str(route)
        for edge in routed
        for route in (edge.route if isinstance(edge.route, list) else [edge.route])
    ]
    if _DEFAULT_ROUTE in routes or all(_reaches(edges, edge.to_node.name, node) for edge in routed):
        return None
    return routes


def targets_of(workflow: Any, node: str, route: str) -> str | None:
    routed = [edge for edge in _edges(workflow) if edge.from_node.name == node and edge.route is not None]
    for wanted in (set(route.split(",")), {_DEFAULT_ROUTE}):
        if names := [
            edge.to_node.name
            for edge in routed
            if wanted & set(map(str, edge.route if isinstance(edge.route, list) else [edge.route]))
        ]:
            return ",".join(dict.fromkeys(names))
    return None


def _edges(subject: Any) -> list[Any]:
    return getattr(getattr(subject, "graph", None), "edges", None) or []


def _reaches(edges: list[Any], start: str, goal: str) -> bool:
    reached = [start]
    for name in reached:
        reached += {edge.to_node.name for edge in edges if edge.from_node.name == name}.difference(reached)
    return goal in reached
