"""ADK eval sets: `eval_cases`, the older lists of `query` and `reference`, and the results of `adk eval`."""

from __future__ import annotations

from typing import Any

from spanscore.record.builder import RecordedRun
from spanscore.sources.fields import field, objects
from spanscore.sources.files.adk_events import NO_AUTHOR, Agents, first_state, read_events
from spanscore.sources.genai_content import read_tools


def from_old_form(turns: list[dict[str, Any]], name: str, state: Any = None) -> dict[str, Any]:
    """An eval case in today's form."""
    conversation = [
        {
            "user_content": {"role": "user", "parts": [{"text": turn["query"]}]},
            "final_response": {"role": "model", "parts": [{"text": turn.get("reference")}]},
            "intermediate_data": {
                "tool_uses": [
                    {
                        "name": use["tool_name"],
                        "args": use.get("tool_input"),
                        "response": use.get("mock_tool_output"),
                    }
                    for use in objects(turn.get("expected_tool_use"), "expected_tool_use")
                ]
            },
        }
        for turn in turns
    ]
    return {"eval_id": name, "conversation": conversation, "session_input": {"state": state}}


def read_eval_case(
    case: dict[str, Any], agents: Agents | None = None, *, is_over: bool = False
) -> list[RecordedRun]:
    """Eval sets often leave out tool results, the instruction and the answer.

    `is_over` says that the turns were really run, so that a missing answer was never given.
    """
    session = field(case, "session_input")
    turns = objects(case.get("conversation"), "conversation")
    events = [event for turn in turns for event in events_of(turn)]
    runs = read_events(
        events,
        field(case, "eval_id"),
        field(session, "app_name") or "app",
        field(session, "state") or {},
        agents,
    )
    for run, turn in zip(runs, turns, strict=False):
        run.fields["has_gaps"] = any(step.kind == "tool" and step["result"] is None for step in run.drafts)
        run.root["saw_end"] = is_over or bool(case.get("was_run"))
        for step in run.drafts:
            step["message_index"] = None  # The events are not the file's own.
            details = field(field(field(turn, "app_details"), "agent_details"), step.agent or "")
            if step.kind == "llm":
                texts = step["instruction"], field(details, "instructions")
                step["instruction"] = "\n\n".join(filter(None, texts)) or None
                step["tools"] = read_tools(field(details, "tool_declarations")) or step["tools"]
    return [run.build() for run in runs]


def events_of(turn: dict[str, Any]) -> list[dict[str, Any]]:
    data, time = field(turn, "intermediate_data"), field(turn, "creation_timestamp")
    events = list(objects(field(data, "invocation_events"), "invocation_events"))
    responses = list(objects(field(data, "tool_responses"), "tool_responses"))
    for use in objects(field(data, "tool_uses"), "tool_uses"):
        events.append(_event("model", {"function_call": use}))
        response = next((each for each in responses if each.get("name") == use.get("name")), use)
        responses = [each for each in responses if each is not response]
        events.append(_event("user", {"function_response": response | {"id": use.get("id")}}))
    for author, parts in field(data, "intermediate_responses") or ():
        events.append({"author": author, "content": {"role": "model", "parts": parts}})
    if final := field(turn, "final_response"):
        asked_a_model = field(field(turn, "app_details"), "agent_details") or [NO_AUTHOR]
        author = next((event.get("author") for event in reversed(events)), [*asked_a_model][-1])
        events.append({"author": author, "content": final | {"role": "model"}})
    asked = {"author": "user", "content": field(turn, "user_content") or {"parts": []}}
    return [{"timestamp": time} | event for event in (asked, *events)]


def _event(role: str, part: dict[str, Any]) -> dict[str, Any]:
    return {"author": NO_AUTHOR, "content": {"role": role, "parts": [part]}}


def _case_of(result: dict[str, Any]) -> dict[str, Any]:
    """What the agent really did in one case of an `adk eval`."""
    turns = objects(field(result, "eval_metric_result_per_invocation"), "eval_metric_result_per_invocation")
    session = field(result, "session_details")
    return {
        "eval_id": field(result, "eval_id"),
        "conversation": [field(turn, "actual_invocation") for turn in turns],
        "session_input": {"app_name": field(session, "app_name"), "state": first_state(session or {})},
        "was_run": True,
    }


def eval_cases_in(document: dict[str, Any]) -> list[dict[str, Any]] | None:
    if field(document, "eval_cases") is not None:
        return objects(field(document, "eval_cases"), "eval_cases")
    if field(document, "eval_set_result_id") is not None:
        return [_case_of(each) for each in objects(field(document, "eval_case_results"), "eval_case_results")]
    if "name" in document and "data" in document:
        state = field(document.get("initial_session"), "state")
        return [from_old_form(objects(document["data"], "data"), str(document["name"]), state)]
    return None
