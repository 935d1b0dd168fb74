"""Drift in production: a detector for each agent and score."""

from __future__ import annotations

import threading
from collections import OrderedDict
from collections.abc import Hashable
from dataclasses import dataclass, field
from statistics import fmean
from typing import NamedTuple

from spanscore.drift.detector import Baseline, DriftDetector
from spanscore.drift.series import Series

_OPEN_SESSIONS = 300
_CLOSED_SESSIONS = 20_000
_MAX_SERIES = 300


class Transition(NamedTuple):
    series: Series
    has_drifted: bool
    baseline: float
    recent: float


@dataclass
class _Watch:
    """A session counts once, as the mean of its turns. The latest sessions stay open to further turns."""

    baseline: Baseline | None = None
    detector: DriftDetector | None = None
    open: OrderedDict[int, tuple[float, int]] = field(default_factory=OrderedDict)
    has_news: bool = False
    has_drifted: bool = False


class DriftMonitor:
    def __init__(self, saved: dict[Series, Baseline], warm_up: int) -> None:
        self._saved = saved
        self._warm_up = warm_up
        self._watches: dict[Series, _Watch] = {}
        self._closed: OrderedDict[int, None] = OrderedDict()
        self.lock = threading.Lock()

    def observe(self, session: Hashable, values: dict[Series, float]) -> None:
        """`values` are the `observations` of one run."""
        with self.lock:
            for series, value in values.items():
                if series not in self._watches and len(self._watches) < _MAX_SERIES:
                    baseline = self._saved.get(series)
                    self._watches[series] = _Watch(baseline, DriftDetector(baseline) if baseline else None)
                if watch := self._watches.get(series):
                    self._add(watch, hash((series, session)), value)

    def _add(self, watch: _Watch, key: int, value: float) -> None:
        if key in self._closed:
            return
        total, turns = watch.open.get(key, (0.0, 0))
        watch.open[key], watch.has_news = (total + value, turns + 1), True
        if watch.detector is None and len(watch.open) >= self._warm_up:
            watch.baseline = Baseline.of([self._close_oldest(watch) for _ in range(len(watch.open))])
            watch.detector = DriftDetector(watch.baseline)
        elif watch.detector is not None and len(watch.open) > _OPEN_SESSIONS:
            watch.detector.update(self._close_oldest(watch))

    def _close_oldest(self, watch: _Watch) -> float:
        key, (total, turns) = watch.open.popitem(last=False)
        self._closed[key] = None
        if len(self._closed) > _CLOSED_SESSIONS:
            self._closed.popitem(last=False)
        return total / turns

    def review(self) -> list[Transition]:
        """The alarms that were raised or cleared since this was last asked."""
        transitions = []
        with self.lock:
            for series, watch in self._watches.items():
                if watch.has_news and watch.detector and watch.baseline and watch.open:
                    values, watch.has_news = [total / turns for total, turns in watch.open.values()], False
                    if watch.detector._after(values) != watch.has_drifted:
                        watch.has_drifted = not watch.has_drifted
                        transitions.append(
                            Transition(series, watch.has_drifted, watch.baseline.mean, fmean(values[-50:]))
                        )
        return transitions

    def alarms(self) -> dict[Series, bool]:
        with self.lock:
            return {series: watch.has_drifted for series, watch in self._watches.items()}
