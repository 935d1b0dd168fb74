"""Runs from spans that carry spanscore's own recording."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

from spanscore.record import codec
from spanscore.record.builder import RecordedRun, RunBuilder
from spanscore.record.steps import SpanRef
from spanscore.score import CUSTOM
from spanscore.sources.fields import release_in
from spanscore.sources.otlp.span import Span
from spanscore.sources.otlp.written_scores import read_scores, score_names, written_verdict

MISSING_TURNS = "Earlier turns of this session are missing from the recording."


def session_key(span: Span) -> str | None:
    """What ties a span's record to the others of its session, or None if it has no record."""
    if codec.ATTRIBUTE not in span.attributes:
        return None
    return codec.session_key(span.attributes[codec.ATTRIBUTE], span.span_id)


def is_recorded(run: RecordedRun) -> bool:
    """Of the runs that are read from spans, only a recorded one has an id."""
    return bool(run.start.run.id)


@dataclass
class Progress:
    """What the earlier turns of a session left for reading its later ones."""

    shared: dict[str, Any] = field(default_factory=dict)
    next_turn: int = 0


def read_recording(spans: list[Span], progress: Progress | None = None) -> list[list[RecordedRun]]:
    """The sessions in spans that share a key. There are several when a session id was used again.

    To read a session a piece at a time, give each call the same `progress`.
    """
    progress = progress or Progress()
    by_ref = {SpanRef(span.trace_id, span.span_id, span.name): span for span in spans}
    records = [
        (ref, record)
        for ref, span in by_ref.items()
        for record in codec.parse(span.attributes[codec.ATTRIBUTE], span.span_id)
    ]
    progress.shared = progress.shared | codec.shared_values([record for _, record in records])
    by_run: dict[str, list[tuple[SpanRef, codec.Record]]] = {}
    for ref, record in records:
        by_run.setdefault(record["run"]["id"], []).append((ref, record))
    runs = [codec.Decoder(progress.shared).decode(parts) for parts in by_run.values()]
    runs.sort(key=lambda run: min(step["time_ns"] or 2**63 for step in run.drafts))
    sessions: list[list[RecordedRun]] = []
    for run in runs:
        turn, next_turn = run.fields["turn"] or 0, progress.next_turn
        # A process cannot count earlier turns from the latest events alone, or from transcripts.
        is_a_guess = run.fields["is_windowed"] or run.fields["is_spoken"]
        if turn and next_turn and (is_a_guess if turn > next_turn else not run.fields["is_rewound"]):
            turn = run.fields["turn"] = next_turn
        if not turn or not sessions:
            sessions.append([])
        if turn > next_turn:
            run.fields["unscorable"] = MISSING_TURNS
        elif not run.fields["unscorable"]:
            progress.next_turn = turn + 1
        sessions[-1].append(_with_custom_scores(run, by_ref))
    return sessions


def _with_custom_scores(run: RunBuilder, spans: dict[SpanRef, Span]) -> RecordedRun:
    resources = (spans[step["span"]].resource for step in run.drafts if step["span"])
    run.fields["release"] = run.fields["release"] or release_in(next(resources, {}))
    attributes = {step.started: spans[step["span"]].attributes for step in run.drafts if step["span"]}
    outermost = attributes.get(run.root.started, {})
    # Unlike a result of `evaluate()`, a score that counted for the run reached its outermost span.
    custom = score_names(outermost, only_by=CUSTOM)
    return run.build(
        scores=read_scores(run, attributes, custom) if custom else {}, verdict=written_verdict(outermost)
    )
