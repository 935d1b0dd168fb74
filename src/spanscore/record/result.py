"""A finished step with its scores, which is what a sink gets."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

from msgspec import Struct

from spanscore.record.steps import BaseStep, RunStart
from spanscore.score import Facts, Label, Score


class Result(Struct, frozen=True, kw_only=True):
    """`scores` are the worst of each name at or below the step. Those from below are `inherited`.

    A step whose model verdict is late has two results: a first one in time for its span, and a final one.
    """

    run: RunStart
    step: BaseStep
    scores: Mapping[str, Score] = {}
    facts: Facts = {}
    children: tuple[Result, ...] = ()  # In start order.
    verdict: Label | None = None  # On the outermost step of a sampled run.
    is_cut_short: bool = False  # A scorer failed at or below the step, or a step was shed.
    shed: str | None = None  # Why the step was not scored: a key of `SHED_REASONS`.
    seconds: float = 0.0  # The time that the engine took over the step.
    is_first: bool = True
    is_final: bool = True

    def walk(self) -> Iterator[Result]:
        """This result and all below it."""
        pending = [self]
        while pending:
            result = pending.pop()
            yield result
            pending.extend(reversed(result.children))


SHED_REASONS = {
    "queue_full": "The scoring queue was full.",
    "deadline": "Scoring did not finish within hold_seconds.",
    "shutdown": "The process shut down before scoring finished.",
    "error": "spanscore failed while scoring.",
}
