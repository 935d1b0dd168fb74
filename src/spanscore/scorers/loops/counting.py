"""A count of repeats as a score."""

from __future__ import annotations

from spanscore.record.steps import BaseStep
from spanscore.score import LOOP_COUNT, Finding, Scale, Score

FAILS_AT = 3


def counted(step: BaseStep, count: int, fails_at: int, repeated: str, once: str = "") -> Score:
    """`repeated` is the reason, with `{}` for the count. `once` takes its place when that is 1."""
    reason = once if once and count == 1 else repeated.format(count)
    if count < fails_at:
        return Score(LOOP_COUNT, count, "pass", reason, scale=Scale.COUNT)
    finding = Finding("repeat", step.name, "was repeated", cause=repeated.format("N"))
    return Score(LOOP_COUNT, count, "fail", reason, findings=[finding], scale=Scale.COUNT)
