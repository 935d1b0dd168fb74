"""The guard at work: refusing calls and ending runs."""

from __future__ import annotations

import asyncio
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future, wait
from functools import partial
from typing import Any, TypeVar

from google.adk.agents import InvocationContext
from google.adk.events import Event
from google.genai import types

from spanscore import faults
from spanscore.config import Check, Settings
from spanscore.engine.engine import Engine
from spanscore.record.steps import BaseStep, ModelCall, ToolCall
from spanscore.scorers.adherence.checks import checks_on, run_checks
from spanscore.scorers.call_log import NOT_EXECUTED
from spanscore.scorers.facts import visits
from spanscore.scorers.guard import (
    Guard,
    Objection,
    needs_grounding,
    object_to_arguments,
    object_to_breach,
    object_to_repeat,
)
from spanscore.scorers.loops.calls import LoopFinder
from spanscore.sources.adk.live_run import Frame
from spanscore.sources.files.adk_events import UNFOUNDED

GUARD_ACTION = "spanscore.guard.action"
_MAX_BLOCK_S = 0.008

Answer = TypeVar("Answer")


class Halt(BaseException):
    """Unwinds an agent's own loop when the guard ends the run. The tap around that agent catches it."""


class _Repeats:
    """The calls of one run so far. They are read only when there is a call to decide."""

    def __init__(self, settings: Settings, user_message: str) -> None:
        self._settings, self._user_message = settings, user_message
        self._loops = LoopFinder()
        self._read = 0
        self._lock = threading.Lock()

    def objection(self, guard: Guard, finished: Sequence[BaseStep], call: ToolCall) -> Objection | None:
        with self._lock:
            for step in finished[self._read :]:
                self._read += 1
                if isinstance(step, ToolCall):
                    self._loops.take_call(step, self._settings, self._user_message)
            return object_to_repeat(guard, self._loops, call, self._user_message)


class GuardHook:
    def __init__(self, guard: Guard, engine: Engine) -> None:
        self._guard = guard
        self._engine = engine
        self._action = "would_block" if guard.shadow else "blocked"

    async def refusal(self, call: Frame) -> dict[str, Any] | None:
        """The error to give the model instead of executing this call, if any."""
        objection = None
        with faults.contained("guard") as block:
            objection = await self._objection(call)
        if block.error and self._guard.fail_closed:
            objection = Objection("fault", f"{call.step.name} {NOT_EXECUTED} it could not be checked.")
        if objection is None:
            return None
        self._mark(call, objection.rule)
        if self._guard.shadow:
            return None
        if objection.ends_run:
            self._end_run(
                call.container(), objection.rule, "the agent kept repeating a call that was refused"
            )
        return {"error": objection.message}

    async def note_inventions(self, agent: Frame, event: Event) -> None:
        """Note on an inner agent's answer what it made up. Another replica cannot see what it looked up."""
        with faults.contained("guard"):
            answered = [each.id for each in event.get_function_responses() if self._guard.grounded_tools]
            calls = {
                each.step.started for each in agent.open if each.passes and each.step["call_id"] in answered
            }
            answers = [
                step
                for step in (agent.live.finished if calls else ())
                if isinstance(step, ModelCall)
                and step.is_answer
                and any(each.started in calls for each in step.ancestors())
            ]
            if answers and (values := await _off_the_loop([partial(self._inventions, answers)])):
                event.custom_metadata = {
                    **(event.custom_metadata or {}),
                    UNFOUNDED: {"v": 1, "values": values},
                }

    def _inventions(self, answers: Sequence[ModelCall]) -> list[str]:
        return sorted({value for answer in answers for value in self._engine.inventions(answer)})

    def check_pass(self, parent: Frame, child_name: str) -> None:
        """End the run if `child_name` has had all its passes under `parent`."""
        limit = self._guard.max_iterations
        if limit is None or len(parent.passes) < limit:
            return
        if (
            visits([each.frozen if each.finished else each.at_start for each in parent.passes])[child_name]
            < limit
        ):
            return
        if self._guard.shadow:
            self._mark(parent, "max_iterations")
        else:
            self._end_run(
                parent, "max_iterations", f"{parent.step.name} did not finish within {limit} passes"
            )

    def _mark(self, frame: Frame, rule: str) -> None:
        frame.step.fields.update(guard_action=self._action, guard_rule=rule)

    def _end_run(self, culprit: Frame, rule: str, why: str) -> None:
        live = culprit.live
        if live.halt is None:
            live.halt = f"Stopped by the guard's {rule} rule: {why}."
            for step in (culprit.step, live.builder.root):
                step.fields.update(guard_action=self._action, guard_rule=rule, halt=live.halt)

    async def _objection(self, frame: Frame) -> Objection | None:
        live, call = frame.live, frame.step.at_start
        assert isinstance(call, ToolCall)
        checks: list[Callable[[], Objection | None]] = []
        if self._guard.max_repeats is not None and any(step.name == call.name for step in live.finished):
            asked = live.builder.fields["user_message"]
            live.guard_state = live.guard_state or _Repeats(self._engine.settings, asked)
            checks.append(partial(live.guard_state.objection, self._guard, tuple(live.finished), call))
        stated = checks_on(call, self._engine.settings) if self._guard.checks else []
        if stated := [check for check in stated if check.name in self._guard.checks]:
            beside = [each.step for each in frame.container().open if each.step["guard_action"] != "blocked"]
            checks.append(
                partial(self._breach, stated, call, [*live.finished, *(each.at_start for each in beside)])
            )
        if needs_grounding(self._guard, call.name):
            checks.append(lambda: object_to_arguments(call, self._engine.check(call)))
        return await _off_the_loop(checks) if checks else None

    def _breach(self, checks: Sequence[Check], call: ToolCall, steps: Sequence[BaseStep]) -> Objection | None:
        verdicts = run_checks(checks, call, self._engine.before(call.run, steps))
        return object_to_breach(self._guard, call, verdicts)


async def _off_the_loop(checks: Sequence[Callable[[], Answer | None]]) -> Answer | None:
    """The first answer. A quick one is waited for, so that parallel calls keep their order."""
    answer: Future[Answer | None] = Future()
    answer.set_running_or_notify_cancel()

    def run() -> None:
        try:
            answer.set_result(next(filter(None, (check() for check in checks)), None))
        except Exception as error:
            answer.set_exception(error)

    # Not the loop's executor, which the application may have filled.
    try:
        threading.Thread(target=run, name="spanscore-guard", daemon=True).start()
    except RuntimeError:  # No thread can start, as when the interpreter is exiting.
        run()
    return answer.result() if wait([answer], _MAX_BLOCK_S).done else await asyncio.wrap_future(answer)


async def closing_event(context: InvocationContext, author: str, why: str) -> Event:
    """The last event of a run that the guard ended, stored in the session like any other."""
    content = types.Content(role="model", parts=[types.Part(text=why)])
    event = Event(
        invocation_id=context.invocation_id,
        author=author,
        content=content,
        custom_metadata={GUARD_ACTION: "blocked"},
    )
    with faults.contained("guard"):
        await context.session_service.append_event(context.session, event)
    return event
