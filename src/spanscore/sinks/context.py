"""The trace context of a result, by which a metric's exemplar or a log event leads to its span."""

from __future__ import annotations

from opentelemetry import trace
from opentelemetry.context import Context

from spanscore.record.steps import BaseStep


def context_of(step: BaseStep) -> Context:
    """That of the step's span, or else of the nearest one around it."""
    span = next((each.span for each in (step, *step.ancestors()) if each.span), None)
    if span is None:
        return Context()
    ids = trace.SpanContext(
        int(span.trace_id, 16), int(span.span_id, 16), False, trace.TraceFlags(span.flags)
    )
    return trace.set_span_in_context(trace.NonRecordingSpan(ids), Context())
