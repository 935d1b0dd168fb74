"""ADK sessions and event lists. Events do not hold the instruction: only the agent's definition has it."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from spanscore import credentials
from spanscore.jsonlike import Json, dumps
from spanscore.record.builder import Draft, RecordedRun, RunBuilder
from spanscore.record.steps import INTERRUPTED
from spanscore.scorers.tool_calls import unwrap
from spanscore.sources.fields import field, objects
from spanscore.sources.genai_content import Message, finish_reason, read_content, read_grounding
from spanscore.sources.transcript import Transcript

# Calls that ADK makes on its own, to ask the user for something.
REQUEST_PREFIX = "adk_request_"
# The guard's note on an event: the values in an inner agent's answer that were in none of its evidence.
UNFOUNDED = "spanscore.unfounded"
NO_AUTHOR = "agent"
_REJECTED = {"error": "This tool call is rejected."}
_ABORTED = "INVOCATION_ABORTED"


class Agents:
    """What is known of a session's agents besides their events. Of a file's, nothing is."""

    def prompt_of(self, author: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        """Fields for the author's model calls, or None if the author is code."""
        return {}

    def speaks_through_code(self, author: str) -> bool:
        """Whether a callback may add a reply of its own. Such an event `is_bare` of any sign of a model."""
        return False

    def prompt_inside(self, author: str, tool: str, state: Mapping[str, Any]) -> dict[str, Any] | None:
        """If the author's tool is an agent, its name under `agent` and fields for its model call."""
        return None


def read_session(document: dict[str, Any], agents: Agents | None = None) -> list[RecordedRun]:
    session_id = document.get("id")
    runs = read_events(
        objects(document.get("events"), "events"),
        None if session_id is None else str(session_id),
        str(field(document, "app_name") or "app"),
        first_state(document),
        agents,
    )
    return [run.build() for run in runs]


def first_state(session: dict[str, Any]) -> dict[str, Any]:
    """A session holds its last state. Only what no event has set was surely there from the start."""
    events, state = objects(session.get("events"), "events"), session.get("state")
    changed = {key for event in events for key in field(field(event, "actions"), "state_delta") or ()}
    return (
        {key: value for key, value in state.items() if key not in changed} if isinstance(state, dict) else {}
    )


def read_events(
    events: list[dict[str, Any]],
    session_id: str | None,
    app: str,
    state: dict[str, Any],
    agents: Agents | None = None,
    *,
    keep_last: bool = False,
) -> list[RunBuilder]:
    transcript, agents = Transcript(session_id, app), agents or Agents()
    state = _less_credentials(state)
    first_turns: dict[Any, int] = {}  # By invocation.
    for at, event in enumerate(events):
        actions, transcript.message_index = field(event, "actions"), at
        if undone := field(actions, "rewind_before_invocation_id"):
            transcript.rewind(first_turns.get(undone, transcript.next_turn))
            state |= _less_credentials(field(actions, "state_delta"))
        if undone or event.get("partial") or field(actions, "compaction"):
            continue
        first_turns.setdefault(field(event, "invocation_id"), transcript.next_turn)
        message, delta = read_content(event.get("content")), _less_credentials(field(actions, "state_delta"))
        seconds = event.get("timestamp")
        time_ns = int(seconds * 1e9) if isinstance(seconds, int | float) and 0 < seconds < 1e10 else None
        if event.get("author") == "user":
            state |= delta
            if heard := field(field(event, "input_transcription"), "text"):
                transcript.user(str(heard), state=dict(state), time_ns=time_ns, is_spoken=True)
            elif event.get("content") and not _is_a_tasks_result(event, message):
                responses = [
                    Json.of(result).value
                    for _, name, result in message.results
                    if name != credentials.REQUEST
                ]
                transcript.user(message.text, state=dict(state), responses=responses, time_ns=time_ns)
        else:
            _add_event(transcript, event, message, time_ns, agents, state).add_state(delta)
            state |= delta
    runs = transcript.runs(keep_last=keep_last)
    for run in runs:
        replies = [step for step in run.drafts if step.kind == "llm"]
        if not run.fields["user_message"] and any(step["is_spoken"] for step in replies):
            run.fields["has_gaps"] = True
        for step in replies if run.fields.get("is_spoken") else ():
            step["is_spoken"] = True
    return runs


def _is_a_tasks_result(event: dict[str, Any], message: Message) -> bool:
    """ADK hands a task agent's answer to its caller in the user's name."""
    return bool(message.results and field(field(event, "node_info"), "path"))


def _less_credentials(state: Any) -> dict[str, Any]:
    kept = {
        key: value for key, value in dict(state or {}).items() if not credentials.is_credential(key, value)
    }
    return {key: credentials.without_credentials(value) for key, value in kept.items()}


def _add_event(
    transcript: Transcript,
    event: dict[str, Any],
    message: Message,
    time_ns: int | None,
    agents: Agents,
    state: Mapping[str, Any],
) -> Draft:
    """Add what the event holds, and return the step that its state change belongs to."""
    author, actions = str(event.get("author") or NO_AUTHOR), field(event, "actions")
    node = str(field(field(event, "node_info"), "path") or "").rpartition("/")[2].partition("@")[0]
    is_node = bool(node) and node != author
    step = speaker = transcript.speaker(
        node if is_node else author, event.get("branch"), time_ns, is_node=is_node
    )
    if field(actions, "escalate"):
        speaker["escalated"] = True
    if (route := field(actions, "transfer_to_agent") or field(actions, "route")) is not None:
        speaker["route"] = route_text(route)
    calls = [call for call in message.calls if not call.name.startswith(REQUEST_PREFIX)]
    if field(event, "long_running_tool_ids") or len(calls) < len(message.calls):
        speaker["paused"] = True
    for call_id, name, result in message.results:
        transcript.resume(call_id, speaker, is_confirmed=Json.of(result).value != _REJECTED)
        inside = agents.prompt_inside(author, name or "", state)
        answer = _answer_inside(inside, result, _unfounded(event)) if inside else None
        if call := transcript.result(call_id, name, result, answer):
            step = call
            if call_id in (field(actions, "requested_tool_confirmations") or ()):
                transcript.hold(call)
            call["has_media"] = call_id in message.with_media
            call["skips_summary"] = bool(field(actions, "skip_summarization"))
            call["escalated"] = bool(field(actions, "escalate"))
    error = str(field(event, "error_code") or "") or None
    if error == _ABORTED:
        speaker["stopped"] = "cancelled"
        return step
    sources, queries = read_grounding(field(event, "grounding_metadata"))
    spoken = str(field(field(event, "output_transcription"), "text") or "")
    text = message.text or spoken
    if event.get("interrupted") and not text:
        transcript.interrupt()
    prompt = None if is_node else agents.prompt_of(author, state)
    if prompt and event.get("is_bare") and agents.speaks_through_code(author):
        prompt["has_gaps"] = True
    if prompt is None:
        outputs = [
            each for each in (speaker["result"], event.get("output"), text or None) if each is not None
        ]
        speaker["result"] = outputs[0] if len(outputs) == 1 else outputs or None
        speaker["stopped"] = "error" if error else None
    elif text or calls or sources or queries or message.found or error or _is_reply(event, message):
        step = transcript.model(
            speaker,
            text,
            calls,
            field(event, "model_version"),
            queries=queries,
            time_ns=time_ns,
            error=error,
            **prompt,
        )
        step["sources"], step["has_media"] = sources + message.found or None, message.has_media
        step["has_gaps"], step["is_spoken"] = step["has_gaps"] or message.has_gaps, bool(spoken)
        step["finish_reason"] = (
            INTERRUPTED if event.get("interrupted") else finish_reason(field(event, "finish_reason"))
        )
    return step


def _is_reply(event: dict[str, Any], message: Message) -> bool:
    """Whether a model ended its turn here, if only with a picture or with nothing."""
    return not (message.calls or message.results) and bool(message.has_media or field(event, "finish_reason"))


def _unfounded(event: dict[str, Any]) -> list[str]:
    note = field(field(event, "custom_metadata"), UNFOUNDED)
    return list(map(str, note["values"])) if field(note, "v") == 1 else []


def _answer_inside(prompt: dict[str, Any], result: Any, unfounded: list[str]) -> Draft:
    """An agent that is used as a tool returns its model's text. Unseen lookups excuse all but `unfounded`."""
    answer = unwrap(Json.of(result).value)
    text = answer if isinstance(answer, str) else dumps(answer)
    for value in unfounded:
        text = text.replace(value, "\n")
    return Draft("llm", "model", text=text, **prompt)


def route_text(route: Any) -> str:
    return ",".join(map(str, route)) if isinstance(route, list) else str(route)
