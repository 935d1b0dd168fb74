"""The parts of an instruction that its author did not write. They are evidence, and yield no rule."""

from __future__ import annotations

import re
from types import FrameType
from typing import Any

_KEY = re.compile(r"\{+ *((?:\w+[:.])?\w+)(\??) *\}")
# The one processor of ADK that appends the author's own text. It has moved between releases.
_AUTHORS = (".instructions", "._instructions")
_MAX_VALUE_WORDS = 3  # A shorter value fills a gap in the author's sentence, as a limit or a language does.


def is_adks_own(caller: FrameType) -> bool:
    """Whether the code that appends to an instruction is ADK, with text of its own."""
    while caller.f_back and caller.f_globals.get("__name__", "").startswith("wrapt"):
        caller = caller.f_back
    module: str = caller.f_globals.get("__name__", "")
    return module.startswith("google.adk.") and not module.endswith(_AUTHORS)


def template_keys(template: str, *, optional: bool = True) -> list[str]:
    return [key for key, mark in _KEY.findall(template) if optional or not mark]


def written_into_template(agent: Any, session: Any) -> list[str]:
    """The texts in the agent's template that a model or a tool put into the state."""
    template = getattr(agent, "instruction", None)
    if not isinstance(template, str) or "{" not in template:
        return []
    texts = []
    for key in session.state.keys() & template_keys(template):
        text = str(session.state[key])
        if text.count(" ", 0, 1000) >= _MAX_VALUE_WORDS:
            writer = next(
                (each for each in reversed(session.events) if key in each.actions.state_delta), None
            )
            texts += [text] if writer and writer.content and writer.author != "user" else []
    return texts
