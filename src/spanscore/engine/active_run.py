"""A run inside the engine: its steps from when they are submitted until their results have gone out."""

from __future__ import annotations

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from msgspec.structs import replace

from spanscore.engine.pending import PendingScore
from spanscore.engine.rollup import Rollup
from spanscore.engine.scoring import RunScorer, Scored, Scoring
from spanscore.engine.sessions import History, Session
from spanscore.record.result import SHED_REASONS, Result
from spanscore.record.steps import BaseStep, ModelCall, RunStart
from spanscore.scorers.facts import guard_facts

# Past one of these, a run moves to the lane for costly ones.
_BULK_BYTES = 200_000
_BULK_TEXT_CHARS = 8000
_BULK_SECONDS = 0.25


@dataclass(eq=False, slots=True)
class Task:
    """One submitted step. `due` is when its span must leave."""

    run: ActiveRun
    step: BaseStep
    size: int
    due: float
    scored: Scored | None = None
    has_result: bool = False

    @property
    def session(self) -> Session:
        return self.run.session

    @property
    def lane(self) -> str:
        return "bulk" if self.run.is_bulk else "quick"

    @property
    def is_under_way(self) -> bool:
        return self.run.last_lane == self.lane


class ActiveRun:
    def __init__(
        self, scoring: Scoring, session: Session, start: RunStart, history: History | None, *, is_staged: bool
    ) -> None:
        self.session, self.start = session, start
        self.memory = session.begin(start, history)
        self.shed: str | None = None
        self.is_bulk = start.size > _BULK_BYTES
        self.last_lane: str | None = None
        self.tasks: deque[Task] = deque()  # In order, until each has its final result.
        self._scoring, self._is_staged = scoring, is_staged
        explains = is_staged or bool(scoring.custom or scoring.expected_route)
        self._scorer: RunScorer | None = RunScorer(scoring, session, self.memory, start, explains=explains)
        self._rollup = Rollup(scoring.preconditions)
        self._bytes, self._seconds = 0, 0.0
        self._emitting, self._has_news = threading.Lock(), False

    def add(self, step: BaseStep) -> Task:
        self.session.add(self.memory, step)
        task = Task(self, step, step.size, time.monotonic() + self._scoring.settings.hold_seconds)
        self._bytes += 0 if isinstance(step, ModelCall) else task.size
        self.is_bulk |= self._bytes > _BULK_BYTES or len(getattr(step, "text", "")) > _BULK_TEXT_CHARS
        self.tasks.append(task)
        return task

    def score(self, task: Task, lane: str, on_done: Callable[[object], None]) -> None:
        started, cpu = time.monotonic(), time.thread_time()
        self.last_lane = lane
        if scorer := self._scorer:
            scored = scorer.score(task.step, float("inf") if self._is_staged else task.due, on_done)
            if self.start.turn is None and self.memory.is_read:
                self.start = replace(self.start, turn=self.memory.number)
            task.scored = scored._replace(seconds=time.monotonic() - started)
        self._seconds += time.thread_time() - cpu
        self.is_bulk |= self._seconds > _BULK_SECONDS

    def advance(self, emit: Callable[[Result], None], overdue_at: float = 0.0) -> None:
        """Emit the results that are ready, in order, and a first result for each step due by `overdue_at`.

        Never waits: if another thread is emitting for this run, that one takes the news along.
        """
        self._has_news = True
        while self._has_news and self._emitting.acquire(blocking=False):
            try:
                self._has_news = False
                for result in self._results(overdue_at):
                    emit(result)
            finally:
                self._emitting.release()

    def _results(self, overdue_at: float) -> Iterator[Result]:
        while self.tasks and self._is_ready(task := self.tasks[0]):
            yield self._result(task, is_final=True)
            self.tasks.popleft()
            if task.step.parent is None:
                self._scorer = None  # Cuts the cycles through it, so that the run is freed now.
        for task in list(self.tasks) if overdue_at else ():
            if task.due > overdue_at or (task.scored is None and not self.shed):
                return
            if not task.has_result:
                yield self._result(task, is_final=False)

    def _is_ready(self, task: Task) -> bool:
        return all(each.is_ready for each in task.scored.pending) if task.scored else self.shed is not None

    def _result(self, task: Task, *, is_final: bool) -> Result:
        step, scored, is_first = task.step, task.scored, not task.has_result
        task.has_result = True
        if scored is not None:
            own = scored.scores(PendingScore.so_far)
            result = self._rollup.result(self.start, step, own, scored.facts, seconds=scored.seconds)
            return replace(result, is_first=is_first, is_final=is_final)
        shed = self.shed if self.start.is_sampled else None
        own = self._scoring.unscored(step, SHED_REASONS[shed]) if shed else {}
        result = self._rollup.result(self.start, step, own, guard_facts(step), shed)
        return replace(result, is_first=is_first, is_final=is_final)
