"""Running an agent and collecting what was scored, for tests, gates, replays and simulations."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from google.adk.events import Event
from google.genai import types
from opentelemetry._logs import NoOpLoggerProvider
from opentelemetry.metrics import NoOpMeterProvider
from opentelemetry.sdk.trace import ReadableSpan, TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from spanscore import instrumentor
from spanscore.adk.conversing import USER_ID, runner_for, say
from spanscore.record.result import Result
from spanscore.run import Run, scored_run

_HOLD_S = 100.0
_PATIENCE_S = 120


class _RunCollector:
    """A sink that keeps each scored run."""

    def __init__(self, runs: list[Run]) -> None:
        self._runs = runs

    def emit(self, result: Result) -> None:
        if result.is_final and result.verdict:
            self._runs.append(scored_run(result))


class ScoredSpans:
    """Switches spanscore on for a `with` block and collects its work. Takes `instrument()`'s arguments.

    If spanscore is on already, its guard, scorers and settings apply, and it is put back afterwards.
    """

    def __init__(self, **settings: Any) -> None:
        self._settings = settings
        self._outer: dict[str, Any] | None = None
        self._exporter = InMemorySpanExporter()
        self._runs: list[Run] = []
        self.provider = TracerProvider(shutdown_on_exit=False)
        self.provider.add_span_processor(SimpleSpanProcessor(self._exporter))

    def __enter__(self) -> ScoredSpans:
        self._outer = instrumentor.active.arguments if instrumentor.active else None
        # A staged run must not be skipped, be shed on a slow machine, reach production's metrics and
        # alerts, or wait for an endpoint.
        staged = {
            "sample_rate": 1.0,
            "record_only": False,
            "annotate": (),
            "hold_seconds": _HOLD_S,
            "meter_provider": NoOpMeterProvider(),
            "logger_provider": NoOpLoggerProvider(),
        }
        self._settings = (self._outer or {}) | staged | self._settings
        try:
            self.configure()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        instrumentor.uninstrument()
        if self._outer is not None:
            instrumentor.instrument(**self._outer)

    def configure(self, **settings: Any) -> None:
        """Go on with these settings changed."""
        instrumentor.uninstrument()
        settings = self._settings | settings | {"tracer_provider": self.provider}
        instrumentor.instrument(**settings)
        self._settings = settings
        assert instrumentor.active is not None
        instrumentor.active.engine.sinks.append(_RunCollector(self._runs))
        instrumentor.active.engine.is_staged = True

    @property
    def spans(self) -> list[ReadableSpan]:
        """Every ended span with its scores, in start order."""
        self._wait()
        return sorted(self._exporter.get_finished_spans(), key=lambda span: span.start_time or 0)

    @property
    def runs(self) -> list[Run]:
        self._wait()
        return sorted(self._runs, key=lambda run: run.root.record.time_ns or 0)

    def named(self, prefix: str) -> list[ReadableSpan]:
        return [span for span in self.spans if span.name.startswith(prefix)]

    def clear(self) -> None:
        self._wait()
        self._exporter.clear()
        self._runs.clear()

    def _wait(self) -> None:
        if instrumentor.active and not instrumentor.active.flush_signals(_PATIENCE_S):
            raise TimeoutError("Some spans are still held. Is a run still going on?")


@dataclass
class Turn:
    run: Run | None
    spans: list[ReadableSpan]
    events: list[Event] = field(default_factory=list)
    error: str | None = None


class Conversation:
    """One session with an agent, as an `async with` block. An exception is part of its turn."""

    def __init__(
        self, scored: ScoredSpans, agent: Any, session_id: str | None, state: dict[str, Any]
    ) -> None:
        self._scored = scored
        self._runner = runner_for(agent)
        self._session_id = session_id or ""
        self._state = state
        self.turns: list[Turn] = []

    async def __aenter__(self) -> Conversation:
        service, app = self._runner.session_service, self._runner.app_name
        session = await service.create_session(
            app_name=app, user_id=USER_ID, session_id=self._session_id or None, state=self._state
        )
        self._session_id = session.id
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._runner.close()

    async def say(self, message: str | types.Content, state_delta: dict[str, Any] | None = None) -> Turn:
        events, error = [], None
        try:
            events = await say(self._runner, self._session_id, message, state_delta=state_delta or None)
        except Exception as raised:
            error = f"{type(raised).__name__}: {raised}"
        runs = [run for run in self._scored.runs if run.session_id == self._session_id]
        self.turns.append(Turn(runs[-1] if runs else None, self._scored.spans, events, error))
        self._scored.clear()
        return self.turns[-1]

    @property
    def runs(self) -> Sequence[Run]:
        return [turn.run for turn in self.turns if turn.run]

    @property
    def error(self) -> str | None:
        return next((turn.error for turn in self.turns if turn.error), None)
