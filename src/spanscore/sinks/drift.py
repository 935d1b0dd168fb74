"""Watches finished runs for drift, and tells of it with a gauge and a log event."""

from __future__ import annotations

import time
from collections.abc import Iterable

from opentelemetry._logs import SeverityNumber
from opentelemetry.metrics import Observation

from spanscore import faults
from spanscore.config import Settings
from spanscore.drift.baselines import read_baselines
from spanscore.drift.monitor import DriftMonitor
from spanscore.drift.series import Series, observations
from spanscore.otel.attributes import Attributes
from spanscore.record.result import Result
from spanscore.sinks.signals import Signals

_REVIEW_INTERVAL_S = 5.0


class DriftSink:
    """Raises `ConfigError` if the saved baseline cannot be read."""

    def __init__(self, signals: Signals, settings: Settings) -> None:
        self._signals = signals
        saved = read_baselines(settings.drift_baseline) if settings.drift_baseline else {}
        self.monitor = DriftMonitor(
            {series: each.baseline for series, each in saved.items()}, settings.drift_warmup
        )
        self._next_review = 0.0

    def emit(self, result: Result) -> None:
        if result.is_final and result.verdict and not result.shed:
            self.monitor.observe(result.run.run.session, observed_in(result))

    def announce_if_due(self) -> None:
        if time.monotonic() >= self._next_review:
            self._next_review = time.monotonic() + _REVIEW_INTERVAL_S
            self.announce()

    def announce(self) -> None:
        """Log each alarm that was raised or cleared since the last call."""
        with faults.contained("drift"):
            for series, has_drifted, baseline, recent in self.monitor.review():
                levels: Attributes = {
                    "spanscore.drift.active": has_drifted,
                    "spanscore.drift.baseline": baseline,
                    "spanscore.drift.recent": recent,
                }
                self._signals.logger.emit(
                    timestamp=time.time_ns(),
                    event_name="spanscore.drift",
                    severity_number=SeverityNumber.WARN if has_drifted else SeverityNumber.INFO,
                    body=f"{series.name} of {series.agent} has "
                    + ("got worse." if has_drifted else "recovered."),
                    attributes=_labels(series) | levels,
                )

    def alarms(self) -> Iterable[Observation]:
        self.announce()
        return [Observation(int(is_on), _labels(series)) for series, is_on in self.monitor.alarms().items()]


def observed_in(root: Result) -> dict[Series, float]:
    return observations((each.step.agent or each.step.name, each.scores) for each in root.walk())


def _labels(series: Series) -> Attributes:
    return {
        "gen_ai.agent.name": series.agent,
        "gen_ai.evaluation.name": series.name,
        "spanscore.scorer": series.scorer,
    }
