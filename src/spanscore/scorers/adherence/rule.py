"""What a compiled rule is, and what it is checked against."""

from __future__ import annotations

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Literal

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


@dataclass(frozen=True, slots=True)
class TextRule:
    """Binds the final answer. With `any_text` it binds remarks before a tool call too."""

    topic: str
    summary: str
    check: Callable[[str], Outcome]
    any_text: bool = False


@dataclass(frozen=True, slots=True)
class ToolRule:
    topic: str
    summary: str
    check: Callable[[ToolUse], Outcome]


Rule = TextRule | ToolRule
