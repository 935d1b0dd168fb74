"""Scores and facts as span attributes."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

from spanscore import faults
from spanscore.jsonlike import CUT, leaves
from spanscore.record.result import Result
from spanscore.record.steps import BaseStep, Container
from spanscore.score import Facts, Label, Score, quote

Attributes = dict[str, str | int | float | bool]

VERDICT = "spanscore.verdict"


_CUT_END = '…"'
_MAX_SECRET_CHARS = 200


@dataclass(frozen=True)
class Privacy:
    """What may leave the process. `result` is the one whose reasons are to be redacted, if there is one."""

    capture: bool = False
    redact: Callable[[str], str] | None = None
    result: Result | None = None

    def of(self, result: Result) -> Privacy:
        if self.capture and (self.redact or result.run.is_private):
            return Privacy(not result.run.is_private, self.redact, result)
        return self

    def reason(self, score: Score) -> str:
        if not (self.capture and self.redact):
            return str(self.redacted(score.reason if self.capture else score.safe_reason))
        return str(self.redacted(self._with_whole_quotes(score)))

    def _with_whole_quotes(self, score: Score) -> str:
        """A quote may be cut, or be a piece of something longer, so the hook is shown the whole first."""
        reason, finding = score.reason, next(iter(score.findings), None)
        texts = filter(None, (getattr(finding, name, None) for name in ("value", "evidence", "problem")))
        wholes = [" ".join(str(text).split()) for text in texts]
        if wholes and self.redacted(wholes[0]) == wholes[0] and self._is_removed_in_place(wholes[0]):
            reason = reason.replace(quote(wholes[0]), '"…"')
        *cut, rest = reason.split(_CUT_END)
        return "".join(self._completed(piece, wholes) for piece in cut) + rest

    def _completed(self, piece: str, wholes: Sequence[str]) -> str:
        """`piece` ends inside a cut quote. If the rest of that quote is not known, all of it is dropped."""
        starts = [at for at, mark in enumerate(piece) if mark == '"']
        for at, whole in product(starts, wholes):
            if piece[at + 1 :] and whole.startswith(piece[at + 1 :]):
                return piece[:at] + quote(self.redacted(whole), len(piece) - at)
        return piece[: starts[0] if starts else 0] + '"…"'

    def _is_removed_in_place(self, value: str) -> bool:
        steps = (each.step for each in self.result.walk()) if self.result else ()
        written = (leaves([getattr(step, "text", ""), getattr(step, "args", {})]) for step in steps)
        texts = (text for each in written for _, text in each if isinstance(text, str) and value in text)
        return any(self.redacted(text).count(value) < text.count(value) for text in texts)

    def redacted(self, value: Any) -> Any:
        """JSON data with the hook applied to each string. Where the hook fails, the string is dropped."""
        if self.redact is None:
            return value
        if isinstance(value, Mapping):
            return {self.redacted(key): self.redacted(item) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [self.redacted(item) for item in value]
        if not isinstance(value, str):
            return value
        try:
            if isinstance(result := self.redact(value), str):
                # A cut may have halved what the hook looks for.
                is_cut = value.endswith(CUT) and len(value) > 10 * _MAX_SECRET_CHARS
                return result[: -len(CUT) - _MAX_SECRET_CHARS] + CUT if is_cut else result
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


def guard_error(step: BaseStep) -> str | None:
    """The status message of a span whose step the guard stopped."""
    if step.guard_action != "blocked":
        return None
    return step.halt if isinstance(step, Container) else f"Refused by the guard's {step.guard_rule} rule."
