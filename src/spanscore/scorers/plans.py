"""Whether an agent keeps to the plan in its state."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from spanscore.jsonlike import Json, parse_if_json
from spanscore.record.steps import CONTAINERS, TRANSFER_TOOL, BaseStep, ToolCall
from spanscore.score import ROUTING, Finding, Score, quote, unscored
from spanscore.scorers.call_log import Before, LoggedCall, never_ran

_FENCE = re.compile(r"```\w*")
_SEPARATOR = re.compile(r"[,;\n]|-+>|→")
_NAME = re.compile(r"[\W\d]*([A-Za-z_][\w.-]*?)\W*")
_NAME_KEYS = ("tool", "agent", "name", "step")


def read_plan(stored: Json) -> list[str] | None:
    """The names in a list, in a model's JSON or in a line of text. None if it is no list of names."""
    value = stored.value
    if isinstance(value, str):
        value = parse_if_json(_FENCE.sub("", value).strip())
    if isinstance(value, dict):
        lists = [each for each in value.values() if isinstance(each, list)]
        value = lists[0] if len(lists) == 1 else None
    if isinstance(value, str):
        value = [part for part in _SEPARATOR.split(value) if part.strip()]
    names = [_name_of(each) for each in value] if isinstance(value, list) else [None]
    return None if None in names else list(filter(None, names))


def _name_of(item: Any) -> str | None:
    if isinstance(item, dict):
        item = next((item[key] for key in _NAME_KEYS if isinstance(item.get(key), str)), None)
    name = _NAME.fullmatch(item) if isinstance(item, str) and len(item) < 200 else None
    return name[1] if name else None


def score_plan(children: Sequence[BaseStep], key: str, before: Before) -> Score:
    """Judges each of an agent's calls, transfers and child agents by the plan as it stood then."""
    has_plan = key in before.run.state or any(key in each.state_delta for each in before.steps)
    reason = "No planned step was taken." if has_plan else f"The state has no plan under {key!r} yet."
    followed, findings = 0, []
    for step in children:
        if step.kind == "llm" or (isinstance(step, ToolCall) and never_ran(step)):
            continue
        stored = before.state(step).get(key)
        if stored is None or not stored.value:
            continue
        plan, log = read_plan(stored), before.calls(step)
        if plan is None:
            reason = f"The plan under {key!r} is no list of tool or agent names."
        elif not log.is_whole:
            reason = "Some of the session's earlier calls are not known."
        elif finding := _divergence(step, plan, log.calls, before.steps):
            findings.append(finding)
        else:
            followed += _taken(step) in plan
    if findings:
        first = findings[0]
        reason = f"Leaves the plan: {quote(first.value)} {first.problem}."
        return Score(ROUTING, 0.0, reason=reason, safe_reason=first.cause, findings=findings)
    return Score(ROUTING, 1.0, reason="Follows the plan.") if followed else unscored(ROUTING, reason)


def _taken(step: BaseStep) -> str:
    is_transfer = isinstance(step, ToolCall) and step.name == TRANSFER_TOOL
    return str(getattr(step, "args", {}).get("agent_name")) if is_transfer else step.name


def _target(call: LoggedCall) -> str:
    return str(call.args.copy().get("agent_name")) if call.name == TRANSFER_TOOL else call.name


def _divergence(
    step: BaseStep, plan: list[str], calls: Sequence[LoggedCall], steps: Sequence[BaseStep]
) -> Finding | None:
    name = _taken(step)
    if name not in plan:
        hands_back = any(call.agent == name and call.name == TRANSFER_TOOL for call in calls)
        if step.name != TRANSFER_TOOL or hands_back:
            return None
        cause = "Transfers to an agent that is not in the plan."
        return Finding("plan", name, "was transferred to, and is not in the plan", cause=cause)
    ran = {each.started: each for each in (*steps, *step.ancestors()) if each.started < step.started}
    agents = Counter(each.name for each in ran.values() if each.kind in CONTAINERS)
    done = Counter(map(_target, calls)) | agents
    for number, planned in enumerate(plan[: plan.index(name)], 1):
        done[planned] -= 1
        if done[planned] < 0:
            cause = f"Takes {step.safe_name} before an earlier step of the plan."
            problem = f"was taken before step {number}, {quote(planned)}"
            return Finding("plan", name, problem, cause=cause)
    return None
