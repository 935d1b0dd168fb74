"""Reading ADK's events into the steps that they belong to."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import Any

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.genai import types

from spanscore.credentials import is_credential
from spanscore.jsonlike import Json, clean_text, freeze
from spanscore.record.builder import Draft
from spanscore.sources.adk.live_run import Frame
from spanscore.sources.adk.prompts import read_prompt, user_text
from spanscore.sources.files.adk_events import REQUEST_PREFIX, route_text
from spanscore.sources.genai_content import finish_reason, read_grounding


def captured_state(state: Mapping[str, Any]) -> dict[str, Json]:
    """A copy of the state, less ADK's own keys and any credential."""
    return {
        clean_text(key): Json.capture(value)
        for key, value in state.items()
        if not key.startswith(("_adk", "temp:_adk", "__")) and not is_credential(key, value)
    }


def start_model_call(agent: Frame, request: LlmRequest | None) -> Frame:
    """Without a request, the model goes on from the last one, as it does in a stream."""
    for earlier in list(agent.open):
        earlier.finish()
    previous = agent.last_model_call
    call = agent.last_model_call = agent.start(Draft("llm", "model", agent.step.agent))
    if request is not None:
        call.injected, agent.injected = agent.injected, []
        # Not before the end, since the agent's own callbacks may still change the request.
        call.on_finish = partial(_keep_prompt, call, request, getattr(agent.subject, "output_schema", None))
    elif previous is not None and previous.prompt is not None:
        _set_prompt(call, previous.step.name, previous.prompt)
    return call


def _keep_prompt(call: Frame, request: LlmRequest, output_schema: Any) -> None:
    prompt = read_prompt(request, call.user_text, output_schema)
    injected = dict.fromkeys(clean_text(text) for text in call.injected)
    prompt["injected"] = [text for text in injected if text and text in prompt["instruction"]]
    _set_prompt(call, request.model or "model", prompt)


def _set_prompt(call: Frame, model: str, prompt: dict[str, Any]) -> None:
    call.step.name, call.prompt = model, prompt
    call.step.fields.update(prompt)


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
    elif frame.last_model_call is not None and _is_from_model(event, frame.last_model_call):
        _take_model_output(frame, event, delta)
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
            call.finish()
            delta = {}
        else:
            frame.start(Draft("node", response.name or "result", result=result)).finish()
    frame.step.add_state(delta)


def _is_from_model(event: Event, call: Frame) -> bool:
    return bool(
        event.content
        or event.error_code
        or event.finish_reason
        or event.grounding_metadata
        or event.output_transcription
        or (event.turn_complete and call.is_open)
    )


def _take_model_output(agent: Frame, event: Event, delta: dict[str, Json]) -> None:
    parts = (event.content.parts if event.content else None) or ()
    calls = [part.function_call for part in parts if part.function_call]
    if calls and all((each.name or "").startswith(REQUEST_PREFIX) for each in calls):
        return
    if event.content and event.content.role == "user":
        return
    call = agent.last_model_call
    if call is None or not call.is_open:
        call = start_model_call(agent, None)
    text = "".join(part.text for part in parts if part.text and not part.thought)
    text = text or (event.output_transcription and event.output_transcription.text) or ""
    step = call.step
    if event.grounding_metadata:
        sources, queries = read_grounding(event.grounding_metadata.model_dump(exclude_none=True))
        _add_sources(step, sources)
        step["queries"] = queries or step["queries"]
    if event.partial:
        call.partial_text.append(text)
        return
    step["text"] = (step["text"] or "") + clean_text(text)
    _add_sources(step, [part.code_execution_result.output for part in parts if part.code_execution_result])
    step["calls_tools"] = bool(
        step["calls_tools"] or calls or any(part.executable_code for part in parts[-1:])
    )
    step["has_media"] = bool(step["has_media"] or any(part.inline_data or part.file_data for part in parts))
    step["error"], step["finish_reason"] = event.error_code, finish_reason(event.finish_reason)
    step.add_state(delta)
    if calls or event.finish_reason or event.turn_complete or not agent.live.is_streaming:
        call.finish()


def _add_sources(step: Draft, found: list[Any]) -> None:
    if found:
        known = step["sources"] or []
        step["sources"] = known + [freeze(source) for source in found if source not in known]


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
