"""Whose step is scored next: in order within a session, and fair between sessions."""

from __future__ import annotations

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable
from typing import Generic, Protocol, TypeVar

LANES = ("quick", "bulk")


class Schedulable(Protocol):
    @property
    def session(self) -> Hashable: ...

    @property
    def size(self) -> int: ...

    @property
    def lane(self) -> str:
        """Each lane has a thread of its own, so that costly runs do not hold up the others."""

    @property
    def is_under_way(self) -> bool:
        """Whether its lane has spent work on its run already."""


Task = TypeVar("Task", bound=Schedulable)


class Scheduler(Generic[Task]):
    """Sessions take turns, one task each. Runs that are under way go before new ones.

    So under overload the wait falls on runs that have cost nothing yet, and those can be shed whole.
    """

    def __init__(self) -> None:
        self.count = self.size = 0  # Of the tasks that wait.
        self._queues: dict[Hashable, deque[Task]] = {}
        self._ready: dict[tuple[str, bool], OrderedDict[Hashable, None]] = {
            (lane, is_under_way): OrderedDict() for lane in LANES for is_under_way in (True, False)
        }
        self._busy: set[Hashable] = set()
        self._lock = threading.RLock()
        self.has_work = {lane: threading.Event() for lane in LANES}

    @property
    def is_idle(self) -> bool:
        return not self._queues

    def put(self, task: Task) -> None:
        with self._lock:
            self.count, self.size = self.count + 1, self.size + task.size
            is_new = task.session not in self._queues
            self._queues.setdefault(task.session, deque()).append(task)
            if is_new:
                self._line_up(task.session)

    def take(self, lane: str) -> Task | None:
        """The lane's next task, if any. Its session gives no other until `done`."""
        with self._lock:
            ready = self._ready[lane, True] or self._ready[lane, False]
            if not ready:
                self.has_work[lane].clear()
                return None
            session, _ = ready.popitem(last=False)
            self._busy.add(session)
            task = self._queues[session].popleft()
            self.count, self.size = self.count - 1, self.size - task.size
            return task

    def done(self, task: Task) -> None:
        with self._lock:
            self._busy.remove(task.session)
            self._line_up(task.session)

    def discard(self, session: Hashable, is_unwanted: Callable[[Task], bool]) -> None:
        with self._lock:
            if unwanted := [task for task in self._queues.get(session, ()) if is_unwanted(task)]:
                self.count, self.size = (
                    self.count - len(unwanted),
                    self.size - sum(task.size for task in unwanted),
                )
                self._queues[session] = deque(task for task in self._queues[session] if not is_unwanted(task))
                if session not in self._busy:
                    for ready in self._ready.values():
                        ready.pop(session, None)
                    self._line_up(session)

    def _line_up(self, session: Hashable) -> None:
        if not self._queues[session]:
            del self._queues[session]
            return
        first = self._queues[session][0]
        self._ready[first.lane, first.is_under_way][session] = None
        if not self.has_work[first.lane].is_set():
            self.has_work[first.lane].set()
