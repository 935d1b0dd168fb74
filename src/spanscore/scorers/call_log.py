"""What a session had done before a step: its calls and its state."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from spanscore.jsonlike import NULL, Json
from spanscore.record.steps import BaseStep, RunStart, ToolCall

MAX_CALLS = 2000
MAX_RESULT_BYTES = 2_000_000
_MAX_BYTES = 4_000_000
NOT_EXECUTED = "was not executed:"
_CALL_BYTES = 400  # A call's objects, apart from its content.


class LoggedCall(NamedTuple):
    """`result` is None while the call has none, and once it has been dropped for its size."""

    name: str
    agent: str | None
    args: Json
    result: Json | None


class CallLog(NamedTuple):
    """The executed calls, oldest first. Past the limits, the oldest results go, and then the oldest calls."""

    calls: tuple[LoggedCall, ...] = ()
    result_bytes: int = 0
    size: int = 0  # The bytes of memory in use, apart from the results.
    is_whole: bool = True

    def plus(self, call: ToolCall, *, with_result: bool = True) -> CallLog:
        if never_ran(call):
            return self
        result = Json.of({"error": call.error}) if call.result == NULL and call.error else call.result
        # A new `Json` keeps no parsed value alive.
        new = LoggedCall(
            call.name, call.agent, Json.of(call.args), Json(result.text) if with_result else None
        )
        calls = [*self.calls, new]
        result_bytes = self.result_bytes + (new.result.size if new.result else 0)
        size, is_whole = self.size + new.args.size + _CALL_BYTES, self.is_whole
        while len(calls) > MAX_CALLS or size > _MAX_BYTES:
            oldest, is_whole = calls.pop(0), False
            size -= oldest.args.size + _CALL_BYTES
            result_bytes -= oldest.result.size if oldest.result else 0
        for at, each in enumerate(calls):
            if result_bytes <= MAX_RESULT_BYTES:
                break
            if each.result:
                calls[at], result_bytes = each._replace(result=None), result_bytes - each.result.size
        return CallLog(tuple(calls), result_bytes, size, is_whole)


def never_ran(call: ToolCall) -> bool:
    """Whether the guard refused a call, ADK rejected its arguments, or the user has not confirmed it."""
    # A session's history has no mark of the first two, only their words to the model.
    words = (f"{call.name} {NOT_EXECUTED}", f"Invoking `{call.name}()` failed")
    is_refused = call.result.text.startswith(tuple(f'{{"error":"{each}'.encode() for each in words))
    return is_refused or call.guard_action == "blocked" or call.confirmation in ("asked", "refused")


class Before(NamedTuple):
    """`steps` are those of the run so far, and `earlier_turns` has the calls before the run."""

    run: RunStart
    steps: Sequence[BaseStep]
    earlier_turns: CallLog

    def calls(self, step: BaseStep, *, with_pending: bool = True) -> CallLog:
        """A pending call is one that was made in the same reply, ahead of the step."""
        log = self.earlier_turns
        for call in sorted(self.steps, key=lambda each: each.started):
            if isinstance(call, ToolCall) and call.started < step.started:
                is_done = 0 < call.finished < step.started
                if is_done or (with_pending and call.decided_at == step.decided_at):
                    log = log.plus(call, with_result=is_done)
        return log

    def state(self, step: BaseStep) -> dict[str, Json]:
        """The state as it stood when the step started."""
        known = {each.started: each for each in (*step.ancestors(), *self.steps, step)}.values()
        changes = {each.started: each.state_before for each in known}
        handed_on = {
            (each.parent.started, *item)
            for each in known
            if each.parent
            for item in each.state_before.items()
        }
        for each in known:
            # An agent's delta repeats what it handed on to its steps, which may have changed it since.
            changes[each.finished or -1] = {
                key: value
                for key, value in each.state_delta.items()
                if (each.started, key, value) not in handed_on
            }
        state = dict(self.run.state)
        for at in sorted(at for at in changes if 0 < at <= step.started):
            state |= changes[at]
        return state
