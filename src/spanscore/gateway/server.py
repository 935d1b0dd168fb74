"""Wires the receivers, the store, the workers and the backend together."""

from __future__ import annotations

import asyncio
import os
import signal
import sqlite3
from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any, TypeVar

from spanscore import faults
from spanscore.config import Settings
from spanscore.gateway import intake
from spanscore.gateway.backend import Backend, Unavailable
from spanscore.gateway.processes import WorkerProcess
from spanscore.gateway.receivers import Listening, Receivers
from spanscore.gateway.reporting import Reporting
from spanscore.gateway.store import Changes, Full, Store
from spanscore.gateway.worker import Setup
from spanscore.otel.exporters import SIGNALS, Signal

_POLL_S = 0.1
_TRACES_PER_JOB = 100
_BYTES_PER_EXPORT = 3_000_000  # A gRPC server takes 4 MB unless it is told otherwise.
_MAX_BACKOFF_S = 10.0
_DRAIN_S = 5.0
_FORGET_INTERVAL_S = 60.0

Answer = TypeVar("Answer")


class Gateway:
    def __init__(self, settings: Settings, setup: Setup, backends: Mapping[Signal, Backend]) -> None:
        self._setup, self._backends, self._cleaner = setup, backends, setup.load_cleaner()
        self._reporting = Reporting(settings, setup.signals)
        self._store, self._store_thread = Store(setup.folder, setup.limits), ThreadPoolExecutor(1)
        self._workers = [WorkerProcess(setup) for _ in range(setup.jobs)]
        # Metrics are collected in rounds. Each worker, and the server as None, notes its last one.
        self._round, self._reported = 0, Counter[int | None]()
        interval = os.environ.get("OTEL_METRIC_EXPORT_INTERVAL", "")
        self._metric_interval = int(interval) / 1000 if interval.isdecimal() and int(interval) else 60.0
        self._backoff = Counter[Signal]()

    async def serve(self, listening: Listening, on_ready: Callable[[], None]) -> None:
        """Until SIGINT or SIGTERM. What cannot go out within a few seconds then stays on disk."""
        stopping, receivers = asyncio.Event(), Receivers(listening, self._accept)
        for number in (signal.SIGINT, signal.SIGTERM):
            asyncio.get_running_loop().add_signal_handler(number, stopping.set)
        async with AsyncExitStack() as stack:
            stack.push_async_callback(self._stored, self._store.close)
            for worker in self._workers:
                stack.callback(worker.stop)
            await asyncio.gather(*(worker.start() for worker in self._workers))
            stack.push_async_callback(receivers.stop)
            await receivers.start()
            jobs = [self._report, self._start_round, self._forget]
            jobs += [partial(self._score, shard) for shard in range(len(self._workers))]
            jobs += [partial(self._forward, each) for each in SIGNALS]
            tasks = [asyncio.create_task(self._repeat(job)) for job in jobs]
            for task in tasks:
                stack.callback(task.cancel)
            on_ready()
            await stopping.wait()
            await receivers.stop()
            with suppress(TimeoutError):
                await asyncio.wait_for(self._drain(), _DRAIN_S)
            await asyncio.to_thread(self._reporting.views.flush, _DRAIN_S)
            self._reporting.views.close()

    async def _drain(self) -> None:
        for is_last in (False, True):
            self._round += is_last
            everyone = (None, *range(len(self._workers)))
            while any(self._reported[each] < self._round for each in everyone) or not await self._stored(
                self._store.is_drained
            ):
                await asyncio.sleep(_POLL_S)

    async def _stored(self, function: Callable[..., Answer], *arguments: Any) -> Answer:
        return await asyncio.wrap_future(self._store_thread.submit(function, *arguments))

    async def _repeat(self, job: Callable[[], Awaitable[float]]) -> None:
        """A job says how long to pause. After a fault its work is still in the store, and is done again."""
        while True:
            try:
                pause = await job()
            except sqlite3.Error as error:
                faults.warn(f"Cannot use the store: {error}.")
                pause = 1.0
            except Exception as error:
                faults.report("gateway", error)
                pause = 1.0
            await asyncio.sleep(pause)

    async def _accept(self, kind: Signal, request: Any) -> None:
        try:
            await self._stored(lambda: self._store.add(intake.sort(kind, request, self._cleaner)))
        except (Full, sqlite3.Error) as error:
            cause = str(error) or "it has reached --max-disk-mb"
            faults.warn(f"Senders are told to try again, since the store cannot take more: {cause}.")
            raise Full from None

    async def _score(self, shard: int) -> float:
        """A session always goes to the same worker, which remembers its earlier turns."""
        sessions = await self._stored(self._store.due_sessions, shard, len(self._workers), _TRACES_PER_JOB)
        current = self._round
        with_metrics = self._reported[shard] < current
        if not (sessions or with_metrics):
            return _POLL_S
        outcome = await self._workers[shard].work(sessions, with_metrics=with_metrics)
        await self._stored(self._store.apply, outcome.changes)
        self._reported[shard] = current
        self._reporting.add(outcome)
        return 0 if outcome.changes.sent else _POLL_S

    async def _forward(self, kind: Signal) -> float:
        requests = await self._stored(self._store.outgoing, kind, _BYTES_PER_EXPORT)
        if not requests:
            return _POLL_S
        try:
            if backend := self._backends.get(kind):
                rejected = await asyncio.to_thread(backend.deliver, b"".join(requests.values()))
                self._reporting.dropped[kind] += rejected
        except Unavailable as cause:
            faults.warn(f"The backend did not take {kind} ({cause}). They are kept, and tried again.")
            self._backoff[kind] = min(self._backoff[kind] + 1, 10)
            return max(min(_POLL_S * 2.0 ** self._backoff[kind], _MAX_BACKOFF_S), min(cause.retry_after, 300))
        self._backoff[kind] = 0
        await self._stored(self._store.delivered, list(requests))
        return 0

    async def _start_round(self) -> float:
        await asyncio.sleep(self._metric_interval)
        # Counts are cumulative, so a backend that is down misses nothing by a skipped round.
        self._round += not self._backoff["metrics"]
        return 0

    async def _report(self) -> float:
        current = self._round
        if with_metrics := self._reported[None] < current:
            self._reporting.backlog = Counter(await self._stored(self._store.backlog))
        requests = [each for each in self._reporting.take(with_metrics=with_metrics) if each[1]]
        if requests:
            await self._stored(self._store.apply, Changes(outbox=requests))
        self._reported[None] = current
        return 2 * _POLL_S

    async def _forget(self) -> float:
        return _POLL_S if await self._stored(self._store.forget_old) else _FORGET_INTERVAL_S
