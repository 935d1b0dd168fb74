"""How a run ended."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from spanscore.jsonlike import CUT, NULL, leaves
from spanscore.record.steps import (
    INTERRUPTED,
    TRANSFER_TOOL,
    BaseStep,
    Container,
    ModelCall,
    RunStart,
    ToolCall,
    in_sibling_branches,
)
from spanscore.score import Facts, Label
from spanscore.scorers.completion.written_calls import unexecuted_call
from spanscore.scorers.facts import BLOCKING_REASONS
from spanscore.scorers.text import THINK_TAGS, key_words, wordset
from spanscore.scorers.tool_calls import CONTROL_TOOLS, has_failed

# The values of `spanscore.ending`.
ENDINGS: dict[str, tuple[Label, str]] = {
    "answer": ("pass", "The run ended with an answer."),
    "output": ("pass", "The run ended with the output of a tool or a node."),
    "paused": ("pass", "The run is paused, and waits for the user or for a long-running tool."),
    "transfer": ("pass", "The run ended by handing over."),
    "interrupted": ("pass", "The user broke into the answer."),
    "exception": ("fail", "An exception ended the run."),
    "model_error": ("fail", "A model error ended the run."),
    "malformed_call": ("fail", "A malformed tool call ended the run."),
    "token_limit": ("fail", "The answer was cut off at the token limit."),
    "no_answer": ("fail", "The run ended without an answer."),
    "call_as_text": ("fail", "A tool call was written out as text, so the tool never ran."),
    "unknown_tool": ("fail", "The model called a tool that the agent does not have."),
    "guard": ("fail", "The guard ended the run."),
    "cancelled": ("unscored", "The caller cancelled the run before it had an answer."),
    "unfinished": ("unscored", "The record stops before the run has an answer."),
    "unread": ("unscored", "The final answer could not be read."),
    "remote": ("unscored", "A remote agent gave the answer, and what it had to go by cannot be seen."),
}

_BY_REASON = {
    **dict.fromkeys(("MAX_TOKENS", "LENGTH", "MAX_OUTPUT_TOKENS"), "token_limit"),
    **dict.fromkeys(("MALFORMED_FUNCTION_CALL", "UNEXPECTED_TOOL_CALL"), "malformed_call"),
    **dict.fromkeys((*BLOCKING_REASONS, "CONTENT_FILTER", "ERROR"), "model_error"),
    INTERRUPTED: "interrupted",
}
_EMPTY_REPLY = "MODEL_RETURNED_NO_CONTENT"
_HANDS_OVER = wordset("transfer handoff handover hand escalate")
_TO_SOMEONE = wordset("agent agents human humans operator person specialist support representative")
_NO_SUCH_TOOL = (
    r"(?:tool|function) \W{{0,2}}{0}\W{{0,3}}(?:is |was )?(?:not (?:found|available|defined)|does not exist)"
    r"|(?:unknown|invalid|no such) (?:tool|function)(?: name)?\W{{1,5}}{0}|{0}\W{{1,3}}is not a valid tool"
)
_NO_SUCH_METHOD = re.compile(r"\b(?:tool|function|method) not found|\bunknown (?:tool|function|method)", re.I)
# Some hosts put the provider's error where the answer belongs.
_RAW_ERROR = re.compile(
    r"\s*(?P<name>[\w.]*[a-zA-Z](?:Error|Exception)(?=: )"
    r"|(?:\w+ )?Error(?: code)?(?=:? [45]\d\d\b))[^\n]*\s*\Z"
)


class Ending(NamedTuple):
    kind: str  # A key of `ENDINGS`.
    detail: str = ""  # It may quote the run.


def ended_well(facts: Facts) -> bool:
    """Whether the outermost step's facts say that the run was seen to reach a usable end."""
    return "ending" in facts and ENDINGS[str(facts["ending"])][0] == "pass"


def unknown_end(facts: Facts) -> str | None:
    """Why the outermost step's facts leave open how the run ended, if they do."""
    label, reason = ENDINGS.get(str(facts.get("ending")), ("pass", ""))
    return reason if label == "unscored" else None


def ending_of(run: RunStart, root: BaseStep, earlier: Sequence[BaseStep]) -> Ending:
    """`earlier` are the run's other steps, in the order in which they finished."""
    steps = [*earlier, root]
    if root.guard_action == "blocked":
        return Ending("guard")
    if root.stopped == "error":
        return Ending("exception", next((step.error for step in reversed(steps) if step.error), ""))
    own = [step for step in steps if not any(isinstance(each, ToolCall) for each in step.ancestors())]
    is_over = isinstance(root, Container) and root.saw_end
    ending = _worst([_last_word(branch, steps, is_over) for branch in _last_branches(own)])
    if ENDINGS[ending.kind][0] == "fail":
        return ending
    if ending.kind == "answer" and (error := _error_as_answer(run, own)):
        return Ending("model_error", error)
    if tool := _unknown_tool([step for step in own if isinstance(step, ToolCall)]):
        return Ending("unknown_tool", tool)
    written = unexecuted_call(run.user_message, own)
    return Ending("call_as_text", written) if written else ending


def _worst(endings: Sequence[Ending]) -> Ending:
    return max(endings, key=lambda each: ("pass", "unscored", "fail").index(ENDINGS[each.kind][0]))


def _last_branches(steps: Sequence[BaseStep]) -> Iterator[Sequence[BaseStep]]:
    """The steps that led to each end. A run has several ends if nothing follows its last fan-out."""
    parents = {step.parent.started for step in steps if step.parent}
    ends: list[BaseStep] = []
    for step in reversed(steps):
        is_silent = isinstance(step, Container) and step.result == NULL and not step.stopped
        if step.started in parents or is_silent:
            continue
        if all(in_sibling_branches(step, end) for end in ends):
            ends.append(step)
    if len(ends) < 2:
        yield steps
    else:
        yield from ([step for step in steps if not in_sibling_branches(step, end)] for end in ends)


def _last_word(steps: Sequence[BaseStep], everything: Sequence[BaseStep], is_over: bool) -> Ending:
    """Goes back from the end to the first step that decides. An empty reply does not decide."""
    is_paused = is_cancelled = was_silent = False
    for step in reversed(steps):
        is_cancelled |= step.stopped == "cancelled"
        if isinstance(step, Container):
            is_paused |= step.paused
            if step.stopped == "error":
                return Ending("exception", step.error or "")
            if step.kind != "workflow" and step.result != NULL:
                return Ending("paused" if is_paused else "remote" if step.is_remote else "output")
        elif isinstance(step, ModelCall):
            if ending := _by_reply(step):
                return Ending("paused") if is_paused and ending.kind == "answer" else ending
            if step.calls_tools or step.stopped:
                break
            was_silent = True
        elif isinstance(step, ToolCall):
            if not is_paused and (ending := _by_call(step, everything, was_silent or is_cancelled)):
                return ending
            is_over &= step.result != NULL or step.error is not None
            break
    else:
        # No model spoke. Code that only sets state, as a batch job does, has done its work.
        if not (was_silent or is_paused or is_cancelled) and is_over and len(steps) > 1:
            return Ending("output")
        is_over = False
    if is_paused or is_cancelled:
        return Ending("paused" if is_paused else "cancelled")
    return Ending("no_answer" if is_over or was_silent else "unfinished")


def _by_reply(call: ModelCall) -> Ending | None:
    error = None if call.error == _EMPTY_REPLY else call.error
    for reason in filter(None, (call.finish_reason, error)):
        if reason in _BY_REASON:
            return Ending(_BY_REASON[reason], reason)
    if error or call.stopped == "error":
        return Ending("model_error", error or "")
    if call.calls_tools or call.stopped:
        return None
    if call.is_unread or call.text == CUT:
        return Ending("unread")
    return Ending("answer") if call.has_media or THINK_TAGS.sub("", call.text).strip() else None


def _by_call(last: ToolCall, everything: Sequence[BaseStep], went_on: bool) -> Ending | None:
    """The ending if the last call, or one made with it, is meant to be the last word."""
    together = (
        step for step in everything if isinstance(step, ToolCall) and step.decided_at == last.decided_at
    )
    for call in together:
        if call.name == TRANSFER_TOOL or (_hands_over(call) and not has_failed(call)):
            if not went_on:
                return Ending("transfer")
        elif call.skips_summary or call.escalated or (call.name in CONTROL_TOOLS and not has_failed(call)):
            inside = [
                step for step in everything if call.started in (each.started for each in step.ancestors())
            ]
            inner = _last_word(inside, everything, is_over=False) if inside else Ending("output")
            return inner if ENDINGS[inner.kind][0] == "fail" or inner.kind == "remote" else Ending("output")
    return None


def _hands_over(call: ToolCall) -> bool:
    """As `transfer_to_human` does. `transfer_funds` does not, nor `transfer_to_savings` with its amount."""
    name = key_words(call.name)
    has_amount = any(str(value).replace(".", "", 1).isdigit() for _, value in leaves(call.args))
    is_to_someone = not _TO_SOMEONE.isdisjoint(name) or ("to" in name and not has_amount)
    return is_to_someone and not _HANDS_OVER.isdisjoint(name)


def _error_as_answer(run: RunStart, steps: Sequence[BaseStep]) -> str | None:
    """The last text, if it is nothing but an error, and no tool or code of the user's brought it up."""
    text = next((step.text for step in reversed(steps) if isinstance(step, ModelCall) and step.text), "")
    if not (match := _RAW_ERROR.match(text)):
        return None
    results = (step.result.text for step in steps if isinstance(step, ToolCall))
    is_quoted = "error" in run.user_message.lower() or any(match["name"].encode() in each for each in results)
    return None if is_quoted or "(" in run.user_message else text


def _unknown_tool(calls: Sequence[ToolCall]) -> str | None:
    """The name of a tool that does not exist, unless a later call to a real one made up for it."""
    missing = [call for call in calls if _does_not_exist(call)]
    later = (call for call in calls if missing and call.decided_at > missing[-1].decided_at)
    return missing[-1].name if missing and all(map(has_failed, later)) else None


def _does_not_exist(call: ToolCall) -> bool:
    declared = call.declared_tools.value
    if call.name in declared or call.name in CONTROL_TOOLS:
        return False
    if call.result == NULL and call.error is None:
        return bool(declared)
    # A transcript may list only some of the tools, so it is the error that must say so.
    said = call.error or call.result.text[:400].decode(errors="replace")
    is_named = re.search(_NO_SUCH_TOOL.format(re.escape(call.name)), said, re.I)
    return bool(is_named or (declared and _NO_SUCH_METHOD.search(said)))
