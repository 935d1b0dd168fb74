"""Scores and facts as span attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from spanscore import faults
from spanscore.jsonlike import CUT
from spanscore.score import Facts, Label, Score

Attributes = dict[str, str | int | float | bool]

VERDICT = "spanscore.verdict"


@dataclass(frozen=True)
class Privacy:
    """What may leave the process."""

    capture: bool = False
    redact: Callable[[str], str] | None = None

    def reason(self, score: Score) -> str:
        return str(self.redacted(score.reason if self.capture else score.safe_reason))

    def redacted(self, value: Any) -> Any:
        """JSON data with the hook applied to each string. Where the hook fails, the string is dropped."""
        if self.redact is None:
            return value
        if isinstance(value, dict):
            return {self.redacted(key): self.redacted(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self.redacted(item) for item in value]
        if not isinstance(value, str):
            return value
        try:
            if isinstance(result := self.redact(value), str):
                return result
            raise TypeError
        except Exception as error:
            faults.report("redact", error)
            return CUT


def score_attributes(scores: Iterable[Score], privacy: Privacy) -> Attributes:
    """The most important come first, because a span that is nearly full takes only the first few."""
    results: Attributes = {}
    extras: Attributes = {}
    for score in scores:
        prefix = f"spanscore.{score.name}."
        results[prefix + "label"] = score.label
        if score.score is not None:
            results[prefix + "score"] = score.score
        extras[prefix + "reason"] = privacy.reason(score)
        extras[prefix + "scorer"] = score.scorer
        extras[prefix + "latency_ms"] = score.latency_ms
        if score.label == "fail" and score.cause:
            extras[prefix + "cause"] = privacy.redacted(score.cause)
        extras.update((prefix + key, value) for key, value in score.details)
    return results | extras


def step_attributes(
    scores: Mapping[str, Score], facts: Facts, verdict: Label | None, privacy: Privacy
) -> Attributes:
    first: Attributes = {VERDICT: verdict} if verdict else {}
    named = {f"spanscore.{name}": value for name, value in facts.items()}
    return first | named | score_attributes(scores.values(), privacy)
