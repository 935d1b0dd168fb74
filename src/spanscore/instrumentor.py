"""Switching spanscore on and off."""

from __future__ import annotations

import atexit
import os
import threading
import time
from collections.abc import Callable, Collection, Iterable
from typing import TYPE_CHECKING, Any

from opentelemetry.instrumentation.instrumentor import BaseInstrumentor

from spanscore import faults
from spanscore.config import ConfigError, Settings, load_settings
from spanscore.engine.scoring import Scoring
from spanscore.models import load_model
from spanscore.otel.attributes import Privacy
from spanscore.otel.providers import Providers
from spanscore.otel.telemetry import Telemetry
from spanscore.scorers.adherence.checks import validate_checks
from spanscore.scorers.adherence.rulebook import check_stated_rules
from spanscore.scorers.custom import CustomScorer
from spanscore.scorers.guard import Guard
from spanscore.scorers.routing import ExpectedRoute

if TYPE_CHECKING:
    from opentelemetry._logs import LoggerProvider
    from opentelemetry.metrics import MeterProvider
    from opentelemetry.trace import TracerProvider

    from spanscore.installation import Installation

active: Installation | None = None
also_flush: list[Callable[[float], bool]] = []
_lock = threading.RLock()


def instrument(
    *,
    service_name: str | None = None,
    tracer_provider: TracerProvider | None = None,
    meter_provider: MeterProvider | None = None,
    logger_provider: LoggerProvider | None = None,
    sample_rate: float | None = None,
    capture_content: bool | None = None,
    model: Any = None,
    scorers: Iterable[CustomScorer] = (),
    guard: Guard | None = None,
    config: str | os.PathLike[str] | None = None,
    redact: Callable[[str], str] | None = None,
    expected_route: ExpectedRoute | None = None,
    **settings: Any,
) -> None:
    """Score every ADK run from now on. A second call changes nothing until `uninstrument()`.

    An argument left out comes from the environment, then from `spanscore.toml`. Any other setting of that
    file can be given by name. A wrong one raises `ValueError`.

    Args:
        service_name: The name for a provider that spanscore makes.
        sample_rate: The share of sessions to score, 1.0 by default.
        capture_content: Put messages and results on spans, for replay. Off by default.
        model: "local" (the default), "nli", or a judge: a model name that ADK resolves, or a `BaseLlm`.
        scorers: Custom scorers to run besides the built-in ones.
        redact: Applied to every string of content before it is exported.
        expected_route: Given a step that routes and its run, returns where it should have gone, or None.
    """
    global active
    loaded = load_settings(
        config,
        service_name=service_name,
        sample_rate=sample_rate,
        capture_content=capture_content,
        model=model if isinstance(model, str) else None,
        **settings,
    )
    check_stated_rules(loaded)
    if loaded.record_only:
        loaded = _for_recording(loaded, bool(scorers or expected_route))
    for given, kind in ((tracer_provider, "tracer"), (meter_provider, "meter"), (logger_provider, "logger")):
        if given is not None and (isinstance(given, type) or not hasattr(given, f"get_{kind}")):
            raise ConfigError(
                f"{kind}_provider is an OpenTelemetry {kind.title()}Provider, not {type(given).__name__}."
            )
    custom = tuple(scorers) if isinstance(scorers, Iterable) else None
    if custom is None or not all(isinstance(each, CustomScorer) for each in custom):
        raise ConfigError('scorers is a list of functions decorated with @spanscore.scorer("name").')
    if guard is not None and not isinstance(guard, Guard):
        raise ConfigError(f"guard is a spanscore.Guard, not {type(guard).__name__}.")
    validate_checks(loaded, guard.checks if guard else ())
    for name, function in (("redact", redact), ("expected_route", expected_route)):
        if function is not None and not callable(function):
            raise ConfigError(f"{name} is a function, not {type(function).__name__}.")
    with _lock:
        if active is not None:
            if loaded != active.settings or custom or guard or redact or expected_route:
                faults.warn(
                    "spanscore is already on, so these settings are ignored. Call uninstrument() first."
                )
            return
        from spanscore.installation import Installation  # It imports all of ADK.

        providers = Providers(
            loaded, {"traces": tracer_provider, "metrics": meter_provider, "logs": logger_provider}
        )
        telemetry = Telemetry(loaded, Privacy(loaded.capture_content, redact), providers)
        arguments = {
            "service_name": service_name,
            "tracer_provider": tracer_provider,
            "meter_provider": meter_provider,
            "logger_provider": logger_provider,
            "sample_rate": sample_rate,
            "capture_content": capture_content,
            "config": config,
            "scorers": custom,
            "guard": guard,
            "redact": redact,
            "expected_route": expected_route,
            "model": model,
            **settings,
        }
        if loaded.record_only:
            scoring = Scoring(loaded, is_off=True)
        else:
            scoring = Scoring(loaded, custom, expected_route, load_model(model or loaded.model, loaded))
        active = Installation(scoring, telemetry, guard, arguments)
        atexit.register(uninstrument)


def _for_recording(settings: Settings, has_own_scoring: bool) -> Settings:
    if has_own_scoring:
        raise ConfigError(
            "With record_only nothing is scored here. Give scorers and expected_route to `spanscore serve`, "
            "with --scorer and --expected-route."
        )
    if "capture_content" in settings.model_fields_set and not settings.capture_content:
        raise ConfigError("record_only sends content to the gateway, but capture_content is set to false.")
    return settings.model_copy(update={"capture_content": True})


def uninstrument() -> None:
    """Send what is held, and leave ADK and OpenTelemetry as they were."""
    global active
    with _lock:
        installation, active = active, None
        if installation is not None:
            atexit.unregister(uninstrument)
            installation.remove()


def flush(timeout: float = 5.0) -> bool:
    """Wait at most `timeout` seconds. True when every held span was forwarded and exported in that time."""
    installation, deadline = active, time.monotonic() + timeout
    flushes = [installation.flush, *also_flush] if installation else also_flush
    results = [each(deadline - time.monotonic()) for each in flushes]
    return all(results)


def _after_fork() -> None:
    global _lock
    _lock = threading.RLock()
    if active is not None:
        active.after_fork()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


class GoogleADKInstrumentor(BaseInstrumentor):  # type: ignore[misc]
    """`instrument()` as an OpenTelemetry instrumentor, which `opentelemetry-instrument` finds on its own."""

    @property
    def _is_instrumented_by_opentelemetry(self) -> bool:
        return active is not None

    @_is_instrumented_by_opentelemetry.setter
    def _is_instrumented_by_opentelemetry(self, _: bool) -> None:
        """The functions and this class share one switch, so the base class's own is not used."""

    def instrumentation_dependencies(self) -> Collection[str]:
        return ("google-adk >= 1.40",)

    def _instrument(self, **kwargs: Any) -> None:
        instrument(**kwargs)

    def _uninstrument(self, **kwargs: Any) -> None:
        uninstrument()
