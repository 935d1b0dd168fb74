"""Reading ADK's events into the steps that they belong to."""

from __future__ import annotations

from google.adk.events import Event
from google.genai import types

from spanscore.jsonlike import Json, freeze
from spanscore.record.builder import Draft
from spanscore.sources.adk.live_run import Frame
from spanscore.sources.adk.prompts import user_text
from spanscore.sources.adk.replies import is_from_model, take_model_output
from spanscore.sources.adk.state import captured_state
from spanscore.sources.files.adk_events import REQUEST_PREFIX, route_text


def take_event(frame: Frame, event: Event) -> None:
    """Put an event's content on the step that it belongs to, as the application's callbacks left it."""
    parts = (event.content.parts if event.content else None) or ()
    step, actions = frame.step, event.actions
    if actions.escalate:
        step["escalated"] = True
    if event.long_running_tool_ids or any(
        (each.name or "").startswith(REQUEST_PREFIX) for each in event.get_function_calls()
    ):
        step["paused"] = True
    if actions.transfer_to_agent:
        _note_transfer(frame, actions.transfer_to_agent)
    elif (route := getattr(actions, "route", None)) is not None:
        step["route"] = route_text(route)
    delta = captured_state(actions.state_delta) if actions.state_delta and not event.partial else {}
    if responses := [part.function_response for part in parts if part.function_response]:
        _take_results(frame, event, responses, delta)
    elif frame.last_model_call is not None and is_from_model(event, frame.last_model_call):
        take_model_output(frame, event, delta)
    elif not event.partial:
        _take_code_output(frame, event, delta)


def _note_transfer(frame: Frame, target: str) -> None:
    frame.step["route"] = target
    if root := getattr(frame.subject, "root_agent", None):
        agents = [root]
        for agent in agents:
            agents += getattr(agent, "sub_agents", ())
        frame.step["routes"] = sorted(agent.name for agent in agents)
        frame.step["descriptions"] = {agent.name: agent.description for agent in agents if agent.description}


def _take_results(
    frame: Frame, event: Event, responses: list[types.FunctionResponse], delta: dict[str, Json]
) -> None:
    for response in responses:
        calls = [each for each in frame.open if each.step.kind == "tool" and each.step.name == response.name]
        result = Json.capture(response.response)
        if call := next((each for each in calls if each.step["call_id"] == response.id), None):
            call.step.fields.update(
                result=result,
                state_delta=delta,
                escalated=bool(event.actions.escalate),
                route=event.actions.transfer_to_agent,
                skips_summary=bool(event.actions.skip_summarization),
            )
            call.step["has_media"] = bool(response.parts)
            if response.id in event.actions.requested_tool_confirmations:
                call.step["confirmation"] = "asked"
            call.finish()
            delta = {}
        else:
            frame.start(Draft("node", response.name or "result", result=result)).finish()
    frame.step.add_state(delta)


def _take_code_output(frame: Frame, event: Event, delta: dict[str, Json]) -> None:
    """What a function node or a custom agent produced. No model wrote it, so it is evidence."""
    step, output = frame.step, getattr(event, "output", None)
    if step.kind == "node":
        # A tool node gives its tool's result as its output.
        for call in [each for each in frame.open if each.step.kind == "tool"]:
            call.step["result"] = Json.capture(output)
            call.finish()
    step.add_state(delta)
    output = user_text(event.content) or None if output is None else freeze(output)
    if frame.last_model_call is None and output is not None:
        earlier = step["result"]
        step["result"] = (
            output if earlier is None else [*(earlier if isinstance(earlier, list) else [earlier]), output]
        )
