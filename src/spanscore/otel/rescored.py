"""Spans from files with new scores on them, ready for an exporter."""

from __future__ import annotations

import secrets
import time
from typing import Any

from msgspec.structs import replace
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, SpanKind, Status, StatusCode, TraceFlags

from spanscore.config import Settings
from spanscore.otel.attributes import Attributes, Privacy, step_attributes
from spanscore.record import codec
from spanscore.record.steps import SpanRef
from spanscore.run import Run, Step
from spanscore.sources.otlp.span import Span

_OPERATIONS = {
    "workflow": "invoke_workflow",
    "agent": "invoke_agent",
    "node": "invoke_node",
    "llm": "generate_content",
    "tool": "execute_tool",
}
_MAX_ATTRIBUTES = 128


def privacy_for(spans: list[Span], settings: Settings) -> Privacy:
    """Reasons may quote a run whose spans carry its recording anyway."""
    return Privacy(settings.capture_content or any(codec.ATTRIBUTE in span.attributes for span in spans))


def with_scores(spans: list[Span], runs: list[Run], privacy: Privacy) -> list[Span]:
    """Every span that was read. Runs that were not read from spans get new ones."""
    if not spans:
        return [span for run in runs for span in _new_spans(run, privacy)]
    scored = {
        step.record.span[:2]: _attributes(step, run, privacy)
        for run in runs
        if not run.was_scored_live
        for step in run.steps
        if step.record.span
    }
    for span in spans:
        if added := scored.get((span.trace_id, span.span_id)):
            # The old values of these scores go, so that no number is left beside a new label.
            renewed = tuple(key.removesuffix("label") for key in added if key.endswith(".label"))
            kept = {
                key: value
                for key, value in span.attributes.items()
                if not key.startswith((*renewed, "spanscore.first_failure"))
            }
            span.attributes = kept | dict(list(added.items())[: max(_MAX_ATTRIBUTES - len(kept), 0)])
    return spans


def _attributes(step: Step, run: Run, privacy: Privacy) -> Attributes:
    return step_attributes(step.scores, step.facts, None if step.parent else run.verdict, privacy)


def _new_spans(run: Run, privacy: Privacy) -> list[Span]:
    trace_id, ids = secrets.token_hex(16), {step: secrets.token_hex(8) for step in run.steps}
    origin = run.root.record.time_ns or time.time_ns()
    spans = []
    for step in run.steps:
        about = {
            "gen_ai.conversation.id": run.session_id,
            "gen_ai.agent.name": step.agent,
            "gen_ai.tool.call.id": getattr(step.record, "call_id", None),
        }
        attributes = {key: value for key, value in about.items() if value} | _attributes(step, run, privacy)
        name = f"{_OPERATIONS[step.kind]} {step.record.safe_name}"
        start, end = origin + step.record.started * 1000, origin + step.record.finished * 1000
        span = Span(
            trace_id, ids[step], ids[step.parent] if step.parent else None, name, start, end, attributes
        )
        span.resource, span.scope = {"service.name": "spanscore"}, ("spanscore", "")
        spans.append(span)
        step.record = replace(step.record, span=SpanRef(trace_id, ids[step], name), time_ns=start)
    return spans


def linked_to(original: Run, spans: list[ReadableSpan]) -> list[ReadableSpan]:
    """A replay's spans, the outermost with a link to the run that it repeats."""
    span_id = next((step.record.span.span_id for step in original.steps if step.record.span), None)
    for span in spans:
        if span.parent is None and original.trace_id and span_id:
            span._links = [
                *span.links,
                Link(span_context(original.trace_id, span_id), {"spanscore.link": "replay_of"}),
            ]
    return spans


def span_context(trace_id: str, span_id: str) -> SpanContext:
    return SpanContext(int(trace_id, 16), int(span_id, 16), False, TraceFlags(TraceFlags.SAMPLED))


def readable(span: Span) -> ReadableSpan:
    return ReadableSpan(
        span.name,
        span_context(span.trace_id, span.span_id),
        span_context(span.trace_id, span.parent_id) if span.parent_id else None,
        Resource(_set(span.resource)),
        _set(span.attributes),
        [Event(name, _set(attributes), time_ns) for name, time_ns, attributes in span.events],
        [
            Link(span_context(trace_id, span_id), _set(attributes))
            for trace_id, span_id, attributes in span.links
        ],
        SpanKind(span.kind - 1),
        status=Status(
            StatusCode(span.status), span.status_message if span.status == StatusCode.ERROR.value else None
        ),
        start_time=span.start_ns,
        end_time=span.end_ns,
        instrumentation_scope=InstrumentationScope(*span.scope),
    )


def _set(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in attributes.items() if value is not None}
