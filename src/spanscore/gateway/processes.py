"""A worker in a process of its own, so that all cores score and a crash takes nothing else with it."""

from __future__ import annotations

import asyncio
import multiprocessing
import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

from spanscore import faults
from spanscore.gateway.output import Outcome
from spanscore.gateway.worker import Setup, Worker

_TIMEOUT_S = 600.0

Answer = TypeVar("Answer")


class WorkerProcess:
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self._executor: ProcessPoolExecutor | None = None
        self._pid = 0

    async def start(self) -> None:
        """Raises what loading the settings or the user's code raises."""
        self._executor = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self._pid = await asyncio.wrap_future(self._executor.submit(_start, self._setup))

    async def work(self, sessions: Sequence[str], *, with_metrics: bool) -> Outcome:
        """After a crash the first session is tried alone. If that crashes too, it goes out unscored."""
        for attempt in (sessions, sessions[:1]):
            with suppress(BrokenProcessPool, TimeoutError):
                return await self._call(_work, attempt, with_metrics)
            self.stop()
            faults.counts["worker"] += 1
            faults.warn("A worker died or hung, and is started again.")
        return await self._call(_give_up, sessions[0]) if sessions else Outcome()

    async def _call(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        if self._executor is None:
            await self.start()
        assert self._executor
        answer = asyncio.wrap_future(self._executor.submit(function, *arguments))
        return await asyncio.wait_for(answer, _TIMEOUT_S)

    def stop(self) -> None:
        for process in multiprocessing.active_children():
            if process.pid == self._pid:
                process.kill()
        if self._executor:
            self._executor.shutdown(cancel_futures=True)
        self._executor = None


_setups: list[Setup] = []


def _start(setup: Setup) -> int:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, signal.SIG_IGN)  # The server finishes its work first.
    threading.Thread(target=_end_with_the_server, daemon=True).start()
    _setups.append(setup)
    _worker()
    return os.getpid()


def _end_with_the_server() -> None:
    if server := multiprocessing.parent_process():
        server.join()
        os._exit(1)


@cache
def _worker() -> Worker:
    return Worker(_setups[0])


def _work(sessions: Sequence[str], with_metrics: bool) -> Outcome:
    return _worker().work(sessions, with_metrics)


def _give_up(session: str) -> Outcome:
    return _worker().give_up(session)
