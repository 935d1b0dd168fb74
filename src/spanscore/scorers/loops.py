"""Loops: calls and answers that bring nothing new."""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from spanscore.config import Settings, not_one_of
from spanscore.jsonlike import Json, dumps, freeze
from spanscore.record.steps import (
    KINDS,
    TRANSFER_TOOL,
    BaseStep,
    Container,
    ModelCall,
    ToolCall,
    in_sibling_branches,
)
from spanscore.score import LOOP_COUNT, Finding, Scale, Score, badness, unscored
from spanscore.scorers.base import Context, Scorer
from spanscore.scorers.facts import visits
from spanscore.scorers.text import fold, key_words, squash, wordset
from spanscore.scorers.tool_calls import has_failed, unwrap, writes

FAILS_AT = 3
WRITE_FAILS_AT = 2
CYCLE_FAILS_AT = 2
_LONGEST_CYCLE = 6
_WINDOW = 200
_CALL_KEYS = ("name", "args", "result")
MAX_ANSWERS = 20
_VOLATILE_WORDS = wordset("timestamp ts nonce latency elapsed took etag")
_MEANT_TIMES = wordset("eta due arrival departure delivery expected estimated scheduled deadline slot")
_WAITS = wordset("wait sleep pause delay")
_VOLATILE_KEY = re.compile(
    r"(?:request|req|trace|span|correlation|call|query|search|response) ?id|(?:fetched|retrieved"
    r"|generated|checked|served"
    r"|requested|queried|polled) (?:at|on)|(?:server|response|request|query|execution"
    r"|processing) time.*|duration ms|as of|now"
)
_VOLATILE_TEXT = re.compile(
    r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(?:\.\d+)?(?:Z|[+-]\d\d:?\d\d)?|\[\d\d:\d\d:[\d.]{2,12}\]"
    r"|\b(?:req(?:uest)?|trace|correlation)[ _-]?id\W{1,4}[\w-]+|\breq[_-]\w+|\b(?:in|took) [\d.]+ ?m?s\b",
    re.I,
)


@dataclass(slots=True)
class _Call:
    step: BaseStep
    name: str
    signature: str
    result: Any
    writes: bool
    failed: bool
    count: int = 1


_DEFAULTS = Settings()


class LoopCount(Scorer):
    """Counts repeated answers within a session, and calls only within a run: a user may ask again."""

    name = LOOP_COUNT
    kinds = KINDS
    scale = Scale.COUNT

    def applies_to(self, step: BaseStep, children: Sequence[BaseStep]) -> bool:
        return not isinstance(step, ModelCall) or bool(step.queries)

    def score(self, step: BaseStep, context: Context) -> Score | None:
        finder = context.memo(LoopFinder)
        if isinstance(step, ToolCall):
            return finder.take_call(step, context.settings)
        if isinstance(step, ModelCall):
            return finder.take_queries(step)
        assert isinstance(step, Container)
        answers = (child for child in context.children if isinstance(child, ModelCall) and child.is_answer)
        repeats = [finder.take_answer(answer, context.earlier_turns.answers) for answer in answers]
        candidates = (_score_passes(step, context), *reversed(repeats))
        return next((score for score in candidates if score is not None), None)

    def evaluate(self, calls: list[dict[str, Any]]) -> Score:
        if not isinstance(calls, list | tuple) or not all(
            isinstance(call, dict) and "name" in call for call in calls
        ):
            raise ValueError('calls is a list of {"name": ..., "args": ..., "result": ...}.')
        for key in {key for call in calls for key in call} - set(_CALL_KEYS):
            raise ValueError(not_one_of("input to a call", key, _CALL_KEYS))
        steps = (
            ToolCall(name=call["name"], args=call.get("args") or {}, result=Json.of(call.get("result")))
            for call in freeze(calls)
        )
        nothing = unscored(LOOP_COUNT, "There are no calls.")
        return max(map(LoopFinder().take_call, steps), key=badness, default=nothing)


def _score_passes(step: Container, context: Context) -> Score | None:
    iterations = max(int(context.facts.get("loop.iterations", 1)), 1)
    if step.guard_action == "blocked" and step.guard_rule in ("max_iterations", "max_repeats"):
        count = max([iterations, *visits(context.children).values()])
        return _counted(step, count, 1, f"The guard ended the run at its {step.guard_rule} limit.")
    if "loop.exit" not in context.facts:
        return None
    passes = f"{{}} {'pass' if iterations == 1 else 'passes'}"
    if context.facts["loop.exit"] == "max_iterations":
        return _counted(step, iterations, 1, f"The loop ran into max_iterations after {passes}.")
    expected = context.settings.for_agent(step.name).expected_iterations
    if expected is not None and iterations > expected:
        return _counted(step, iterations, 1, f"The loop took {passes}, where {expected} should do.")
    return _counted(step, iterations, iterations + 1, f"The loop took {passes}.")


def answer_key(step: ModelCall) -> tuple[str | None, int]:
    return step.agent, hash(squash(step.text))


class LoopFinder:
    """Finds the repeats in one run. Give it the steps in the order in which they finished."""

    def __init__(self) -> None:
        self._calls: deque[_Call] = deque(maxlen=_WINDOW)
        self._answers: deque[tuple[str | None, int]] = deque(maxlen=MAX_ANSWERS)

    def repeats_so_far(self, step: ToolCall) -> int:
        """How many times this call has been made with nothing new, before it is made again."""
        last = self._last_like(step, _signature(step))
        return last.count if last and not self._waits_on_progress(step) else 0

    def take_call(self, step: ToolCall, settings: Settings = _DEFAULTS) -> Score:
        failed, is_write = has_failed(step), bool(writes(step, settings))
        call = _Call(step, step.name, _signature(step), step.error or step.result.value, is_write, failed)
        if (last := self._last_like(step, call.signature)) and not self._waits_on_progress(step):
            done_again = call.writes and not failed and not last.failed and not _is_toggle(step.name)
            if step.guard_action == "blocked":
                call.result, call.failed = last.result, last.failed
            if done_again or step.guard_action == "blocked" or _same_result(last.result, call.result):
                call.count = last.count + 1
        self._calls.append(call)
        return self._score(call)

    def take_queries(self, step: ModelCall) -> Score:
        """A model's built-in searches count as calls of one tool."""
        count = 1
        for query in dict.fromkeys(map(normalised, step.queries)):
            call = _Call(step, "", query, None, writes=False, failed=False)
            last = self._last_like(step, query)
            call.count = (last.count if last else 0) + [normalised(each) for each in step.queries].count(
                query
            )
            self._calls.append(call)
            count = max(count, call.count)
        return _counted(step, count, FAILS_AT, "The same search was made {} times.", "No search is repeated.")

    def take_answer(self, step: ModelCall, earlier: Sequence[tuple[str | None, int]]) -> Score | None:
        """A score when the agent has given this answer before, with no other answer in between."""
        answer = answer_key(step)
        own = [each for each in reversed([*earlier, *self._answers]) if each[0] == step.agent]
        count = 1 + next((at for at, each in enumerate(own) if each != answer), len(own))
        self._answers.append(answer)
        if count == 1 or len(step.text) < 20:
            return None
        return _counted(step, count, FAILS_AT, "The same answer was given {} times in a row.")

    def _waits_on_progress(self, step: ToolCall) -> bool:
        """A pause between polls is no repeat while the polls bring news."""
        previous = self._calls[-1]
        return (
            not _WAITS.isdisjoint(key_words(step.name)) and previous.name != step.name and previous.count == 1
        )

    def _last_like(self, step: BaseStep, signature: str) -> _Call | None:
        """The latest call like this one, unless something was changed since."""
        for call in reversed(self._calls):
            if in_sibling_branches(call.step, step):
                continue
            if call.signature == signature:
                return call
            if (
                call.count == 1
                and not call.failed
                and (call.writes or (step.name == TRANSFER_TOOL != call.name))
            ):
                break
        return None

    def _score(self, call: _Call) -> Score:
        count = call.count
        if call.writes and count > 1 and not call.failed and not _is_toggle(call.name):
            return _counted(call.step, count, WRITE_FAILS_AT, "The same write was made {} times.")
        if period := self._cycle_length():
            count = max(count, CYCLE_FAILS_AT)
            return _counted(
                call.step,
                count,
                CYCLE_FAILS_AT,
                f"A cycle of {period} calls was repeated and brought nothing new.",
            )
        if call.name == TRANSFER_TOOL:
            reason = "The same transfer was made {} times with no progress in between."
        elif call.failed:
            reason = "The same call failed {} times in the same way."
        else:
            reason = "The same call was made {} times and brought nothing new."
        return _counted(call.step, count, FAILS_AT, reason, "The call is not a repeat.")

    def _cycle_length(self) -> int | None:
        """The length of a sequence of different calls that has just been repeated whole, as in A, B, A, B."""
        last = self._calls[-1].step
        recent = [
            call
            for call in islice(reversed(self._calls), 2 * _LONGEST_CYCLE)
            if not in_sibling_branches(call.step, last)
        ]
        for period in range(2, len(recent) // 2 + 1):
            pairs = list(zip(recent[:period], recent[period:], strict=False))
            if len({now.signature for now, _ in pairs}) > 1 and all(
                now.signature == then.signature and _same_result(now.result, then.result)
                for now, then in pairs
            ):
                return period
        return None


def _is_toggle(tool: str) -> bool:
    """A switch is meant to be flipped twice."""
    return "toggle" in key_words(tool)


def _counted(step: BaseStep, count: int, fails_at: int, repeated: str, once: str = "") -> Score:
    """`repeated` is the reason, with `{}` for the count."""
    reason = once if once and count == 1 else repeated.format(count)
    if count < fails_at:
        return Score(LOOP_COUNT, count, "pass", reason, scale=Scale.COUNT)
    finding = Finding("repeat", step.name, "was repeated", cause=repeated.format("N"))
    return Score(LOOP_COUNT, count, "fail", reason, findings=[finding], scale=Scale.COUNT)


def _signature(step: ToolCall) -> str:
    caller = step.agent if step.name == TRANSFER_TOOL else None
    return dumps([step.name, caller, normalised(step.args)], sort_keys=True)


def normalised(value: Any) -> Any:
    if isinstance(value, str):
        return " ".join(fold(value).split())
    if isinstance(value, dict):
        return {key: normalised(item) for key, item in value.items() if item is not None}
    if isinstance(value, list):
        return [normalised(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _same_result(one: Any, other: Any) -> bool:
    return bool(one == other or _stable(unwrap(one)) == _stable(unwrap(other)))


def _stable(value: Any) -> Any:
    """A result without the parts that differ on every call."""
    if isinstance(value, str):
        return _VOLATILE_TEXT.sub("", value)
    if isinstance(value, dict):
        return {
            key: _stable(item) if _MEANT_TIMES.isdisjoint(key_words(key)) else item
            for key, item in value.items()
            if not _is_volatile(key_words(key))
        }
    return [_stable(item) for item in value] if isinstance(value, list) else value


def _is_volatile(key: tuple[str, ...]) -> bool:
    return (
        not _VOLATILE_WORDS.isdisjoint(key)
        or _VOLATILE_KEY.fullmatch(" ".join(key).removeprefix("x ")) is not None
    )
