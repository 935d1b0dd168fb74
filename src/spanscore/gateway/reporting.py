"""What needs all workers' results in one place: drift, the score views, and the gateway's own metrics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable

from opentelemetry.metrics import CallbackOptions, Observation

from spanscore import faults
from spanscore.config import Settings
from spanscore.gateway.output import Outcome
from spanscore.gateway.signals import Services, ServiceSignals
from spanscore.otel.attributes import Privacy
from spanscore.otel.exporters import Signal
from spanscore.sinks.drift import DriftSink
from spanscore.sinks.views.sink import ViewSink


class Reporting:
    """Raises `ConfigError` for a baseline that cannot be read, or a score view without its variables."""

    def __init__(self, settings: Settings, wanted: frozenset[Signal]) -> None:
        self.views = ViewSink(settings.annotate, Privacy())
        self.backlog = Counter[str]()
        self.dropped = Counter[str](traces=0)
        self._settings = settings
        self._drift = Services(self._watch, Privacy(), wanted)
        self._own = ServiceSignals(settings.service_name or "spanscore-gateway", Privacy(), wanted)
        DriftSink(self._own, settings)  # Reads the baseline now, so that a wrong one stops the start.
        meter = self._own.metrics.meter
        self.views.count_in(meter)
        gauge = meter.create_observable_gauge
        gauge("spanscore.queue.depth", [self._level("held")], "{step}", "Steps waiting to be scored.")
        gauge("spanscore.gateway.outbox", [self._level("outbox")], "{request}", "Requests for the backend.")
        gauge("spanscore.gateway.store", [self._level("size")], "By", "The size of the store.")
        meter.create_observable_counter(
            "spanscore.gateway.dropped", [self._observe_dropped], "{item}", "What the backend rejected."
        )
        meter.create_observable_counter(
            "spanscore.errors", [self._observe_faults], "{error}", "Faults in spanscore."
        )

    def add(self, outcome: Outcome) -> None:
        faults.counts.update(outcome.faults)
        self.views.add(outcome.annotations)
        for service, session, values in outcome.observed:
            self._drift[service].monitor.observe(session, values)

    def take(self, *, with_metrics: bool) -> list[tuple[Signal, bytes]]:
        for sink in self._drift.sinks():
            sink.announce_if_due()
        return [*self._drift.take(with_metrics=with_metrics), *self._own.take(with_metrics=with_metrics)]

    def _watch(self, signals: ServiceSignals) -> DriftSink:
        sink = DriftSink(signals, self._settings)
        signals.metrics.meter.create_observable_gauge(
            "spanscore.drift", [lambda _: sink.alarms()], "", "1 while a score is worse than its baseline."
        )
        return sink

    def _level(self, name: str) -> Callable[[CallbackOptions], Iterable[Observation]]:
        return lambda _: [Observation(self.backlog[name])]

    def _observe_dropped(self, _: CallbackOptions) -> Iterable[Observation]:
        return [Observation(count, {"spanscore.signal": signal}) for signal, count in self.dropped.items()]

    def _observe_faults(self, _: CallbackOptions) -> Iterable[Observation]:
        counts = {"scoring": 0} | dict(faults.counts)
        return [Observation(count, {"spanscore.error.place": place}) for place, count in counts.items()]
