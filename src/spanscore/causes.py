"""Why a run failed, in terms that other runs can share."""

from __future__ import annotations

from collections.abc import Iterable
from typing import NamedTuple

from spanscore.run import Run, Step


class Cause(NamedTuple):
    score: str
    step: str
    what: str

    def __str__(self) -> str:
        return f"{self.score} of {self.step}: {self.what}"


def step_title(step: Step, *, safe: bool = False) -> str:
    own = "model" if step.kind == "llm" else step.record.safe_name if safe else step.name
    return f"{step.agent} > {own}" if step.is_leaf and step.agent else own


def causes_of(run: Run) -> list[Cause]:
    return causes_in(run.steps)


def causes_in(steps: Iterable[Step]) -> list[Cause]:
    """Each distinct cause, the earliest first. A score that names none is known by its safe reason."""
    causes = (
        Cause(
            score.name,
            step_title(step, safe=True),
            score.cause or score.safe_reason,
        )
        for step in sorted(steps, key=lambda step: step.record.finished)
        for score in step.scores.values()
        if score.label == "fail" and not score.inherited
    )
    return list(dict.fromkeys(causes))
