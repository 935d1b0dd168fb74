"""What drift is measured on: one value for each agent and score."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from typing import NamedTuple

from spanscore.score import CUSTOM, Score


class Series(NamedTuple):
    """A new scorer version is a new series, so it starts a new baseline instead of raising an alarm."""

    agent: str
    name: str
    scorer: str


def observations(steps: Iterable[tuple[str, Mapping[str, Score]]]) -> dict[Series, float]:
    """Each agent's worst result in a run: whether it passed, or for a custom scorer its score.

    `steps` gives each step's agent and scores.
    A passing built-in score moves with wording and with the mix of steps, which is no reason to wake anyone.
    """
    worst: dict[Series, float] = {}
    for agent, scores in steps:
        for score in scores.values():
            if score.score is not None and not score.inherited:
                series = Series(agent, score.name, score.scorer)
                value = (
                    min(max(score.score, 0), 1)
                    if score.scorer.startswith(CUSTOM)
                    else float(score.label == "pass")
                )
                worst[series] = min(value, worst.get(series, 1.0))
    return worst
