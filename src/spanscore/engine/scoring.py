"""Scoring the steps of a run in the order in which they finished, live or from a file."""

from __future__ import annotations

import time
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

from spanscore.config import Settings
from spanscore.engine.pending import PendingScore
from spanscore.engine.rollup import Rollup, worst_scores
from spanscore.engine.sessions import STEP_BYTES, RunMemory, Session
from spanscore.engine.user_code import SerialExecutor
from spanscore.lazy import lazy
from spanscore.record.builder import RecordedRun
from spanscore.record.result import Result
from spanscore.record.steps import BaseStep, RunStart, ToolCall
from spanscore.run import Run, run_so_far, scored_run
from spanscore.score import Facts, Score, unscored
from spanscore.scorers import registry
from spanscore.scorers.adherence.scorer import Adherence
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.completion.endings import ending_of
from spanscore.scorers.facts import facts_of, trait_facts
from spanscore.scorers.review import Model
from spanscore.scorers.routing import ExpectedRoute, Routing


@dataclass(frozen=True)
class Scoring:
    """All that decides how a run is scored."""

    settings: Settings = field(default_factory=Settings)
    custom: Sequence[Scorer] = ()
    expected_route: ExpectedRoute | None = None
    model: Model | None = None
    left_out: frozenset[str] = frozenset()  # Names of built-in scorers.
    is_off: bool = False  # Runs are only recorded.

    def without_built_in(self, names: set[str]) -> Scoring:
        left_out = frozenset(
            each.name for each in self.scorers if each.name in names and each not in self.custom
        )
        return replace(self, left_out=left_out) if left_out else self

    @lazy
    def scorers(self) -> list[Scorer]:
        """A later scorer takes the place of an earlier one of its name."""
        if self.is_off:
            return []
        built_in = (*registry.BUILT_IN, Adherence(self.settings), Routing(self.expected_route, self.settings))
        every = (*(each for each in built_in if each.name not in self.left_out), *self.custom)
        return list({scorer.name: scorer for scorer in every if scorer.kinds}.values())

    @lazy
    def preconditions(self) -> set[str]:
        return {scorer.name for scorer in self.scorers if scorer.is_precondition}

    @lazy
    def executors(self) -> dict[str, SerialExecutor]:
        return {scorer.name: SerialExecutor() for scorer in self.scorers if scorer.runs_user_code}

    def unscored(self, step: BaseStep, reason: str) -> dict[str, Score]:
        """What a step gets when it cannot be scored. A parent inherits that from the calls in it."""
        is_call = step.kind in ("llm", "tool")
        scorers = [each for each in self.scorers if is_call or each.is_precondition]
        return {each.name: unscored(each.name, reason) for each in scorers if each.applies_to(step, ())}


class Scored(NamedTuple):
    """A step whose scorers have been started. `given` are the scores that needed none."""

    step: BaseStep
    facts: Facts
    pending: Sequence[PendingScore] = ()
    given: Mapping[str, Score] = {}
    seconds: float = 0.0

    def scores(self, get: Callable[[PendingScore], Score | None]) -> dict[str, Score]:
        answers = {each.scorer.name: get(each) for each in self.pending}
        return {name: score for name, score in answers.items() if score is not None} | dict(self.given)


class RunScorer:
    """Scores one run. For one thread at a time."""

    def __init__(
        self, scoring: Scoring, session: Session, memory: RunMemory, run: RunStart, *, explains: bool = True
    ) -> None:
        self._scoring, self._session, self._memory, self._run = scoring, session, memory, run
        self._explains = explains
        self._finished: list[BaseStep] = []
        self._calls: list[ToolCall] = []
        self._children: dict[int, list[BaseStep]] = defaultdict(list)
        self._escalated: set[int] = set()
        self._scored: dict[int, Scored] = {}
        self._memos: dict[type, Any] = {}

    def score(
        self,
        step: BaseStep,
        deadline: float,
        on_done: Callable[[object], None] = lambda _: None,
        given: Mapping[str, Score] | None = None,
    ) -> Scored:
        """Run the built-in scorers and start the others. `on_done` is called when one of those answers."""
        children = sorted(self._children[step.started], key=lambda child: child.started)
        siblings = self._children[step.parent.started] if step.parent else []
        escalated = bool(children) and children[-1].started in self._escalated
        facts = {} if self._scoring.is_off else facts_of(step, children, siblings, escalated)
        pending: list[PendingScore] = []
        if self._run.unscorable:
            given = self._scoring.unscored(step, self._run.unscorable)
        scoring = self._scoring
        is_scored = self._run.is_sampled and not self._run.unscorable and not scoring.is_off
        if is_scored and (step.parent is None or step.kind == "llm"):
            facts = {**facts, **trait_facts(self._run, step, self._finished)}
        if is_scored and step.parent is None:
            facts = {**facts, "ending": ending_of(self._run, step, self._finished).kind}
        scored = self._scored[step.started] = Scored(step, facts, pending, given or {})
        with self._session.lock:
            self._session.catch_up(lambda: self._memory.has_read(step))
            if self._session.is_broken:
                raise RuntimeError("Part of the session's evidence was lost.")
            for scorer in scoring.scorers if is_scored else ():
                if scorer.applies_to(step, children):
                    context = self._context(step, children, facts, len(pending), scorer.runs_user_code)
                    executor = scoring.executors.get(scorer.name)
                    pending.append(
                        PendingScore(scorer, step, context, scoring.model, executor, deadline, on_done)
                    )
        self._note(step, siblings)
        return scored

    def _context(
        self, step: BaseStep, children: list[BaseStep], facts: Facts, rank: int, for_user: bool
    ) -> Context:
        """A user's code runs later and on another thread, so it gets copies of what still grows."""
        return Context(
            self._run,
            self._scoring.settings,
            tuple(self._finished) if for_user else self._finished,
            tuple(self._calls) if for_user else self._calls,
            children,
            facts,
            self._memory.earlier,
            self._memory.evidence.marks[step.started],
            self._memory.evidence,
            partial(self._scores_of, step, rank, for_user),
            self._memos,
            self._explains,
            self._scoring.model is not None,
        )

    def _scores_of(self, asker: BaseStep, rank: int, for_user: bool, step: BaseStep) -> Mapping[str, Score]:
        """The local scores that came before the asker's. Only a user's code waits for a user's code."""
        scored = self._scored.get(step.started) if step.finished else None
        if scored is None:
            return {}
        before = scored.pending[:rank] if step is asker else scored.pending
        visible = [each for each in before if for_user or not each.scorer.runs_user_code]
        own = scored._replace(pending=visible).scores(PendingScore.local)
        children = (
            () if step is asker else sorted(self._children[step.started], key=lambda child: child.started)
        )
        return worst_scores(own, ((each, self._scores_of(asker, rank, for_user, each)) for each in children))

    def _note(self, step: BaseStep, siblings: list[BaseStep]) -> None:
        self._finished.append(step)
        siblings.append(step)
        if isinstance(step, ToolCall):
            self._calls.append(step)
        if step.escalated:
            self._escalated.update(each.started for each in (step, *step.ancestors()))


class SessionScorer:
    """Scores one session's recorded runs on this thread. Nothing is shed, and every model is waited for."""

    def __init__(self, scoring: Scoring) -> None:
        self._scoring = scoring
        self._session = Session(scoring.settings)
        self._standing: list[RecordedRun] = []
        self._standing_bytes = 0

    @property
    def size(self) -> int:
        return self._session.size + self._standing_bytes

    def score(self, run: RecordedRun) -> Result:
        """The result of the run's outermost step."""
        self._add(run)
        return _score_run(run, self._session, self._scoring)

    def take_in(self, run: RecordedRun) -> None:
        """Read a run as evidence for later ones."""
        self._add(run)
        self._session.take_in([run])

    def _add(self, run: RecordedRun) -> None:
        turn, last = run.start.turn, self._standing[-1].start.turn if self._standing else None
        if run.start.is_rewound and turn is not None and last is not None and turn <= last:
            # A rewind undid the turns from this number on.
            self._standing = [
                each for each in self._standing if each.start.turn is None or each.start.turn < turn
            ]
            self._session = Session(self._scoring.settings)
            self._session.take_in(self._standing)
        # Only a run that knows its turn can be rewound.
        if turn is not None or self._standing:
            self._standing.append(run)
            self._standing_bytes += sum(step.size + STEP_BYTES for step in run.steps)


def score_session(runs: Iterable[RecordedRun], scoring: Scoring) -> list[Run]:
    session, scored = SessionScorer(scoring), []
    for recorded in runs:
        if recorded.was_scored_live:
            scored.append(_as_it_was_scored(recorded))
        else:
            scored.append(scored_run(session.score(recorded)))
            scored[-1].recorded_verdict = recorded.verdict
    return scored


def _score_run(recorded: RecordedRun, session: Session, scoring: Scoring) -> Result:
    memory = session.begin(recorded.start)
    # Where a custom scorer had a built-in one's name, it keeps it.
    if taken := {name for scores in recorded.scores.values() for name in scores}:
        scoring = scoring.without_built_in(taken)
    scorer, again = (
        RunScorer(scoring, session, memory, recorded.start),
        {each.name for each in scoring.custom},
    )
    steps = []
    for step in recorded.steps:
        session.add(memory, step)
        # A recording brings the results of its custom scorers. They stand unless that scorer runs again.
        written = recorded.scores.get(step.started, {})
        kept = {name: score for name, score in written.items() if not score.inherited and name not in again}
        started = time.monotonic()
        scored = scorer.score(step, float("inf"), given=kept)
        for pending in scored.pending:
            pending.local()
        steps.append(scored._replace(seconds=time.monotonic() - started))
    rollup = Rollup(scoring.preconditions)
    results = [
        rollup.result(
            recorded.start, each.step, each.scores(PendingScore.final), each.facts, seconds=each.seconds
        )
        for each in steps
    ]
    return next(result for result in reversed(results) if result.step.parent is None)


def _as_it_was_scored(recorded: RecordedRun) -> Run:
    run = run_so_far(recorded.start, recorded.steps, lambda step: recorded.scores.get(step.started, {}))
    for step in run.steps:
        step.facts = recorded.facts.get(step.record.started, {})
    run.verdict, run.was_scored_live = recorded.verdict or "unscored", True
    return run
