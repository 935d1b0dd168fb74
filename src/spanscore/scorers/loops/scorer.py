"""The `loop_count` score of calls, answers and an agent's passes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from spanscore.config import load_settings, not_one_of
from spanscore.jsonlike import Json, freeze
from spanscore.record.steps import KINDS, BaseStep, Container, ModelCall, ToolCall
from spanscore.score import LOOP_COUNT, Scale, Score, badness, unscored
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.facts import visits
from spanscore.scorers.loops.answers import MIN_LOOPING_CHARS, RepeatedAnswers, score_phrases
from spanscore.scorers.loops.calls import LoopFinder
from spanscore.scorers.loops.counting import counted

_CALL_KEYS = ("name", "args", "result")


class LoopCount(Scorer):
    """Counts repeated answers within a session, and calls only within a run: a user may ask again."""

    name = LOOP_COUNT
    kinds = KINDS
    scale = Scale.COUNT
    version = "local/2"

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        return not isinstance(step, ModelCall) or bool(step.queries) or len(step.text) >= MIN_LOOPING_CHARS

    def score(self, step: BaseStep, context: Context) -> Score | None:
        finder, asked = context.memo(LoopFinder), context.run.user_message
        if isinstance(step, ToolCall):
            return finder.take_call(step, context.settings, asked)
        if isinstance(step, ModelCall):
            searches = finder.take_queries(step) if step.queries else None
            return _worst(searches, score_phrases(step, asked, context.calls))
        assert isinstance(step, Container)
        answers = [child for child in context.children if isinstance(child, ModelCall) and child.is_answer]
        memo = context.memo(RepeatedAnswers)
        repeats = [memo.take(answer, context.earlier_turns.answers) for answer in answers]
        gave_up = step.parent is None and context.facts["ending"] not in ("cancelled", "paused")
        return _worst(
            _score_passes(step, context),
            *(() if finder.is_polling else repeats),
            finder.endless_poll() if gave_up else None,
        )

    def evaluate(self, calls: list[dict[str, Any]], input: str = "") -> Score:
        if not isinstance(calls, list | tuple) or not all(
            isinstance(call, dict) and "name" in call for call in calls
        ):
            raise ValueError('calls is a list of {"name": ..., "args": ..., "result": ...}.')
        for key in {key for call in calls for key in call} - set(_CALL_KEYS):
            raise ValueError(not_one_of("input to a call", key, _CALL_KEYS))
        finder, settings, scores = LoopFinder(), load_settings(), []
        for at, call in enumerate(freeze(calls)):
            args, result = call.get("args") or {}, Json.of(call.get("result"))
            step = ToolCall(name=call["name"], started=at, args=args, result=result)
            scores.append(finder.take_call(step, settings, input))
        worst = _worst(*scores, finder.endless_poll())
        return unscored(LOOP_COUNT, "There are no calls.") if worst is None else worst


def _worst(*scores: Score | None) -> Score | None:
    return max((score for score in scores if score is not None), key=badness, default=None)


def _score_passes(step: Container, context: Context) -> Score | None:
    iterations = max(int(context.facts.get("loop.iterations", 1)), 1)
    if step.guard_action == "blocked" and step.guard_rule in ("max_iterations", "max_repeats"):
        count = max([iterations, *visits(context.children).values()])
        return counted(step, count, 1, f"The guard ended the run at its {step.guard_rule} limit.")
    if "loop.exit" not in context.facts:
        return None
    passes = f"{{}} {'pass' if iterations == 1 else 'passes'}"
    if context.facts["loop.exit"] == "max_iterations":
        return counted(step, iterations, 1, f"The loop ran into max_iterations after {passes}.")
    expected = context.settings.for_agent(step.name).expected_iterations
    if expected is not None and iterations > expected:
        return counted(step, iterations, 1, f"The loop took {passes}, where {expected} should do.")
    return counted(step, iterations, iterations + 1, f"The loop took {passes}.")
