"""Drift in recorded sessions."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate
from statistics import fmean
from typing import Literal, NamedTuple

from spanscore.drift.detector import MIN_BASELINE, Baseline, DriftDetector
from spanscore.drift.series import Series, observations
from spanscore.run import Run


class Point(NamedTuple):
    """One session's mean over its turns."""

    time_ns: int | None
    session_id: str | None
    value: float
    order: int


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


class History:
    def __init__(self) -> None:
        self._points: dict[Series, list[Point]] = {}
        self.sessions = 0

    def add_session(self, runs: Sequence[Run]) -> None:
        values: dict[Series, list[float]] = {}
        for run in runs:
            steps = ((step.agent or step.name, step.scores) for step in run.steps)
            for series, value in observations(steps).items():
                values.setdefault(series, []).append(value)
        for series, own in values.items():
            self._points.setdefault(series, []).append(
                Point(runs[0].root.record.time_ns, runs[0].session_id, fmean(own), self.sessions)
            )
        self.sessions += 1

    def series(self) -> dict[Series, list[Point]]:
        """In order of time, or as read where there are no times."""
        return {
            series: sorted(points, key=lambda point: point.time_ns or 0)
            for series, points in sorted(self._points.items())
        }

    def baselines(self) -> dict[Series, Baseline]:
        return {
            series: Baseline.of([point.value for point in points]) for series, points in self._points.items()
        }


def compare(baselines: dict[Series, Baseline], history: History) -> list[Change]:
    new = history.series()
    versioned = {series[:2] for series in baselines}
    changes = [
        find_change(series, baselines.get(series), points, series[:2] in versioned)
        for series, points in new.items()
    ]
    gone = [series for series in sorted(baselines) if series[:2] not in {each[:2] for each in new}]
    return changes + [
        Change(series, "too little data", baselines[series].mean, baselines[series].size, None, 0)
        for series in gone
    ]


def find_change(
    series: Series, baseline: Baseline | None, points: Sequence[Point], has_other_version: bool = False
) -> Change:
    values = [point.value for point in points]
    if baseline is None:
        return Change(
            series,
            "new scorer version" if has_other_version else "too little data",
            None,
            0,
            fmean(values),
            len(values),
        )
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


def _likeliest_start(values: list[float], mean: float) -> int:
    """Where the tail begins whose shortfall is greatest for its length."""
    shortfalls = list(accumulate(mean - value for value in reversed(values)))
    length = max(range(1, len(values) + 1), key=lambda count: shortfalls[count - 1] / (count + 5) ** 0.5)
    return len(values) - length
