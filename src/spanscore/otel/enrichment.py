"""Putting the results of `evaluate()` on the current span."""

from __future__ import annotations

from dataclasses import dataclass

from opentelemetry import context, trace
from opentelemetry._logs import Logger, get_logger

from spanscore import faults
from spanscore.config import load_settings
from spanscore.otel.attributes import Privacy, score_attributes
from spanscore.otel.events import emit_score
from spanscore.otel.limits import room_on
from spanscore.otel.metrics import Metrics
from spanscore.score import Score
from spanscore.sources.adk.live_run import current_frame


@dataclass
class Destination:
    privacy: Privacy
    logger: Logger
    metrics: Metrics


by_auto_enrichment: Destination | None = None
by_instrumentation: Destination | None = None


def enable_auto_enrichment() -> None:
    """From now on, each result of `evaluate()` lands on the current span. `instrument()` implies this."""
    global by_auto_enrichment
    by_auto_enrichment = by_auto_enrichment or Destination(
        Privacy(load_settings().capture_content), get_logger("spanscore"), Metrics(None)
    )


def enrich_current_span(score: Score) -> None:
    destination = by_instrumentation or by_auto_enrichment
    if destination is None:
        return
    with faults.contained("enrichment"):
        span = trace.get_current_span()
        frame, privacy = current_frame(), destination.privacy
        if frame and frame.live.builder.fields.get("is_private"):
            privacy = Privacy(False, privacy.redact)
        attributes = score_attributes([score], privacy)
        present = getattr(span, "attributes", None) or {}
        stale_number = score.score is None and f"spanscore.{score.name}.score" in present
        # An attribute cannot be taken back, so an earlier number keeps its own label and reason.
        if span.is_recording() and not stale_number:
            new = [key for key in attributes if key not in present][: room_on(span)]
            span.set_attributes(
                {key: value for key, value in attributes.items() if key in present or key in new}
            )
        emit_score(destination.logger, score, context.get_current(), privacy, {})
        destination.metrics.count_score(score, {"spanscore.step.kind": "manual"}, context.get_current())
