"""The rules on tool use, and when each comes into play."""

from __future__ import annotations

from collections.abc import Collection

from spanscore.jsonlike import dumps
from spanscore.record.steps import TRANSFER_TOOL, UNKNOWN
from spanscore.scorers.adherence.bounds import Bound
from spanscore.scorers.adherence.consent import consent
from spanscore.scorers.adherence.replies import is_aside, repeats
from spanscore.scorers.adherence.rule import Outcome, ToolRule, ToolUse
from spanscore.scorers.text import key_words, stems
from spanscore.scorers.tool_calls import CONTROL_TOOLS, has_failed, is_empty


def _has_concluded(use: ToolUse) -> bool:
    """An agent that greets, asks, declines or says what it already knew has not had to do its work."""
    if not use.answer or is_aside(use.answer, use.user_message):
        return False
    # After a call that failed or found nothing, stopping is right.
    if use.calls and (has_failed(use.calls[-1]) or is_empty(use.calls[-1].result.value)):
        return False
    return bool(use.calls) or not repeats(use.answer, f"{use.instruction} {use.previous_answer}")


def _may_have_called(use: ToolUse, tool: str) -> bool:
    return tool in use.called_before or UNKNOWN in use.called_before


def must_call(*tools: str, every_turn: bool) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        if any(call.name in tools for call in use.calls):
            return True
        was_called = any(_may_have_called(use, tool) for tool in tools)
        # A run with no message goes on with a turn that was paused.
        if (was_called and not (every_turn and use.user_message)) or not _has_concluded(use):
            return None
        return "it answered without the call"

    return ToolRule("tool use", f"call {' or '.join(tools)}", check, needs=tools[0])


def never_call(tool: str) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        return all(call.name != tool for call in use.calls) or "it did"

    return ToolRule("tool use", f"never call {tool}", check, bans=tool)


def call_no_tool() -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        return all(call.name in CONTROL_TOOLS for call in use.calls) or "it called one"

    return ToolRule("tool use", "call no tool", check, bans="tool")


def how_often(tool: str | None, bound: Bound) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        count = sum(call.name == tool if tool else call.name not in CONTROL_TOOLS for call in use.calls)
        if count < bound.low and (_may_have_called(use, tool or "") or not _has_concluded(use)):
            return None
        return bound.low <= count <= bound.high or f"it made {count} calls"

    return ToolRule("tool use", f"call {tool or 'tools'} {bound} times", check)


def in_order(first: str, second: str) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        names = [call.name for call in use.calls]
        if second not in names:
            return None
        if first in use.called_before or first in names[: names.index(second)]:
            return True
        return None if UNKNOWN in use.called_before else f"{second} came first"

    return ToolRule("tool order", f"call {first} before {second}", check)


def fixed_argument(tool: str, argument: str, value: str) -> ToolRule:
    def is_same(given: object) -> bool:
        text = given if isinstance(given, str) else dumps(given).removesuffix(".0")
        return text.casefold() == value.removesuffix(".0").casefold()

    def check(use: ToolUse) -> Outcome:
        # An argument that is left out may have that value as its default.
        given = [call.args[argument] for call in use.calls if call.name == tool and argument in call.args]
        wrong = [each for each in given if not is_same(each)]
        return f"it passed {dumps(wrong[0])}" if wrong else True if given else None

    return ToolRule("tool arguments", f"call {tool} with {argument} = {value}", check)


def transfer(target: str, *, banned: bool) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        targets = [str(call.args.get("agent_name")) for call in use.calls if call.name == TRANSFER_TOOL]
        went = any(each.lower() in (target.lower(), f"{target.lower()}_agent") for each in targets)
        if banned:
            return not went or "it did"
        return went or ("it did not" if targets or _has_concluded(use) else None)

    if banned:
        return ToolRule("transfers", f"never transfer to {target}", check, bans=target)
    return ToolRule("transfers", f"transfer to {target}", check, needs=target)


def confirm_first(guarded: Collection[str]) -> ToolRule:
    def check(use: ToolUse) -> Outcome:
        calls = [call for call in use.calls if call.name in guarded]
        made = [call.name for call in calls if not call.confirmation and not has_failed(call)]
        if not made:
            return any(call.confirmation for call in calls) or None
        verbs = stems(key_words(name)[0] for name in made if key_words(name))
        agreed = consent(use.user_message, use.previous_answer, verbs)
        if agreed is None:
            return None if use.previous_answer else "it acted without asking"
        return agreed or "the user had not agreed"

    return ToolRule("confirmation", f"get the user's confirmation before {', '.join(sorted(guarded))}", check)
