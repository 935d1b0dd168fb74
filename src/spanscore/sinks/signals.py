"""What the sinks for metrics, log events and drift write to."""

from __future__ import annotations

from typing import Protocol

from opentelemetry._logs import Logger

from spanscore.otel.attributes import Privacy
from spanscore.otel.metrics import Metrics


class Signals(Protocol):
    privacy: Privacy
    metrics: Metrics
    logger: Logger
    has_metrics: bool
    has_logs: bool
