"""Totals over any number of runs, in constant memory."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from spanscore.causes import step_title
from spanscore.run import Run, Step
from spanscore.score import Scale, Score


class Failure(NamedTuple):
    badness: float
    session_id: str | None
    step: str
    name: str
    score: float
    reason: str
    scale: Scale


@dataclass
class Tally:
    scale: Scale
    labels: Counter[str] = field(default_factory=Counter)
    total: float = 0.0

    @property
    def scored(self) -> int:
        return self.labels["pass"] + self.labels["fail"]

    @property
    def mean(self) -> float | None:
        return self.total / self.scored if self.scored else None


@dataclass
class Summary:
    """Each score counts once, on the step where it arose."""

    keep_worst: int = 10
    sessions: int = 0
    verdicts: Counter[str] = field(default_factory=Counter)
    scores: dict[str, Tally] = field(default_factory=dict)
    routes: Counter[tuple[str, str]] = field(default_factory=Counter)  # Expected, chosen.
    unscorable: Counter[str] = field(default_factory=Counter)
    worst: list[Failure] = field(default_factory=list)
    scored_live: int = 0
    changed_verdicts: int = 0

    def add_session(self, runs: Sequence[Run]) -> None:
        self.sessions += bool(runs)
        for run in runs:
            self.verdicts[run.verdict or "unscored"] += 1
            self.scored_live += run.was_scored_live
            self.changed_verdicts += run.recorded_verdict not in (None, "unscored", run.verdict)
            if run.unscorable:
                self.unscorable[run.unscorable] += 1
            for step in run.steps:
                for score in step.scores.values():
                    if not score.inherited:
                        self._add(score, step, run)

    def _add(self, score: Score, step: Step, run: Run) -> None:
        tally = self.scores.setdefault(score.name, Tally(score.scale))
        tally.labels[score.label] += 1
        tally.total += score.score or 0
        if (details := dict(score.details)).keys() >= {"expected", "target"}:
            self.routes[str(details["expected"]), str(details["target"])] += 1
        if score.label == "fail" and score.score is not None:
            badness = score.scale.severity(score.score)
            self._keep(
                [
                    Failure(
                        badness,
                        run.session_id,
                        step_title(step),
                        score.name,
                        score.score,
                        score.reason,
                        score.scale,
                    )
                ]
            )

    def merge(self, other: Summary) -> None:
        self.sessions += other.sessions
        self.scored_live += other.scored_live
        self.changed_verdicts += other.changed_verdicts
        self.verdicts += other.verdicts
        self.routes += other.routes
        self.unscorable += other.unscorable
        for name, theirs in other.scores.items():
            tally = self.scores.setdefault(name, Tally(theirs.scale))
            tally.labels += theirs.labels
            tally.total += theirs.total
        self._keep(other.worst)

    def _keep(self, failures: list[Failure]) -> None:
        self.worst = sorted([*self.worst, *failures], key=lambda failure: -failure.badness)[: self.keep_worst]

    @property
    def routing_accuracy(self) -> float | None:
        right = sum(count for (expected, chosen), count in self.routes.items() if expected == chosen)
        return right / self.routes.total() if self.routes else None

    def as_json(self) -> dict[str, Any]:
        confusion = [
            {"expected": expected, "chosen": chosen, "count": count}
            for (expected, chosen), count in sorted(self.routes.items())
        ]
        return {
            "runs": dict(self.verdicts),
            "scores": {name: {**tally.labels, "mean": tally.mean} for name, tally in self.scores.items()},
            "routing": {"accuracy": self.routing_accuracy, "confusion": confusion},
        }
