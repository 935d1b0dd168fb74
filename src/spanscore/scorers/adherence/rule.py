"""What a compiled rule is, and what it is checked against."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Literal

from spanscore.config import Check
from spanscore.record.steps import ToolCall

# True when followed, a few words on what went wrong when not, and None when the rule did not come into play.
Outcome = Literal[True] | str | None


@dataclass(frozen=True, slots=True)
class ToolUse:
    """What one agent did on one pass, for the rules on tool use."""

    calls: Sequence[ToolCall]
    called_before: Collection[str] = ()
    answer: str | None = None
    user_message: str = ""
    previous_answer: str = ""
    instruction: str = ""


class Binds(Enum):
    """The texts that a rule is held against."""

    ANY_TEXT = "also a remark before a tool call"
    ANSWER = "every final answer"
    REPLY = "every final answer, unless the instruction provides for other replies"
    WORK = "an answer that delivers the work, and no greeting, question or refusal"


@dataclass(frozen=True, slots=True)
class TextRule:
    """`holds_for_a_part` marks a rule that the answer meets whenever any part of it does.

    `offending` finds the words that break it. Without it, the text as a whole does.
    """

    topic: str
    summary: str
    check: Callable[[str], Outcome]
    binds: Binds = Binds.ANSWER
    holds_for_a_part: bool = False
    offending: re.Pattern[str] | None = None


@dataclass(frozen=True, slots=True)
class ToolRule:
    """`needs` and `bans` are the tools or agents that it asks for and that it forbids."""

    topic: str
    summary: str
    check: Callable[[ToolUse], Outcome]
    needs: str | None = None
    bans: str | None = None


@dataclass(frozen=True, slots=True)
class CheckRule:
    """A check from the settings."""

    check: Check
    topic: str = "a check"

    @property
    def summary(self) -> str:
        return f"check {self.check.name}"


Rule = TextRule | ToolRule | CheckRule


@dataclass(frozen=True)
class Compiled:
    """One directive and its rules. With none it is unchecked, and `left` says why."""

    text: str
    rules: tuple[Rule, ...] = ()
    left: str = "no rule that code can check"
    is_ignored: bool = False
    other_replies: tuple[str, ...] = ()  # Words that the instruction dictates for special cases.


def form_rule(
    summary: str, holds: Callable[[str], object], problem: str = "it is not", binds: Binds = Binds.ANSWER
) -> TextRule:
    return TextRule("format", summary, lambda text: True if holds(text) else problem, binds)
