"""Runs a user's function away from the engine's threads, so that a slow one holds up nothing else."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

_MAX_THREADS = 4


class SerialExecutor:
    """Runs jobs one at a time and in order. Unlike a thread pool, it can leave a job behind that hangs."""

    def __init__(self) -> None:
        self._jobs: deque[tuple[Callable[[], Any], Future[Any]]] = deque()
        self._lock = threading.Lock()
        self._worker: threading.Thread | None = None
        self._running: Future[Any] | None = None
        self._threads = 0
        self.last_seconds = 0.0  # How long the last job took.

    @property
    def is_stuck(self) -> bool:
        """Whether so many jobs hang that no other can start."""
        return self._worker is None and self._threads >= _MAX_THREADS

    def submit(self, job: Callable[[], Any]) -> Future[Any]:
        future: Future[Any] = Future()
        with self._lock:
            self._jobs.append((job, future))
            self._start_worker()
        return future

    def abandon(self, future: Future[Any]) -> None:
        """Skip a job, or if it has started, go on to the next without it."""
        future.cancel()
        with self._lock:
            while self._jobs and self._jobs[0][1].cancelled():
                self._jobs.popleft()
            if future is self._running:
                self._worker = self._running = None
                self._start_worker()

    def _start_worker(self) -> None:
        if self._worker is None and self._jobs and self._threads < _MAX_THREADS:
            worker = threading.Thread(target=self._work, name="spanscore-custom", daemon=True)
            worker.start()
            self._worker, self._threads = worker, self._threads + 1

    def _work(self) -> None:
        while entry := self._next():
            job, future = entry
            if future.set_running_or_notify_cancel():
                started = time.monotonic()
                try:
                    result = job()
                    self.last_seconds = time.monotonic() - started
                    future.set_result(result)
                except BaseException as error:
                    future.set_exception(error)

    def _next(self) -> tuple[Callable[[], Any], Future[Any]] | None:
        with self._lock:
            self._worker = self._worker or threading.current_thread()
            if self._worker is threading.current_thread():
                if self._jobs:
                    self._running = self._jobs[0][1]
                    return self._jobs.popleft()
                self._worker = self._running = None
            self._threads -= 1
            return None
