"""The score views that the `annotate` setting names."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable, Sequence

from opentelemetry.metrics import CallbackOptions, Meter, Observation

from spanscore.otel.attributes import Privacy
from spanscore.record.result import Result
from spanscore.sinks.views.annotation import Annotation, annotations_of
from spanscore.sinks.views.langfuse import Langfuse
from spanscore.sinks.views.mlflow import Mlflow
from spanscore.sinks.views.phoenix import Phoenix
from spanscore.sinks.views.view import View
from spanscore.sinks.views.writer import Writer

VIEWS: dict[str, Callable[[], View]] = {"phoenix": Phoenix, "langfuse": Langfuse, "mlflow": Mlflow}


class ViewSink:
    """Raises `ConfigError` if a backend's variables are missing."""

    def __init__(self, names: Iterable[str], privacy: Privacy) -> None:
        self.writers = [Writer(name, VIEWS[name]()) for name in dict.fromkeys(names)]
        self._privacy = privacy

    def emit(self, result: Result) -> None:
        span = result.step.span
        # A span that the tracer's sampler left out never reaches a backend.
        if self.writers and result.is_final and span and span.flags & 1:
            privacy = self._privacy.of(result)
            self.add(list(annotations_of(result.step, span, result.scores, result.verdict, privacy)))

    def add(self, annotations: Sequence[Annotation]) -> None:
        for writer in self.writers:
            writer.add(annotations)

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        results = [writer.flush(deadline - time.monotonic()) for writer in self.writers]
        return all(results)

    def close(self) -> None:
        for writer in self.writers:
            writer.close()

    def count_in(self, meter: Meter) -> None:
        if self.writers:
            meter.create_observable_counter(
                "spanscore.annotations", [self._observe], "{score}", "Scores for the backends' own views."
            )

    def _observe(self, _: CallbackOptions) -> Iterable[Observation]:
        return [
            Observation(count, {"spanscore.view": writer.name, "spanscore.annotation.outcome": outcome})
            for writer in self.writers
            for outcome, count in writer.counts.items()
        ]
