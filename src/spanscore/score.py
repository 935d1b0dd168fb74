"""The result of scoring one thing."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from enum import Enum
from typing import Literal

Label = Literal["pass", "fail", "unscored"]
LABELS: tuple[Label, ...] = ("pass", "fail", "unscored")

# What holds of a step whether or not it is scored, such as how a loop ended.
Facts = Mapping[str, str | int | bool]

GROUNDEDNESS = "groundedness"
LOOP_COUNT = "loop_count"
ADHERENCE = "instruction_adherence"
ROUTING = "routing"
COMPLETION = "completion"

PASS_MARK = 0.5
LOCAL = "local/1"
CUSTOM = "custom/"


class Scale(Enum):
    """What a score's number means."""

    RATIO = "ratio"  # From 0 to 1. Higher is better.
    COUNT = "count"  # From 1 up. Lower is better.

    def severity(self, value: float) -> float:
        """From 0 for the best value towards 1 for the worst."""
        return 1 - value if self is Scale.RATIO else 1 - 1 / max(value, 1)


# For a `Score` that a user makes with a name and a number alone.
_SCALES = {LOOP_COUNT: Scale.COUNT}


@dataclass(frozen=True, slots=True)
class Finding:
    """One thing that made a score fail. Findings quote the run, so they count as content.

    `confidence`, from 0 to 1, is how likely it is a real fault. `cause` is no content: it is a sentence
    with no value and no count, which like findings share.
    """

    kind: str
    value: str
    problem: str
    start: int | None = None
    end: int | None = None
    path: str | None = None
    evidence: str | None = None
    cause: str = ""
    confidence: float = 1.0


class Unvouched(str):
    """A `safe_reason` that is only a copy of the reason: nobody has said that it is safe."""

    __slots__ = ()


@dataclass(frozen=True, init=False)
class Score:
    """A named result: `pass` or `fail` with a number, or `unscored` with none.

    Without a label, a score of 0.5 or more passes and `None` is unscored. `reason` may quote the run;
    `safe_reason` says the same without quoting, and is what is exported while capture is off.
    `inherited` marks a score that a step has from a step below it. `cause` groups like failures: by default
    it is that of the first finding.
    """

    name: str
    score: float | None
    label: Label
    reason: str
    latency_ms: float
    findings: tuple[Finding, ...]
    scorer: str
    safe_reason: str
    details: tuple[tuple[str, str | int], ...]
    inherited: bool
    scale: Scale
    cause: str

    def __init__(
        self,
        name: str = "",
        score: float | None = None,
        label: Label | None = None,
        reason: str = "",
        latency_ms: float = 0.0,
        findings: Iterable[Finding] = (),
        *,
        scorer: str = LOCAL,
        safe_reason: str | None = None,
        details: Iterable[tuple[str, str | int]] = (),
        inherited: bool = False,
        scale: Scale | None = None,
        cause: str = "",
    ) -> None:
        if label is None:
            label = "unscored" if score is None else "pass" if score >= PASS_MARK else "fail"
        if label not in LABELS:
            raise ValueError(f"A label is one of {', '.join(LABELS)}, not {label!r}.")
        if (score is None) != (label == "unscored"):
            raise ValueError("A score that passes or fails has a number, and an unscored one has none.")
        if score is not None and not math.isfinite(score):
            raise ValueError(f"A score is a finite number, not {score}.")
        findings = tuple(findings)
        self.__dict__.update(
            name=name,
            score=score,
            label=label,
            reason=reason,
            latency_ms=latency_ms,
            findings=findings,
            scorer=scorer,
            safe_reason=Unvouched(reason) if safe_reason is None else safe_reason,
            details=tuple(details),
            inherited=inherited,
            scale=scale or _SCALES.get(name, Scale.RATIO),
            cause=cause or (getattr(findings[0], "cause", "") if findings else ""),
        )

    def _with(self, **fields: object) -> Score:
        """`dataclasses.replace`, several times quicker, for fields that need no checking."""
        copy = object.__new__(Score)
        copy.__dict__.update(self.__dict__, **fields)
        return copy

    @property
    def passed(self) -> bool | None:
        """True or False, and None when unscored."""
        return None if self.label == "unscored" else self.label == "pass"

    def __bool__(self) -> bool:
        """Only a pass is true, so that `assert evaluate(...)` cannot succeed on a failure."""
        return self.label == "pass"


def unscored(name: str, reason: str) -> Score:
    return Score(name, reason=reason)


def faulted(name: str, reason: str, error_type: str) -> Score:
    """The result of a scorer that raised or gave no answer in time."""
    return Score(name, reason=reason, details=[("error_type", error_type)])


def is_fault(score: Score) -> bool:
    return score.score is None and any(key == "error_type" for key, _ in score.details)


def badness(score: Score) -> tuple[int, float]:
    """Sort key under which the worst of several scores of one name is the greatest."""
    if score.score is None:
        return 0, 0.0
    return 2 if score.label == "fail" else 1, score.scale.severity(score.score)


def verdict_of(scores: Iterable[Score], *, cut_short: bool = False) -> Label:
    labels = {score.label for score in scores}
    if "fail" in labels:
        return "fail"
    return "pass" if "pass" in labels and not cut_short else "unscored"


def quote(value: object, limit: int = 60) -> str:
    """A value from the run, on one line and short enough for a reason.

    Cut a value nowhere else. Before a reason is redacted, a cut quote is made whole from the findings.
    """
    text = " ".join(str(value)[: limit * 4].split())
    return f'"{text}"' if len(text) <= limit else f'"{text[: limit - 1]}…"'


def brief(text: str, limit: int) -> str:
    """The text, or a quote of its start if it is long."""
    return text if len(text) <= limit else quote(text, limit)
