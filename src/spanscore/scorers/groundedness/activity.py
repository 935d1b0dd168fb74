"""What the tools did before a text was written."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from spanscore.config import Settings
from spanscore.lazy import lazy
from spanscore.record.steps import ToolCall
from spanscore.scorers.tool_calls import has_failed


@dataclass
class Activity:
    """`calls` are those of this run before the text. `actors` may have changed something in this session."""

    calls: Sequence[ToolCall]
    actors: frozenset[str]
    settings: Settings
    is_in_a_run: bool = True  # In `evaluate()`, what was done is not known.

    @lazy
    def failures(self) -> list[ToolCall]:
        """The calls that failed and were not made again with success."""
        mended = {call.name for call in self.calls if not has_failed(call)}
        return [call for call in self.calls if call.name not in mended]


def shown(call: ToolCall) -> str:
    """A call's outcome, as a finding's evidence."""
    return f"{call.name}: {call.error or call.result.text[:800].decode(errors='ignore')}"[:200]
