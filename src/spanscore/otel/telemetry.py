"""The OpenTelemetry side of one `instrument()` call."""

from __future__ import annotations

import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from opentelemetry import _logs
from opentelemetry.metrics import CallbackOptions, Observation
from opentelemetry.sdk.trace import ReadableSpan

from spanscore import faults
from spanscore.config import Settings
from spanscore.otel import enrichment
from spanscore.otel.attributes import Privacy
from spanscore.otel.exporters import SIGNALS
from spanscore.otel.flushing import ExportWatch, within
from spanscore.otel.hold import Hold
from spanscore.otel.metrics import Metrics
from spanscore.otel.providers import Providers
from spanscore.otel.redaction import clean_log_record, cleaned_span, needs_cleaning
from spanscore.patches import Patches

_MIN_EXPORT_S = 10


class Telemetry:
    def __init__(self, settings: Settings, privacy: Privacy, providers: Providers) -> None:
        self.privacy = privacy
        self.providers = providers
        self.hold = Hold(settings.max_held_spans)
        self._seconds = settings.hold_seconds
        self._watch = ExportWatch()
        self._is_prepared = self._is_stopped = False
        self.has_metrics = self.has_logs = False
        self._bind()

    def install(self, patches: Patches) -> None:
        """A processor cannot change a span, so spans are taken just before the processors get them."""
        for processor in ("SynchronousMultiSpanProcessor", "ConcurrentMultiSpanProcessor"):
            for method, wrapper in (
                ("on_end", self._on_end),
                ("force_flush", self._force_flush),
                ("shutdown", self._shutdown),
            ):
                patches.wrap("opentelemetry.sdk.trace", f"{processor}.{method}", wrapper)
        for kind in ("Synchronous", "Concurrent") if self.privacy.redact else ():
            patches.wrap(
                "opentelemetry.sdk._logs._internal", f"{kind}MultiLogRecordProcessor.on_emit", self._on_emit
            )
        enrichment.by_instrumentation = enrichment.Destination(self.privacy, self.logger, self.metrics)

    def prepare(self) -> bool:
        """Called before each run. True the first time."""
        self.providers.prepare()
        self._watch.watch(self.providers.get("traces"))
        self.has_metrics = self.has_metrics or self.providers.get("metrics") is not None
        self.has_logs = self.has_logs or self.providers.get("logs") is not None
        if self._is_prepared:
            return False
        self._is_prepared = True
        self._bind()
        self.metrics.count_shed("queue_full", 0)
        self.metrics.meter.create_observable_counter(
            "spanscore.errors",
            [self._observe_faults],
            "{error}",
            "Faults in spanscore, its exports and custom scorers.",
        )
        enrichment.by_instrumentation = enrichment.Destination(self.privacy, self.logger, self.metrics)
        return True

    def flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout

        def export() -> bool:
            providers = filter(None, map(self.providers.get, SIGNALS))
            flushes = [provider.force_flush for provider in providers if hasattr(provider, "force_flush")]
            # A meter provider raises when its time is up, so it is `within` that keeps the deadline.
            results = [flush(int(max(timeout, _MIN_EXPORT_S) * 1000)) for flush in flushes]
            return False not in results

        forwarded = self.hold.wait_until_empty(timeout)
        return within(deadline - time.monotonic(), export) and self._watch.all_went_out() and forwarded

    def stop(self, timeout: float) -> None:
        self._is_stopped = True
        enrichment.by_instrumentation = None
        self.hold.expire(everything=True)
        self._watch.stop()
        self.providers.disconnect()
        within(timeout, self.providers.shut_down_own)

    def _bind(self) -> None:
        self.metrics = Metrics(self.providers.get("metrics"))
        self.logger = _logs.get_logger("spanscore", logger_provider=self.providers.get("logs"))

    def _observe_faults(self, _: CallbackOptions) -> Iterable[Observation]:
        counts = {} if self._is_stopped else {"scoring": 0} | dict(faults.counts)
        return [Observation(count, {"spanscore.error.place": place}) for place, count in counts.items()]

    def _on_end(
        self, wrapped: Callable[..., None], _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        span = args[0] if args else kwargs["span"]
        forward = partial(self._forward_cleaned, wrapped) if needs_cleaning(span, self.privacy) else wrapped
        if not self.hold.on_end(span, forward):
            forward(span)

    def _forward_cleaned(self, forward: Callable[..., None], span: ReadableSpan) -> None:
        """A span that could not be cleaned is not sent."""
        with faults.contained("redact") as block:
            span = cleaned_span(span, self.privacy)
        if not block.error:
            forward(span)

    def _on_emit(
        self, wrapped: Callable[..., None], _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        with faults.contained("redact") as block:
            clean_log_record((args[0] if args else kwargs["log_record"]).log_record, self.privacy)
        if not block.error:
            wrapped(*args, **kwargs)

    def _force_flush(
        self, wrapped: Callable[..., bool], _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> bool:
        millis = (args[0] if args else kwargs.get("timeout_millis")) or 30_000
        forwarded = self.hold.wait_until_empty(min(millis / 1000, self._seconds + 1), only_due=True)
        return wrapped(*args, **kwargs) and forwarded

    def _shutdown(
        self, wrapped: Callable[..., None], _: Any, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> None:
        self.hold.wait_until_empty(self._seconds + 1, only_due=True)
        self.hold.expire(everything=True)
        wrapped(*args, **kwargs)
