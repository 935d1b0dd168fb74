"""One JSON object for each score."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import asdict
from datetime import UTC, datetime, timedelta
from typing import Any

from spanscore.run import Run, Step
from spanscore.score import Finding, Score
from spanscore.traits import FINDING, value_at

_EPOCH = datetime.fromtimestamp(0, UTC)


def iso_time(time_ns: int | None) -> str | None:
    if time_ns is None:
        return None
    return (
        (_EPOCH + timedelta(microseconds=time_ns // 1000))
        .isoformat(timespec="microseconds")
        .replace("+00:00", "Z")
    )


def rows_of(run: Run, by: str | None = None) -> Iterator[dict[str, Any]]:
    for step in run.steps:
        record, span = step.record, step.record.span
        for score in step.scores.values():
            yield {
                "session_id": run.session_id,
                "trace_id": run.trace_id,
                "span_id": span and span.span_id,
                "time": iso_time(record.time_ns),
                "agent": step.agent,
                "kind": step.kind,
                "span_name": span and span.name,
                "tool_call_id": getattr(record, "call_id", None),
                "name": score.name,
                "score": score.score,
                "label": score.label,
                "reason": score.reason,
                "scorer": score.scorer,
                "message_index": record.message_index,
                # A finding is listed once, on the step whose text its places count in.
                "findings": []
                if score.inherited
                else [asdict(each) for each in score.findings if isinstance(each, Finding)],
            } | ({"by": {by: _group(step, score, run, by)}} if by else {})


def _group(step: Step, score: Score, run: Run, by: str) -> str | None:
    if by == FINDING:
        return (score.cause or score.safe_reason) if score.label == "fail" else None
    return value_at(step, run, by)
