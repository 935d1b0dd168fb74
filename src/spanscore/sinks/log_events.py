"""Results as log events. They go out even when a span has had to leave without its scores."""

from __future__ import annotations

from spanscore.otel.attributes import Attributes
from spanscore.otel.events import emit_score
from spanscore.record.result import Result
from spanscore.sinks.context import context_of
from spanscore.sinks.signals import Signals


class LogEventSink:
    def __init__(self, signals: Signals) -> None:
        self._signals = signals

    def emit(self, result: Result) -> None:
        signals, step = self._signals, result.step
        if result.is_final and result.scores and not result.shed and signals.has_logs:
            context = context_of(step)
            about: Attributes = {
                "gen_ai.agent.name": step.agent or step.name,
                "spanscore.step.kind": step.kind,
            }
            for score in result.scores.values():
                emit_score(signals.logger, score, context, signals.privacy.of(result), about)
