"""Repeated calls within one run."""

from __future__ import annotations

from collections import defaultdict, deque
from dataclasses import dataclass
from itertools import islice, takewhile
from typing import Any, Literal

from spanscore.config import Settings
from spanscore.jsonlike import dumps
from spanscore.lazy import lazy
from spanscore.record.steps import TRANSFER_TOOL, BaseStep, ModelCall, ToolCall, in_sibling_branches
from spanscore.score import Score
from spanscore.scorers.loops import intended, noise
from spanscore.scorers.loops.counting import FAILS_AT, counted
from spanscore.scorers.loops.flailing import FLAILING_FAILS_AT, Attempts
from spanscore.scorers.text import fold, key_words
from spanscore.scorers.tool_calls import has_failed, is_empty, writes

WRITE_FAILS_AT = 2
CYCLE_FAILS_AT = 2
MAX_POLLS = 15
_LONGEST_CYCLE = 6
_WINDOW = 200
_COMPARED = 6
_SHORT_RESULT = 48
# After this many calls that brought news, looking at something again is no repeat.
_NEWS_TO_LOOK_AGAIN = 4

_Excuse = Literal["setting", "asked", "chance", "poll"]
_EXCUSES: dict[_Excuse, str] = {
    "setting": "The tool is set to repeat.",
    "asked": "The user asked for the call more than once.",
    "chance": "The call's result is a matter of chance.",
    "poll": "The call waits for something to finish.",
}


@dataclass(eq=False)
class _Call:
    step: BaseStep
    signature: str
    result: Any = None
    writes: bool = False
    failed: bool = False
    may_write: bool = False  # Its name leaves that open, and its result is only an acknowledgement.
    alike: tuple[_Call, ...] = ()  # The latest earlier calls with this signature, in order.
    count: int = 1
    excuse: _Excuse | None = None
    allowed: float = 0  # How many such calls the excuse covers.

    @property
    def is_excused(self) -> bool:
        return self.count <= self.allowed

    @lazy
    def outcome(self) -> noise.Outcome:
        args = getattr(self.step, "args", {})
        return noise.outcome_of(self.result, args, failed=self.failed, is_open=self.excuse == "poll")


class LoopFinder:
    """Finds the repeats in one run. Give it the steps in the order in which they finished."""

    def __init__(self) -> None:
        self._calls: deque[_Call] = deque(maxlen=_WINDOW)
        self._attempts: dict[tuple[str, str | None], Attempts] = defaultdict(Attempts)

    def repeats_over(self, limit: int, step: ToolCall, user_message: str) -> tuple[int, int]:
        """Before a call: how often it has brought nothing new, and how far that is past `limit`."""
        if (last := self._last_like(step, _signature(step))) and not self._waits_on_progress(step):
            return last.count, last.count - int(min(max(limit, last.allowed), 2**31))
        attempts = self._attempts[step.name, step.branch]
        count = attempts.count if attempts.goes_on(step, user_message) else 0
        return count, count - limit - (FLAILING_FAILS_AT - FAILS_AT)

    def take_call(self, step: ToolCall, settings: Settings, user_message: str) -> Score:
        result, is_write = step.error or step.result.value, writes(step, settings)
        call = _Call(step, _signature(step), result, bool(is_write), has_failed(step))
        is_acknowledged = step.result.size < _SHORT_RESULT and not is_empty(result)
        call.may_write = is_write is None and is_acknowledged and not intended.is_wait(step.name)
        last = None if self._waits_on_progress(step) else self._last_like(step, call.signature)
        if last is not None:
            call.alike, last.alike = (*last.alike, last)[-_COMPARED:], ()
        if last is not None and step.guard_action == "blocked":
            call.result, call.failed, call.count = last.result, last.failed, last.count + 1
            call.excuse, call.allowed = last.excuse, last.allowed
        else:
            call.excuse, call.allowed = _excuse(call, step, settings, user_message)
            call.count = self._count(call)
        self._calls.append(call)
        return self._score(call, self._take_attempt(call, step, user_message))

    def take_queries(self, step: ModelCall) -> Score:
        """A model's built-in searches count as calls of one tool."""
        queries, count = [normalised(each) for each in step.queries], 1
        for query in dict.fromkeys(queries):
            last = self._last_like(step, query)
            self._calls.append(_Call(step, query, count=(last.count if last else 0) + queries.count(query)))
            count = max(count, self._calls[-1].count)
        return counted(step, count, FAILS_AT, "The same search was made {} times.", "No search is repeated.")

    @property
    def is_polling(self) -> bool:
        return any(call.excuse == "poll" and call.is_excused for call in islice(reversed(self._calls), 2))

    def endless_poll(self) -> Score | None:
        """At the end of a run, a failure for polling that saw no change."""
        for call in {call.signature: call for call in self._calls}.values():
            if call.excuse == "poll" and call.is_excused and call.count >= FAILS_AT:
                return counted(
                    call.step, call.count, FAILS_AT, "Polling saw no change in {} calls, and no end."
                )
        return None

    def _count(self, call: _Call) -> int:
        if not call.alike:
            return 1
        last = call.alike[-1]
        if _is_lasting_write(call) and not last.failed:
            return last.count + 1
        between = takewhile(lambda each: each is not last, reversed(self._calls))
        if (
            not call.failed
            and sum(each.count == 1 and not each.failed for each in between) >= _NEWS_TO_LOOK_AGAIN
        ):
            return last.count if call.result == last.result else 1
        if call.result == last.result:
            return last.count + 1
        since = (each for each in self._calls if each.step.finished >= call.alike[0].step.finished)
        used = " ".join({each.signature for each in since} - {call.signature})
        outcomes = [each.outcome for each in (*call.alike, call)]
        for length in range(len(outcomes), 1, -1):
            if noise.are_the_same(outcomes[-length:], used):
                return max(length, last.count + 1) if length == len(outcomes) else length
        return 1

    def _take_attempt(self, call: _Call, step: ToolCall, user_message: str) -> Attempts:
        if call.excuse == "setting" or (call.excuse and call.alike):
            return Attempts()
        if call.writes and not call.failed:
            self._attempts.clear()
        attempts = self._attempts[step.name, step.branch]
        if step.guard_action == "blocked" and step.guard_rule == "max_repeats":
            attempts.count += 1
        else:
            attempts.take(step, user_message, failed=call.failed)
        return attempts

    def _waits_on_progress(self, step: ToolCall) -> bool:
        """A pause between polls is no repeat while the polls are none."""
        if not (self._calls and intended.is_wait(step.name)):
            return False
        previous = self._calls[-1]
        return previous.step.name != step.name and (previous.count == 1 or previous.is_excused)

    def _last_like(self, step: BaseStep, signature: str) -> _Call | None:
        """The latest call like this one, unless something was changed since, or was meant to repeat."""
        is_in_a_round = False
        for call in reversed(self._calls):
            if in_sibling_branches(call.step, step):
                continue
            if call.signature == signature:
                return call if call.excuse or not is_in_a_round else None
            is_in_a_round |= call.is_excused and bool(call.alike)
            is_change = call.writes or call.may_write or step.name == TRANSFER_TOOL != call.step.name
            if is_change and not call.failed and (call.count == 1 or call.is_excused):
                break
        return None

    def _score(self, call: _Call, attempts: Attempts) -> Score:
        step, count = call.step, call.count
        if call.excuse and call.is_excused and count > 1:
            return counted(step, 1, FAILS_AT, _EXCUSES[call.excuse])
        if count > 1 and _is_lasting_write(call):
            return counted(step, count, WRITE_FAILS_AT, "The same write was made {} times.")
        if period := self._cycle_length():
            reason = f"A cycle of {period} calls was repeated and brought nothing new."
            return counted(step, max(count, CYCLE_FAILS_AT), CYCLE_FAILS_AT, reason)
        if count < FAILS_AT and attempts.count >= FLAILING_FAILS_AT:
            reason = (
                "{} calls with different arguments all got the same error."
                if attempts.failed
                else "A search was worded in {} ways and found nothing new."
            )
            return counted(step, attempts.count, FLAILING_FAILS_AT, reason)
        if step.name == TRANSFER_TOOL:
            reason = "The same transfer was made {} times with no progress in between."
        elif call.failed:
            reason = "The same call failed {} times in the same way."
        else:
            reason = "The same call was made {} times and brought nothing new."
        return counted(step, count, FAILS_AT, reason, "The call is not a repeat.")

    def _cycle_length(self) -> int | None:
        """The length of a sequence of different calls that has just been repeated whole, as in A, B, A, B."""
        last = self._calls[-1].step
        latest = islice(reversed(self._calls), 2 * _LONGEST_CYCLE)
        recent = [call for call in latest if not in_sibling_branches(call.step, last)]
        for period in range(2, len(recent) // 2 + 1):
            pairs = list(zip(recent[:period], recent[period:], strict=False))
            if (
                all(now.signature == then.signature and not now.is_excused for now, then in pairs)
                and len({now.signature for now, _ in pairs}) > 1
                and all(_have_one_outcome(now, then) for now, then in pairs)
            ):
                return period
        return None


def _excuse(
    call: _Call, step: ToolCall, settings: Settings, user_message: str
) -> tuple[_Excuse | None, float]:
    """Why this call may be repeated, and up to how many times. The user's setting beats any guess."""
    if (repeats := settings.for_tool(step.name).repeats) is not None:
        return ("setting", float("inf")) if repeats else (None, 0)
    if step.name == TRANSFER_TOOL:
        return None, 0
    if not call.failed and (times := intended.times_asked(step, user_message)) > 1:
        return "asked", times
    if call.writes:
        return None, 0
    if not call.failed and intended.is_chance(step):
        return "chance", MAX_POLLS
    return ("poll", MAX_POLLS) if intended.is_poll(step, user_message, failed=call.failed) else (None, 0)


def _is_lasting_write(call: _Call) -> bool:
    """Whether doing it twice does harm. A switch may be flipped back, and a value set again."""
    if not call.writes or call.failed or "toggle" in (name := key_words(call.step.name)):
        return False
    return not ("set" in name and call.alike and call.alike[-1].result == call.result)


def _have_one_outcome(now: _Call, then: _Call) -> bool:
    return bool(now.result == then.result) or noise.are_the_same([then.outcome, now.outcome], "")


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
