"""The settings that might stop one alarm."""

from __future__ import annotations

import glob
import re
from collections.abc import Iterable, Iterator, MutableMapping
from typing import Any, NamedTuple

import tomlkit

from spanscore.alarms import Alarm
from spanscore.config import Settings
from spanscore.record.steps import ToolCall
from spanscore.run import Run
from spanscore.score import GROUNDEDNESS, LOOP_COUNT
from spanscore.scorers.tool_calls import writes


class Remedy(NamedTuple):
    """A flag to set at `path`, or a text to add to the list there. The least `breadth` hides the least."""

    breadth: int
    path: tuple[str, ...]
    value: str | bool

    def add_to(self, settings: MutableMapping[str, Any]) -> None:
        for key in self.path[:-1]:
            if key not in settings:
                settings[key] = {}
            settings = settings[key]
        key = self.path[-1]
        if isinstance(self.value, bool):
            settings[key] = self.value
        elif key not in settings:
            settings[key] = [self.value]
        elif self.value not in settings[key]:
            settings[key].append(self.value)

    def __str__(self) -> str:
        value = tomlkit.item(self.value if isinstance(self.value, bool) else [self.value])
        return f"{tomlkit.key(self.path).as_string()} = {value.as_string()}"


def with_remedies(settings: Settings, remedies: Iterable[Remedy]) -> Settings:
    given = settings.model_dump(mode="json", exclude_unset=True)
    for remedy in remedies:
        remedy.add_to(given)
    return Settings.model_validate(given)


def remedies_for(alarm: Alarm, run: Run, settings: Settings) -> Iterator[Remedy]:
    """The narrowest first. Only a trial can tell whether one works."""
    step, finding = alarm.step, alarm.finding
    if finding is None:
        return
    # Names and values are patterns in the settings.
    agent, tool = (
        ("agents", glob.escape(step.agent) if step.agent else "*"),
        ("tools", glob.escape(step.name)),
    )
    if finding.kind == "rule":
        yield Remedy(0, (*agent, "ignore_rules"), finding.value)
        yield Remedy(1, (*agent, "ignore_rules"), finding.evidence or finding.value)
    elif alarm.score.name == LOOP_COUNT and step.kind == "tool":
        yield Remedy(1, (*tool, "writes"), False)
        yield Remedy(2, (*tool, "repeats"), True)
    elif alarm.score.name == GROUNDEDNESS:
        yield Remedy(0, (*agent, "known"), glob.escape(finding.value))
        if step.kind == "tool" and finding.path:
            argument = re.sub(r"\[\d+\]", "", finding.path)
            yield Remedy(2, ("exempt",), glob.escape(f"{step.name}.{argument}"))
        # A claim to have done something may be true of a tool whose name sounds like a read.
        for call in (each.record for each in run.steps if finding.kind == "outcome"):
            if (
                isinstance(call, ToolCall)
                and call.finished < step.record.started
                and not writes(call, settings)
            ):
                yield Remedy(1, ("tools", glob.escape(call.name), "writes"), True)
