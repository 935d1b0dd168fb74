"""Writes to one backend from a thread of its own. Nobody who adds an annotation waits for the backend."""

from __future__ import annotations

import heapq
import threading
import time
from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

import requests
from opentelemetry.instrumentation.utils import suppress_instrumentation

from spanscore import faults
from spanscore.sinks.views.annotation import Annotation
from spanscore.sinks.views.view import Outcome, View

MAX_WAITING = 20_000
GIVE_UP_S = 600.0
_FIRST_DELAY_S = 1.0  # Gathers a batch, and gives the spans a start.
_MAX_DELAY_S = 30.0
_HURRIED_DELAY_S = 0.25


class _Waiting(NamedTuple):
    due: float
    added: float
    id: str


class Writer:
    def __init__(self, name: str, view: View) -> None:
        self.name, self._view = name, view
        self.counts = Counter(written=0, dropped=0)
        self.reset()

    def reset(self) -> None:
        """Start with no work and no thread, as after a fork."""
        self._latest: dict[str, Annotation] = {}
        self._schedule: list[_Waiting] = []
        self._changed = threading.Condition()
        self._has_thread = self._is_closed = self._is_writing = False
        self._outages = 0
        self._down_until = 0.0

    def add(self, annotations: Iterable[Annotation]) -> None:
        now, by_id = time.monotonic(), {each.id: each for each in annotations}
        with self._changed:
            for key, annotation in by_id.items():
                if self._is_closed or len(self._latest) >= MAX_WAITING:
                    self._drop(1, "too many are waiting")
                else:
                    self._put(_Waiting(now + _FIRST_DELAY_S, now, key), annotation)
            if by_id and not self._has_thread:
                self._has_thread = True
                threading.Thread(target=self._work, name=f"spanscore-{self.name}", daemon=True).start()
            elif len(self._schedule) <= len(by_id):
                self._changed.notify_all()

    @property
    def is_crowded(self) -> bool:
        return len(self._latest) > MAX_WAITING // 2

    def flush(self, patience: float, *, while_it_moves: bool = False) -> bool:
        """Whether all was written. A backend that is down ends the wait at once."""
        deadline, outages, written = time.monotonic() + patience, self._outages, self.counts["written"]
        with self._changed:
            self._down_until = 0.0
            while self._is_busy and self._outages == outages and (now := time.monotonic()) < deadline:
                self._schedule = sorted(each._replace(due=now) for each in self._schedule)
                self._changed.notify_all()
                self._changed.wait_for(lambda: not self._is_busy, min(_HURRIED_DELAY_S, deadline - now))
                if while_it_moves and written != self.counts["written"]:
                    deadline, written = time.monotonic() + patience, self.counts["written"]
            return not self._is_busy

    def close(self) -> None:
        with self._changed:
            self._drop(len(self._latest), "they were not taken before the end")
            self._is_closed, self._latest, self._schedule = True, {}, []
            self._changed.notify_all()

    @property
    def _is_busy(self) -> bool:
        return bool(self._schedule) or self._is_writing

    def _put(self, waiting: _Waiting, annotation: Annotation) -> None:
        if waiting.id not in self._latest:
            heapq.heappush(self._schedule, waiting)
        self._latest[waiting.id] = annotation

    def _work(self) -> None:
        while batch := self._next_batch():
            annotations, is_down = list(batch), False
            try:
                with suppress_instrumentation():
                    outcome = self._view.deliver(annotations)
            except requests.RequestException as error:
                # The error's own text has the URL, which may hold a secret.
                cause = type(error).__name__ if error.response is None else error.response.status_code
                faults.warn(f"Cannot write scores to {self.name} ({cause}). They are tried again.")
                outcome, is_down = Outcome(early=annotations), True
            except Exception as error:
                faults.report("sink", error)
                outcome = Outcome(refused=len(batch))
            self._settle(batch, outcome, is_down)

    def _next_batch(self) -> dict[Annotation, _Waiting]:
        with self._changed:
            while not self._is_closed:
                due = max(self._schedule[0].due, self._down_until) if self._schedule else None
                if due is None or due > time.monotonic():
                    self._changed.wait(due and due - time.monotonic())
                    continue
                batch: dict[Annotation, _Waiting] = {}
                while (
                    self._schedule
                    and self._schedule[0].due <= time.monotonic() + _FIRST_DELAY_S
                    and len(batch) < self._view.batch_size
                ):
                    waiting = heapq.heappop(self._schedule)
                    batch[self._latest.pop(waiting.id)] = waiting
                self._is_writing = True
                return batch
        return {}

    def _settle(self, batch: dict[Annotation, _Waiting], outcome: Outcome, is_down: bool) -> None:
        now = time.monotonic()
        with self._changed:
            self.counts["written"] += len(batch) - len(outcome.early) - outcome.refused
            self._drop(outcome.refused, "it refused them")
            for annotation in outcome.early:
                waiting = batch[annotation]
                if self._is_closed or now - waiting.added > GIVE_UP_S:
                    self._drop(1, "it was down or lacked their spans for too long")
                elif waiting.id not in self._latest:
                    delay = min(max(now - waiting.added, 2 * _FIRST_DELAY_S), _MAX_DELAY_S)
                    self._put(waiting._replace(due=now + delay), annotation)
            if is_down:
                self._outages, self._down_until = self._outages + 1, now + 5 * _FIRST_DELAY_S
            self._is_writing = False
            self._changed.notify_all()

    def _drop(self, count: int, cause: str) -> None:
        if count:
            self.counts["dropped"] += count
            faults.warn(f"Scores for {self.name} were dropped: {cause}.")
