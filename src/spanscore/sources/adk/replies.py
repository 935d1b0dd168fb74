"""A model call's step: what the model was shown, and what it replied."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import partial
from typing import Any

from google.adk.events import Event
from google.adk.models.llm_request import LlmRequest
from google.genai import types

from spanscore.jsonlike import Json, clean_text, dumps, freeze
from spanscore.record.builder import Draft
from spanscore.sources.adk.inspecting import is_delegated_to
from spanscore.sources.adk.live_run import Frame
from spanscore.sources.adk.prompts import read_prompt
from spanscore.sources.files.adk_events import REQUEST_PREFIX
from spanscore.sources.genai_content import finish_reason, read_grounding

# ADK gives the step of a search through the Interactions API as a text part, with none of what it found.
_SEARCH_STEP = re.compile(r"(?:search_suggestions|rendered_content|title|url)=(?:['\"]|None)")


def start_model_call(agent: Frame, request: LlmRequest | None) -> Frame:
    """Without a request, the model goes on from the last one, as it does in a stream."""
    for earlier in list(agent.open):
        earlier.finish()
    previous = agent.last_model_call
    call = agent.last_model_call = agent.start(Draft("llm", "model", agent.step.agent))
    if request is not None:
        call.injected, agent.injected = agent.injected, []
        # Not yet, since the agent's own callbacks may still change the request.
        call.on_finish = partial(read_request, call, request, agent.subject)
    elif previous is not None and previous.prompt is not None:
        _set_prompt(call, previous.step.name, previous.prompt)
    return call


def keep_prompt(call: Frame) -> None:
    """Read the call's request now, unless that is done."""
    if call.on_finish and not call.container().is_voice:
        read, call.on_finish = call.on_finish, None
        read()


def read_request(call: Frame, request: LlmRequest, agent: Any) -> None:
    prompt = read_prompt(request, agent, call.user_text, call.container().task)
    if contents := call.container().contents:
        prompt["context"] = list(dict.fromkeys([*prompt["context"], *contents.added_in(request.contents)]))
    injected = dict.fromkeys(clean_text(text) for text in call.injected)
    prompt["injected"] = [text for text in injected if text and text in prompt["instruction"]]
    _set_prompt(call, request.model or "model", prompt)


def _set_prompt(call: Frame, model: str, prompt: dict[str, Any]) -> None:
    call.step.name, call.prompt = model, prompt
    call.step.fields.update(prompt, has_gaps=prompt["has_gaps"] or call.step["has_gaps"])


def is_from_model(event: Event, call: Frame) -> bool:
    return bool(
        event.content
        or event.error_code
        or event.finish_reason
        or event.grounding_metadata
        or event.output_transcription
        or (event.turn_complete and call.is_open)
    )


def take_model_output(agent: Frame, event: Event, delta: dict[str, Json]) -> None:
    parts = (event.content.parts if event.content else None) or []
    calls = [part.function_call for part in parts if part.function_call]
    if calls and all((each.name or "").startswith(REQUEST_PREFIX) for each in calls):
        return
    if event.content and event.content.role == "user":
        return
    call = agent.last_model_call
    if call is None or not call.is_open:
        call = start_model_call(agent, None)
    keep_prompt(call)
    step = call.step
    texts = [part.text for part in parts if part.text and not part.thought]
    if getattr(event, "interaction_id", None) and any(map(_SEARCH_STEP.match, texts)):
        texts, step["has_gaps"] = [text for text in texts if not _SEARCH_STEP.match(text)], True
    text = "".join(texts) or (event.output_transcription and event.output_transcription.text) or ""
    _take_sources(step, event, parts)
    if event.partial:
        call.partial_text.append(text)
        return
    gap = " " if step["text"] and event.output_transcription else ""
    step["text"] = (step["text"] or "") + gap + clean_text(text)
    if not agent.is_voice and not event.output_transcription:
        _note_what_code_wrote(agent, step, calls)
    step["calls_tools"] = bool(
        step["calls_tools"] or calls or any(part.executable_code for part in parts[-1:])
    )
    step["has_media"] = bool(step["has_media"] or any(part.inline_data or part.file_data for part in parts))
    step["error"], step["finish_reason"] = event.error_code, finish_reason(event.finish_reason)
    step.add_state(delta)
    if calls or (
        not agent.is_voice and (event.finish_reason or event.turn_complete or not agent.live.is_streaming)
    ):
        call.finish()
        _note_delegations(agent, call, calls)


def _take_sources(step: Draft, event: Event, parts: Sequence[types.Part]) -> None:
    """What the provider's own tools found."""
    found: list[Any] = []
    if event.grounding_metadata:
        found, queries = read_grounding(event.grounding_metadata.model_dump(exclude_none=True))
        step["queries"] = queries or step["queries"]
    for part in parts:
        if part.code_execution_result:
            found.append(part.code_execution_result.output)
        elif served := getattr(part, "tool_response", None):
            # It need not be all that the tool showed the model.
            found, step["has_gaps"] = [*found, served.response], True
    if found:
        known = step["sources"] or []
        step["sources"] = known + [freeze(source) for source in found if source not in known]


def _note_what_code_wrote(agent: Frame, step: Draft, calls: Sequence[types.FunctionCall]) -> None:
    step["own_text"] = agent.written.own_part_of(step["text"])
    for call in calls:
        if added := agent.written.added_arguments(call):
            step["context"] = [*(step["context"] or ()), dumps(freeze(added))]


def _note_delegations(agent: Frame, reply: Frame, calls: Sequence[types.FunctionCall]) -> None:
    """ADK runs a call to a task agent as that agent, and as no tool."""
    for call in calls:
        if any(each.name == call.name and is_delegated_to(each) for each in agent.subject.sub_agents):
            step = Draft("tool", call.name or "", agent.step.agent, call_id=call.id, issued_by=reply.step)
            step["args"] = freeze(call.args or {})
            agent.start(step).finish()
