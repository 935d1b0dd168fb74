"""One score of one span, in the terms that all the backends share."""

from __future__ import annotations

import hashlib
from collections.abc import Iterator, Mapping
from typing import Literal, NamedTuple

from spanscore.otel.attributes import Privacy
from spanscore.record.steps import BaseStep, SpanRef
from spanscore.score import Label, Score


class Annotation(NamedTuple):
    trace_id: str  # Empty until the backend has found it by `invocation_id`.
    span_id: str | None  # None for the trace as a whole.
    time_ns: int  # When the step started.
    name: str
    label: Label
    score: float | None = None
    reason: str = ""
    by: Literal["CODE", "LLM", "HUMAN"] = "CODE"
    invocation_id: str | None = None

    @property
    def id(self) -> str:
        """The same wherever the span is scored, so that a second write replaces the first."""
        key = f"{self.trace_id or self.invocation_id} {self.span_id} {self.name}".encode(errors="replace")
        return f"spanscore-{hashlib.blake2b(key, digest_size=16).hexdigest()}"


def annotations_of(
    step: BaseStep,
    span: SpanRef | None,
    scores: Mapping[str, Score],
    verdict: Label | None,
    privacy: Privacy,
) -> Iterator[Annotation]:
    """A score is written where it arose. The outermost step also has the run's worst, and the verdict."""
    if span is None:
        return
    place = span.trace_id, span.span_id, step.time_ns or 0
    if verdict:
        yield Annotation(*place, "verdict", verdict)
    for score in scores.values():
        if score.score is not None and (verdict or not score.inherited):
            by: Literal["CODE", "LLM"] = "LLM" if "judge.model" in dict(score.details) else "CODE"
            yield Annotation(*place, score.name, score.label, score.score, privacy.reason(score), by)
