"""The guard's rules, and its decision on one call. Acting on the decision is up to the ADK taps."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from typing import NamedTuple

from spanscore.config import Check
from spanscore.record.steps import ToolCall
from spanscore.score import Score, quote
from spanscore.scorers.adherence.checks import Verdict
from spanscore.scorers.call_log import NOT_EXECUTED
from spanscore.scorers.loops.calls import LoopFinder

# How many refusals of one call a model gets before the run is ended.
REFUSALS_BEFORE_STOP = 2


@dataclass(frozen=True, kw_only=True)
class Guard:
    """Stops harm inline, on every run whatever the sample rate.

    Attributes:
        grounded_tools: Tools, by name or pattern, that are not executed when an argument is in no evidence.
        checks: The names of checks in the settings. A call that breaks one is not executed.
        max_repeats: A call that has brought nothing new this many times is refused.
        max_iterations: Any loop or cycle ends after this many passes.
        shadow: Record what would have been blocked, and block nothing.
        fail_closed: Refuse a call when the guard itself fails on it.
    """

    grounded_tools: Sequence[str] = ()
    checks: Sequence[str] = ()
    max_repeats: int | None = None
    max_iterations: int | None = None
    shadow: bool = False
    fail_closed: bool = False

    def __post_init__(self) -> None:
        if isinstance(self.grounded_tools, str):
            raise ValueError(f"grounded_tools is a list of tool names, as in [{self.grounded_tools!r}].")
        names = tuple(
            getattr(tool, "name", None) or getattr(tool, "__name__", tool) for tool in self.grounded_tools
        )
        if not all(isinstance(name, str) for name in names):
            raise ValueError("grounded_tools is a list of tool names.")
        object.__setattr__(self, "grounded_tools", names)
        checks = tuple(self.checks) if isinstance(self.checks, Iterable) else (None,)
        if isinstance(self.checks, str) or not all(isinstance(name, str) for name in checks):
            raise ValueError(f"checks is a list of the names of checks, not {self.checks!r:.60}.")
        object.__setattr__(self, "checks", checks)
        for name in ("max_repeats", "max_iterations"):
            limit = getattr(self, name)
            if limit is not None and (type(limit) is not int or limit < 1):
                raise ValueError(f"{name} is a whole number from 1 up, or None, not {limit!r}.")
        for name in ("shadow", "fail_closed"):
            if not isinstance(getattr(self, name), bool):
                raise ValueError(f"{name} is True or False, not {getattr(self, name)!r}.")
        if not (names or checks or self.max_repeats or self.max_iterations):
            raise ValueError(
                "A Guard needs at least one of grounded_tools, checks, max_repeats and max_iterations."
            )


class Objection(NamedTuple):
    rule: str
    message: str  # For the model, so that it can correct itself.
    ends_run: bool = False


def needs_grounding(guard: Guard, tool: str) -> bool:
    return any(fnmatchcase(tool, pattern) for pattern in guard.grounded_tools)


def object_to_repeat(guard: Guard, loops: LoopFinder, call: ToolCall, user_message: str) -> Objection | None:
    if guard.max_repeats is None:
        return None
    repeats, excess = loops.repeats_over(guard.max_repeats, call, user_message)
    if excess < 0:
        return None
    message = (
        f"{call.name} {NOT_EXECUTED} this call was already made {repeats} times and brought nothing new. "
        "Use the result you have, or try something else."
    )
    return Objection("max_repeats", message, excess >= REFUSALS_BEFORE_STOP)


def object_to_breach(guard: Guard, call: ToolCall, verdicts: Mapping[Check, Verdict]) -> Objection | None:
    rules = [
        f'"{check.name}": {check.says}' if check.says else f'"{check.name}", which requires: {check.require}'
        for check, verdict in verdicts.items()
        if verdict is False
    ]
    if rules:
        return Objection("checks", f"{call.name} {NOT_EXECUTED} it breaks the rule {' Also '.join(rules)}")
    undecided = [check.name for check, verdict in verdicts.items() if verdict is not True]
    if undecided and guard.fail_closed:
        return Objection(
            "fault", f'{call.name} {NOT_EXECUTED} the rule "{undecided[0]}" could not be checked.'
        )
    return None


def object_to_arguments(call: ToolCall, score: Score) -> Objection | None:
    """`score` is the call's groundedness."""
    if score.label != "fail":
        return None
    problems = "; ".join(
        f"{each.path} is {quote(each.value)}, which {each.problem}" for each in score.findings[:5]
    )
    message = (
        f"{call.name} {NOT_EXECUTED} argument {problems}. Use a value from a tool result, or ask the user."
    )
    return Objection("grounded_tools", message)
