"""Groundedness, loop, instruction-adherence and completion scores on the spans of Google ADK agents."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from spanscore import testing
    from spanscore.drift.detector import DriftDetector
    from spanscore.evaluation import aevaluate, evaluate
    from spanscore.instrumentor import GoogleADKInstrumentor, flush, instrument, uninstrument
    from spanscore.otel.enrichment import enable_auto_enrichment
    from spanscore.run import Run, Step
    from spanscore.score import Score
    from spanscore.scorers.custom import scorer
    from spanscore.scorers.guard import Guard
    from spanscore.user_feedback import feedback

__all__ = [
    "DriftDetector",
    "GoogleADKInstrumentor",
    "Guard",
    "Run",
    "Score",
    "Step",
    "aevaluate",
    "enable_auto_enrichment",
    "evaluate",
    "feedback",
    "flush",
    "instrument",
    "scorer",
    "testing",
    "uninstrument",
]

# Each name is imported on first use, which keeps `import spanscore` quick.
_HOMES = {
    **dict.fromkeys(("GoogleADKInstrumentor", "flush", "instrument", "uninstrument"), "instrumentor"),
    **dict.fromkeys(("aevaluate", "evaluate"), "evaluation"),
    **dict.fromkeys(("Run", "Step"), "run"),
    "DriftDetector": "drift.detector",
    "Guard": "scorers.guard",
    "Score": "score",
    "enable_auto_enrichment": "otel.enrichment",
    "feedback": "user_feedback",
    "scorer": "scorers.custom",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "testing":
            return import_module("spanscore.testing")
        if name not in _HOMES:
            raise AttributeError(f"module 'spanscore' has no attribute {name!r}")
        globals()[name] = value = getattr(import_module(f"spanscore.{_HOMES[name]}"), name)
        return value


def __dir__() -> list[str]:
    return __all__
