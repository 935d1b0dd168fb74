"""One scorer's answer on one step, which may still be on its way."""

from __future__ import annotations

import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from dataclasses import replace

from spanscore import faults
from spanscore.engine.user_code import SerialExecutor
from spanscore.record.steps import BaseStep
from spanscore.score import Score, faulted
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.review import Model, Review, fallback

_POLL_S = 0.05
_Answer = tuple[Score | None, Future[Score] | None]  # The local score, and a model's review of it.


class PendingScore:
    """Starts the scorer. With an `executor` it runs there, for at most half of `hold_seconds`.

    There it is skipped if its turn comes too late to answer by `deadline`.
    """

    def __init__(
        self,
        scorer: Scorer,
        step: BaseStep,
        context: Context,
        model: Model | None,
        executor: SerialExecutor | None,
        deadline: float,
        on_done: Callable[[object], None],
    ) -> None:
        self.scorer = scorer
        self._executor, self._deadline = executor, deadline
        self._limit, self._started = context.settings.hold_seconds / 2, float("inf")
        self._keeps_local = context.settings.fallback
        self._answer: _Answer | None = None
        if executor is None:
            self._answer = self._run(step, context, model, on_done)
        else:
            self._job: Future[_Answer] = executor.submit(
                lambda: self._run_in_turn(step, context, model, on_done)
            )
            self._job.add_done_callback(on_done)

    def _run_in_turn(
        self, step: BaseStep, context: Context, model: Model | None, on_done: Callable[[object], None]
    ) -> _Answer:
        assert self._executor is not None
        now = time.monotonic()
        if now + min(self._executor.last_seconds, self._limit) > self._deadline:
            return self._overloaded(), None
        self._started = now
        return self._run(step, context, model, on_done)

    def _overloaded(self) -> Score:
        reason = "The scorer was busy with other steps."
        return faulted(self.scorer.name, reason, "Overloaded")._with(scorer=self.scorer.version)

    def _run(
        self, step: BaseStep, context: Context, model: Model | None, on_done: Callable[[object], None]
    ) -> _Answer:
        scorer, started = self.scorer, time.perf_counter()
        try:
            given = scorer.score(step, context)
        except Exception as error:
            if faults.raise_faults and not scorer.runs_user_code:
                raise
            return self._fault(error, f"raised {type(error).__name__}"), None
        if given is None:
            return None, None
        latency = round((time.perf_counter() - started) * 1000, 3)
        local = given.local if isinstance(given, Review) else given
        local = local._with(name=scorer.name, latency_ms=latency, scorer=scorer.version, scale=scorer.scale)
        review = model.review(replace(given, local=local)) if model and isinstance(given, Review) else None
        if review:
            review.add_done_callback(on_done)
        return local, review

    def _fault(self, error: BaseException, what: str) -> Score:
        scorer = self.scorer
        faults.report(f"scorer {scorer.name}" if scorer.runs_user_code else scorer.name, error)
        return faulted(scorer.name, f"The scorer {what}.", type(error).__name__)._with(scorer=scorer.version)

    def _settle(self) -> _Answer | None:
        """The scorer's answer if it has given one or its time is up."""
        if self._answer is None and self._executor is not None:
            if self._job.done() and not self._job.cancelled():
                error = self._job.exception()
                self._answer = (
                    (self._fault(error, f"raised {type(error).__name__}"), None)
                    if error
                    else self._job.result()
                )
            elif (self._executor.is_stuck or time.monotonic() >= self._deadline) and self._job.cancel():
                self._answer = self._overloaded(), None
                self._executor.abandon(self._job)
            elif time.monotonic() >= self._started + self._limit:
                self._answer = self._fault(TimeoutError(), "took too long"), None
                self._executor.abandon(self._job)
        return self._answer

    @property
    def is_ready(self) -> bool:
        answer = self._settle()
        return answer is not None and (answer[1] is None or answer[1].done())

    def local(self) -> Score | None:
        """The scorer's own score. Waits for it until its time is up."""
        while (answer := self._settle()) is None:
            wait([self._job], _POLL_S)
        return answer[0]

    def final(self) -> Score | None:
        """The score after any review. Waits for both."""
        local = self.local()
        return self._answer[1].result() if self._answer and self._answer[1] else local

    def so_far(self) -> Score | None:
        """The best score that there is without waiting."""
        local, review = self._settle() or (self._overloaded(), None)
        if local is None or review is None:
            return local
        return review.result() if review.done() else fallback(local, "Deadline", keep_local=self._keeps_local)
