"""Where a worker's results go: onto the held spans, and into metrics, log events, drift and score views."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from spanscore import faults
from spanscore.drift.series import Series
from spanscore.gateway.intake import service_of
from spanscore.gateway.messages import Item, add_values, remove_values, request_of
from spanscore.gateway.privacy import Cleaner
from spanscore.gateway.signals import Services
from spanscore.gateway.store import Changes
from spanscore.gateway.traces import Trace
from spanscore.otel.attributes import Attributes, step_attributes
from spanscore.otel.exporters import Signal
from spanscore.record.result import Result
from spanscore.record.steps import SpanRef
from spanscore.score import GROUNDEDNESS, unscored
from spanscore.sinks.drift import observed_in
from spanscore.sinks.log_events import LogEventSink
from spanscore.sinks.metrics import MetricSink
from spanscore.sinks.views.annotation import Annotation, annotations_of

_BYTES_PER_REQUEST = 1_000_000


@dataclass
class Outcome:
    """What a worker hands back. `observed` has the service, session and drift values of each run."""

    changes: Changes = field(default_factory=Changes)
    observed: list[tuple[str, str, dict[Series, float]]] = field(default_factory=list)
    annotations: list[Annotation] = field(default_factory=list)
    faults: Counter[str] = field(default_factory=Counter)


class Output:
    def __init__(self, cleaner: Cleaner, wanted: frozenset[Signal], *, annotates: bool) -> None:
        self._cleaner, self._privacy, self._annotates = cleaner, cleaner.privacy, annotates
        self._services = Services(lambda each: (MetricSink(each), LogEventSink(each)), self._privacy, wanted)
        self._outcome, self._ready, self._bytes = Outcome(), list[Item](), 0

    def send_scored(self, root: Result, last_span: str, trace: Trace, session: str) -> None:
        """A run without its root has its verdict on `last_span`. It may go on, so it is not counted."""
        service = service_of(trace.items[last_span].origin)
        if root.step.span and root.step.span.span_id in trace.held and root.verdict:
            self._outcome.observed.append((service, session, observed_in(root)))
        added: dict[str, Attributes] = {}
        for result in reversed(list(root.walk())):
            span = result.step.span or (SpanRef(trace.id.hex(), last_span) if result is root else None)
            if span is None or span.span_id not in trace.held:
                continue
            privacy, own = self._privacy.of(result), added.get(span.span_id)
            scores = {} if own else result.scores
            attributes = step_attributes(scores, {} if own else result.facts, result.verdict, privacy)
            added[span.span_id] = attributes | (own or {})
            if self._annotates:
                self._outcome.annotations += annotations_of(
                    result.step, span, scores, result.verdict, privacy
                )
            for sink in self._services[service] if result.step.span or root.run.is_spoken else ():
                sink.emit(result)
        for span_id, attributes in added.items():
            self._send(trace, span_id, attributes)

    def send_unscored(self, trace: Trace, reason: str) -> None:
        if trace.held:
            last = max(trace.held, key=lambda span_id: trace.spans[span_id].end_ns)
            scores = {GROUNDEDNESS: unscored(GROUNDEDNESS, reason)}
            self._send(trace, last, step_attributes(scores, {}, "unscored", self._privacy))
            self.send_plain(trace, list(trace.held))

    def send_plain(self, trace: Trace, span_ids: Collection[str]) -> None:
        for span_id in span_ids:
            self._send(trace, span_id, {})

    def _send(self, trace: Trace, span_id: str, added: Attributes) -> None:
        item, span = trace.items[span_id], trace.spans[span_id]
        # An agent that scores for itself has its own say on its recording.
        self._cleaner.clean_span(item, keeps_record=self._privacy.capture or trace.is_scored)
        remove_values(item.message.attributes, added.keys() & span.attributes.keys())
        add_values(item.message.attributes, added)
        del trace.held[span_id]
        self._outcome.changes.sent.append((trace.id, item.message.span_id))
        self._ready.append(item)
        self._bytes += item.message.ByteSize()
        if self._bytes > _BYTES_PER_REQUEST:
            self._pack()

    def look_again(self, traces: Iterable[tuple[bytes, int]], at: float | None) -> None:
        self._outcome.changes.due += [(trace_id, version, at) for trace_id, version in traces]

    def _pack(self) -> None:
        self._outcome.changes.outbox.append(("traces", request_of("traces", self._ready)))
        self._ready, self._bytes = [], 0

    def take(self, *, with_metrics: bool) -> Outcome:
        self._pack()
        outcome, self._outcome = self._outcome, Outcome()
        outcome.changes.outbox += self._services.take(with_metrics=with_metrics)
        outcome.faults.update(faults.counts)
        faults.counts.clear()
        return outcome
