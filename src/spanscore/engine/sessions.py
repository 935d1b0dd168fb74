"""What is remembered of each session, within a bound on memory."""

from __future__ import annotations

import threading
from collections import OrderedDict, deque
from collections.abc import Callable, Hashable, Sequence
from functools import partial
from typing import Protocol

from spanscore.config import Settings
from spanscore.record.builder import RecordedRun
from spanscore.record.steps import UNKNOWN, BaseStep, ModelCall, RunStart, ToolCall
from spanscore.scorers.base import EarlierTurns
from spanscore.scorers.evidence.store import EvidenceStore, Turn
from spanscore.scorers.loops.answers import MAX_ANSWERS, answer_key
from spanscore.scorers.tool_calls import may_have_acted

_SESSION_BYTES = 6000  # An empty session's objects.
STEP_BYTES = 1500  # A step's objects, apart from its content.
_MAX_TOOL_NAMES = 200
_MAX_ANSWER_CHARS = 2000


class History(Protocol):
    """A session's turns before one run, from wherever the application keeps them."""

    @property
    def marker(self) -> Hashable:
        """Identifies that run in later histories."""

    @property
    def is_cut(self) -> bool:
        """Whether the session had events before these."""

    def ends_with(self, marker: Hashable) -> bool:
        """Whether the run with this marker is the last of them. This must be quick."""

    def since(self, marker: Hashable) -> Sequence[RecordedRun] | None:
        """The turns after the run with this marker, or None if it is not among them."""

    def whole(self) -> Sequence[RecordedRun]: ...


class RunMemory:
    """One run's part of a session. It is filled in when the session has read the run's start."""

    evidence: Turn
    earlier: EarlierTurns
    number: int
    is_read = False

    def has_read(self, step: BaseStep) -> bool:
        return self.is_read and step.started in self.evidence.marks


class Session:
    """Takes in evidence, apart from scoring. Events are only queued, and are read when someone needs them.

    `begin` and `add` are for the source's thread. Everything else needs `lock`.
    """

    def __init__(self, settings: Settings, *, only_counts_turns: bool = False) -> None:
        self._only_counts_turns = only_counts_turns
        self.lock = threading.RLock()
        self.is_busy = False  # A run has begun and not yet finished.
        self._settings = settings
        self._inbox: deque[tuple[Callable[[], None], int]] = deque()
        self._queued_bytes = self._read_bytes = 0
        self._marker: Hashable = None
        self.is_broken = False  # Reading an event failed, so evidence is missing.
        self._start_over()

    def _start_over(self) -> None:
        self.store = EvidenceStore(self._settings)
        self._earlier = EarlierTurns()
        self._turns = 0

    @property
    def size(self) -> int:
        """The bytes of memory in use."""
        names = 80 * len(self._earlier.tools_called) + 100 * len(self._earlier.answers)
        unread = self._queued_bytes - self._read_bytes
        calls = self._earlier.calls.size + self._earlier.calls.result_bytes
        return _SESSION_BYTES + self.store.size + unread + names + calls + len(self._earlier.last_answer)

    def begin(self, run: RunStart, history: History | None = None) -> RunMemory:
        memory, self.is_busy = RunMemory(), True
        if history is not None:
            known, self._marker = self._marker, history.marker
            if known is None or not history.ends_with(known):
                self._queue(partial(self._recall, history, known), 0)
        self._queue(partial(self._begin, memory, run), run.size)
        return memory

    def add(self, memory: RunMemory, step: BaseStep) -> None:
        self._queue(partial(self._take, memory, step), step.size)
        self.is_busy = step.parent is not None

    def _queue(self, work: Callable[[], None], size: int) -> None:
        self._queued_bytes += size + STEP_BYTES
        self._inbox.append((work, size + STEP_BYTES))

    def catch_up(self, until: Callable[[], bool] = lambda: False) -> None:
        while self._inbox and not until():
            work, size = self._inbox.popleft()
            self._read_bytes += size
            try:
                work()
            except Exception:
                self.is_broken = True
                raise

    def _recall(self, history: History, known: Hashable) -> None:
        """Take in the turns that ran elsewhere."""
        turns = None if known is None else history.since(known)
        if turns is None:
            self._start_over()
            turns = history.whole()
            if history.is_cut:
                calls, unknown = self._earlier.calls._replace(is_whole=False), frozenset({UNKNOWN})
                self._earlier = EarlierTurns(tools_called=unknown, actors=unknown, calls=calls)
                self._turns = 1
        self.take_in(turns)

    def take_in(self, turns: Sequence[RecordedRun]) -> None:
        """Read earlier turns as evidence. None is scored."""
        for run in turns:
            memory = RunMemory()
            self._begin(memory, run.start)
            for step in run.steps:
                self._take(memory, step)
            # What came before the first message is no turn.
            self._turns -= run.start.turn is None

    def _begin(self, memory: RunMemory, run: RunStart) -> None:
        if run.has_gaps:
            self._earlier = self._earlier._replace(calls=self._earlier.calls._replace(is_whole=False))
        memory.evidence = Turn() if self._only_counts_turns else self.store.begin(run)
        memory.earlier, memory.number = self._earlier, self._turns
        memory.is_read = True
        self._turns += 1

    def _take(self, memory: RunMemory, step: BaseStep) -> None:
        if self._only_counts_turns:
            return
        self.store.take(memory.evidence, step)
        # What happens inside a tool is not in the history, so another replica could not know it.
        if any(each.kind == "tool" for each in step.ancestors()):
            return
        earlier = self._earlier
        if isinstance(step, ModelCall) and step.is_answer:
            answers = (*earlier.answers[1 - MAX_ANSWERS :], answer_key(step))
            earlier = earlier._replace(last_answer=step.text[-_MAX_ANSWER_CHARS:], answers=answers)
        if step.kind == "tool" and len(earlier.tools_called) < _MAX_TOOL_NAMES:
            earlier = earlier._replace(tools_called=earlier.tools_called | {step.name})
        if isinstance(step, ToolCall) and self._settings.needs_calls:
            earlier = earlier._replace(calls=earlier.calls.plus(step))
        if len(earlier.actors) < _MAX_TOOL_NAMES and may_have_acted(step, self._settings):
            earlier = earlier._replace(actors=earlier.actors | {step.name})
        self._earlier = earlier


class Sessions:
    """The most recently used sessions that fit `session_memory_mb`. One that is dropped is read again."""

    def __init__(self, settings: Settings, *, only_counts_turns: bool = False) -> None:
        self._new = partial(Session, settings, only_counts_turns=only_counts_turns)
        self._limit = int(settings.session_memory_mb * 1_000_000)
        self._sessions: OrderedDict[Hashable, tuple[Session, int]] = OrderedDict()
        self._lock = threading.Lock()
        self.size = 0

    def open(self, key: Hashable) -> Session:
        """The session for a new run. A run that overlaps another gets one of its own."""
        with self._lock:
            session, size = self._sessions.pop(key, (None, 0))
            if session is None or session.is_busy or session.is_broken:
                session, self.size, size = self._new(), self.size - size, 0
            session.is_busy = True
            self._sessions[key] = session, size
        return session

    def account(self, key: Hashable, session: Session, *, keep: bool = True) -> None:
        """Count a session's present size or drop it, and then drop the oldest until all fit."""
        size = session.size if keep else 0
        with self._lock:
            known, counted = self._sessions.get(key, (None, 0))
            if known is session:
                self._sessions[key] = session, size
                self.size += size - counted
                if not keep:
                    del self._sessions[key]
            while self.size > self._limit:
                self.size -= self._sessions.popitem(last=False)[1][1]
