"""Drift in recorded sessions."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Literal, NamedTuple

from spanscore.drift.detector import MIN_BASELINE, Baseline, DriftDetector
from spanscore.drift.rates import Rate
from spanscore.drift.series import Series, observations
from spanscore.drift.suspects import Period, Session, Suspect, suspects
from spanscore.traits import Part, Trait, traits_of


class Point(NamedTuple):
    """One session's mean over its turns."""

    time_ns: int | None
    session_id: str | None
    value: float
    order: int
    traits: frozenset[Trait] = frozenset()

    @property
    def session(self) -> Session:
        return Session(1 - self.value, self.traits, self.session_id)


class Reference(NamedTuple):
    """A good period. A baseline of version 1 has no traits."""

    baseline: Baseline
    traits: Mapping[Trait, Rate]

    @classmethod
    def of(cls, points: Sequence[Point]) -> Reference:
        traits = Period.of(point.session for point in points).traits
        return cls(Baseline.of([point.value for point in points]), traits)


@dataclass(frozen=True)
class Change:
    """On drift, `now` is the mean from `since` on, which is the `position`th session."""

    series: Series
    status: Literal["drift", "steady", "too little data", "new scorer version"]
    before: float | None
    baseline_count: int
    now: float | None
    count: int
    since: Point | None = None
    position: int | None = None
    suspects: Sequence[Suspect] = ()


class History:
    def __init__(self) -> None:
        self._points: dict[Series, list[Point]] = {}
        self._shared: dict[frozenset[Trait], frozenset[Trait]] = {}  # Most sessions have the same traits.
        self.sessions = 0

    def add_session(self, parts: Sequence[Part], name: str | None = None) -> None:
        values: dict[Series, list[float]] = {}
        traits: dict[Series, set[Trait]] = {}
        for run, steps in parts:
            for series, value in observations(
                (step.agent or step.name, step.scores) for step in steps
            ).items():
                values.setdefault(series, []).append(value)
                own = [step for step in steps if (step.agent or step.name) == series.agent]
                # A workflow has no calls of its own.
                own = own if any(step.is_leaf for step in own) else list(steps)
                traits.setdefault(series, set()).update(traits_of(run, own, series.name))
        first = parts[0][0]
        for series, turns in values.items():
            known = self._shared.setdefault(frozenset(traits[series]), frozenset(traits[series]))
            self._points.setdefault(series, []).append(
                Point(
                    first.root.record.time_ns,
                    name or first.session_id or first.trace_id,
                    fmean(turns),
                    self.sessions,
                    known,
                )
            )
        self.sessions += 1

    def series(self) -> dict[Series, list[Point]]:
        """In order of time, or as read where there are no times."""
        return {
            series: sorted(points, key=lambda point: point.time_ns or 0)
            for series, points in sorted(self._points.items())
        }

    def references(self) -> dict[Series, Reference]:
        return {series: Reference.of(points) for series, points in self._points.items()}


def find_changes(references: Mapping[Series, Reference], history: History) -> list[Change]:
    new = history.series()
    versioned = {series[:2] for series in references}
    changes = [
        find_change(series, references.get(series), points, series[:2] in versioned)
        for series, points in new.items()
    ]
    gone = [series for series in sorted(references) if series[:2] not in {each[:2] for each in new}]
    return changes + [
        Change(series, "too little data", old.mean, old.size, None, 0)
        for series in gone
        for old in [references[series].baseline]
    ]


def find_change(
    series: Series, reference: Reference | None, points: Sequence[Point], has_other_version: bool = False
) -> Change:
    values = [point.value for point in points]
    if reference is None:
        status: Literal["new scorer version", "too little data"] = (
            "new scorer version" if has_other_version else "too little data"
        )
        return Change(series, status, None, 0, fmean(values), len(values))
    baseline = reference.baseline
    if baseline.size >= MIN_BASELINE:
        detector = DriftDetector(baseline)
        alarm = next((at for at, value in enumerate(values) if detector.update(value)), None)
        if alarm is not None:
            start = _likeliest_start(values[: alarm + 1], baseline.mean)
            return Change(
                series,
                "drift",
                baseline.mean,
                baseline.size,
                fmean(values[start:]),
                len(values),
                points[start],
                start + 1,
                suspects(_before(reference, points[:start]), [point.session for point in points[start:]]),
            )
    is_enough = min(baseline.size, len(values)) >= MIN_BASELINE
    return Change(
        series,
        "steady" if is_enough else "too little data",
        baseline.mean,
        baseline.size,
        fmean(values),
        len(values),
    )


def _before(reference: Reference, earlier: Sequence[Point]) -> Period:
    """The start of a change is an estimate, so the sessions before it serve only for want of others."""
    size, mean = reference.baseline[:2]
    if not reference.traits and len(earlier) >= 10 * MIN_BASELINE:
        return Period.of(point.session for point in earlier)
    return Period(Rate(size * (1 - mean), size), dict(reference.traits))


def _likeliest_start(values: list[float], mean: float) -> int:
    """Where the tail begins whose shortfall is greatest for its length."""
    shortfalls = list(accumulate(mean - value for value in reversed(values)))
    length = max(range(1, len(values) + 1), key=lambda count: shortfalls[count - 1] / (count + 5) ** 0.5)
    return len(values) - length
