"""What a scorer is, built in or custom, and what it is given."""

from __future__ import annotations

import asyncio
import inspect
from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

from spanscore.config import Settings
from spanscore.record.steps import BaseStep, Kind, ModelCall, RunStart, ToolCall
from spanscore.run import Run, ScoresOf, Step, run_so_far
from spanscore.score import LOCAL, Facts, Scale, Score
from spanscore.scorers.call_log import Before, CallLog
from spanscore.scorers.evidence.store import Mark, Turn

if TYPE_CHECKING:
    from spanscore.scorers.review import Review

Memo = TypeVar("Memo")


class EarlierTurns(NamedTuple):
    """What scorers know of a session's earlier turns, besides their evidence."""

    tools_called: frozenset[str] = frozenset()
    last_answer: str = ""
    answers: tuple[tuple[str | None, int], ...] = ()  # The latest ones: the agent, and a hash of the words.
    actors: frozenset[str] = frozenset()  # The tools and the code that may have changed something.
    calls: CallLog = CallLog()  # Kept only for checks and plans.


@dataclass(frozen=True, slots=True)
class Context:
    """What came before a step. The same steps give the same context, live and from a file."""

    run: RunStart
    settings: Settings
    earlier: Sequence[BaseStep]  # The run's steps that finished before this one, in that order.
    calls: Sequence[ToolCall]  # The tool calls among them.
    children: Sequence[BaseStep]  # The steps directly in this one, in start order.
    facts: Facts
    earlier_turns: EarlierTurns
    mark: Mark  # With `turn`, the evidence. See `evidence.View`.
    turn: Turn
    scores_of: ScoresOf  # The scores so far of this step or an earlier one.
    memos: dict[type, Any]
    explains: bool = True  # Whether anyone will read the findings.
    has_model: bool = False  # Whether a `Review` would be read.

    @property
    def before(self) -> Before:
        return Before(self.run, self.earlier, self.earlier_turns.calls)

    def memo(self, kind: type[Memo]) -> Memo:
        """This run's one instance of `kind`, in which a scorer may keep what it has worked out."""
        if kind not in self.memos:
            self.memos[kind] = kind()
        memo: Memo = self.memos[kind]
        return memo

    def views(self, step: BaseStep) -> tuple[Step, Run]:
        """The step and its run so far, as a user's code gets them."""
        run = run_so_far(self.run, [*self.earlier, step], self.scores_of)
        view = next(each for each in run.steps if each.record is step)
        view.facts = self.facts
        return view, run


class Scorer(ABC):
    """Gives one named score to steps of certain kinds. Register a built-in one in `registry.BUILT_IN`.

    Attributes:
        version: Raise it when the results move, so that drift starts a new baseline.
        runs_user_code: It is run on a thread of its own with a time limit, and must not read the evidence.
        is_precondition: Its pass is not enough for a run to pass: another score must pass too.
        evaluate: The scorer for `spanscore.evaluate()`, whose parameters are the inputs. Without it, those
            are a custom scorer's.
    """

    name: str
    kinds: tuple[Kind, ...]
    version: str = LOCAL
    scale: Scale = Scale.RATIO
    runs_user_code: bool = False
    is_precondition: bool = False

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        """By default to each step of its kinds, except a model call that wrote no text."""
        return step.kind in self.kinds and (not isinstance(step, ModelCall) or bool(step.text.strip()))

    @abstractmethod
    def score(self, step: BaseStep, context: Context) -> Score | Review | None:
        """The score, a `Review` if a deeper model could better it, or None if there is nothing to score.

        An exception makes the score `unscored` and is counted.
        """


def awaited(result: Any) -> Any:
    """The result of a user's function, plain or async. For a thread with no event loop."""
    return asyncio.run(result) if inspect.iscoroutine(result) else result
