"""Scores live runs off the request path."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Protocol

from spanscore import faults
from spanscore.engine.active_run import ActiveRun, Task
from spanscore.engine.right_of_way import RightOfWay
from spanscore.engine.scheduler import LANES, Scheduler
from spanscore.engine.scoring import Scoring
from spanscore.engine.sessions import History, Sessions
from spanscore.record.result import Result
from spanscore.record.steps import BaseStep, ModelCall, RunId, RunStart, ToolCall
from spanscore.score import Score
from spanscore.scorers.call_log import Before
from spanscore.scorers.groundedness.scorer import inventions_in, score_call, view_for

MAX_QUEUED_BYTES = 64_000_000
_MAX_GIVE_WAY_S = 0.5
_TICK_S = 0.1
# A run is not begun with less than this share of `hold_seconds` left, since it would not be finished.
_RESERVE = 0.4


class Sink(Protocol):
    def emit(self, result: Result) -> None:
        """Take one result. A run's results come in order, and different runs' on any thread."""


class Engine:
    """Every step that is submitted has a result within about `hold_seconds`, scored or shed.

    `on_tick` is called several times a second, for the sinks' own timeouts.
    """

    def __init__(
        self,
        scoring: Scoring,
        sinks: Sequence[Sink],
        on_tick: Callable[[], None] = lambda: None,
        *,
        has_guard: bool = False,
    ) -> None:
        self._needs_evidence = has_guard or not scoring.is_off
        self.sinks, self.settings = list(sinks), scoring.settings
        self.is_staged = False  # In a test, findings are read and no custom scorer is skipped.
        self._scoring, self._hold = scoring, scoring.settings.hold_seconds
        self._on_tick = on_tick
        self._is_closed = False
        self.reset()

    def reset(self) -> None:
        """Start with no work and no threads, as after a fork."""
        vars(self._scoring).pop("executors", None)
        self.sessions = Sessions(self.settings, only_counts_turns=not self._needs_evidence)
        self._scheduler: Scheduler[Task] = Scheduler()
        self._runs: dict[RunId, ActiveRun] = {}
        self._right_of_way, self._answered = RightOfWay(), threading.Event()
        self._progress = threading.Condition()
        self._has_threads = False

    @property
    def queue_depth(self) -> int:
        return self._scheduler.count

    def begin(self, start: RunStart, history: History | None = None) -> None:
        """Open a run. `history` is read only for the turns that this process has not seen."""
        self._right_of_way.claim()
        self._start_threads()
        session = self.sessions.open(start.run.session)
        self._runs[start.run] = ActiveRun(self._scoring, session, start, history, is_staged=self.is_staged)

    def submit(self, step: BaseStep) -> None:
        """Queue a finished step of an open run. Never waits. The outermost step ends the run."""
        run, queue = self._runs.get(step.run), self._scheduler
        if run is None:  # It began before a fork.
            return
        self._right_of_way.claim()
        task = run.add(step)
        if self._is_closed:
            self._shed(run, "shutdown")
        elif run.shed or queue.count >= self.settings.max_held_spans or queue.size > MAX_QUEUED_BYTES:
            self._shed(run, "queue_full")
        else:
            queue.put(task)

    def abort(self, run_id: RunId) -> None:
        """The source lost a step of this run, so further scores could blame the agent for it."""
        if run := self._runs.get(run_id):
            run.session.is_broken = True
            self._shed(run, "error")

    def check(self, call: ToolCall) -> Score:
        """The groundedness of a call that has yet to be made, worked out on the caller's thread."""
        with self._caught_up(call.run) as run:
            turn = run.memory.evidence
            view = view_for(call, run.session.store.mark(turn, call), turn, self.settings, explains=False)
            return score_call(call, view, self.settings)

    def inventions(self, reply: ModelCall) -> list[str]:
        """The values in a finished reply that are in no evidence, worked out on the caller's thread."""
        with self._caught_up(reply.run) as run:
            turn = run.memory.evidence
            view = view_for(reply, turn.marks[reply.started], turn, self.settings, explains=False)
            return inventions_in(reply, view, self.settings)

    def before(self, run_id: RunId, steps: Sequence[BaseStep]) -> Before:
        """What came before the next step of an open run, whose steps so far are given."""
        with self._caught_up(run_id) as run:
            return Before(run.start, steps, run.memory.earlier.calls)

    @contextmanager
    def _caught_up(self, run_id: RunId) -> Iterator[ActiveRun]:
        run = self._runs[run_id]
        with run.session.lock:
            run.session.catch_up()
            if run.session.is_broken:
                raise RuntimeError("Part of the session's evidence was lost.")
            yield run

    def flush(self, timeout: float) -> bool:
        """Wait until every step submitted so far has its final result. False if that took too long."""
        with self._right_of_way.waived(), self._progress:
            return self._progress.wait_for(
                lambda: self._scheduler.is_idle and not any(run.tasks for run in list(self._runs.values())),
                timeout,
            )

    def release(self) -> None:
        """Give every waiting step a result now, with the scores that it has."""
        for run in list(self._runs.values()):
            if any(task.scored is None for task in list(run.tasks)):
                self._shed(run, "shutdown")
            self._advance(run, float("inf"))

    def close(self) -> None:
        """Release what is waiting and stop the threads. Later steps are shed."""
        self._is_closed = True
        self.release()
        for event in (*self._scheduler.has_work.values(), self._answered):
            event.set()

    def _start_threads(self) -> None:
        if not self._has_threads:
            with self._progress:
                if not self._has_threads:
                    for lane in LANES:
                        threading.Thread(
                            target=self._work, args=[lane], name=f"spanscore-{lane}", daemon=True
                        ).start()
                    threading.Thread(target=self._keep_time, name="spanscore-timer", daemon=True).start()
                    self._has_threads = True

    def _work(self, lane: str) -> None:
        while not self._is_closed and self._scheduler.has_work[lane].wait():
            # Once for the whole backlog, so that a process that is never idle loses no capacity.
            until = time.monotonic() + min(_MAX_GIVE_WAY_S, self._hold / 10)
            self._right_of_way.give_way(until)
            while self._score_next(lane):
                self._right_of_way.give_way(until)
            self._notify()

    def _score_next(self, lane: str) -> bool:
        task = None if self._is_closed else self._scheduler.take(lane)
        if task is None:
            return False
        run = task.run
        try:
            if self._is_late(task):
                self._shed(run, "deadline")
            elif not run.shed:
                run.score(task, lane, lambda _: self._answered.set())
                self._advance(run)
        except Exception as error:
            faults.report("scoring", error)
            self.abort(task.step.run)
        finally:
            self._scheduler.done(task)
        return True

    def _is_late(self, task: Task) -> bool:
        return time.monotonic() > task.due - (0 if task.is_under_way else _RESERVE * self._hold)

    def _keep_time(self) -> None:
        """Sends what a model or a user's scorer has answered, and what can wait no longer."""
        while not self._is_closed:
            self._answered.wait(min(_TICK_S, self._hold / 10))
            self._answered.clear()
            try:
                for run in [run for run in list(self._runs.values()) if run.tasks]:
                    self._expire(run)
                self._on_tick()
            except Exception as error:
                faults.report("timer", error)
            self._notify()

    def _expire(self, run: ActiveRun) -> None:
        waiting = next((task for task in list(run.tasks) if task.scored is None), None)
        if waiting and self._is_late(waiting):
            self._shed(run, "deadline")
        self._advance(run, time.monotonic())

    def _shed(self, run: ActiveRun, cause: str) -> None:
        """Give up the rest of a run. Its steps still count as evidence for the session's later turns."""
        run.shed = run.shed or cause
        self._scheduler.discard(run.session, lambda task: task.run is run)
        self._advance(run)

    def _advance(self, run: ActiveRun, overdue_at: float = 0.0) -> None:
        run.advance(lambda result: self._emit(run, result), overdue_at)

    def _emit(self, run: ActiveRun, result: Result) -> None:
        for sink in self.sinks:
            try:
                sink.emit(result)
            except Exception as error:
                faults.report("sink", error)
        if result.is_final and result.step.parent is None:
            del self._runs[run.start.run]
            # An unread history is the application's own objects, which must not be kept alive.
            keep = run.memory.is_read and not run.session.is_broken
            self.sessions.account(run.start.run.session, run.session, keep=keep)

    def _notify(self) -> None:
        with self._progress:
            self._progress.notify_all()
