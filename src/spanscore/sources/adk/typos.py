"""Finds names in the settings that miss an agent or a tool by a slip, and so would never apply."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from difflib import get_close_matches
from fnmatch import filter as filter_names
from fnmatch import fnmatchcase
from typing import Any

from spanscore import faults
from spanscore.config import Settings
from spanscore.scorers.adherence.expressions import tools_in
from spanscore.scorers.adherence.tool_names import tools_named_in
from spanscore.scorers.tool_calls import CONTROL_TOOLS
from spanscore.sources.adk.inspecting import everything_under, tool_names

_MAX_ROOTS = 100


class TypoCheck:
    """Only near misses are told, since a name may belong to another app in the process, or to a toolset."""

    def __init__(self, settings: Settings, grounded_tools: Iterable[str]) -> None:
        self._agents = list(settings.agents)
        self._tools = {
            "grounded_tools": list(grounded_tools),
            "exempt": [pattern.partition(".")[0] for pattern in settings.exempt],
            "tools": list(settings.tools),
            "rules": [
                name
                for own in settings.agents.values()
                for rule in own.rules
                for name in tools_named_in(rule)
            ],
            "checks": [
                name
                for own in settings.agents.values()
                for check in own.checks
                for name in (check.tool or "*", *tools_in(f"{check.when} {check.require}"))
            ],
        }
        self._checks = [(name, check) for name, own in settings.agents.items() for check in own.checks]
        self._roots: set[str] = set()

    def check(self, root: Any) -> None:
        if root.name in self._roots or len(self._roots) >= _MAX_ROOTS:
            return
        self._roots.add(root.name)
        parts = everything_under(root)
        tools = [name for part in parts for name in tool_names(part)]
        slips = [*_near_misses("agents", self._agents, [part.name for part in parts])]
        for setting, names in self._tools.items():
            slips += _near_misses(setting, names, tools)
        for slip in slips or self._idle_checks(parts):
            faults.warn(f"{slip} As it is, it has no effect on {root.name}.")

    def _idle_checks(self, parts: list[Any]) -> Iterator[str]:
        """A check is meant to protect, so one that can never apply is told even if it is no near miss."""
        for pattern, check in self._checks:
            agents = [each for each in parts if fnmatchcase(each.name, pattern)]
            tools = [name for each in agents for name in tool_names(each)]
            has_toolset = len(tools) < sum(len(getattr(each, "tools", ())) for each in agents)
            if not agents:
                yield f"The check {check.name!r} is for {pattern}, and there is no such agent."
            elif check.tool and not has_toolset and not filter_names([*tools, *CONTROL_TOOLS], check.tool):
                yield f"The check {check.name!r} is on {check.tool}, which is no tool of {pattern}."


def _near_misses(setting: str, names: Iterable[str], known: list[str]) -> Iterator[str]:
    for name in names:
        is_pattern = any(mark in name for mark in "*?[")
        if name not in known and not is_pattern and (close := get_close_matches(name, known, 1, 0.8)):
            yield f"{name!r} in {setting} may be a slip for {close[0]!r}."
