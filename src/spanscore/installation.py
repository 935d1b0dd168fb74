"""All that one `instrument()` call sets up: the taps, the engine and the sinks, wired together."""

from __future__ import annotations

import threading
import time
from collections.abc import Iterable
from typing import Any
from weakref import WeakValueDictionary

from google.adk.telemetry.tracing import tracer
from opentelemetry.metrics import CallbackOptions, Observation

from spanscore import credentials, faults
from spanscore.engine.engine import Engine, Sink
from spanscore.engine.scoring import Scoring
from spanscore.otel.attributes import Privacy
from spanscore.otel.flushing import within
from spanscore.otel.metrics import Metrics
from spanscore.otel.providers import Providers
from spanscore.otel.telemetry import Telemetry
from spanscore.patches import Patches
from spanscore.scorers.guard import Guard
from spanscore.sinks.drift import DriftSink
from spanscore.sinks.log_events import LogEventSink
from spanscore.sinks.metrics import MetricSink
from spanscore.sinks.spans import SpanSink
from spanscore.sinks.views.sink import ViewSink
from spanscore.sources.adk.guard import GuardHook
from spanscore.sources.adk.inspecting import credential_keys
from spanscore.sources.adk.taps import Taps
from spanscore.sources.adk.typos import TypoCheck
from spanscore.termination import Termination

_MAX_SECONDS_AFTER_SIGTERM = 5.0


class Installation:
    """`arguments` are those of the call, with which it can be made again."""

    def __init__(
        self, scoring: Scoring, telemetry: Telemetry, guard: Guard | None, arguments: dict[str, Any]
    ) -> None:
        self.arguments = arguments
        self.scoring = scoring
        self.settings = settings = scoring.settings
        self._telemetry = telemetry
        self._is_removed = False
        self._drift, self._spans = DriftSink(telemetry, settings), SpanSink(telemetry, scoring)
        self._views = ViewSink(settings.annotate, telemetry.privacy)
        sinks: list[Sink] = [
            MetricSink(telemetry),
            LogEventSink(telemetry),
            self._spans,
            self._drift,
            self._views,
        ]
        self.engine = Engine(
            scoring, [self._spans] if scoring.is_off else sinks, self._on_tick, has_guard=bool(guard)
        )
        self._typos = TypoCheck(settings, guard.grounded_tools if guard else ())
        self._roots: WeakValueDictionary[int, Any] = WeakValueDictionary()
        self.patches = Patches()
        telemetry.providers.connect(self.patches, tracer)
        telemetry.install(self.patches)
        hook = GuardHook(guard, self.engine) if guard else None
        Taps(self.engine, self._spans, hook, settings.sample_rate, self._on_run).install(self.patches)
        self.patches.warn_of_missing()
        self._termination = Termination(self._before_death)

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        is_exported = self.flush_signals(timeout)
        return self._views.flush(deadline - time.monotonic()) and is_exported

    def flush_signals(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        is_scored = self.engine.flush(timeout)
        self._drift.announce()
        return self._telemetry.flush(deadline - time.monotonic()) and is_scored

    def outlet(self) -> tuple[Providers, Metrics, Privacy, ViewSink]:
        """For feedback, which may come before any run."""
        self._prepare()
        telemetry = self._telemetry
        return telemetry.providers, telemetry.metrics, telemetry.privacy, self._views

    def remove(self) -> None:
        self._termination.undo()
        self.engine.flush(self.settings.hold_seconds)
        self._is_removed = True
        self.engine.close()
        if self._views.writers:
            self.flush(self.settings.hold_seconds)
            self._views.close()
        self._telemetry.stop(self.settings.hold_seconds)
        self.patches.undo()

    def after_fork(self) -> None:
        """The parent's spans and steps are its own to send, and its threads are gone."""
        self._telemetry.hold.reset()
        self._spans.reset()
        self.engine.reset()
        for writer in self._views.writers:
            writer.reset()
        self._drift.monitor.lock = threading.Lock()

    def _prepare(self) -> None:
        if self._telemetry.prepare():
            gauge = self._telemetry.metrics.meter.create_observable_gauge
            gauge("spanscore.queue.depth", [self._observe_depth], "{step}", "Steps waiting to be scored.")
            gauge("spanscore.drift", [self._observe_drift], "", "1 while a score is worse than its baseline.")
            self._views.count_in(self._telemetry.metrics.meter)

    def _on_run(self, root_agent: Any) -> None:
        self._prepare()
        if id(root_agent) not in self._roots:
            self._roots[id(root_agent)] = root_agent
            with faults.contained("settings"):
                credentials.named_keys.update(credential_keys(root_agent))
                self._typos.check(root_agent)

    def _on_tick(self) -> None:
        self._drift.announce_if_due()
        self._telemetry.hold.expire()

    def _observe_depth(self, _: CallbackOptions) -> Iterable[Observation]:
        return [] if self._is_removed else [Observation(self.engine.queue_depth)]

    def _observe_drift(self, _: CallbackOptions) -> Iterable[Observation]:
        return [] if self._is_removed else self._drift.alarms()

    def _before_death(self) -> None:
        def drain() -> bool:
            self.engine.flush(patience / 2)
            self.engine.release()
            self._telemetry.hold.expire(everything=True)
            return self.flush(patience / 2)

        patience = min(self.settings.hold_seconds, _MAX_SECONDS_AFTER_SIGTERM)
        within(patience, drain)
