"""Results as log events. They go out even when a span has had to leave without its scores."""

from __future__ import annotations

from spanscore.otel.attributes import Attributes
from spanscore.otel.events import emit_score
from spanscore.otel.telemetry import Telemetry
from spanscore.record.result import Result
from spanscore.sinks.context import context_of


class LogEventSink:
    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry

    def emit(self, result: Result) -> None:
        telemetry, step = self._telemetry, result.step
        if result.is_final and result.scores and not result.shed and telemetry.has_logs:
            context = context_of(step)
            about: Attributes = {
                "gen_ai.agent.name": step.agent or step.name,
                "spanscore.step.kind": step.kind,
            }
            for score in result.scores.values():
                emit_score(telemetry.logger, score, context, telemetry.privacy.of(result), about)
