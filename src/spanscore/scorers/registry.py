"""Every scorer by name: the built-in ones, and the custom ones defined so far."""

from __future__ import annotations

from spanscore.score import Scale
from spanscore.scorers.adherence.scorer import Adherence
from spanscore.scorers.base import Scorer
from spanscore.scorers.checks import Contains, JsonSchema, Regex
from spanscore.scorers.completion.scorer import Completion
from spanscore.scorers.groundedness.scorer import Groundedness
from spanscore.scorers.loops.scorer import LoopCount
from spanscore.scorers.routing import Routing

BUILT_IN: list[Scorer] = [
    Groundedness(),
    LoopCount(),
    Adherence(),
    Routing(),
    Completion(),
    Contains(),
    Regex(),
    JsonSchema(),
]

custom: dict[str, Scorer] = {}


def all_scorers() -> dict[str, Scorer]:
    """A custom scorer keeps its name if a later release gives that name to a built-in one."""
    return {scorer.name: scorer for scorer in BUILT_IN} | custom


def scale_of(name: str) -> Scale:
    scorer = all_scorers().get(name)
    return scorer.scale if scorer else Scale.RATIO
