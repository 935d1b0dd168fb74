"""A user's verdict on an earlier run."""

from __future__ import annotations

import atexit
import os
import re
import time
from functools import cache, partial
from typing import Literal

from opentelemetry import _logs, trace
from opentelemetry.context import Context

from spanscore import faults, instrumentor
from spanscore.config import load_settings
from spanscore.otel.attributes import Attributes, Privacy
from spanscore.otel.events import emit_score
from spanscore.otel.flushing import within
from spanscore.otel.metrics import Metrics
from spanscore.otel.providers import Providers
from spanscore.score import Score
from spanscore.sinks.views.annotation import Annotation
from spanscore.sinks.views.sink import ViewSink
from spanscore.sources import invocations

NAME = "user_feedback"
_MAX_COMMENT_CHARS = 2000
_EXIT_PATIENCE_S = 5.0


def feedback(
    verdict: bool | Literal["pass", "fail"],
    *,
    trace_id: str | int | None = None,
    invocation_id: str | None = None,
    comment: str = "",
) -> None:
    """Attach a user's verdict to an earlier run, which its trace id or ADK's invocation id names.

    It goes out as an evaluation event, as a metric, and to the score views that `annotate` names. It works in
    any process, with or without `instrument()`, and never waits for a backend. `comment` counts as content.
    A wrong argument raises `ValueError`.
    """
    if not isinstance(verdict, bool) and verdict not in ("pass", "fail"):
        raise ValueError(f'A verdict is True, False, "pass" or "fail", not {verdict!r:.40}.')
    if trace_id is None and not invocation_id:
        raise ValueError("Name the run with trace_id or invocation_id.")
    if not isinstance(comment, str) or not isinstance(invocation_id, str | None):
        raise ValueError("comment and invocation_id are text.")
    known = invocations.trace_of(invocation_id or "") if trace_id is None else _in_hex(trace_id)
    is_good, active = verdict in (True, "pass"), instrumentor.active
    default = f"The user found the run {'good' if is_good else 'bad'}."
    score = Score(NAME, float(is_good), reason=comment or default, scorer="user", safe_reason=default)
    outlet = active.outlet() if active else _own_outlet(os.getpid()).outlet()
    with faults.contained("feedback"):
        _send(score, known, invocation_id, *outlet)


def _in_hex(trace_id: str | int) -> str:
    """As OpenTelemetry's API, a backend or MLflow gives it."""
    text = f"{trace_id:032x}" if type(trace_id) is int else re.sub("^(?:0x|tr-)", "", str(trace_id).lower())
    if not re.fullmatch("[0-9a-f]{32}", text) or not int(text, 16):
        raise ValueError(f"A trace id has 32 hex digits, not all of them 0. This is {trace_id!r:.50}.")
    return text


def _send(
    score: Score,
    trace_id: str | None,
    invocation_id: str | None,
    providers: Providers,
    metrics: Metrics,
    privacy: Privacy,
    views: ViewSink,
) -> None:
    if not (providers.get("logs") or providers.get("metrics") or views.writers):
        faults.warn("Feedback has nowhere to go. Set OTEL_EXPORTER_OTLP_ENDPOINT or the setting annotate.")
    # The hook sees the whole comment, so that a cut cannot halve what it looks for.
    reason = privacy.reason(score)[:_MAX_COMMENT_CHARS]
    # An event needs no span id. The span of the request that brought the feedback is not the run's.
    ids = trace.SpanContext(int(trace_id or "0", 16), 0, True, trace.TraceFlags(trace.TraceFlags.SAMPLED))
    context = trace.set_span_in_context(trace.NonRecordingSpan(ids), Context())
    about: Attributes = {invocations.ATTRIBUTE: invocation_id} if invocation_id else {}
    logger = _logs.get_logger("spanscore", logger_provider=providers.get("logs"))
    emit_score(logger, score._with(safe_reason=reason), context, Privacy(), about)
    metrics.count_feedback(score.label)
    place = trace_id or "", None, time.time_ns()
    views.add([Annotation(*place, NAME, score.label, score.score, reason, "HUMAN", invocation_id)])


class _OwnOutlet:
    """For a process that has not called `instrument()`."""

    def __init__(self) -> None:
        settings = load_settings()
        self._privacy, self._providers = Privacy(settings.capture_content), Providers(settings, {})
        self._views = ViewSink(settings.annotate, self._privacy)
        self._providers.prepare(("metrics", "logs"))
        self._metrics = Metrics(self._providers.get("metrics"))
        instrumentor.also_flush.append(self._flush)
        atexit.register(self._flush, _EXIT_PATIENCE_S)

    def outlet(self) -> tuple[Providers, Metrics, Privacy, ViewSink]:
        return self._providers, self._metrics, self._privacy, self._views

    def _flush(self, timeout: float) -> bool:
        deadline = time.monotonic() + timeout
        providers = filter(None, (self._providers.get("logs"), self._providers.get("metrics")))
        flushes = [each.force_flush for each in providers if hasattr(each, "force_flush")]
        is_sent = within(timeout, partial(all, (flush() is not False for flush in flushes)))
        return self._views.flush(deadline - time.monotonic()) and is_sent


@cache
def _own_outlet(process_id: int) -> _OwnOutlet:
    """A forked process has none of its parent's threads, so it gets its own."""
    return _OwnOutlet()
