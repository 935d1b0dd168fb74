"""The job that a recorded run did, which another agent must still do to take its place."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from typing import Any, Literal

from spanscore.config import Settings
from spanscore.jsonlike import dumps, leaves
from spanscore.record.steps import ModelCall, ToolCall
from spanscore.run import Run, Step
from spanscore.score import ADHERENCE, GROUNDEDNESS
from spanscore.scorers.loops.flailing import is_query
from spanscore.scorers.text import fold, words
from spanscore.scorers.tool_calls import CONTROL_TOOLS, has_failed, is_empty, writes

# What an answer must be: no refusal, or also one in which something can be checked.
Answer = Literal["given", "checkable"]

_MAX_GIVEN_WORDS = 2
_QUESTION = re.compile(r"[?？]")


def needed_calls(run: Run, settings: Settings) -> list[ToolCall]:
    """The sound calls that the run's outcome rests on, each once."""
    sound = [call for step, call in _calls(run) if not _failed_scores(step) and _was_allowed(call, run)]
    sound = list({dumps([call.name, call.args], sort_keys=True): call for call in sound}.values())
    answer = _answer(run)
    # An answer that failed does not show what it needed.
    if answer is None or GROUNDEDNESS in _failed_scores(answer):
        return sound
    return [call for call in sound if _may_write(call, settings) or _is_used(call, run)] or sound


def given_arguments(call: ToolCall, user_messages: Iterable[str]) -> dict[str, Any]:
    """The arguments that any right call has: short values from the user, and no free-form query."""
    said = f" {' '.join(words(fold(' '.join(user_messages))))} "
    return {
        key: value
        for key, value in call.args.items()
        if type(value) in (str, int, float)
        and 0 < len(own := words(fold(str(value)))) <= _MAX_GIVEN_WORDS
        and f" {' '.join(own)} " in said
        and not is_query(call, key)
    }


def needed_answer(run: Run) -> Answer | None:
    """None where the run declined, or where a tool let it down, so that giving up may be right."""
    answer = _answer(run)
    if _fruitless(run) or (answer and "refusal" in answer.facts):
        return None
    return "checkable" if answer and _is_checked(answer) else "given"


def lack_in_answer(run: Run, needed: Answer | None) -> str | None:
    """How the run's answer falls short, to follow "The answer"."""
    answer = _answer(run)
    if needed and answer and "refusal" in answer.facts:
        return "is a refusal"
    if needed == "checkable" and answer and not _is_checked(answer):
        return "has nothing that can be checked"
    return None


def left_undone(before: Run, after: Run, earlier: Sequence[Run], settings: Settings) -> list[str]:
    """What `before` did and `after` does not. A read in one of the `earlier` turns still counts."""
    made = {call.name for _, call in _calls(after)}
    read = [
        (call.name, call.args) for run in earlier for _, call in _calls(run) if not _may_write(call, settings)
    ]
    needed = [call for call in needed_calls(before, settings) if (call.name, call.args) not in read]
    answer = _answer(after)
    # A write with an invented argument is put right, or its value is asked for.
    if not (_fruitless(before) or (answer and _QUESTION.search(answer.text))):
        needed += [
            call
            for step, call in _calls(before)
            if _failed_scores(step) == {GROUNDEDNESS}
            and _may_write(call, settings)
            and _was_allowed(call, before)
        ]
    tried = {step.name for step in after.steps if step.kind == "tool"}
    undone = [
        f"The needed call of {name} {'no longer succeeds' if name in tried else 'is no longer made'}."
        for name in dict.fromkeys(call.name for call in needed)
        if name not in made
    ]
    was_let_down = _fruitless(before) & _fruitless(after)
    is_declined = (old := _answer(before)) is not None and "refusal" in old.facts
    lack = lack_in_answer(after, needed_answer(before) or (None if was_let_down or is_declined else "given"))
    return [*undone, f"The answer {lack}, unlike before."] if lack else undone


def _calls(run: Run) -> list[tuple[Step, ToolCall]]:
    """The calls of real tools that ran and succeeded."""
    return [
        (step, call)
        for step in run.steps
        if isinstance(call := step.record, ToolCall)
        and call.name not in CONTROL_TOOLS
        and call.guard_action != "blocked"
        and not has_failed(call)
    ]


def _may_write(call: ToolCall, settings: Settings) -> bool:
    return writes(call, settings) is not False


def _fruitless(run: Run) -> set[str]:
    """The tools whose last call failed or found nothing."""
    last = {step.name: step.record for step in run.steps if isinstance(step.record, ToolCall)}
    return {name for name, call in last.items() if has_failed(call) or is_empty(call.result.value)}


def _answer(run: Run) -> Step | None:
    """The model's last text, unless a call came after it."""
    for step in reversed(run.in_finish_order()):
        if isinstance(step.record, ModelCall) and step.text and step.record.is_answer:
            return step
        if step.kind == "tool" and step.name not in CONTROL_TOOLS:
            break
    return None


def _failed_scores(step: Step) -> set[str]:
    return {name for name, score in step.scores.items() if score.label == "fail" and not score.inherited}


def _is_checked(answer: Step) -> bool:
    return GROUNDEDNESS in answer.scores and answer.scores[GROUNDEDNESS].label != "unscored"


def _was_allowed(call: ToolCall, run: Run) -> bool:
    """False if a broken rule names the tool: the right run may do without it."""
    scores = (step.scores[ADHERENCE] for step in run.steps if ADHERENCE in _failed_scores(step))
    named = re.compile(rf"\b{re.escape(call.name)}\b")
    return not any(
        named.search(f"{each.value} {each.problem}") for score in scores for each in score.findings
    )


def _is_used(call: ToolCall, run: Run) -> bool:
    """Whether a value that the call brought is in a later text or call."""
    later = [step for step in run.steps if step.record.started > call.finished]
    used = fold(" ".join(f"{step.text} {dumps(list(step.args.values()))}" for step in later))
    known = fold(f"{run.user_message} {dumps(call.args)}")
    brought = (fold(str(value)) for _, value in leaves(call.result.value) if type(value) in (str, int, float))
    return any(len(value) > 1 and value in used and value not in known for value in brought)
