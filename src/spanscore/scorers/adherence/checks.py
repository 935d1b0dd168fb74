"""The checks that a user states in the settings, run on one step."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

from spanscore.config import Check, ConfigError, Settings, not_one_of
from spanscore.jsonlike import Json
from spanscore.record.steps import BaseStep, ModelCall, ToolCall
from spanscore.scorers.adherence import expressions
from spanscore.scorers.adherence.expressions import Undecided
from spanscore.scorers.adherence.replies import without_thoughts
from spanscore.scorers.call_log import Before, CallLog, LoggedCall
from spanscore.scorers.tool_calls import structured_content, unwrap

Verdict = bool | Undecided


def validate_checks(settings: Settings, guarded: Iterable[str] = ()) -> None:
    """Raises `ConfigError` for a check that cannot run, or a name in `guarded` that no call could break."""
    every = [(agent, check) for agent, own in settings.agents.items() for check in own.checks]
    for agent, check in every:
        if problem := problem_with(check):
            raise ConfigError(f"The check {check.name!r} of agent {agent} is wrong {problem}")
    for name in guarded:
        named = [check for _, check in every if check.name == name]
        if not named:
            raise ConfigError(not_one_of("check in the guard", name, {check.name for _, check in every}))
        if not any(check.tool for check in named):
            raise ConfigError(f"The check {name!r} has no tool, and the guard can only refuse a call.")


def problem_with(check: Check) -> str | None:
    for key in ("when", "require"):
        expression = getattr(check, key)
        if expression and (problem := expressions.problem_with(expression)):
            return f"in `{key}`, {problem}"
        if expression and not check.tool and expressions.arguments_in(expression):
            return f"in `{key}`: it reads args, so it needs a `tool`."
    return None


def checks_on(step: BaseStep, settings: Settings) -> list[Check]:
    checks = settings.for_agent(step.agent).checks
    if isinstance(step, ToolCall):
        return [check for check in checks if check.tool and fnmatchcase(step.name, check.tool)]
    is_answer = isinstance(step, ModelCall) and step.is_answer and not step.error
    return [check for check in checks if is_answer and not check.tool]


def run_checks(checks: Sequence[Check], step: BaseStep, before: Before) -> dict[Check, Verdict]:
    """True where a check holds or its `when` is false, and False where it is broken."""
    if not checks:
        return {}
    variables = _Variables(step, before)
    return {check: _run(check, variables) for check in checks}


def _run(check: Check, variables: _Variables) -> Verdict:
    applies = variables.decide(check.when) if check.when else True
    if applies is not True:
        return True if applies is False else applies
    return variables.decide(check.require)


class _Variables:
    """Makes only the values that an expression reads, and each once."""

    def __init__(self, step: BaseStep, before: Before) -> None:
        self._step, self._before = step, before
        reply = step.issued_by if isinstance(step, ToolCall) else step
        self._own = {
            "args": _plain(Json.of(getattr(step, "args", {}))),
            "text": without_thoughts(getattr(reply, "text", "")),
            "user_message": before.run.user_message,
        }
        self._calls: dict[tuple[bool, bool], tuple[CallLog, list[dict[str, Any]]]] = {}

    def decide(self, expression: str) -> Verdict:
        verdict = self._decide(expression, with_pending=True)
        # A call in the same reply has no result yet. What rests on its result is decided without it.
        if isinstance(verdict, Undecided) and expressions.reads(expression, "result"):
            return self._decide(expression, with_pending=False)
        return verdict

    def _decide(self, expression: str, *, with_pending: bool) -> Verdict:
        variables = dict(self._own)
        if expressions.reads(expression, "state"):
            state = self._before.state(self._step)
            variables["state"] = {key: _plain(value) for key, value in state.items()}
        if expressions.reads(expression, "calls"):
            key = with_pending, expressions.reads(expression, "result")
            if key not in self._calls:
                log = self._before.calls(self._step, with_pending=with_pending)
                self._calls[key] = log, [_as_map(call, with_result=key[1]) for call in log.calls]
            log, variables["calls"] = self._calls[key]
            if not log.is_whole:
                return Undecided(*["some of the session's earlier calls are not known"] * 2)
        return expressions.evaluate(expression, variables)


def _as_map(call: LoggedCall, *, with_result: bool) -> dict[str, Any]:
    fields = {"name": call.name, "args": _plain(call.args)}
    return fields | {"result": _returned(call.result)} if with_result and call.result else fields


def _returned(result: Json) -> Any:
    """What the tool returned, without the wrapper that ADK or MCP put around it."""
    value = _plain(result)
    if isinstance(value, dict) and (structured := structured_content(value)) is not None:
        return structured
    is_wrapped = isinstance(value, dict) and (value.keys() == {"result"} or "content" in value)
    return unwrap(value) if is_wrapped else value


def _plain(value: Json) -> Any:
    """CEL's integers have 64 bits, and one that is larger would spoil the whole value."""
    return json.loads(value.text, parse_int=lambda digits: int(digits) if len(digits) < 19 else float(digits))
