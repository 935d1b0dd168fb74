"""Results on ADK's own spans, with the recording when capture is on."""

from __future__ import annotations

from functools import partial

from spanscore.engine.scoring import Scoring
from spanscore.otel.attributes import Attributes, guard_error, step_attributes
from spanscore.otel.telemetry import Telemetry
from spanscore.record.result import SHED_REASONS, Result
from spanscore.record.steps import TYPES, Container, Kind, SpanRef
from spanscore.sinks.connections import Connections
from spanscore.sinks.recording import Recorder


class SpanSink:
    def __init__(self, telemetry: Telemetry, scoring: Scoring) -> None:
        self._telemetry = telemetry
        self._hold = telemetry.hold
        self._scoring = scoring
        self.reset()

    def reset(self) -> None:
        privacy = self._telemetry.privacy
        self._recorder = Recorder(privacy) if privacy.capture else None
        self._connections = Connections(self._hold, privacy, only_records=self._scoring.is_off)

    def expect(self, span: SpanRef, kind: Kind, *, is_root: bool, is_sampled: bool) -> None:
        """Keep this span back when it ends, until its step has a result."""
        self._hold.expect(int(span.span_id, 16), partial(self._without_result, kind, is_root, is_sampled))

    def cancel(self, span: SpanRef) -> None:
        self._hold.resolve(int(span.span_id, 16), {})

    def mark_due(self, span: SpanRef) -> None:
        self._hold.mark_due(int(span.span_id, 16))

    def expect_turn(self, span: SpanRef) -> None:
        """The span lasts for a whole voice connection, and one more turn's result is on its way."""
        self._connections.expect_turn(span)

    def end_turns(self, span: SpanRef) -> None:
        self._connections.close(span)

    def emit(self, result: Result) -> None:
        if not result.is_first:
            return
        recorder = self._recorder if result.run.is_sampled and not result.run.is_private else None
        if result.step.parent is None and result.run.is_spoken:
            self._connections.add_turn(result, recorder.record_turn(result) if recorder else None)
            return
        span = None if result.step.span in self._connections else result.step.span
        span_id = int(span.span_id, 16) if span else 0
        is_waiting, attributes = self._hold.is_waiting(span_id), Attributes()
        try:
            if not self._scoring.is_off:
                attributes |= step_attributes(
                    result.scores, result.facts, result.verdict, self._telemetry.privacy.of(result)
                )
            if recorder:
                attributes |= recorder.record(result, has_span=is_waiting)
        finally:
            self._hold.resolve(span_id, attributes, guard_error(result.step))

    def _without_result(self, kind: Kind, is_root: bool, is_sampled: bool, cause: str) -> Attributes:
        if not is_sampled:
            return {}
        self._telemetry.metrics.count_shed(cause)
        if self._scoring.is_off:
            return {}
        parent = None if is_root else Container(kind="agent", name="")
        scores = self._scoring.unscored(TYPES[kind](kind=kind, name="", parent=parent), SHED_REASONS[cause])
        return step_attributes(scores, {}, "unscored" if is_root else None, self._telemetry.privacy)
